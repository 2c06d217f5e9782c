"""Tests whether two arms have the same mix of some field.

It is Pearson's test, with each value's variance widened where whole clients and not single
connections were given their arm (Rao and Scott, 1981). Within strata, it asks what is left
unbalanced once those are matched.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import chdtrc, rel_entr

from pqmeter_analysis.statistics.arrays import (
    Flags,
    Floats,
    Integers,
    numbered,
    stable_order,
    summed,
)

# What each value must add to the statistic, for a field with more values to be the better cause.
_PRICE_OF_A_VALUE = 3


@dataclass(frozen=True)
class Imbalance:
    """`chance` is the p-value. `strength` ranks fields, and favours those with few values."""

    chance: float = 1.0
    strength: float = 0.0


@dataclass(frozen=True, kw_only=True)
class Assignment:
    """Which connections are in the arm, as against the baseline.

    `clusters` numbers the clients, where each may have been given its arm as a whole.
    """

    in_arm: Flags
    weight: Floats
    strata: Integers | None = None
    clusters: Integers | None = None

    def imbalance(self, values: Integers) -> Imbalance:
        """Of a field, given as a code for each connection.

        >>> drawn = Assignment(in_arm=np.arange(400) % 2 == 0, weight=np.ones(400))
        >>> drawn.imbalance(np.arange(400) // 200).chance
        1.0
        >>> drawn.imbalance(np.arange(400) % 2).chance < 1e-9
        True
        """
        weight, surplus = summed(values, self.weight), summed(values, self._surplus)
        variance = summed(values, self._variance)
        if self.clusters is not None and self._cohesion:
            width = len(weight)
            places, clusters, deviations = self._in_clusters
            own = values[places]
            pairs, codes = numbered(clusters * width + own)
            as_wholes = summed(pairs % width, summed(codes, deviations) ** 2, width)
            variance += self._cohesion * (as_wholes - summed(own, deviations**2, width))
        held = variance > 0
        weight, surplus, variance = weight[held], surplus[held], variance[held]
        expected = summed(values, self.weight * self._share)[held] / weight
        found = np.clip(expected + surplus / weight, 0, 1)
        units = expected * (1 - expected) * weight**2 / variance
        # For a rare value Pearson's term has too long a tail, and the likelihood ratio's has not.
        ratio = 2 * units * (rel_entr(found, expected) + rel_entr(1 - found, 1 - expected))
        terms = np.minimum(surplus**2 / variance, ratio)[units > 1.5]
        if len(terms) < 2:
            return Imbalance()
        statistic, freedom = float(terms.sum()), len(terms) - 1
        return Imbalance(float(chdtrc(freedom, statistic)), statistic - _PRICE_OF_A_VALUE * freedom)

    @cached_property
    def _share(self) -> Floats | float:
        ours = self.weight * self.in_arm
        if self.strata is None:
            return float(ours.sum() / self.weight.sum())
        totals = summed(self.strata, self.weight)
        shares: Floats = (summed(self.strata, ours) / np.where(totals, totals, 1))[self.strata]
        return shares

    @cached_property
    def _surplus(self) -> Floats:
        return self.weight * (self.in_arm - self._share)

    @cached_property
    def _variance(self) -> Floats:
        return self.weight**2 * (self._share * (1 - self._share))

    @cached_property
    def _in_clusters(self) -> tuple[Integers, Integers, Floats]:
        """The place, cluster and standard deviation of each connection that is not alone in its
        cluster. In the order of the clusters, which is the quickest to number.
        """
        assert self.clusters is not None
        places = np.flatnonzero(np.bincount(self.clusters)[self.clusters] > 1)
        places = places[stable_order(self.clusters[places])]
        return places, self.clusters[places].astype(np.int64), np.sqrt(self._variance[places])

    @cached_property
    def _cohesion(self) -> float:
        """How alike one client's arms are: 0 if drawn for each connection, 1 if drawn once."""
        assert self.clusters is not None

        def across(each: Floats) -> float:
            assert self.clusters is not None
            return float((summed(self.clusters, each) ** 2).sum() - (each**2).sum())

        most = across(np.abs(self._surplus))
        return max(across(self._surplus) / most, 0) if most > 0 else 0.0
