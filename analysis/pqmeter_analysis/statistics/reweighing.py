"""Bootstrap replicates of a like-for-like comparison, with the weights worked out again in each.

A connection weighs h / n, where n is its arm's weight in its stratum and h = n0 n1 / (n0 + n1).
Resampling changes both, and to first order the change is linear in how often each unit is drawn
(the delta method). So it is folded into each unit's table once, and a replicate stays one matrix
product.
"""

from dataclasses import replace

import numpy as np

from pqmeter_analysis.statistics.arrays import Floats
from pqmeter_analysis.statistics.bootstrap import Replicates, effective_count
from pqmeter_analysis.statistics.distribution import Distribution


def reweighed(by_unit: Floats, by_stratum: Floats, own: Floats, other: Floats) -> Floats:
    """An arm's weight for each unit between thresholds, with the unit's effect on the weights.

    `by_unit` and `by_stratum` hold the arm's weight between thresholds. `own` and `other` hold
    the two arms' weights for each unit and stratum, before the strata were rescaled.
    """
    totals, both = by_stratum.sum(axis=1, keepdims=True), (own + other).sum(axis=0)
    shapes = np.divide(by_stratum, totals, out=np.zeros_like(by_stratum), where=totals > 0)
    share = np.divide(own.sum(axis=0), both, out=np.zeros_like(both), where=both > 0)
    pull = own * (1 - share) ** 2 + other * share**2
    return np.asarray(by_unit + (pull - own * (1 - share)) @ shapes)


def matched_replicates(
    distribution: Distribution,
    thresholds: Floats,
    successes: Floats,
    outcomes: Floats,
    sizes: Floats,
    unit_counts: Floats,
) -> Replicates:
    """Joins the successes' times and the failure rate, which were matched apart.

    `successes` is a table from `reweighed`, and `outcomes` has each unit's weight of successes and
    of failures. `sizes` is the arm's own weight in each unit.
    """
    times = Replicates.of_units(distribution, thresholds, successes, unit_counts)
    drawn = unit_counts @ outcomes
    with np.errstate(invalid="ignore", divide="ignore"):
        succeeded = np.clip(drawn[:, :1] / drawn.sum(axis=1, keepdims=True), 0, 1)
    return replace(
        times,
        shares=times.shares * (1 - distribution.failure_rate),
        draws=np.maximum.accumulate(np.clip(times.draws, 0, 1), axis=1) * succeeded,
        units=effective_count(sizes),
        cumulative=None,
    )
