"""The whole programs under ASan and UBSan, which end them with an error on a fault or a leak."""

from tests.probes.peers import connect, curl, unused_address
from tests.probes.programs import CLASSICAL, HYBRID, Build, output_of, parse_records, values

SANITIZED = Build("checks")


def test_successes_and_failures_on_several_threads_trip_no_sanitizer(chain, tmp_path):
    falcon = SANITIZED.chain(tmp_path, "--leaf=Falcon-512", "--san=falcon.test")
    falcon.ca.write_text(falcon.ca.read_text() + chain.ca.read_text())
    expected = {
        f"{HYBRID},sni=falcon.test": "ok",
        f"{HYBRID},kem=portable,pad=5000": "ok",
        f"MLKEM512,fallback={CLASSICAL}": "ok",
        "P-256,tls=1.2": "ok",
        "x25519_frodo640aes": "alert",
        f"{CLASSICAL},sni=wrong.test": "certificate",
        f"{HYBRID},split=100": "ok",
        f"{CLASSICAL},connect-to={unused_address()}": "refused",
    }
    serving = ("--record=all", "--threads=2", f"--groups={HYBRID},{CLASSICAL},P-256")
    with SANITIZED.server(chain, *falcon.flags, *serving) as server:
        flags = ("--marker", "--resume=0.5", "--requests=2", "--body=40kB", "--concurrency=3")
        records = SANITIZED.probe(server.address, falcon, *flags, arms=expected, count=8)
        curl(server.address, chain)
        with connect(server.address) as client:
            client.sendall(b"\x16\x03\x01\x00\x08\x01\x00\x00\x04junk")
            client.recv(100)
    assert values(records, "arm", "outcome") == set(expected.items())
    assert len(server.records) == 8 * (len(expected) - 1) + 2


def test_quic_trips_no_sanitizer(chain, tmp_path):
    other = SANITIZED.chain(tmp_path, "--san=other.test", "--pad-to=9kB")
    expected = {
        f"{HYBRID},transport=quic": "ok",
        f"MLKEM512,fallback={CLASSICAL},transport=quic": "ok",
        "P-256,transport=quic": "alert",
        f"{CLASSICAL},sni=other.test,transport=quic": "certificate",
        f"{CLASSICAL},connect-to={unused_address()},transport=quic": "refused",
    }
    serving = ("--quic", "--threads=2", f"--groups={HYBRID},{CLASSICAL}")
    with SANITIZED.server(chain, *other.flags, *serving) as server:
        flags = ("--marker", "--resume=0.5", "--concurrency=3")
        records = SANITIZED.probe(server.address, chain, *flags, arms=expected, count=6)
        demands = "".join(
            f"{number}\tlocalhost\t{server.address}\t60s\t{HYBRID},transport={transport}\n"
            for number, transport in enumerate(["tcp", "quic"] * 3)
        )
        on_demand = (SANITIZED.program("probe"), "--on-demand", "--insecure", "--concurrency=3")
        answers = parse_records(output_of(*on_demand, input=demands))
    assert values(records, "arm", "outcome") == set(expected.items())
    assert len(server.records) == 6 * (len(expected) - 1)
    assert values(answers, "number", "name_matches") == {(number, True) for number in range(6)}
