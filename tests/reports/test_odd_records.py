"""One odd probe, record or label must not take over a report."""

import json
import time

import numpy as np
import pytest

from pqmeter_reports.render import render
from tests.analysis.timings import START, compared, lognormal, timings

COUNT = 3000
A, B = (lognormal(seed, COUNT, spread=0.05) for seed in (1, 2))


@pytest.mark.parametrize("ms", [np.inf, 5000])
def test_a_record_that_outweighs_the_rest_is_set_aside_and_named(report_on, ms):
    report = report_on(timings("A", A), timings("B", B), timings("B", [ms], sample_rate=1e-6))
    assert (report.within_budget, report.method.exclusions.outweighing) == (True, 1)
    assert "outweighing" in {each.code for each in report.findings}


def test_the_main_arms_are_reported_among_thousands_of_stray_ones(report_on):
    strays = timings([f"arm-{at}" for at in range(5000)], np.full(5000, 50))
    report = report_on(timings("A", A), timings("B", B), strays)
    assert [each.arm for each in report.segments[0].arms] == ["A", "B"]
    assert (report.within_budget, report.method.exclusions.stray_arms) == (True, 5000)


def test_a_window_of_an_age_holds_no_record_from_the_far_future(report_on):
    now = time.time() - START
    rows = (timings(arm, A[:10], second=np.full(10, now - 60)) for arm in "AB")
    report = report_on(*rows, timings("B", A, second=np.full(COUNT, now + 5e9)), since="1h")
    assert [each.connections for each in report.segments[0].arms] == [10, 10]


def versions(report_on, agreement):
    """The new version is 16 ms quicker, and the arm adds 12 ms."""
    arms = []
    for seed, arm in enumerate("AB"):
        is_new = (np.random.default_rng(seed).random(COUNT) < agreement) == (arm == "B")
        labels = [json.dumps({"version": "new" if each else "old"}) for each in is_new]
        arms.append(timings(arm, (A, B)[seed] + 12 * seed - 16 * is_new, labels=labels))
    return report_on(*arms)


def test_a_label_that_agrees_wholly_with_the_arm_is_part_of_it_and_is_named(report_on):
    report = versions(report_on, 1)
    assert compared(report).differences[0].value == pytest.approx(-4, abs=0.5)
    assert "version" in report.method.design.treatment
    assert "includes the change in version" in report.answer[0]


@pytest.mark.parametrize("agreement", [0.95, 0.98, 0.998])
def test_a_label_that_nearly_agrees_with_the_arm_is_named_and_gives_no_pass(report_on, agreement):
    report = versions(report_on, agreement)
    assert not report.within_budget
    assert "version" in report.answer[0]
    assert "saves" not in report.answer[0]


def test_one_arm_with_segments_shows_their_percentiles(report_on):
    report = report_on(
        timings("A", np.resize([20, 70], 100), os=np.resize(["ios", "linux"], 100)), by="os"
    )
    assert ["os=linux", "A", "50", "70.0"] in [
        line.split()[:4] for line in render(report, "text").splitlines()
    ]
    assert "Handshake time in each segment" in render(report, "html")


@pytest.mark.parametrize(("values", "added"), [(2, 12), (300, 12), (2, 1)])
def test_a_label_of_the_client_is_corrected_for(report_on, values, added):
    arms = []
    for seed, arm in enumerate("AB"):
        rng = np.random.default_rng(seed)
        is_quick = rng.random(COUNT) < (0.8 if (arm == "B") == (added == 12) else 0.2)
        client = 2 * rng.integers(150, size=COUNT) + is_quick
        labels = [json.dumps({"site": str(each % values)}) for each in client]
        ms = (A, B)[seed] + added * seed - 20 * is_quick
        arms.append(
            timings(
                arm,
                ms,
                labels=labels,
                client=client + 1000 * rng.integers(values, size=COUNT) * (values > 2),
            )
        )
    report = report_on(*arms, percentiles="25")
    assert compared(report).differences[0].value == pytest.approx(added, abs=1)
    assert report.over_budget == (added == 12)
    assert compared(report).verdict.code != "label_differs"


def test_a_label_that_the_arm_may_have_set_does_not_excuse_its_cost(report_on):
    arms = []
    for seed, arm in enumerate("AB"):
        retried = np.random.default_rng(seed).random(COUNT) < (0.1, 0.6)[seed]
        labels = [json.dumps({"retried": str(each)}) for each in retried]
        ms = (A, B)[seed] + 30 * retried
        arms.append(timings(arm, ms, labels=labels, client=np.arange(COUNT) % 300))
    assert compared(report_on(*arms)).verdict.code == "label_differs"
    assert report_on(*arms, match="retried").within_budget
    assert report_on(*arms, match="none").over_budget
