"""The report's figures against NumPy, SciPy, Polars and closed forms."""

import numpy as np
import polars as pl
import pytest
from scipy import stats

from pqmeter_analysis.planning import planner
from pqmeter_analysis.statistics.newcombe import score_interval
from pqmeter_lab.simulated_fleet import CLASSICAL, LARGE_AND_FAST, Fleet
from tests.analysis.timings import compared, lognormal, timings, with_failures

PS = (1, 7, 50, 75, 90, 95, 99)


def exact(values, ps=PS, **options):
    """The nudge keeps NumPy's floats on the right rank: to it, 7% of 100 is above 7."""
    return np.percentile(values, np.array(ps) - 1e-9, method="inverted_cdf", **options)


def values(figures):
    return [each.value for each in figures]


@pytest.fixture(params=["exact", "binned"])
def tolerance(request, monkeypatch):
    """Runs a test on both kinds of histogram, and gives the error that each may have."""
    if request.param == "exact":
        return 1e-9
    monkeypatch.setattr(planner, "EXACT_ROWS", 0)
    return 1e-3


def test_percentiles_are_numpys_in_every_segment(report_on, tolerance):
    ms, system = lognormal(1, 30_000, spread=1.2), np.resize(["ios", "linux", "linux"], 30_000)
    report = report_on(timings("A", ms, os=system), percentiles=PS, by="os")
    for segment, own in zip(report.segments, (ms, ms[::3], ms[system == "linux"]), strict=True):
        assert values(segment.arms[0].percentiles) == pytest.approx(exact(own), rel=tolerance)


def test_a_tenth_of_a_millisecond_shows_on_a_round_trip_of_200(report_on, tolerance):
    a, b = 200 + lognormal(1, 9000, median=0.02), 200.1 + lognormal(2, 9000, median=0.02)
    differences = compared(report_on(timings("A", a), timings("B", b), percentiles=PS)).differences
    assert values(differences) == pytest.approx(exact(b) - exact(a), abs=tolerance)
    assert 0.098 < differences[2].low < differences[2].high < 0.102


def test_maritz_jarrett_is_scipys(report_on, tolerance):
    ms, ps = lognormal(3, 5000), (50, 95, 99)
    found = report_on(timings("A", ms), percentiles=ps).segments[0].arms[0].percentiles
    margins = [(each.maritz_jarrett.high - each.maritz_jarrett.low) / 2 for each in found]
    errors = stats.mstats.mjci(ms, np.array(ps) / 100)
    assert margins == pytest.approx(1.959964 * np.asarray(errors), rel=0.02)


def assert_alike(ours, theirs):
    """Two bootstraps differ by their own noise, which is small beside the interval."""
    slack = 0.2 * (theirs.high - theirs.low)
    assert (ours.low, ours.high) == pytest.approx((theirs.low, theirs.high), abs=slack)


def scipys_interval(data, statistic, **options):
    rng = np.random.default_rng(0)
    result = stats.bootstrap(
        data, statistic, n_resamples=2000, method="percentile", rng=rng, **options
    )
    return result.confidence_interval


@pytest.mark.parametrize("p", [50, 95])
def test_intervals_on_connections_are_scipys(report_on, p):
    def percentile(sample, axis):
        return exact(sample, p, axis=axis)

    a, b = lognormal(4, 3000), lognormal(5, 3000, median=55)
    report = report_on(timings("A", a), timings("B", b), percentiles=p)
    own = report.segments[0].arms[0].percentiles[0].bootstrap
    assert_alike(own, scipys_interval((a,), percentile))
    assert_alike(
        compared(report).differences[0],
        scipys_interval((a, b), lambda a, b, axis: percentile(b, axis) - percentile(a, axis)),
    )


def test_intervals_on_clients_are_those_of_resampling_whole_clients(report_on):
    client = np.arange(3000) // 10
    a, b = (lognormal(6, 300)[client] * lognormal(s, 3000, median=1, spread=0.1) for s in (7, 8))
    report = report_on(timings("A", a, client=client), timings("B", b, client=client))

    def median(ms, chosen):
        return exact(ms.reshape(300, 10)[chosen], 50)

    clients = (np.arange(300),)
    own = report.segments[0].arms[0].percentiles[0]
    assert_alike(own.bootstrap, scipys_interval(clients, lambda chosen: median(a, chosen)))
    assert_alike(
        compared(report).differences[0],
        scipys_interval(clients, lambda chosen: median(b, chosen) - median(a, chosen)),
    )
    naive = own.maritz_jarrett
    assert own.bootstrap.high - own.bootstrap.low > 2 * (naive.high - naive.low)


@pytest.mark.parametrize("by", [(), "os", "cipher"])
def test_per_client_minima_are_a_plain_group_by(report_on, by):
    """A client keeps one `os`, while `cipher` cuts across clients."""
    client, cipher = np.arange(2000) // 5, np.resize(["x", "y"], 2000)
    columns = {"client": client, "os": client % 3, "cipher": cipher}
    rows = pl.concat(timings(arm, lognormal(ord(arm), 2000), **columns) for arm in "AB")
    distractions = (
        timings("B", np.full(2000, 0.5), resumed=True, **columns),
        timings("B", np.full(2000, np.inf), **columns).head(7),
        *(timings(arm, [1, 2], client="seldom", os="0", cipher="x") for arm in "AB"),
    )
    least = rows.pivot("arm", index="client", values="handshake_us", aggregate_function="min")
    differences = ((least["B"] - least["A"]) / 1000).to_numpy()
    found = compared(report_on(rows, *distractions, percentiles=PS, by=by)).per_client
    assert (found.clients, found.paths_left_out) == (400, 1)
    assert values(found.percentiles) == pytest.approx(exact(differences))
    assert found.share_not_slower == np.mean(differences <= 0)


def test_sampled_rows_weigh_as_many_as_they_stand_for(report_on, tolerance):
    ms = np.concatenate([lognormal(9, 2000), with_failures(lognormal(10, 500, median=200), 5)])
    rates = np.repeat([1, 0.1], [2000, 500])
    arm = report_on(timings("A", ms, sample_rate=rates), percentiles=PS).segments[0].arms[0]
    expected = exact(ms, weights=1 / rates)
    assert values(arm.percentiles) == pytest.approx(expected, rel=tolerance)
    assert (arm.connections, arm.failure_rate) == (2500, pytest.approx(50 / 7000))


def test_the_score_interval_is_newcombes_published_one():
    # Newcombe (1998), Statistics in Medicine 17, table II, method 10.
    assert score_interval(56 / 70, 70, 48 / 80, 80, tail=0.025) == pytest.approx(
        (0.0524, 0.3339), abs=1e-4
    )
    wilson = stats.binomtest(0, 200).proportion_ci(method="wilson").high
    assert score_interval(0, 200, 0, 200, tail=0.025) == pytest.approx((-wilson, wilson))


def test_the_simulated_fleets_report_is_close_to_its_truth(report_on):
    arms = (CLASSICAL, LARGE_AND_FAST)
    fleet = Fleet(connections=60_000, clients=3000, arms=arms)
    report = report_on(*fleet.batches(), baseline=None, percentiles=(50, 90))
    for arm, found in zip(arms, report.segments[0].arms, strict=True):
        truths = exact(fleet.true_handshakes_ms(arm, 500_000), (50, 90))
        for truth, each in zip(truths, found.percentiles, strict=True):
            width = each.bootstrap.high - each.bootstrap.low  # About four standard errors.
            assert abs(each.value - truth) < width < 0.15 * truth
    assert report.simulated
    assert report.answer[0].startswith("Simulated data.")
