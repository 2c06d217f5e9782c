"""pqmeter-server --extra-chain, with clients that we did not write."""

import pytest

from tests.probes.peers import chromium, curl
from tests.probes.programs import CLASSICAL, NEW, run, values

SIZES = {"0": 0, "4kB": 4000, "15kB": 15_000}


@pytest.mark.parametrize(
    "offer", [CLASSICAL, f"{CLASSICAL},transport=quic", "P-384,fallback=X25519"]
)
def test_each_connection_draws_a_size_and_gets_that_much_more(offer, chain):
    with NEW.server(chain, "--extra-chain=15kB,0,4kB", "--quic", "--groups=X25519") as server:
        seen = NEW.probe(
            server.address, chain, f"--resume={int(offer == CLASSICAL)}", arms=[offer], count=60
        )
    assert values(seen, "outcome", "resumed") == {("ok", False)}
    sizes = dict(values(server.records, "arm", "certificate_bytes"))
    assert {arm: size - sizes["0"] for arm, size in sizes.items()} == pytest.approx(SIZES, abs=2)
    assert values(seen, "certificate_bytes") == set(sizes.values())
    assert {(each["baseline"], each["labels"]["assigned"]) for each in server.records} == {
        ("0", "server")
    }


def test_chromium_and_curl_take_15_kb_more(chain, tmp_path):
    with NEW.server(chain, "--extra-chain=15kB") as server:
        assert "<svg" in curl(server.address, chain, path="/pixel")
        assert "<svg" in chromium(chain, tmp_path, f"https://{server.address}/pixel").stdout
    served = [record for record in server.records if record["requests"]]
    assert values(served, "arm", "outcome", "chain_length") == {("15kB", "ok", 2)}


@pytest.mark.parametrize(
    ("sizes", "complaint"), [("0,100", "from 500 bytes"), ("4kB,4000", "twice"), ("0,,4kB", '""')]
)
def test_a_wrong_list_of_sizes_is_refused(sizes, complaint, chain):
    done = run(NEW.program("server"), *chain.flags, "--output=-", f"--extra-chain={sizes}")
    assert (done.returncode, complaint in done.stderr) == (2, True)
