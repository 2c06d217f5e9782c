"""Bootstrap replicates of a distribution, made from summaries.

A replicate is its distribution function at some hundred thresholds. Its percentile is found as
a share of the sample, and only then turned into a value. So ties, gaps and tight clusters keep
their shape, however far apart the thresholds are.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np
from scipy.special import ndtr

from pqmeter_analysis.model.terms import UNITS
from pqmeter_analysis.statistics.arrays import Floats
from pqmeter_analysis.statistics.confidence import TAIL, critical_value
from pqmeter_analysis.statistics.distribution import Distribution

REPLICATES = 2000


@lru_cache(maxsize=4)
def draw_unit_counts(seed: int) -> Floats:
    """How often each replicate holds each unit. Arms share this, which keeps their pairing."""
    counts = np.random.default_rng([seed, 1]).poisson(1.0, (REPLICATES, UNITS)).astype(np.float64)
    counts.setflags(write=False)
    return counts


@dataclass(frozen=True)
class Replicates:
    """`shares` is the sample's distribution function at `thresholds`, and `draws` holds it for
    each replicate. The last threshold is above every success. `units` is the effective number
    of things that were resampled. `cumulative` holds each unit's weight up to each threshold, and
    then its total; it is None where the arms were weighed.
    """

    distribution: Distribution
    thresholds: Floats
    shares: Floats
    draws: Floats
    units: float
    cumulative: Floats | None = None

    @classmethod
    def of_units(
        cls, distribution: Distribution, thresholds: Floats, weights: Floats, unit_counts: Floats
    ) -> Self:
        """Resamples units. `weights[unit, i]` lies above threshold i - 1 and not above i."""
        cumulative = np.cumsum(weights, axis=1)
        sizes = cumulative[:, -1]
        return cls(
            distribution,
            thresholds,
            shares=cumulative[:, :-1].sum(axis=0) / sizes.sum(),
            draws=_normalised(unit_counts @ cumulative),
            units=effective_count(sizes),
            cumulative=cumulative,
        )

    @property
    def failure_rates(self) -> Floats:
        return 1 - self.draws[:, -1]

    def units_at(self, p: float) -> float:
        """How many units a percentile's spread rests on, by Satterthwaite's degrees of freedom.

        A tail comes from a few slow clients, however many clients there are.
        """
        if self.cumulative is None:
            return self.units
        at, sizes = np.abs(self.shares - p / 100).argmin(), self.cumulative[:, -1]
        squares = (self.cumulative[:, at] - self.shares[at] * sizes)[sizes > 0] ** 2
        unevenness = 1 / effective_count(squares) - 1 / len(squares) if squares.any() else 0
        return min(self.units, 1 + 2 / unevenness) if unevenness > 0 else self.units

    def percentile_shares(self, ps: Sequence[float]) -> Floats:
        """Where each replicate's percentiles lie, as shares of the sample.

        It has a row for each percentile and a column for each replicate, NaN for an empty one.
        """
        empty = np.isnan(self.draws[:, 0])
        rows = np.arange(REPLICATES)
        shares = np.concatenate([[0.0], self.shares, [1.0]])
        draws = np.zeros((REPLICATES, len(shares)))
        draws[:, 1:-1], draws[:, -1] = self.draws, 1
        draws[empty] = shares
        # Shifting each replicate's curve above the one before makes all of them one sorted array.
        curves = (draws + 2 * rows[:, None]).ravel()
        wanted = np.asarray(ps) / 100 + 2 * rows[:, None]
        found = np.interp(wanted, curves, np.tile(shares, REPLICATES))
        found[empty] = np.nan
        return np.ascontiguousarray(found.T)


def effective_count(sizes: Floats) -> float:
    """Kish's count of equal units that would hold as much information as these.

    >>> effective_count(np.array([5.0, 5.0, 0.0]))
    2.0
    """
    return float(sizes.sum() ** 2 / (sizes**2).sum()) if sizes.any() else 0.0


def unseen_share(clients: float) -> float:
    """The share of a population that so many clients miss one time in twenty: the rule of three.

    >>> unseen_share(60)
    0.05
    """
    return 3 / clients


def limits(draws: Floats, *, estimate: float, units: float) -> tuple[float, float]:
    """The expanded percentile interval (Hesterberg, 2015), which allows for few units.

    A replicate that is NaN could have been anything, so it counts against both limits. Where
    the estimate lies at a gap in the data, nearly all replicates may fall to one side of it, so
    the interval is widened to hold it.
    """
    if units < 2:
        return -math.inf, math.inf
    outside = int(_expanded_tail(units) * len(draws))
    known = np.sort(draws[~np.isnan(draws)])
    outside -= len(draws) - len(known)
    if outside < 0:
        return -math.inf, math.inf
    return float(np.fmin(known[outside], estimate)), float(np.fmax(known[-1 - outside], estimate))


@lru_cache(maxsize=256)
def _expanded_tail(units: float) -> float:
    return float(ndtr(-critical_value(TAIL, units=units)))


def _normalised(cumulative: Floats) -> Floats:
    with np.errstate(invalid="ignore"):
        return cumulative[:, :-1] / cumulative[:, -1:]
