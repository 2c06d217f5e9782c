"""The tap beside pqmeter-server, which times the same handshakes from inside."""

from collections import Counter
from functools import partial
from statistics import median

import pytest

from pqmeter_lab.link import Link, open_link, tethered
from tests.probes.programs import CLASSICAL, HYBRID, NEW, output_of, parse_records
from tests.tap.watching import announcing, watching

ARMS = (f"classical={CLASSICAL}", f"hybrid={HYBRID}", f"retry=P-256,fallback={HYBRID}")
ARMS = tuple(f"{arm},sni=localhost" for arm in ARMS)
SAME = ("experiment", "arm", "baseline", "outcome", "resumed", "hello_retry", "negotiated_group")
SAME += ("offered_group", "client_hello_bytes", "server_hello_bytes", "cipher", "client")
BYTES = ("handshake_bytes_sent", "handshake_bytes_received")


def both_records(chain, folder, loss, arms, *server_flags):
    """The tap's records and the server's own, with and without resumption, over a 40 ms link."""
    (key := folder / "key").write_text("a secret of sixteen bytes or more")
    with open_link(Link(rtt=0.04, loss=loss), seed=1) as link:
        address, at_server = f"{link.address}:443", partial(tethered, namespace=link.server)
        server = [NEW.program("server"), f"--listen={address}", f"--output={folder / 'own'}"]
        server += [*chain.flags, f"--hash-key={key}", f"--groups={HYBRID},{CLASSICAL}"]
        with (
            watching([443], f"--hash-key={key}", interface="any", wrap=at_server) as tap,
            announcing(at_server([*server, *server_flags]), "listening on"),
        ):
            for resume in ([], ["--resume=1"]):
                flags = ["--marker", "--concurrency=4", *resume]
                flags += [] if server_flags else ["--requests=1"]
                probe = NEW.probe_command(address, chain, *flags, arms=arms, count=20)
                output_of(*tethered(probe, namespace=link.client))
    return tap.records, parse_records((folder / "own").read_text())


def facts(records, names):
    return Counter(tuple(record[name] for name in names) for record in records)


def middle(records, name, arm):
    return median(record[name] for record in records if record["arm"] == arm and record[name])


@pytest.mark.parametrize("loss", [0, 0.03])
def test_it_agrees_with_the_servers_own_records(chain, tmp_path, loss):
    seen, own = both_records(chain, tmp_path, loss, ARMS)
    assert facts(seen, SAME + BYTES) == facts(own, SAME + BYTES)
    assert sum(record["resumed"] for record in own) > 20
    assert sum(record["hello_retry"] for record in own) >= 40
    assert any(record["retransmits"] for record in seen) == (loss > 0)
    for arm in ("classical", "hybrid", "retry"):
        expected = pytest.approx(middle(own, "handshake_us", arm), rel=0.02, abs=300)
        assert middle(seen, "handshake_us", arm) == expected
        assert middle(seen, "rtt_us", arm) == pytest.approx(40_000, rel=0.1)


@pytest.mark.parametrize("loss", [0, 0.03])
def test_it_agrees_over_quic(chain, tmp_path, loss):
    arms = [f"{arm},transport=quic" for arm in ARMS]
    seen, own = both_records(chain, tmp_path, loss, arms, "--quic")
    assert facts(seen, SAME) == facts(own, SAME)
    for arm in ("classical", "hybrid", "retry"):
        expected = pytest.approx(middle(own, "handshake_us", arm), rel=0.02, abs=300)
        assert middle(seen, "handshake_us", arm) == expected
