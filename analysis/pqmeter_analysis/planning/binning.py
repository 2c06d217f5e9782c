"""Fits each arm's bins to its durations."""

from collections.abc import Mapping

import numpy as np

from pqmeter_analysis.model.terms import FAILED
from pqmeter_analysis.planning.study import Study
from pqmeter_analysis.statistics.arrays import Floats, Integers
from pqmeter_analysis.statistics.crossover import pooled_thresholds
from pqmeter_analysis.statistics.distribution import Distribution
from pqmeter_analysis.statistics.thresholds import thresholds_for
from pqmeter_analysis.summaries.tally import OUTCOME_BINS, Bins

# A cell 0.1% wide can swallow a whole arm, as when 0.1 ms rides on a 200 ms round trip. So there
# are also edges at this many evenly spaced ranks.
_FITTED_EDGES = 2048
_FEW = 10  # So few connections get no interval for any percentile.


def sketch(durations: Integers, weight: Floats) -> Distribution:
    """Sorted durations in a few thousand cells, which is fine enough to choose bins from."""
    starts = np.arange(0, len(durations), len(durations) // (2 * _FITTED_EDGES) + 1)
    ends = np.append(starts[1:], len(durations))
    values = np.where(durations[ends - 1] == FAILED, np.inf, durations[ends - 1])
    # Each distinct value stays one cell, whatever order its ties came in.
    ends = np.unique(np.searchsorted(durations, durations[ends - 1], side="right"))
    starts, values = np.append(0, ends[:-1]), np.unique(values)
    rows = (ends - starts).astype(np.float64)
    return Distribution(values, values, rows, np.add.reduceat(weight, starts))


def fit_bins(
    arms: Mapping[int, Distribution], study: Study, *, with_crossovers: bool
) -> tuple[dict[int, Bins], dict[int, Floats]]:
    """Each arm's bins, and the thresholds that it shares with the baseline to find crossovers."""
    thresholds = {
        arm: thresholds_for(each, study.percentiles)
        if each.count >= _FEW or not study.exact
        else OUTCOME_BINS.thresholds
        for arm, each in arms.items()
    }
    shared = {}
    if with_crossovers and study.baseline in arms:
        for arm in arms.keys() - {study.baseline}:
            shared[arm] = pooled_thresholds(arms[arm], arms[study.baseline])
            for each in (arm, study.baseline):
                thresholds[each] = np.union1d(thresholds[each], shared[arm])
    bins = {
        arm: Bins(own, None if study.exact else _edges(arms[arm], own))
        for arm, own in thresholds.items()
    }
    return bins, shared


def _edges(distribution: Distribution, thresholds: Floats) -> Integers:
    fitted = distribution.quantiles(np.linspace(0, 1, _FITTED_EDGES))
    return np.union1d(fitted[np.isfinite(fitted)], thresholds).astype(np.int64) + 1
