"""`pqmeter lab` and `pqmeter demo`, as a user runs them."""

import json
import re

import pytest

from tests.lab.running import UNPRIVILEGED, WITHOUT_NAMESPACES, exported, pqmeter


def test_flags_are_enough_for_a_quick_question():
    flags = "--rtt 20ms --rate 1mbit --loss 0% --initcwnd 20 --body 2KiB --count 20"
    done = pqmeter("lab", *flags.split(), "--format=json")
    report = json.loads(done.stdout)
    (comparison,) = report["segments"][0]["comparisons"]
    assert re.search(r"40 connections over .* namespaces will take about \d+ s", done.stderr)
    assert (report["metric"], report["method"]["origins"]) == ("ttlb", ["emulated"])
    assert [arm["connections"] for arm in report["segments"][0]["arms"]] == [20, 20]
    # ML-KEM-768 adds 2,272 bytes, which take 18 ms at this rate.
    assert comparison["paths"][0]["minimum_difference"] == pytest.approx(18.2, abs=4)


def test_without_namespaces_it_falls_back_to_the_relay_and_says_so():
    flags = "--rtt 50ms --rate 1mbit --loss 3% --count 4 --check"
    done = pqmeter("lab", *flags.split(), under=WITHOUT_NAMESPACES, status=3)
    records = exported("lab")
    assert "falling back to a relay" in done.stderr
    assert "came from a relay" in done.stdout
    assert len(records) == 8
    for record in records:
        assert (record["origin"], record["labels"]["loss"]) == ("relay", "3% (not emulated)")
        assert record["connect_us"] > 50e3 and record["retransmits"] is None
        assert record["handshake_us"] > 50e3 + 8 * record["handshake_bytes_received"]


def test_each_part_gets_a_summary_in_the_order_of_its_sweep(scenario_file):
    file = scenario_file("""
        count = 4
        link.rtt = "4ms"
        parts.sweep = { description = "a [b] `c`", requests = [2, 10] }
        parts.crowd = { side = "server", clients = 2, links = { near = {}, far.rtt = "9ms" } }
        parts.load = { concurrency = 2, bursts = 1 }
    """)
    _, sweep, crowd, load = pqmeter("lab", file).stdout.split("== ")
    assert sweep.startswith("sweep: a [b] `c`") and "Time to last byte on the client" in sweep
    assert re.findall(r"^  (\d+) +X25519 ", sweep, re.M) == ["2", "10"]
    assert "ClientHello" in sweep
    assert re.findall(r"^  (\w+) +X25519 ", crowd, re.M) == ["all", "near", "far"]
    assert crowd.count("Crossover:") == crowd.count("Per client:") == 3
    assert load.startswith("load\n\nWith X25519, a connection takes ")
    assert re.search(r"^  arm +median", load, re.M) and re.search(r"X25519MLKEM768 +\d", load)


def test_a_sweep_of_loads_is_answered_for_the_heaviest_and_has_a_row_for_each():
    flags = "--concurrency 2 --concurrency 1 --count 4 --bursts 1 --at 1000"
    text = pqmeter("lab", *flags.split()).stdout
    assert "For 1,000 handshakes a second, the server needs" in text
    assert 'That is for the load "concurrency=2"' in " ".join(text.split())
    assert re.findall(r"^  concurrency=(\d) +X25519 ", text, re.M) == ["2", "1"] * 2


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        ("", "name a scenario"),
        ("tlb", "one of fleet, quic, requests, signatures, ttlb"),
        ("ttlb --part stabel", "the parts are: stable"),
        ("ttlb --format html", "choose a --part"),
        ("--rtt 200", "with its unit"),
        ("--rtt 1s --metric ttlb", "needs a request"),
        ("--rtt 1s --baseline P-256", "not among: X25519"),
        ("--rtt 1s --by rtt --percentiles 200", "percentiles"),
        pytest.param(" ".join(f"--rtt {n}ms" for n in range(1001)), "1,001 cond", id="sweep"),
        pytest.param(f"--arm {'a' * 2000}=X25519", "over 1024 bytes", id="long name"),
        ("--rtt 1s --arm X25518 --estimate", 'the arm "X25518"'),
        ("--rtt 1s --chain ML-DSA-45 --estimate", "not a signature; choose from"),
        ("--rtt 1s --chain ECDSA-P256:100 --estimate", "too small"),
        ("--rtt 1s --congestion cubik --estimate", "no congestion control"),
    ],
)
def test_a_wrong_call_is_refused_before_anything_is_measured(words, advice, tmp_path):
    assert advice in pqmeter("lab", *words.split(), status=2).stderr
    assert not (tmp_path / "store").exists()


def test_the_demo_finds_the_cost_on_a_slow_link_without_root(tmp_path):
    page = tmp_path / "demo.html"
    done = pqmeter("demo", "--html", page, under=UNPRIVILEGED)
    text = done.stdout
    assert "emulated links in user namespaces" in done.stderr
    opening = " ".join(text.split("\n\n")[0].split())
    added = re.search(r"On slow-3G, X25519MLKEM768 adds ([\d.]+) ms", opening)
    # 2,272 bytes and their headers, at 400 kbit/s.
    assert float(added[1]) == pytest.approx(46, abs=5) and opening.startswith("Over budget on")
    for vantage in ("loopback", "fibre", "4G", "slow-3G"):
        assert vantage in text and vantage in page.read_text(encoding="utf-8")
