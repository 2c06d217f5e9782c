"""A weighted sample, held as sorted cells."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from pqmeter_analysis.model.report import Status
from pqmeter_analysis.model.terms import FAILED
from pqmeter_analysis.statistics.arrays import Floats, Integers
from pqmeter_analysis.statistics.percentile import count_needed, rank_of

_SKETCH = 4096


@dataclass(frozen=True)
class Distribution:
    """Each cell holds `rows` values, taken as evenly spread from `low` to `high`.

    Failures are a last cell at infinity. Weights are whole numbers, so ranks are exact.

    >>> Distribution.of([3.0, 1.0, 2.0, np.inf]).percentile(50)
    2.0
    """

    low: Floats
    high: Floats
    rows: Floats
    weight: Floats
    _found: dict[float, float] = field(default_factory=dict, repr=False, compare=False)

    @classmethod
    def of(cls, values: ArrayLike) -> Self:
        distinct, counts = np.unique(np.asarray(values, dtype=np.float64), return_counts=True)
        return cls(distinct, distinct, counts.astype(np.float64), counts.astype(np.float64))

    @classmethod
    def sketch(cls, durations: Integers, weight: Floats) -> Self | None:
        """Sorted durations in a few thousand cells, which is fine enough to choose thresholds."""
        durations, weight = durations[weight > 0], weight[weight > 0]
        if not len(durations):
            return None
        tops = np.unique(np.append(durations[:: len(durations) // _SKETCH + 1], durations[-1]))
        ends = np.searchsorted(durations, tops, side="right")
        starts, values = np.append(0, ends[:-1]), np.where(tops == FAILED, np.inf, tops)
        return cls(
            values, values, (ends - starts).astype(np.float64), np.add.reduceat(weight, starts)
        )

    @cached_property
    def count(self) -> int:
        return int(self.rows.sum())

    @cached_property
    def cumulative(self) -> Floats:
        return np.cumsum(self.weight)

    @property
    def total(self) -> float:
        return float(self.cumulative[-1])

    @property
    def failure_rate(self) -> float:
        return float(self.weight[-1]) / self.total if np.isinf(self.low[-1]) else 0.0

    def percentile(self, p: float) -> float:
        """Infinite where the percentile falls among the failures."""
        return self._found[p] if p in self._found else self.percentiles([p])[0]

    def percentiles(self, ps: Sequence[float]) -> list[float]:
        ranks = np.array([float(rank_of(p, count=int(self.total))) for p in ps])
        values: list[float] = self._at(ranks).tolist()
        self._found.update(zip(ps, values, strict=True))
        return values

    def status(self, p: float) -> Status:
        if np.isinf(self.percentile(p)):
            return "not_reached"
        return "ok" if self.count >= count_needed(p) else "too_few"

    def quantiles(self, shares: Floats) -> Floats:
        """The inverse of the distribution function. NaN stays NaN."""
        values = self._at(np.fmin(np.fmax(shares, 0), 1) * self.total)
        return np.where(np.isnan(shares), np.nan, values)

    def shares(self, values: Floats) -> Floats:
        """The distribution function: the share of the weight at or below each finite value."""
        cell = np.searchsorted(self.low, values, side="right") - 1
        rows, width = self.rows[cell], self._width[cell]
        along = np.divide(values - self.low[cell], width, out=np.ones_like(values), where=width > 0)
        rows_above = (rows - 1) - np.floor(np.minimum(along, 1) * (rows - 1))
        below = self.cumulative[cell] - self.weight[cell] * rows_above / rows
        return np.where(cell < 0, 0.0, below / self.total)

    @cached_property
    def _width(self) -> Floats:
        finite = np.isfinite(self.low)
        return np.where(finite, self.high, 0) - np.where(finite, self.low, 0)

    @cached_property
    def _is_exact(self) -> bool:
        return not self._width.any()

    def _at(self, positions: Floats) -> Floats:
        cell = np.minimum(np.searchsorted(self.cumulative, positions), len(self.low) - 1)
        if self._is_exact:
            return self.low[cell]
        rows, weight = self.rows[cell], self.weight[cell]
        rank = np.ceil((positions - self.cumulative[cell] + weight) * rows / weight)
        along = (np.minimum(np.maximum(rank, 1), rows) - 1) / np.maximum(rows - 1, 1)
        values: Floats = self.low[cell] + self._width[cell] * along
        return values
