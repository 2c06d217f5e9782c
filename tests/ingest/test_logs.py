"""Servers' logs, in the formats that the manual gives, and captures."""

import gzip
import json
import re
from collections import Counter

import pytest

from pqmeter_ingest.files import lines as line_blocks
from pqmeter_ingest.files.options import FileError
from pqmeter_store.dead_letters import latest_dead_letters
from pqmeter_store.pseudonym_key import KEY_VARIABLE
from tests.ingest.lines import case
from tests.probes.peers import connect, curl, unused_address
from tests.probes.programs import CLASSICAL, HYBRID, NEW, ROOT, wait_for
from tests.tap.captures import sample, write
from tests.tap.watching import nginx, serving


def from_the_manual(language):
    return re.search(f"```{language}\n(.+?)```", (ROOT / "docs/logs.md").read_text(), re.S)[1]


def counted(records, *names):
    return Counter(records.select(names).rows())


@pytest.fixture(scope="module")
def chain(tmp_path_factory):
    return NEW.chain(tmp_path_factory.mktemp("chain"), "--san=127.0.0.1")


def browse(address, chain, group):
    """Three connections, with seven requests."""
    url = f"https://{address}/"
    flags = ("--curves", group, "--interface", "127.0.0.77", "--user-agent", 'A "Linux; Android"')
    curl(address, chain, *flags, "--http1.1", url)
    curl(address, chain, *flags, url)
    curl(address, chain, *flags, "--parallel", url, url)


@pytest.fixture(scope="module")
def nginx_log(chain, tmp_path_factory):
    folder = tmp_path_factory.mktemp("nginx")
    settings = from_the_manual("nginx").replace("/var/log/nginx", str(folder))
    with nginx(chain, folder, settings=settings) as address:
        browse(address, chain, CLASSICAL)
        browse(address, chain, HYBRID)
        wait_for(lambda: (folder / "tls.log").read_text().count("\n") == 14)
    return (folder / "tls.log").read_text()


def test_nginx_gives_a_record_for_each_connection(load, nginx_log):
    imported, records = load(nginx_log)
    assert counted(records, "arm", "negotiated_group", "side", "os", "resumed", "handshake_us") == {
        (CLASSICAL, CLASSICAL, "server", "Android", False, None): 3,
        (HYBRID, HYBRID, "server", "Android", False, None): 3,
    }
    assert set(records["labels"]) == {'{"assigned":"false","rtt":"smoothed"}'}
    assert records["rtt_us"].min() > 0
    assert set(records["signature"]) == {"ecdsa_secp256r1_sha256"}
    assert "127.0.0.77" not in records.write_csv()
    assert "later requests on a connection: 8." in " ".join(imported.notes)


def as_pairs(log):
    return "".join(
        " ".join(f"{name}={json.dumps(value)}" for name, value in json.loads(line).items()) + "\n"
        for line in log.splitlines()
    )


SAVED = {
    "rotated": lambda log: gzip.compress(log.encode()),
    "windows": lambda log: "\ufeff" + log.replace("\n", "\r\n"),
    "syslog": lambda log: re.sub("(?m)^(?=.)", "<190>May 28 20:26:40 edge nginx[7]: ", log),
    "docker": lambda log: "\n".join(
        json.dumps({"log": line, "time": "2030-01-01T00:00:00Z"}) for line in log.splitlines(True)
    ),
    "pairs": as_pairs,
    "numbers": lambda log: re.sub(r'"(\d+)"', r"\1", log),
}


@pytest.mark.parametrize("saved", SAVED)
def test_a_log_that_has_grown_and_is_saved_again_counts_each_line_once(
    load, nginx_log, saved, monkeypatch
):
    imported, first = load(nginx_log[: len(nginx_log) // 2 + 30])
    assert (imported.receipt.rejected, first.height) == (0, 3)
    monkeypatch.setenv(KEY_VARIABLE, "another")
    monkeypatch.setattr(line_blocks, "BLOCK_BYTES", 2000)
    imported, records = load(SAVED[saved](nginx_log))
    assert (imported.receipt.accepted, imported.receipt.rejected, records.height) == (6, 0, 6)


def test_a_bad_line_is_refused_without_its_address(load, nginx_log, shared_store):
    imported, records = load(nginx_log[:90] + "\n" + nginx_log + "192.0.2.9 - - GET /\n")
    assert (records.height, [each.line for each in imported.receipt.refusals]) == (6, [1, 16])
    kept = repr(latest_dead_letters(shared_store.engine, limit=9))
    assert "GET /" in kept and "192.0.2.9" not in kept and "127.0.0.77" not in kept


def test_haproxy_gives_times_and_failures(load, chain, tmp_path):
    address, log = unused_address(), tmp_path / "log"
    (tmp_path / "both.pem").write_text(chain.cert.read_text() + chain.key.read_text())
    # Debian's HAProxy is older than ssl_fc_curve, so it is given one curve and logs its name.
    lines = from_the_manual("haproxy").replace("%[ssl_fc_curve]", "prime256v1")
    (tmp_path / "cfg").write_text(f"""
        global
            log stdout format rfc3164 local0
        frontend tls
            mode http
            log global
            timeout client 30s
            bind {address} ssl crt {tmp_path}/both.pem alpn h2,http/1.1 curves P-256
            {lines}
            http-request return status 200\n""")
    with (
        log.open("w") as file,
        serving(address, "/usr/sbin/haproxy", "-f", tmp_path / "cfg", stdout=file),
    ):
        browse(address, chain, "P-256")
        NEW.probe(address, chain, arms=[HYBRID])
        connect(address).close()
        wait_for(lambda: log.read_text().count("{") == 9)
    imported, records = load(log.read_text())
    assert imported.receipt.rejected == 0
    assert counted(records, "outcome", "os") == {
        ("ok", "Android"): 3,
        ("alert", None): 1,
        ("closed", None): 1,
    }
    assert counted(records.drop_nulls("handshake_us"), "outcome", "arm") == {("ok", "P-256"): 3}


def test_envoy_counts_a_connection_once_and_has_its_failures(load):
    keys = re.findall(r'(\w+): "%', from_the_manual("yaml"))
    start = ["2030-01-01T00:00:00.123Z", "edge"]
    rows = [
        [*start, 1, "192.0.2.1:4000", "a.example", "TLSv1.3", "AES", HYBRID, 24, None],
        [*start, 1, "192.0.2.1:4000", "a.example", "TLSv1.3", "AES", HYBRID, 24, None],
        [*start, 2, "[2001:db8::1]:4000", "a.example", "TLSv1.3", "AES", "X25519", 21, None],
        [*start, 3, "192.0.2.1:4001", *[None] * 5, "TLS_error:|1:SSL_routines:NO_SHARED_GROUP"],
        [*start, 4, "192.0.2.1:4002", *[None] * 6],
    ]
    _, records = load("".join(json.dumps(dict(zip(keys, row, strict=True))) + "\n" for row in rows))
    assert counted(records, "arm", "outcome", "handshake_us", "ip_version") == {
        (HYBRID, "ok", 24_000, 4): 1,
        (CLASSICAL, "ok", 21_000, 6): 1,
        ("unknown", "alert", None, 4): 1,
    }


def alb_as_json(log):
    names = "time client_ip client_port listener_port tls_protocol tls_cipher tls_handshake_latency"
    names += (
        " subject validity serial tls_verify_status conn_trace_id tls_keyexchange elb ip_address"
    )
    return "".join(
        json.dumps(dict(zip(names.split(), line.split(), strict=True))) + "\n"
        for line in log.splitlines()
    )


@pytest.mark.parametrize(
    "change",
    [
        str,
        alb_as_json,
        lambda log: log.replace('"-"', '"CN=A B, O=C"').replace("\n", " new\n"),
        str.strip,
        lambda log: log.replace("\n", "\r"),
    ],
)
def test_a_load_balancers_failures_are_kept(load, change):
    load(gzip.compress(case("alb-connection.log").encode()))
    imported, records = load(change(case("alb-connection.log")))
    assert imported.receipt.accepted == 6
    assert records["arm", "outcome", "handshake_us"].rows() == [
        (CLASSICAL, "ok", 21_000),
        (HYBRID, "ok", 24_000),
        ("unknown", "other", None),
        (CLASSICAL, "ok", 23_000),
        ("unknown", "other", None),
        (HYBRID, "ok", 26_000),
    ]


def test_equal_lines_without_a_port_are_different_connections(load):
    line = "time_iso8601=2030-01-01T00:00:00+00:00 remote_addr=192.0.2.1 ssl_curve=0x11ec\n"
    load(line * 2)
    assert load(line * 3)[1]["arm"].to_list() == [HYBRID] * 3


def test_an_arm_for_the_whole_log_is_the_servers(load):
    _, records = load(case("alb-connection.log"), set=("arm=on", "site=Oslo", "country=NO"))
    assert counted(records, "arm", "country", "labels") == {
        ("on", "NO", '{"assigned":"server","site":"Oslo"}'): 6
    }


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ('192.0.2.1 - - [28/May/2026:20:26:40 +0000] "GET / HTTP/1.1" 200 5\n', {}, "docs/logs.md"),
        ('{"msec":"1780000000.1","ssl_protocol":"TLSv1.3"}', {"tool": "nginx"}, "does not name"),
        ("https 2030-01-01T00:00:00Z app/demo/1 192.0.2.1:1 - 0.1\n", {}, "connection logs"),
        (case("alb-connection.log"), {"experiment": None}, "--experiment NAME"),
        (case("alb-connection.log"), {"set": ("asn=x",)}, "whole number"),
        ("arm,handshake_ms\nA,1\n", {"tool": "envoy"}, "no row could be read"),
    ],
    ids=lambda value: "",
)
def test_a_log_that_cannot_be_used_says_why(load, content, options, message):
    with pytest.raises(FileError, match=message):
        load(content, **options)


def test_a_capture_counts_once_however_it_is_cut_or_packed(load, tmp_path, monkeypatch):
    frames = [frame for name in ("hybrid", "retry", "quic") for frame in sample(name)]
    whole = write(tmp_path / "whole", frames).read_bytes()
    imported, records = load(whole[:-5000], set=("site=Oslo",))
    assert (records.height, imported.receipt.rejected) == (2, 1)
    assert "cut short" in imported.receipt.refusals[0].reason
    assert set(records["labels"]) == {'{"assigned":"false","site":"Oslo"}'}
    monkeypatch.setenv(KEY_VARIABLE, "another")
    _, records = load(gzip.compress(whole))
    assert counted(records, "transport", "side", "outcome") == {
        ("tcp", "server", "ok"): 2,
        ("quic", "server", "ok"): 1,
    }


def test_a_capture_without_handshakes_says_so(load, tmp_path):
    with pytest.raises(FileError, match="no handshake was recorded"):
        load(write(tmp_path / "empty", sample("hybrid")[6:]).read_bytes())


@pytest.mark.parametrize(
    ("name", "failure"),
    [("envoy.jsonl", "closed"), ("haproxy.log", "other"), ("nlb.log", "alert")],
)
def test_only_an_error_before_the_handshakes_end_is_a_failed_handshake(load, name, failure):
    _, records = load(case(name))
    assert counted(records, "outcome") == {("ok",): 4, (failure,): 1}
    assert records.filter(outcome="ok")["arm", "handshake_us"].rows() == [
        (CLASSICAL, 21_000),
        (HYBRID, 24_000),
        (CLASSICAL, 23_000),
        (HYBRID, 26_000),
    ]


def test_a_network_balancers_alert_is_named_and_its_clients_are_hidden(load):
    _, records = load(case("nlb.log"))
    assert counted(records, "alert", "tls_version") == {
        (None, "TLSv1.3"): 4,
        ("unknown ca", None): 1,
    }
    assert records["client"].n_unique() == 5 and "192.0.2." not in records.write_csv()


def test_a_listener_that_never_shows_tls_is_left_out(load):
    imported, records = load(case("alb-plain-http.log"))
    assert records["outcome", "handshake_us"].rows() == [
        ("ok", 21_000),
        ("ok", 24_000),
        ("other", None),
    ]
    assert "having no TLS: 3." in " ".join(imported.notes)


def test_nginx_names_the_signature_where_its_log_has_it(load):
    line = {"msec": "1780000000.1", "connection": 1, "ssl_curve": HYBRID, "ssl_sigalg": "mldsa65"}
    assert load(json.dumps(line) + "\n")[1]["signature"].to_list() == ["mldsa65"]


def test_haproxys_error_format_does_without_the_fetch_that_can_crash_it():
    assert "ssl_fc_curve" not in from_the_manual("haproxy").partition("error-log-format")[2]
