"""Recorded sizes against those that a relay sees on the same connection."""

import pytest

from tests.probes.middleboxes import hello_bytes, relay, tls_records
from tests.probes.peers import s_server
from tests.probes.programs import CLASSICAL, HYBRID, NEW, values

HELLOS = ("client_hello_bytes", "server_hello_bytes")
# A header, an alert, its content type and the AEAD's tag.
CLOSE_NOTIFY_BYTES = 5 + 2 + 1 + 16


def test_the_hybrid_s_hellos_are_longer_by_its_key_and_its_ciphertext(build, target, chain):
    classical, hybrid = build.probe_arms(target, chain)
    # OpenSSL sends the point formats extension only if it takes one of the groups for a curve.
    point_formats = 1184 - (hybrid["client_hello_bytes"] - classical["client_hello_bytes"])
    assert point_formats in (0, 6, 8)
    assert hybrid["server_hello_bytes"] - classical["server_hello_bytes"] == 1088


@pytest.mark.parametrize(
    "arm", [CLASSICAL, HYBRID, "p384_frodo976aes", f"MLKEM512,fallback={CLASSICAL}"]
)
def test_both_sides_count_the_bytes_that_a_relay_counts(arm, build, chain):
    with (
        build.server(chain, f"--groups={CLASSICAL},{HYBRID},p384_frodo976aes") as server,
        relay(server.address) as (address, captures),
    ):
        [client] = build.probe(address, chain, "--marker", "--resume=1", arms=[arm])
    [wire], [served] = captures, server.records
    assert client["hello_retry"] == ("fallback" in arm)
    assert values([client, served], *HELLOS) == {
        (hello_bytes(wire.sent), hello_bytes(wire.received))
    }

    *flights, _ticket, close_notify = tls_records(wire.received)
    assert len(close_notify) == CLOSE_NOTIFY_BYTES
    up, down = len(wire.sent) - CLOSE_NOTIFY_BYTES, sum(map(len, flights))
    assert (client["handshake_bytes_sent"], client["handshake_bytes_received"]) == (up, down)
    assert (served["handshake_bytes_received"], served["handshake_bytes_sent"]) == (up, down)


def test_the_probe_counts_the_bytes_of_another_server_as_a_relay_does(build, chain):
    with s_server(chain, "-num_tickets", "0") as server, relay(server) as (address, captures):
        [record] = build.probe(address, chain, arms=[HYBRID])
    [wire] = captures
    flights = [each for each in tls_records(wire.received) if len(each) != CLOSE_NOTIFY_BYTES]
    assert record["handshake_bytes_sent"] == len(wire.sent) - CLOSE_NOTIFY_BYTES
    assert record["handshake_bytes_received"] == sum(map(len, flights))


@pytest.mark.parametrize("pad", [4, 100, 1184, 20000])
def test_pad_lengthens_the_client_hello_by_exactly_that_much(pad, build, target, chain):
    plain, padded = build.probe_arms(target, chain, arms=(CLASSICAL, f"{CLASSICAL},pad={pad}"))
    assert padded["outcome"] == "ok"
    assert padded["client_hello_bytes"] - plain["client_hello_bytes"] == pad


def test_the_marker_costs_every_arm_the_same_and_is_echoed(build, target, chain):
    arms = (f"a={CLASSICAL}", f"a-much-longer-name={HYBRID}")
    plain = {each["arm"]: each for each in build.probe(target, chain, arms=arms)}
    marked = build.probe(target, chain, "--marker", "--experiment=any", arms=arms)

    def growth(record, name):
        return record[name] - plain[record["arm"]][name]

    [sent] = {growth(record, "client_hello_bytes") for record in marked}
    for record in marked:
        echoed = growth(record, "handshake_bytes_received")
        assert echoed - growth(record, "certificate_verify_bytes") == sent > 0


def test_a_second_share_avoids_the_retry_that_a_fallback_needs(chain):
    arms = (f"{HYBRID},share={CLASSICAL}", f"{HYBRID},fallback={CLASSICAL}")
    with NEW.server(chain, f"--groups={CLASSICAL}") as server:
        shared, retried = NEW.probe_arms(server.address, chain, arms=arms)
    assert (shared["hello_retry"], retried["hello_retry"]) == (False, True)
    assert values([shared, retried], "offered_group", "negotiated_group", "group_id") == {
        (HYBRID, CLASSICAL, 0x001D)
    }


def test_no_key_share_is_used_twice(build, target, chain):
    with relay(target) as (address, captures):
        build.probe(address, chain, arms=[HYBRID], count=10)
    start = b"\x11\xec" + (1184 + 32).to_bytes(2)
    shares = [bytes(wire.sent.partition(start)[2][: 1184 + 32]) for wire in captures]
    assert len({share[:1184] for share in shares}) == len({share[1184:] for share in shares}) == 10


def test_a_hello_is_a_browser_s_size_unless_it_is_bare(target, chain):
    arms = (CLASSICAL, HYBRID, f"{CLASSICAL},hello=bare", f"{HYBRID},hello=bare")
    arms += (f"{HYBRID},share={CLASSICAL}",)
    sizes = [each["client_hello_bytes"] for each in NEW.probe_arms(target, chain, arms=arms)]
    assert sizes[1] - sizes[0] == sizes[3] - sizes[2]
    assert sizes[3] < 1460 < sizes[1] and sizes[4] == pytest.approx(1978, rel=0.02)
