"""Percentiles above which the other arm is the faster one.

The first sign change between two sample curves is mostly noise. So a crossover is declared only
where a simultaneous (sup-t) band on the difference of the distribution functions lies wholly
above zero at one place, and wholly below it at another.
"""

import math
from dataclasses import dataclass
from itertools import groupby, pairwise

import numpy as np
from scipy.special import ndtr, ndtri

from pqmeter_analysis.statistics.arrays import Floats
from pqmeter_analysis.statistics.bootstrap import REPLICATES, Replicates
from pqmeter_analysis.statistics.confidence import critical_value
from pqmeter_analysis.statistics.distribution import Distribution

SEARCHED = np.concatenate([np.arange(5.0, 90.0), np.arange(90.0, 99.6, 0.5)])
_MIN_TAIL = 50
_MIN_REPLICATES_BEYOND = 5


@dataclass(frozen=True)
class Reversal:
    percentile: float
    low: float
    high: float
    arm_faster_above: bool
    size: float


def pooled_thresholds(arm: Distribution, baseline: Distribution) -> Floats:
    """Whole durations at the pooled percentiles, short of the failures and the thin tail."""
    order = np.argsort(np.concatenate([arm.high, baseline.high]), kind="stable")
    values = np.concatenate([arm.high, baseline.high])[order]
    cumulative = np.cumsum(np.concatenate([arm.weight, baseline.weight])[order])
    shares = SEARCHED / 100
    shares = shares[(arm.count + baseline.count) * (1 - shares) >= _MIN_TAIL]
    thresholds: Floats = np.unique(values[np.searchsorted(cumulative, shares * cumulative[-1])])
    return np.compress(np.isfinite(thresholds), thresholds)


def find_reversals(
    arm: Replicates, baseline: Replicates, thresholds: Floats, *, error_rate: float
) -> list[Reversal]:
    """Searches at `thresholds`, which both arms' replicates must have among their own."""
    if not len(thresholds):
        return []
    ours = np.searchsorted(arm.thresholds, thresholds)
    theirs = np.searchsorted(baseline.thresholds, thresholds)
    lead = arm.shares[ours] - baseline.shares[theirs]
    signs = _significant_signs(
        lead,
        arm.draws[:, ours] - baseline.draws[:, theirs],
        error_rate=error_rate,
        units=min(arm.units, baseline.units),
    )
    pooled = np.average(
        [arm.shares[ours], baseline.shares[theirs]],
        weights=[arm.distribution.total, baseline.distribution.total],
        axis=0,
    )
    runs = [list(run) for _, run in groupby(np.flatnonzero(signs), key=lambda at: signs[at])]
    reversals = []
    for below, above in pairwise(runs):
        between = slice(below[-1], above[0] + 1)
        with np.errstate(invalid="ignore"):
            gaps = arm.distribution.quantiles(pooled[above])
            gaps -= baseline.distribution.quantiles(pooled[above])
        reversals.append(
            Reversal(
                percentile=100 * _zero_crossing(pooled[between], lead[between]),
                low=100 * pooled[below[-1]],
                high=100 * pooled[above[0]],
                arm_faster_above=bool(signs[above[0]] > 0),
                size=float(np.abs(gaps).max()),
            )
        )
    return reversals


def _significant_signs(lead: Floats, draws: Floats, *, error_rate: float, units: float) -> Floats:
    draws = draws[~np.isnan(draws).any(axis=1)]
    spread = draws.std(axis=0)
    usable = spread > 1e-12
    if not usable.any():
        return np.zeros_like(lead)
    if error_rate * REPLICATES >= _MIN_REPLICATES_BEYOND:
        largest = (np.abs(draws - lead)[:, usable] / spread[usable]).max(axis=1)
        normal = float(np.quantile(largest, 1 - error_rate))
    else:  # Too far out for the replicates: Bonferroni's bound.
        normal = -float(ndtri(error_rate / 2 / usable.sum()))
    critical = critical_value(float(ndtr(-normal)), units=units)
    if math.isinf(critical):
        return np.zeros_like(lead)
    return np.where(usable & (np.abs(lead) > critical * spread), np.sign(lead), 0.0)


def _zero_crossing(shares: Floats, lead: Floats) -> float:
    """Where the lead passes zero. Noise may make it do so several times: the middle one."""
    changes = np.flatnonzero((lead[:-1] > 0) != (lead[1:] > 0))
    at = changes[len(changes) // 2]
    along = lead[at] / (lead[at] - lead[at + 1])
    return float(shares[at] + along * (shares[at + 1] - shares[at]))
