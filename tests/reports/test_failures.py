"""Failures count, and what is set aside is counted too."""

import numpy as np
import polars as pl
import pytest

from tests.analysis.timings import compared, lognormal, timings, warned, with_failures

A, B = lognormal(1, 2000), lognormal(2, 2000)
SECONDS = np.arange(2000)


def test_a_failure_ranks_as_infinitely_slow(report_on):
    b = with_failures(B, 60)
    report = report_on(timings("A", A), timings("B", b), percentiles=(95, 99))
    arm = report.segments[0].arms[1]
    assert arm.percentiles[0].value == np.sort(b)[1899] > np.percentile(b[np.isfinite(b)], 96)
    assert (arm.percentiles[1].status, arm.percentiles[1].value) == ("not_reached", None)
    assert (arm.failures_by_outcome, arm.failure_rate) == ({"timeout": 60}, 0.03)
    comparison = compared(report)
    assert comparison.differences[1].status == "not_reached"
    assert 0.02 < comparison.failure_difference.low < 0.03 < comparison.failure_difference.high
    assert comparison.verdict.failures == comparison.verdict.decision == "over_budget"


@pytest.mark.parametrize(
    ("metric", "failures"), [("connect", 0), ("handshake", 1), ("ttfb", 3), ("ttlb", 3)]
)
def test_a_failure_counts_only_against_the_phases_that_it_cut_short(report_on, metric, failures):
    rows = timings(
        "A",
        [5, np.inf, 5, 5],
        outcome=["ok", "alert", "http", "reset"],
        connect_us=1000,
        ttfb_us=[8000, None, 8000, None],
        ttlb_us=[9000, None, 9000, None],
    )
    arm = report_on(rows, metric=metric).segments[0].arms[0]
    assert (arm.connections, arm.failures) == (4, failures)


def test_an_outage_is_set_aside_but_one_arms_run_of_failures_is_not(report_on):
    def broken(ms, *spans):
        ms = ms.copy()
        for first, last in spans:
            ms[first:last] = np.inf
        return ms

    a, b = broken(A, (100, 300), (900, 902)), broken(B, (100, 300), (900, 902), (1500, 1510))
    report = report_on(
        timings("A", a, client="x", second=SECONDS),
        timings("B", b, client="x", second=SECONDS + 0.5),
        # Another path's successes do not break the run.
        *(timings(arm, A, client="y", second=SECONDS) for arm in "AB"),
    )
    assert report.method.exclusions.outage == 400
    assert [arm.failures for arm in report.segments[0].arms] == [2, 12]
    assert warned(report, "400 failures during outages")


def test_nothing_but_failures_says_that_the_target_could_not_be_reached_and_why(report_on):
    down = {"outcome": "refused", "error": "Connection refused", "second": SECONDS[:20]}
    report = report_on(*(timings(arm, np.full(20, np.inf), **down) for arm in "AB"))
    assert "could not be reached: 40 connections failed" in report.answer[0]
    assert "Connection refused" in report.answer[0]
    assert not report.within_budget


def test_the_probes_own_faults_and_untimed_successes_are_counted_apart(report_on):
    rows = timings("A", [1, 2, np.inf, np.inf, np.inf], outcome=["ok", "ok", "local", "ok", "ok"])
    report = report_on(rows)
    assert (report.segments[0].arms[0].connections, report.segments[0].arms[0].failures) == (2, 0)
    assert (report.method.exclusions.local, report.method.exclusions.missing_metric) == (1, 2)


@pytest.fixture
def failures_without_resumed():
    rows = pl.concat([timings("A", A), timings("B", with_failures(A, 100))])
    return rows.with_columns(resumed=pl.when(outcome="ok").then(False))


def test_a_filter_cannot_hide_failures_in_silence(report_on, failures_without_resumed):
    report = report_on(failures_without_resumed, where=["resumed=false"])
    assert report.method.exclusions.filtered_failures == 100
    assert warned(report, "removed 100 failures (B: 100)")
    assert compared(report).verdict.failures == "undecided"


def test_null_is_a_segment_and_the_others_do_not_claim_to_have_seen_its_failures(
    report_on, failures_without_resumed
):
    report = report_on(failures_without_resumed, by="resumed")
    assert [each.segment for each in report.segments] == [{}, {"resumed": False}, {"resumed": None}]
    assert compared(report).verdict.failures == "over_budget"
    assert compared(report, 1).verdict.failures == "undecided"


@pytest.mark.parametrize("columns", [{"side": "server"}, {"origin": "imported"}])
def test_where_failures_could_go_unseen_the_verdict_rests_on_time(report_on, columns):
    tight = lognormal(3, 300, spread=0.02)
    report = report_on(*(timings(arm, tight, **columns) for arm in "AB"))
    verdict = compared(report).verdict
    assert (verdict.decision, verdict.failures) == ("within_budget", "undecided")
    assert "rests on time alone" in verdict.reason
    assert warned(report, "not fully observed")


def test_an_arm_that_mostly_fell_back_did_not_measure_its_group(report_on):
    report = report_on(
        timings("A", A, offered_group="X25519", negotiated_group="x25519", hello_retry=False),
        timings("B", A, offered_group="MLKEM768", negotiated_group="X25519", hello_retry=True),
    )
    assert [(a.fallbacks, a.hello_retry_rate) for a in report.segments[0].arms] == [
        (0, 0),
        (2000, 1),
    ]
    verdict = compared(report).verdict
    assert verdict.decision == "undecided"
    assert "the target does not offer this group" in verdict.reason
