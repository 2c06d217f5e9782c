"""Data on which a plain comparison would give a confident, wrong verdict."""

import numpy as np
import polars as pl
import pytest

from pqmeter_reports.render import render
from tests.analysis.timings import compared, lognormal, timings, with_failures

COUNT = 2000
A = lognormal(1, COUNT, spread=0.05)
PLACES = np.arange(COUNT)
PROBE = {"client": "probe", "ip_version": 4, "second": PLACES}


def decisions(report):
    return [each.verdict.decision for each in report.segments[0].comparisons]


def test_failures_that_share_a_coarse_time_with_successes_are_no_outage(report_on):
    hours = {"second": PLACES // 1000 * 3600}
    report = report_on(
        timings("A", with_failures(A, 20), **hours), timings("B", with_failures(A, 80), **hours)
    )
    assert (report.method.exclusions.outage, decisions(report)) == (0, ["over_budget"])


@pytest.mark.parametrize("elsewhere", [{"client": "other"}, {"run": "earlier"}])
def test_an_arm_of_another_path_or_run_does_not_hide_an_outage(report_on, elsewhere):
    down = np.where((PLACES > 99) & (PLACES < 180), np.inf, A)
    third = timings("C", A, **PROBE | elsewhere)
    report = report_on(*(timings(arm, down, **PROBE) for arm in "AB"), third)
    assert report.method.exclusions.outage == 160


@pytest.mark.parametrize(
    ("failures", "decision"),
    [((1, 1), "within_budget"), ((0, 200), "over_budget"), ((3, 200), "over_budget")],
)
def test_failed_lookups_count_on_their_clients_usual_path(report_on, failures, decision):
    rows = pl.concat(
        timings(arm, with_failures(A, count), **PROBE)
        for arm, count in zip("AB", failures, strict=True)
    )
    report = report_on(rows.with_columns(ip_version=pl.when(outcome="ok").then("ip_version")))
    assert [path.ip_version for path in compared(report).paths] == [4]
    assert (report.method.exclusions.outage, decisions(report)) == (0, [decision])


def test_one_hidden_failure_does_not_excuse_those_that_were_seen(report_on):
    rows = timings("A", A, **PROBE), timings("B", with_failures(A, 14), **PROBE)
    report = report_on(*rows, timings("A", [np.inf]), where=["ip_version=4"])
    assert (report.method.failures_observed, decisions(report)) == (False, ["undecided"])


def test_an_arm_whose_rows_were_all_set_aside_is_undecided(report_on):
    broken = timings("C", np.full(9, np.inf), outcome="local")
    report = report_on(timings("A", A), timings("B", A), broken)
    assert decisions(report) == ["within_budget", "undecided"]
    for form in ("text", "csv", "html"):
        assert "connections were set aside" in " ".join(render(report, form).split())


def test_an_arm_that_only_the_fast_clients_use_is_not_passed(report_on):
    client = PLACES % 200
    ms, fast = np.where(client < 60, A, A + 60), client < 60
    rows = timings("A", ms, client=client), timings("B", ms[fast] + 15, client=client[fast])
    matched, unmatched = report_on(*rows), report_on(*rows, match="none")
    assert compared(matched).differences[0].value == pytest.approx(15, abs=0.1)
    assert decisions(matched) == ["over_budget"]
    assert compared(unmatched).differences[0].value < 0
    assert decisions(unmatched) == ["undecided"]
    assert "compare different clients" in unmatched.answer[0]


def test_a_small_arm_that_is_drawn_at_random_is_judged(report_on):
    rng = np.random.default_rng(1)
    arm, client = rng.choice(["A", "B"], 20_000, p=[0.95, 0.05]), rng.integers(2000, size=20_000)
    report = report_on(timings(arm, np.resize(A, 20_000), client=client))
    assert report.segments[0].arms[1].clients < 1000
    assert decisions(report) == ["within_budget"]


def test_a_baseline_from_another_day_too_does_not_pass_an_arm(report_on):
    next_day = timings("A", np.tile(A, 2) + 40, **PROBE | {"second": 1e5 + np.arange(2 * COUNT)})
    rows = timings("A", A, **PROBE), timings("B", A + 15, **PROBE), next_day
    assert compared(report_on(*rows)).differences[0].value == pytest.approx(15, abs=0.1)
    unmatched = report_on(*rows, match="none")
    assert decisions(unmatched) == ["undecided"]
    assert "compare different times" in unmatched.answer[0]


def test_the_one_path_that_used_both_arms_gives_the_opening_figure(report_on):
    near = timings("A", np.tile(A, 2), client="near", second=np.arange(2 * COUNT) / 2)
    far = timings("A", A + 200, **PROBE), timings("B", A + 205, **PROBE)
    answer = report_on(near, *far).answer[0]
    assert answer.startswith("Within budget. Against A, B adds 5 ms to a typical 250 ms")


def test_one_tester_does_not_pass_an_arm_that_is_mostly_elsewhere(report_on):
    elsewhere = timings("B", np.tile(A, 2) + 40, client="other", second=np.arange(2 * COUNT) / 2)
    tester = [timings(arm, A, **PROBE) for arm in "AB"]
    assert decisions(report_on(elsewhere, *tester)) == ["undecided"]
