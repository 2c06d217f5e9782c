"""From clients of a stock nginx, through the tap and Kafka, to a report."""

import json
import subprocess
import threading
from contextlib import ExitStack, contextmanager
from functools import partial

import pytest
from confluent_kafka.admin import AdminClient

from pqmeter.backend_local import LocalBackend
from pqmeter_analysis.model.options import ReportOptions
from pqmeter_ingest.kafka.consumer import Worker
from pqmeter_ingest.kafka.subscription import Subscription
from pqmeter_lab.link import Link, open_link, tethered
from pqmeter_probes.programs import find_program
from tests.kafka_fixtures import read_topic
from tests.probes.programs import CLASSICAL, HYBRID, NEW, running, wait_for
from tests.tap.watching import announcing, nginx, port_of, watching

RATE = 1e6
CIPHERTEXT_BYTES = 1088
# Each link's round trip, its rounds, and a round's groups. Near clients mostly offer the hybrid.
CLIENTS = [(0.02, 60, [HYBRID] * 4 + [CLASSICAL]), (0.06, 30, [HYBRID] + [CLASSICAL] * 4)]


@contextmanager
def consuming(store, broker, topic):
    worker = Worker(store, Subscription(broker.address, topic, topic))
    thread = threading.Thread(target=worker.run)
    thread.start()
    try:
        wait_for(lambda: topic in topics_of(broker))
        yield
    finally:
        worker.stop()
        thread.join()


def topics_of(broker):
    client = AdminClient({"bootstrap.servers": broker.address})
    return client.list_topics(timeout=30).topics


@contextmanager
def tapped_nginx(chain, folder, rtt, tap_flags):
    """An nginx at the far end of a link. The broker cannot be reached from there, so the packets
    come out to the tap through a pipe."""
    with open_link(Link(rtt=rtt, rate=RATE)) as link:
        at_server = partial(tethered, namespace=link.server)
        dumpcap = at_server(["dumpcap", "-q", "-i", "any", "-f", "port 443", "-w", "-"])
        with (
            running(
                find_program("pqmeter-tap"), "--read=-", *tap_flags, stdin=subprocess.PIPE
            ) as tap,
            announcing(dumpcap, "File:", stdout=tap.stdin),
            nginx(chain, folder, address=f"{link.address}:443", wrap=at_server) as address,
        ):
            yield link, address


def added_ms(rows):
    hybrid, classical = (rows.filter(arm=arm)["us"].median() for arm in (HYBRID, CLASSICAL))
    return (hybrid - classical) / 1000


def test_the_report_finds_the_cost_that_the_pooled_figure_gets_wrong(
    chain, tmp_path, store, broker, topic
):
    # With one key and one vantage, only the round trip tells near clients from far ones.
    (key := tmp_path / "key").write_text("a secret of sixteen bytes or more")
    flags = [
        "--experiment=users",
        f"--hash-key={key}",
        f"--output=kafka://{broker.address}/{topic}",
    ]
    with consuming(store, broker, topic), ExitStack() as stack:
        commands = []
        for rtt, rounds, groups in CLIENTS:
            link, address = stack.enter_context(
                tapped_nginx(chain, tmp_path / str(rtt), rtt, flags)
            )
            arms = [
                f"{number}={group},sni=localhost,hello=bare" for number, group in enumerate(groups)
            ]
            probe = NEW.probe_command(address, chain, arms=arms, count=rounds)
            commands.append(tethered([*probe, "--output=/dev/null"], namespace=link.client))
        probes = [stack.enter_context(running(*command)) for command in commands]
        assert [probe.wait(200) for probe in probes] == [0, 0]
        total = sum(rounds * len(groups) for _, rounds, groups in CLIENTS)
        wait_for(lambda: store.engine.query("SELECT count() FROM records FINAL").item() == total)

    # On each link the probe shuffled the arms, so the difference within a link is the true cost.
    # It is mostly the time that the server's larger key share takes at this rate.
    rows = store.engine.query(
        "SELECT arm, toFloat64(handshake_us) AS us, rtt_us > 40000 AS is_far FROM records FINAL"
    )
    near, far = map(added_ms, rows.sort("is_far").partition_by("is_far"))
    assert [near, far] == pytest.approx([CIPHERTEXT_BYTES * 8 / RATE * 1000] * 2, abs=1.5)

    def at_the_median(**options):
        report = LocalBackend(store).report("users", ReportOptions.of(percentiles=[50], **options))
        [comparison] = report.segments[0].comparisons
        assert (comparison.arm, comparison.baseline) == (HYBRID, CLASSICAL)
        return comparison.differences[0].value

    assert at_the_median() == pytest.approx((near + far) / 2, abs=1.5)
    assert at_the_median(match="none") < 0


def test_a_tap_without_its_privileges_still_reaches_kafka_through_its_spool(
    chain, tmp_path, store, broker, topic
):
    flags = (f"--output=kafka://{broker.address}/{topic}", f"--spool={tmp_path / 'spool'}")
    with (
        consuming(store, broker, topic),
        nginx(chain, tmp_path) as address,
        watching([port_of(address)], *flags),
    ):
        NEW.probe(address, chain)
    assert sorted(json.loads(each)["arm"] for each in read_topic(broker, topic)) == [
        CLASSICAL,
        HYBRID,
    ]
