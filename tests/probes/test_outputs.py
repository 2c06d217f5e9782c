"""Where records go: a file, Kafka or the API, through the spool; and the probe as a service."""

import math
import os
import re
import shlex
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from confluent_kafka.admin import AdminClient

from pqmeter_api.app import create_app
from pqmeter_api.settings import Settings
from pqmeter_ingest.kafka.subscription import Subscription
from pqmeter_ingest.kafka.topic import ensure_topic
from tests.fleet.services import get
from tests.fleet.services import serving as serving_app
from tests.kafka_fixtures import read_topic
from tests.probes.middleboxes import HANDSHAKE, read_record, server_context, serving, stall
from tests.probes.peers import unused_address
from tests.probes.programs import (
    NEW,
    ROOT,
    output_of,
    parse_records,
    run,
    running,
    values,
    wait_for,
)

STORED = 202
DIRECT = {name: value for name, value in os.environ.items() if "proxy" not in name.lower()}


@contextmanager
def fake_api(statuses=(), chain=None, most_bytes=math.inf):
    """Answers posts with `statuses`, then receipts. Gives its URL and (status, request) pairs."""
    posts, upcoming = [], iter(statuses)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.body = self.rfile.read(int(self.headers["Content-Length"])).decode()
            status = 413 if len(self.body) > most_bytes else next(upcoming, STORED)
            posts.append((status, self))
            refusal = f"Please log in. You sent {self.headers['Authorization']}.".encode()
            reply = b'{"accepted": 1}' if status == STORED else refusal
            self.send_response(status)
            self.send_header("Content-Length", str(len(reply)))
            self.end_headers()
            self.wfile.write(reply)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if chain:
            server.socket = server_context(chain).wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        try:
            yield f"{'https' if chain else 'http'}://127.0.0.1:{server.server_port}", posts
        finally:
            server.shutdown()


def accepted(posts):
    return parse_records("".join(post.body for status, post in posts if status == STORED))


def spooled(spool):
    return "".join(path.read_text() for path in sorted(spool.glob("*.jsonl")))


def test_a_file_is_appended_to(target, chain, tmp_path):
    for _ in range(2):
        assert NEW.probe(target, chain, f"--output={tmp_path / 'out'}", count=5) == []
    records = parse_records((tmp_path / "out").read_text())
    assert (len(values(records, "id")), len(values(records, "run"))) == (20, 2)


def test_a_full_disk_stops_the_probe_with_a_message(target, chain):
    done = run(*NEW.probe_command(target, chain, "--output=/dev/full", count=10**5))
    assert (done.returncode, "No space left" in done.stderr) == (1, True)


def test_batches_go_over_https_with_the_token_until_they_are_accepted(build, target, chain):
    environment = DIRECT | {"PQMETER_TOKEN": "secret", "SSL_CERT_FILE": str(chain.ca)}
    with fake_api([503, 401, 200], chain) as (url, posts):
        build.probe(target, chain, f"--output={url}", count=20, env=environment)
    assert len(accepted(posts)) == len(values(accepted(posts), "id")) == 40
    assert {(post.path, post.headers["Authorization"]) for _, post in posts} == {
        ("/v1/records", "Bearer secret")
    }


def test_a_proxy_that_answers_413_gets_smaller_batches_and_each_record_once(target, chain):
    with fake_api(most_bytes=5000) as (url, posts):
        NEW.probe(target, chain, f"--output={url}", count=100, env=DIRECT)
    assert len(accepted(posts)) == len(values(accepted(posts), "id")) == 200
    assert 0 < sum(status == 413 for status, _ in posts) < 12


def test_a_limit_below_one_record_is_said_and_loses_nothing(target, chain, tmp_path):
    spool, log = tmp_path / "spool", tmp_path / "log"
    with fake_api(most_bytes=100) as (url, _), log.open("w") as messages:
        command = NEW.probe_command(target, chain, f"--output={url}", f"--spool={spool}", count=2)
        with running(*command, stderr=messages, env=DIRECT) as probe:
            wait_for(lambda: "413, even for a single record" in log.read_text())
            wait_for(lambda: len(parse_records(spooled(spool))) == 4)
            probe.kill()


def test_a_page_that_quotes_the_token_is_not_echoed(target, chain):
    with fake_api([500]) as (url, _):
        command = NEW.probe_command(target, chain, f"--output={url}")
        done = run(*command, env=DIRECT | {"PQMETER_TOKEN": "hunter2"})
    assert "HTTP 500" in done.stderr and "hunter2" not in done.stderr


@pytest.mark.parametrize(
    ("words", "properties", "token"),
    [
        ("--output=https://me:hunter2@127.0.0.1/?x", "", ""),
        ("--output=ftp://me:hunter2@127.0.0.1", "", ""),
        ("--output=kafka://me:hunter2@127.0.0.1:9", "", ""),
        ("https://me:hunter2@127.0.0.1", "", ""),
        ("--target=me:hunter2@127.0.0.1", "", ""),
        ("--output=http://127.0.0.1:9", "", "hunter2\nX: y"),
        ("--output=kafka://127.0.0.1:9", "sasl.password: hunter2==", ""),
        ("--output=kafka://127.0.0.1:9", "hunter2=", ""),
        ("--output=kafka://127.0.0.1:9", "security.protocol=hunter2", ""),
    ],
)
def test_a_refusal_never_shows_a_password_or_token(words, properties, token, tmp_path):
    (file := tmp_path / "properties").write_text(properties)
    flags = ["--count=0", words, *[f"--kafka-config={file}"] * bool(properties)]
    done = run(NEW.program("probe"), *flags, env=DIRECT | {"PQMETER_TOKEN": token})
    assert (done.returncode, "hunter2" in done.stderr) == (2, False), done.stderr


def admin_of(broker):
    return AdminClient({"bootstrap.servers": broker.address})


def create_topic(broker, topic):
    wait_for(lambda: ensure_topic(Subscription(broker.address, topic)))


def test_a_probe_leaves_the_topic_to_a_worker_and_keeps_its_records(
    target, chain, broker, topic, tmp_path
):
    (properties := tmp_path / "properties").write_text("message.timeout.ms=1000")
    flags = (f"--output=kafka://{broker.address}/{topic}", f"--kafka-config={properties}")
    log, admin = tmp_path / "log", admin_of(broker)
    with (
        log.open("w") as messages,
        running(*NEW.probe_command(target, chain, *flags), stderr=messages) as probe,
    ):
        wait_for(lambda: f"check that the topic {topic} exists" in log.read_text())
        assert topic not in admin.list_topics(timeout=30).topics
        create_topic(broker, topic)
        assert probe.wait(60) == 0
    assert len(values(parse_records(b"\n".join(read_topic(broker, topic))), "id")) == 2


def test_the_real_api_stores_what_the_probe_posts(target, chain, store):
    with serving_app(create_app(store, Settings(loopback_names_only=True))) as address:
        NEW.probe(target, chain, f"--output=http://{address}", count=300, env=DIRECT)
        [vantage] = get(f"http://{address}/v1/vantages")
    assert vantage["records"] == 600


def test_the_spool_outlives_a_killed_probe_and_reaches_kafka_later(
    build, target, chain, broker, topic, tmp_path
):
    spool = tmp_path / "spool"
    away = f"--output=kafka://{unused_address()}/{topic}"
    with running(*build.probe_command(target, chain, away, f"--spool={spool}", count=150)) as probe:
        wait_for(lambda: spooled(spool).count("\n") == 300)
        probe.kill()
    made = spooled(spool).splitlines()

    create_topic(broker, topic)
    back = f"--output=kafka://{broker.address}/{topic}"
    output_of(build.program("probe"), "--count=0", back, f"--spool={spool}")
    assert sorted(read_topic(broker, topic)) == sorted(line.encode() for line in made)
    assert spooled(spool) == ""


def test_the_server_writes_to_kafka_too(chain, broker, topic):
    create_topic(broker, topic)
    with NEW.server(chain, f"--output=kafka://{broker.address}/{topic}") as server:
        NEW.probe(server.address, chain, "--marker", count=10)
    records = parse_records(b"\n".join(read_topic(broker, topic)))
    assert [record["side"] for record in records] == ["server"] * 20


def test_a_full_spool_counts_what_it_drops(target, chain, tmp_path):
    spool, log = tmp_path / "spool", tmp_path / "log"
    flags = (f"--output=http://{unused_address()}", f"--spool={spool}", "--spool-limit=20KiB")
    served = tmp_path / "served"
    with NEW.server(chain, f"--output={served}") as server, log.open("w") as messages:
        command = NEW.probe_command(server.address, chain, "--marker", *flags, count=50)
        with running(*command, stderr=messages, env=DIRECT) as probe:
            wait_for(lambda: served.read_text().count("\n") == 100)
    dropped = int(re.search(r"dropped (\d+) records", log.read_text())[1])
    assert len(spooled(spool)) <= 20 * 1024
    assert (probe.returncode, dropped + len(parse_records(spooled(spool)))) == (1, 100)


def test_two_probes_cannot_share_a_spool(target, chain, tmp_path):
    with fake_api() as (url, posts):
        flags = (f"--output={url}", f"--spool={tmp_path}", "--interval=1s")
        command = NEW.probe_command(target, chain, *flags, count=100)
        with running(*command, env=DIRECT):
            wait_for(lambda: posts)
            second = run(*command, env=DIRECT)
    assert (second.returncode, "another process" in second.stderr) == (1, True)


def test_a_properties_file_turns_on_tls_and_sasl_for_kafka(build, target, chain, tmp_path):
    properties, first_bytes = tmp_path / "kafka.properties", []
    properties.write_text(
        "# a comment\nsecurity.protocol = SASL_SSL\nsasl.mechanism=SCRAM-SHA-256\n"
        "sasl.username=probe\nsasl.password=a=b\n"
    )
    with serving(lambda client: first_bytes.append(read_record(client)[0])) as address:
        flags = (f"--output=kafka://{address}", f"--kafka-config={properties}")
        with running(*build.probe_command(target, chain, *flags, f"--spool={tmp_path}")) as probe:
            wait_for(lambda: first_bytes)
            probe.kill()
    assert first_bytes[0] == HANDSHAKE


def test_a_wrong_kafka_property_is_named_with_its_line(tmp_path):
    (tmp_path / "properties").write_text("acks=all\nsecurity.protokol=SSL\n")
    flags = (f"--output=kafka://{unused_address()}", f"--kafka-config={tmp_path / 'properties'}")
    done = run(NEW.program("probe"), "--count=0", *flags)
    assert (done.returncode, "line 2" in done.stderr) == (2, True)


def test_the_systemd_unit_s_command_serves_several_targets_until_sigterm(chain, tmp_path):
    unit = (ROOT / "deploy/pqmeter-probe.service").read_text()
    _, *words = shlex.split(re.search(r"^ExecStart=(.*) \$PQMETER_FLAGS$", unit, re.MULTILINE)[1])
    words = [word.replace("${STATE_DIRECTORY}", str(tmp_path)) for word in words]
    with NEW.server(chain) as one, NEW.server(chain) as two, fake_api() as (url, posts):
        flags = (f"--target={two.address}", f"--output={url}", "--interval=20ms", "--marker")
        command = NEW.probe_command(one.address, chain, *words, *flags, count=None)
        with running(*command, env=DIRECT) as probe:
            wait_for(lambda: len(accepted(posts)) > 40)
    assert probe.returncode == 0
    assert values(accepted(posts), "target") == {one.address, two.address}
    assert len(accepted(posts)) == len(one.records) + len(two.records)


def test_sigterm_finishes_the_connection_in_flight_and_does_not_wait_for_the_next(chain):
    arrived = threading.Event()
    with serving(lambda client: arrived.set() or stall(client)) as address:
        flags = ("--timeout=1s", "--interval=3600s")
        command = NEW.probe_command(address, chain, *flags, arms=["X25519"], count=None)
        with running(*command, stdout=subprocess.PIPE) as probe:
            assert arrived.wait(60)
            probe.terminate()
            records = parse_records(probe.communicate()[0])
    assert (probe.returncode, values(records, "outcome")) == (0, {"timeout"})


@contextmanager
def probing_into(url, spool, target, chain, *wrapper):
    flags = (f"--output={url}", f"--spool={spool}", "--interval=20ms")
    command = NEW.probe_command(target, chain, *flags, count=60)
    with running(*wrapper, *command, stderr=subprocess.PIPE, text=True, env=DIRECT) as probe:
        yield probe


def test_a_spool_that_is_removed_is_made_again(target, chain, tmp_path):
    spool = tmp_path / "state/spool"
    with fake_api() as (url, posts), probing_into(url, spool, target, chain) as probe:
        wait_for(lambda: posts)
        wait_for(lambda: run("rmdir", spool, spool.parent).returncode == 0)
        assert probe.wait(60) == 0
    assert (len(values(accepted(posts), "id")), spool.is_dir()) == (120, True)


def test_records_that_no_spool_can_take_are_sent_from_memory(target, chain, tmp_path):
    with (
        fake_api() as (url, posts),
        probing_into(url, tmp_path, target, chain, "prlimit", "--fsize=100") as probe,
    ):
        assert probe.wait(60) == 0
        assert "wait in memory" in probe.stderr.read()
    assert len(values(accepted(posts), "id")) == 120


def test_spool_files_that_are_removed_before_delivery_are_counted(target, chain, tmp_path):
    with (
        fake_api([503] * 3) as (url, posts),
        probing_into(url, tmp_path, target, chain) as probe,
    ):
        wait_for(lambda: len(parse_records(spooled(tmp_path))) >= 60)
        for file in tmp_path.iterdir():
            file.unlink()
        assert probe.wait(60) == 1
        lost = int(re.search(r"lost (\d+) records", probe.stderr.read())[1])
    assert lost + len(values(accepted(posts), "id")) == 120
