"""The opening gives the verdict first, and names a cause only where the data shows one."""

import numpy as np
import pytest

from pqmeter_reports.render.overview import overview
from tests.analysis.timings import lognormal, timings

COUNT = 2000
A, B = (lognormal(seed, COUNT, spread=0.02) for seed in (1, 2))
SMALL = {"handshake_bytes_sent": 500, "handshake_bytes_received": 3000}
HYBRID = {"handshake_bytes_sent": 1700, "handshake_bytes_received": 4100, "decaps_us": 50.0}
ALIKE = {"client": "probe", "rtt_us": 40_000.0, "hello_retry": False, "retransmits": 0}
A_TENTH = np.arange(COUNT) % 10 == 0


@pytest.fixture
def opening(report_on):
    def of(added, own, **both):
        ours = timings("B", B + added, **ALIKE | both | own)
        return report_on(timings("A", A, **ALIKE | both | SMALL), ours).answer[0]

    return of


@pytest.mark.parametrize(
    ("added", "first", "last"),
    [
        (1, "Within budget. Against A, B adds 0.99 ms to a typical 50 ms", "it can ship."),
        (5, "Undecided. Against A, B adds between 4.9", "This is not a pass."),
        (20, "Over budget. Against A, B adds 20 ms to a typical 50 ms", "Hold the rollout."),
    ],
)
def test_it_begins_with_the_verdict_and_ends_with_what_to_do(opening, added, first, last):
    text = opening(added, SMALL)
    assert (text[: len(first)], text[-len(last) :]) == (first, last)


@pytest.mark.parametrize(
    ("added", "own", "cause"),
    [
        (40, HYBRID | {"hello_retry": True}, "asked for a second hello in 100%"),
        (40, HYBRID | {"decaps_us": 12_000.0}, "Its computing takes 12 ms"),
        (40, HYBRID | {"handshake_bytes_received": 17_000}, "one more round trip"),
        (40, HYBRID, "2.3 kB of extra data, or the other side's computing"),
        (200 * A_TENTH, HYBRID | {"retransmits": 1 * A_TENTH}, "lost a packet"),
        (40, SMALL, "to a slow one. No handshake failed."),
    ],
)
def test_it_names_the_cause_that_the_data_shows(opening, added, own, cause):
    assert cause in opening(added, own)


CLASSICAL_CHAIN = {"certificate_bytes": 1500, "client_hello_bytes": 1300}


@pytest.mark.parametrize(
    ("added", "more", "fields", "cause"),
    [
        (10, 7000, {}, "is its certificate chain, which is 7 kB larger."),
        (45, 14_000, {}, "14 kB larger and takes one more round trip, past the congestion window"),
        (45, 7000, {"transport": "quic"}, "waits a round trip at QUIC's amplification limit"),
        (np.where(A_TENTH, np.inf, 0), 18_000, {}, "a limit on the size of its certificate chain"),
    ],
)
def test_where_the_arms_differ_in_their_chain_it_blames_the_chain(
    report_on, added, more, fields, cause
):
    both = ALIKE | CLASSICAL_CHAIN | SMALL | fields
    own = {"certificate_bytes": 1500 + more, "handshake_bytes_received": 3000 + more}
    report = report_on(timings("A", A, **both), timings("B", B + added, **both | own))
    assert cause in report.answer[0]
    codes = {each.code for each in report.findings}
    assert "chain_differs" in codes
    assert "size_or_algorithm" not in codes


def test_a_client_chain_is_blamed_as_the_clients(opening):
    own = SMALL | {"client_certificate_bytes": 9000, "handshake_bytes_sent": 9500}
    assert "its client certificate chain, which is 9 kB larger" in opening(10, own)


def test_in_the_lab_a_steady_cost_is_the_time_to_send(opening):
    assert "The likely cause is the time to send" in opening(40, HYBRID, origin="emulated")


def test_an_arm_whose_segments_are_over_budget_is_not_said_to_ship(report_on):
    is_rare = np.arange(COUNT) < 60
    rows = (
        timings(n, ms, cipher=np.where(is_rare, "rare", "usual"))
        for n, ms in (("A", A), ("B", B + 20 * is_rare))
    )
    [answer] = report_on(*rows, by="cipher").answer
    assert answer.startswith("Within budget only as a whole.")
    assert answer.endswith("It is over budget for cipher=rare, so hold the rollout there.")


@pytest.mark.parametrize(
    ("failures", "fields", "code"),
    [
        (40, {}, "unknown_arm"),
        (4, {}, "within_budget_on_time"),
        (400, {"handshake_bytes_received": 0}, "within_budget_on_time"),
        (400, {"outcome": "protocol"}, "within_budget_on_time"),
    ],
)
def test_failures_of_no_arm_withhold_a_pass_unless_few_or_without_tls(
    report_on, failures, fields, code
):
    unknown = timings("unknown", np.full(failures, np.inf), side="server", **fields)
    report = report_on(timings("A", A, side="server"), timings("B", B, side="server"), unknown)
    assert [each.verdict.code for each in report.segments[0].comparisons] == [code]


def test_an_arm_that_is_far_over_on_few_connections_needs_only_a_few_more(report_on):
    [comparison] = (
        report_on(timings("A", A[:10]), timings("B", B[:10] + 200)).segments[0].comparisons
    )
    count = 10 + comparison.verdict.needs.connections
    assert count < 50
    assert report_on(timings("A", A[:count]), timings("B", B[:count] + 200)).over_budget


def test_a_probe_that_is_a_path_and_a_hotspot_has_one_line(report_on):
    own = dict.fromkeys(("client", "vantage"), np.resize(["oslo", "rome", "lima"], COUNT))
    added = 20 * (own["client"] == "lima")
    report = report_on(timings("A", A, **own), timings("B", B + added, **own))
    assert report.segments[0].comparisons[0].hotspots
    assert [line.name for line in next(overview(report)).lines if "lima" in line.name] == ["lima"]


@pytest.mark.parametrize(
    ("baseline", "arm", "words"),
    [
        ("A,transport=quic", "B,transport=quic", "Against A, B adds"),
        ("A,pad=4", "A,pad=400", "Against A (pad=4), A (pad=400) adds"),
        ("A", "B,pad=4,cert=b.pem,key=b.key", "Against A, B (pad=4, cert=b.pem) adds"),
        ("kem,rsa", "kem,ecdsa", "Against kem,rsa, kem,ecdsa adds"),
    ],
)
def test_an_arm_without_a_name_is_called_by_what_sets_it_apart(report_on, baseline, arm, words):
    ours = timings(arm, B + 20, **ALIKE)
    report = report_on(timings(baseline, A, **ALIKE), ours, baseline=baseline)
    assert words in report.answer[0]
    assert report.segments[0].comparisons[0].arm == arm
