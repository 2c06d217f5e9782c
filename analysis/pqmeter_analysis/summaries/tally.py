"""One arm's durations, summed so that they can be resampled."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from pqmeter_analysis.model.terms import FAILED, UNITS
from pqmeter_analysis.statistics.arrays import Floats, Integers, table
from pqmeter_analysis.summaries.histogram import Histogram
from pqmeter_analysis.summaries.rows import Rows
from pqmeter_analysis.summaries.strata import Strata, Weights
from pqmeter_analysis.summaries.units import Units

_WEIGHT_SCALE = 2**20


@dataclass(frozen=True)
class Bins:
    """Replicates are drawn at the `thresholds`. `edges` are fitted ones for the histogram."""

    thresholds: Floats
    edges: Integers | None = None

    def of(self, rows: Rows) -> Integers:
        """For each connection, how many thresholds lie below its duration."""
        ends = np.searchsorted(rows.duration_ns, self.thresholds.astype(np.int64), side="right")
        counts = np.diff(ends, prepend=0, append=len(rows))
        return np.repeat(np.arange(len(ends) + 1, dtype=np.int32), counts)


OUTCOME_BINS = Bins(np.array([FAILED - 1.0]), np.array([], dtype=np.int64))
"""Tells only successes from failures."""


@dataclass(frozen=True)
class Tally:
    """`by_unit` is each unit's weight between thresholds, or None for independent connections."""

    histogram: Histogram
    by_unit: Floats | None

    @classmethod
    def of(cls, rows: Rows, bins: Bins, units: Units) -> Self:
        histogram = Histogram.of(rows.duration_ns, rows.uneven_weight, rows.lossless, bins.edges)
        if units.kind == "connections":
            return cls(histogram, None)
        shape = (UNITS, len(bins.thresholds) + 1)
        return cls(histogram, table(units.of(rows), bins.of(rows), rows.uneven_weight, shape))

    def __add__(self, other: "Tally") -> "Tally":
        if self.by_unit is None or other.by_unit is None:
            return Tally(self.histogram + other.histogram, None)
        return Tally(self.histogram + other.histogram, self.by_unit + other.by_unit)


@dataclass(frozen=True)
class MatchedTally:
    """One arm under like-for-like weights. `statistics.reweighing` describes the tables."""

    histogram: Histogram
    by_unit: Floats
    by_pool: Floats
    held: Floats
    pull: Floats

    @classmethod
    def of(
        cls, rows: Rows, bins: Bins, units: Units, strata: Strata, weights: Weights, *, side: int
    ) -> Self | None:
        """`side` is 0 for the baseline and 1 for the arm. None if no connection has its like."""
        places = weights.places(strata.keys(rows))
        factors = weights.factors[places, side]
        kept = factors > 0
        if not kept.any():
            return None
        rows, factors, pools = rows.where(kept), factors[kept], weights.pools[places[kept]]
        weight = np.ceil(rows.weight * factors * _WEIGHT_SCALE)
        unit, between, width = units.of(rows), bins.of(rows), len(bins.thresholds) + 1
        return cls(
            Histogram.of(rows.duration_ns, weight, rows.lossless, bins.edges),
            by_unit=table(unit, between, weight, (UNITS, width)),
            by_pool=table(pools, between, weight, (weights.pool_count, width)),
            held=table(unit, pools, weight, (UNITS, weights.pool_count)),
            pull=table(unit, pools, np.ceil(weight * factors), (UNITS, weights.pool_count)),
        )

    def __add__(self, other: "MatchedTally") -> "MatchedTally":
        return MatchedTally(
            self.histogram + other.histogram,
            self.by_unit + other.by_unit,
            self.by_pool + other.by_pool,
            self.held + other.held,
            self.pull + other.pull,
        )
