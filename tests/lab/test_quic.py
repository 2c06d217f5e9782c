"""QUIC over the emulated link."""

from pqmeter_lab.scenario import load_scenario
from tests.lab.running import least_ms, measured, pqmeter


def test_the_amplification_limit_costs_a_round_trip_sooner_than_tcp_s_window(scenario_file):
    file = scenario_file("""
        count = 4
        body = "0"
        side = "server"
        transport = ["quic", "tcp"]
        chain = ["ECDSA-P256:2kB", "ECDSA-P256:4kB", "ECDSA-P256:8kB"]
        link.rtt = "200ms"
    """)
    records = measured(load_scenario(file))
    clients = [record for record in records if record["side"] == "client"]

    def round_trips(transport, arm):
        chains = (f"ECDSA-P256:{size}kB" for size in (2, 4, 8))
        times = (least_ms(clients, "ttlb_us", arm, transport=transport, chain=c) for c in chains)
        return [int(time // 200) for time in times]

    assert len(records) == 2 * len(clients) == 96
    assert {record["transport"] == record["labels"]["transport"] for record in records} == {True}
    assert round_trips("quic", "X25519") == [1, 2, 2]
    # The hybrid's second datagram doubles what the server may send.
    assert round_trips("quic", "X25519MLKEM768") == [1, 1, 2]
    assert round_trips("tcp", "X25519") == round_trips("tcp", "X25519MLKEM768") == [2, 2, 2]


def test_what_quic_cannot_do_is_refused_before_anything_is_measured():
    for flags, advice in [
        ("--body 1kB", "HTTP/3 requests are not supported"),
        ("--network relay", "needs network namespaces"),
        ("--mtu 1000", "at least 1280"),
    ]:
        assert advice in pqmeter("lab", "--transport=quic", *flags.split(), status=2).stderr
