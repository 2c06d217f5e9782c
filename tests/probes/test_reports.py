"""From real handshakes to what the report says about them."""

import json

import pytest
from click.testing import CliRunner

from pqmeter.main import main
from pqmeter_lab.link import Link, open_link, tethered
from tests.probes.middleboxes import relay, serving, spans_two_packets, stall
from tests.probes.peers import curl, nginx, s_server, unused_address
from tests.probes.programs import (
    CLASSICAL,
    HYBRID,
    NEW,
    output_of,
    parse_records,
    values,
)
from tests.tap.watching import announcing

ROUND_TRIP_S = 0.1


@pytest.fixture
def pqmeter(tmp_path):
    """Runs a command on a temporary store, and gives what it printed as one line."""

    def call(*arguments, status=0):
        words = [*map(str, arguments), f"--store={tmp_path / 'store'}"]
        done = CliRunner().invoke(main, words, catch_exceptions=False)
        assert done.exit_code == status, done.output
        return " ".join(done.stdout.split())

    return call


@pytest.fixture
def report_on(pqmeter, tmp_path):
    def report(records, *flags):
        path = tmp_path / "records.jsonl"
        path.write_text("".join(f"{json.dumps(record)}\n" for record in records))
        pqmeter("import", path)
        return json.loads(pqmeter("report", "default", "--format=json", *flags))

    return report


def arm_flags(*arms):
    return [f"--arm={arm}" for arm in arms]


def test_run_reports_on_nginx(pqmeter, chain, tmp_path):
    with nginx(chain, tmp_path, [HYBRID, CLASSICAL]) as address:
        printed = pqmeter("run", address, "--ca", chain.ca, "--count=200", "--format=json")
    [whole] = json.loads(printed)["segments"]
    assert values(whole["arms"], "arm", "connections", "failures", "fallbacks") == {
        (CLASSICAL, 200, 0, 0),
        (HYBRID, 200, 0, 0),
    }
    median = whole["comparisons"][0]["differences"][0]
    assert median["low"] <= median["value"] <= median["high"]


def test_a_closed_port_is_said_in_words(pqmeter):
    assert "the connection was refused" in pqmeter("run", unused_address(), "--count=5")


def test_a_silent_server_is_said_in_words(pqmeter):
    with serving(stall) as address:
        assert "timed out" in pqmeter("run", address, "--count=2", "--timeout=200ms")


def test_an_untrusted_certificate_is_said_in_words(pqmeter, target):
    assert "the certificate was not trusted" in pqmeter("run", target, "--count=5")


def test_a_target_without_the_group_is_said_not_to_offer_it(pqmeter, chain):
    with s_server(chain, "-groups", CLASSICAL) as address:
        assert "does not offer" in pqmeter("run", address, "--ca", chain.ca, "--count=30")


def test_an_arm_that_fell_back_is_warned_of(pqmeter, chain):
    arms = arm_flags(CLASSICAL, f"hybrid={HYBRID},fallback={CLASSICAL}")
    with s_server(chain, "-groups", CLASSICAL) as address:
        printed = pqmeter("run", address, "--ca", chain.ca, "--count=30", *arms)
    assert "hybrid fell back to another group in 30 connections" in printed


@pytest.mark.parametrize(
    ("blocks", "cause"),
    [
        (spans_two_packets, "the cause is the size, not the algorithm"),
        (lambda hello: b"\x11\xec\x04\xc0" in hello, "the cause is the algorithm, not the size"),
    ],
    ids=["size", "algorithm"],
)
def test_a_blocked_hello_is_over_budget_and_a_padded_arm_tells_why(
    blocks, cause, pqmeter, target, chain
):
    arms = arm_flags(CLASSICAL, HYBRID, f"{CLASSICAL},pad=1184")
    with relay(target, blocks=blocks) as (address, _):
        flags = ("--ca", chain.ca, "--count=60", "--format=json", "--check")
        report = json.loads(pqmeter("run", address, *arms, *flags, status=3))
    [whole] = report["segments"]
    [hybrid] = [arm for arm in whole["arms"] if arm["arm"] == HYBRID]
    [verdict] = [each["verdict"] for each in whole["comparisons"] if each["arm"] == HYBRID]
    assert (hybrid["failures_by_outcome"], verdict["decision"]) == ({"reset": 60}, "over_budget")
    assert cause in " ".join(report["warnings"])


def test_two_identical_arms_show_no_difference(report_on, target, chain):
    records = NEW.probe(target, chain, arms=(f"a={HYBRID}", f"b={HYBRID}"), count=500)
    median = report_on(records)["segments"][0]["comparisons"][0]["differences"][0]
    # The interval itself misses zero once in twenty runs. Three times its width never should.
    assert abs(median["value"]) <= 1.5 * (median["high"] - median["low"])


@pytest.mark.parametrize("marked", [False, True], ids=["curl", "marked_probe"])
def test_only_arms_that_clients_chose_are_called_observational(marked, report_on, chain):
    with NEW.server(chain, "--record=all") as server:
        if marked:
            NEW.probe(server.address, chain, "--marker", count=3)
        else:
            for group in (CLASSICAL, HYBRID) * 3:
                curl(server.address, chain, "--curves", group)
    report = report_on(server.records)
    assert report["side"] == "server"
    assert ("observational" in " ".join(report["warnings"])) == (not marked)


def test_a_flight_beyond_the_congestion_window_shows_as_a_round_trip(report_on, tmp_path):
    small = NEW.chain(tmp_path / "small", "--san=small.test", "--pad-to=11KiB")
    large = NEW.chain(tmp_path / "large", "--san=large.test", "--pad-to=18KiB")
    small.ca.write_text(small.ca.read_text() + large.ca.read_text())
    arms = (f"small={CLASSICAL},sni=small.test", f"large={CLASSICAL},sni=large.test")
    # The link forwards on time on a busy machine, and no connection waits behind another.
    with open_link(Link(rtt=ROUND_TRIP_S)) as link:
        address = f"{link.address}:443"
        server = [NEW.program("server"), f"--listen={address}", *small.flags, *large.flags]
        probe = NEW.probe_command(address, small, arms=arms, count=16)
        with announcing(tethered(server, namespace=link.server), "listening on"):
            records = parse_records(output_of(*tethered(probe, namespace=link.client)))
    assert values(records, "outcome", "mss") == {("ok", 1448)}
    assert all(record["rtt_us"] >= ROUND_TRIP_S * 1e6 for record in records)

    report = report_on(records)
    assert round(report["segments"][0]["comparisons"][0]["extra_round_trips"]) == 1
    assert "large takes an extra" in " ".join(report["warnings"])


def test_a_host_without_a_route_is_unreachable(chain):
    command = NEW.probe_command("192.0.2.2", chain)
    records = parse_records(output_of("unshare", "--map-root-user", "--net", *command))
    assert values(records, "outcome") == {"unreachable"}
