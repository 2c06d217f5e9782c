"""Real handshakes over the real link show what the studies found."""

from collections import Counter

import pytest

from pqmeter_lab.runner import find_historical
from pqmeter_lab.scenario import load_scenario
from pqmeter_lab.scenario_file import read_flags
from pqmeter_lab.throughput import throughputs
from tests.lab.running import least_ms, measured


def built_in(name, part, **flags):
    given = {flag: tuple(values.split()) for flag, values in flags.items()}
    return load_scenario(name, parts=[part], flags=read_flags(given))


def test_time_to_last_byte_on_a_slow_long_link_is_as_published():
    records = measured(
        built_in("ttlb", "stable", rtt="200ms", rate="1mbit", body="0 200KiB", count="3")
    )

    def increase(body):
        classical = least_ms(records, "ttlb_us", "classical", body=body)
        return least_ms(records, "ttlb_us", "pq-16kB", body=body) / classical - 1

    assert least_ms(records, "ttlb_us", "classical", body="200KiB") == pytest.approx(2364, rel=0.05)
    assert 0.25 <= increase("0") <= 0.41
    assert 0.04 <= increase("200KiB") <= 0.08
    assert {record["origin"] for record in records} == {"emulated"}


def test_a_flight_beyond_initcwnd_costs_a_round_trip_which_a_larger_window_removes(scenario_file):
    file = scenario_file("""
        count = 3
        arms = ["small=X25519", "large=X25519,chain=ML-DSA-87", "suppressed=X25519,chain=known"]
        link = { rtt = "200ms", initcwnd = [10, 20] }
        [chains.known]
        leaf = "ML-DSA-87"
        intermediates = ["ML-DSA-87", "ML-DSA-87"]
        omit_intermediates = true
    """)
    records = measured(load_scenario(file))

    def round_trips(arm, initcwnd):
        return round(least_ms(records, "handshake_us", arm, initcwnd=initcwnd) / 200)

    assert [round_trips(arm, "10") for arm in ("small", "large", "suppressed")] == [1, 2, 1]
    assert [round_trips(arm, "20") for arm in ("small", "large", "suppressed")] == [1, 1, 1]


def test_each_arm_gets_its_own_chain_and_one_beyond_the_limit_fails(scenario_file):
    file = scenario_file("""
        count = 1
        max_chain = "20kB"
        arms = ["mixed=X25519,chain=mixed", "exact=X25519,chain=ECDSA-P256:8kB",
                "huge=X25519,chain=ECDSA-P256:30kB"]
        [chains.mixed]
        root = "Falcon-512"
        intermediates = ["ECDSA-P384", "Ed25519"]
        leaf = "ML-DSA-44"
    """)
    records = {record["arm"]: record for record in measured(load_scenario(file))}
    assert (records["mixed"]["signature"], records["mixed"]["chain_length"]) == ("mldsa44", 3)
    # The message has 8 bytes of its own, and 5 around each certificate.
    assert records["exact"]["certificate_bytes"] == 8000 + 8 + 2 * 5
    assert records["huge"]["outcome"] == "too_large"


def test_the_server_times_every_handshake_of_a_fleet(scenario_file):
    file = scenario_file("""
        side = "server"
        assign = "client"
        clients = 4
        count = 3
        ipv6 = "50%"
        resumption = "100%"
        arms = ["HRSS=x25519_hrss701", "SIKE=x25519_sikep434,server=portable"]
        links.far.rtt = "100ms"
    """)
    scenario = load_scenario(file)
    records = measured(scenario, historical=find_historical(scenario, None))
    served = [record for record in records if record["side"] == "server"]
    assert Counter((r["client"], r["arm"], r["ip_version"]) for r in served) == {
        ("far-1", "HRSS", 6): 3,
        ("far-2", "SIKE", 6): 3,
        ("far-3", "HRSS", 4): 3,
        ("far-4", "SIKE", 4): 3,
    }
    assert sum(record["resumed"] for record in served) == 8
    assert {record["baseline"] for record in records} == {"HRSS"}
    assert {record["kem_path"] for record in served if record["arm"] == "SIKE"} == {"portable"}
    assert min(record["handshake_us"] for record in served) > 100e3


def test_the_lab_waits_for_the_server_to_record_the_last_handshake():
    flags = read_flags({"side": ("server",), "rtt": ("400ms",), "count": ("1",)})
    records = measured(load_scenario(None, flags=flags))
    assert Counter((r["side"], r["outcome"]) for r in records) == {
        ("client", "ok"): 2,
        ("server", "ok"): 2,
    }


@pytest.mark.parametrize("network", [None, "relay"])
def test_each_request_adds_a_round_trip_to_those_of_tcp_and_tls(network):
    scenario = built_in("requests", "current", arms="P-256", requests="1 4", rtt="100ms", count="3")
    records = measured(scenario, network=network)
    trips = [round(least_ms(records, "ttlb_us", "P-256", requests=n) / 100) for n in ("1", "4")]
    assert trips == [3, 6]
    assert {record["body_bytes"] for record in records} == {700, 2800}


def test_under_load_connections_overlap_and_failures_are_kept(scenario_file):
    file = scenario_file("""
        arms = ["X25519"]
        concurrency = 10
        count = 40
        bursts = 2
        timeout = ["150ms", "30s"]
        link.rtt = "100ms"
    """)
    loads = throughputs(measured(load_scenario(file)))
    patient, hasty = loads["timeout=30s", "X25519"], loads["timeout=150ms", "X25519"]
    # A connection takes two round trips, so one client alone makes 5 a second.
    assert len(patient.rates) == 2 and 5 < patient.rate <= 50 and not patient.failures
    assert (hasty.rate, hasty.failures) == (0, {"timeout": 40})


def test_the_part_tls12_runs_hybrid_tls_1_2_with_its_requests():
    scenario = built_in("requests", "tls12", requests="2", count="1")
    records = measured(scenario, historical=find_historical(scenario, None))
    assert {
        (r["arm"], r["tls_version"], r["negotiated_group"], r["requests"]) for r in records
    } == {
        ("ECDHE", "TLSv1.2", "P-256", 2),
        ("BIKE-C", "TLSv1.2", "p256_bike1l1r2", 2),
        ("SIKE-C", "TLSv1.2", "p256_sikep434", 2),
    }
