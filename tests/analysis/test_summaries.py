"""Given the same plan, the summaries of any split of the rows add up to those of the whole."""

from dataclasses import fields, is_dataclass
from functools import reduce

import numpy as np
import polars as pl
import pytest

from bench.calibration.in_memory import clients_of, laid_out, rows_of
from bench.calibration.rollouts import (
    one_hour_pays,
    ramp_while_the_network_improves,
    sampled_successes,
)
from pqmeter_analysis.model.options import ReportOptions
from pqmeter_analysis.planning import planner
from pqmeter_analysis.summaries.adding import added
from pqmeter_analysis.summaries.contents import WHOLE
from pqmeter_analysis.summaries.summing import Tallies, count_strata, tally, weights_of

OPTIONS = ReportOptions(baseline="A")


def assert_same(one, other):
    if isinstance(one, dict):
        assert one.keys() == other.keys()
        for key in one:
            assert_same(one[key], other[key])
    elif is_dataclass(one):
        for each in fields(one):
            assert_same(getattr(one, each.name), getattr(other, each.name))
    else:
        assert np.array_equal(one, other)


@pytest.mark.parametrize("exact_rows", [0, 10**6])
@pytest.mark.parametrize(
    "model", [one_hour_pays, ramp_while_the_network_improves, sampled_successes]
)
def test_the_sums_of_pages_add_up_to_those_of_the_whole(model, exact_rows, monkeypatch):
    monkeypatch.setattr(planner, "EXACT_ROWS", exact_rows)
    frame, contents = laid_out(model(np.random.default_rng(1)), OPTIONS)
    whole = rows_of(frame)
    plan = planner.make_plan(whole, contents, OPTIONS, baseline=0, rows=len(whole))
    shuffled = frame.sample(fraction=1, shuffle=True, seed=1)
    pages = [rows_of(each) for each in (shuffled[:7], shuffled[7:9000], shuffled[9000:])]
    strata = count_strata(plan, whole)
    assert_same(reduce(added, (count_strata(plan, each) for each in pages)), strata)
    weights = weights_of(strata)
    summed = sum((tally(plan, weights, each) for each in pages), Tallies())
    assert_same(summed, tally(plan, weights, whole))
    assert bool(summed.matched) == (model is ramp_while_the_network_improves)


def test_the_clients_of_a_split_by_client_add_up_to_those_of_the_whole():
    frame, _ = laid_out(one_hour_pays(np.random.default_rng(1)), OPTIONS)
    parts = frame.with_columns(part=pl.col("client_key") // 2**30 % 3).partition_by("part")
    summed = reduce(added, (clients_of(each, 0, 0) for each in parts))[WHOLE]
    whole = clients_of(frame, 0, 0)[WHOLE]
    assert (summed.total, summed.largest, summed.by_arm) == (60, whole.largest, whole.by_arm)
    assert summed.overlap == whole.overlap
    assert sorted(summed.minima[1].difference_ns) == sorted(whole.minima[1].difference_ns)
