"""What must hold for any data."""

import numpy as np
import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from pqmeter_analysis.statistics.distribution import Distribution
from pqmeter_reports.render import render
from tests.analysis.timings import compared, lognormal, timings

COUNT = 1200
KINDS = {
    "connections": {},
    "clients": {"client": np.arange(COUNT) % 100},
    "time_blocks": {"client": "probe", "second": np.arange(COUNT)},
}
every_kind = pytest.mark.parametrize("kind", KINDS)


def arms(kind, *, added=0.0):
    return (
        timings("A", lognormal(1, COUNT), **KINDS[kind]),
        timings("B", lognormal(2, COUNT) + added, **KINDS[kind]),
    )


def figures(comparison):
    return np.array([(each.value, each.low, each.high) for each in comparison.differences])


@every_kind
def test_neither_the_order_of_rows_nor_their_copies_matter(report_on, kind):
    rows = pl.concat(arms(kind))
    shuffled = rows.sample(fraction=1, shuffle=True, seed=1)
    report = report_on(rows)
    assert report.segments[0].resampling == kind
    assert report_on(*shuffled.iter_slices(700), rows.head(900)).segments == report.segments


@every_kind
def test_adding_a_constant_to_an_arm_moves_its_differences_by_that(report_on, kind):
    before, after = (figures(compared(report_on(*arms(kind, added=ms)))) for ms in (0, 7))
    assert after[:, 0] == pytest.approx(before[:, 0] + 7)
    widths = before[:, 2:] - before[:, 1:2]
    assert (np.abs(after - before - 7) < 0.15 * widths).all()


@every_kind
def test_swapping_the_arms_flips_the_signs(report_on, kind):
    rows = arms(kind)
    one, other = (figures(compared(report_on(*rows, baseline=name))) for name in "AB")
    assert other[:, [0, 2, 1]] == pytest.approx(-one)


@every_kind
def test_segments_add_up_to_the_whole_and_equal_a_filter(report_on, kind):
    rows = pl.concat(arms(kind)).with_columns(os=pl.int_range(pl.len()).mod(7).lt(3).cast(str))
    whole, first, _ = report_on(rows, by="os").segments
    assert whole == report_on(rows).segments[0]
    filtered = report_on(rows, where=["os=false"]).segments[0]
    assert (first.arms, first.comparisons) == (filtered.arms, filtered.comparisons)


def test_the_seed_moves_the_intervals_and_nothing_else(report_on):
    rows = arms("clients")
    one, other = (figures(compared(report_on(*rows, seed=seed))) for seed in (1, 2))
    assert (one[:, 0] == other[:, 0]).all()
    assert (one[:, 1:] != other[:, 1:]).any()


durations = st.one_of(st.integers(0, 5), st.integers(0, 14_400_000), st.just(np.inf))


@settings(derandomize=True, database=None)
@given(st.lists(durations, min_size=1), st.integers(1, 99))
def test_a_percentile_is_the_value_of_its_rank(values, p):
    rank = -(-p * len(values) // 100)
    assert Distribution.of(values).percentile(p) == sorted(values)[rank - 1]


odd_arms = st.fixed_dictionaries(
    {
        "ms": st.lists(durations, min_size=1, max_size=4),
        "count": st.sampled_from([1, 3, 25, 400]),
        "clients": st.sampled_from([0, 1, 3, 60]),
        "timed": st.booleans(),
        "sample_rate": st.sampled_from([1, 0.001]),
    }
)


@settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=25,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(st.lists(odd_arms, min_size=1, max_size=3), st.sampled_from([(), "outcome", "client"]))
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_odd_data_gives_a_report_without_nan(report_on, drawn, by):
    rows = [
        timings(
            name,
            np.resize(arm["ms"], arm["count"]),
            client=np.arange(arm["count"]) % min(arm["clients"], 3 if by else 60)
            if arm["clients"]
            else None,
            second=np.arange(arm["count"]) if arm["timed"] else None,
            sample_rate=arm["sample_rate"],
        )
        for name, arm in zip("ABC", drawn, strict=False)
    ]
    report = report_on(*rows, by=by)
    counted = sum(arm.connections for arm in report.segments[0].arms)
    assert counted + sum(dict(report.method.exclusions).values()) == sum(map(len, rows))
    for comparison in report.segments[0].comparisons:
        for each in (*comparison.differences, comparison.failure_difference):
            known = [x for x in (each.low, each.value, each.high) if x is not None]
            assert known == sorted(known)
    for form in ("text", "csv", "json"):
        assert "nan" not in render(report, form).lower().replace("dominan", "")
