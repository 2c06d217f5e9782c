"""Durations in cells: one for each value where they are few, and fitted ones where many."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from pqmeter_analysis.model.terms import FAILED
from pqmeter_analysis.statistics.arrays import Flags, Floats, Integers
from pqmeter_analysis.statistics.distribution import Distribution

# No cell is over 0.1% wide, wherever the fitted edges lie. Failures get a cell of their own.
_GRID = np.unique(np.append(np.exp(np.arange(0, np.log(FAILED), 0.00099)).astype(np.int64), FAILED))
_JOINED: dict[str, tuple[np.ufunc, int]] = {
    "low": (np.minimum, FAILED),
    "high": (np.maximum, 0),
    **dict.fromkeys(("rows", "weight", "square", "lossless"), (np.add, 0)),
}


@dataclass(frozen=True, kw_only=True)
class Histogram:
    """For each cell that holds any: its number, its least and greatest duration, and its sums.

    `square` sums the squared weights, and `lossless` the weights of successes that met no loss.
    """

    cell: Integers
    low: Integers
    high: Integers
    rows: Integers
    weight: Floats
    square: Floats
    lossless: Floats

    @classmethod
    def of(
        cls, durations: Integers, weight: Floats | None, lossless: Flags, edges: Integers | None
    ) -> Self:
        """Of one or more sorted durations. Without `edges`, each value has a cell."""
        starts: Integers
        if edges is None:
            starts = np.flatnonzero(np.diff(durations, prepend=-1))
            cell = durations[starts]
        else:
            starts, cell = _fitted_cells(durations, edges)
        ends = np.append(starts[1:], len(durations))
        if weight is None:
            total = square = (ends - starts).astype(np.float64)
            clean = np.add.reduceat(lossless, starts, dtype=np.float64)
        else:
            sums = (weight, weight * weight, weight * lossless)
            total, square, clean = (np.add.reduceat(each, starts) for each in sums)
        return cls(
            cell=cell,
            low=durations[starts],
            high=durations[ends - 1],
            rows=ends - starts,
            weight=total,
            square=square,
            lossless=clean,
        )

    def __add__(self, other: "Histogram") -> "Histogram":
        cells, ours, theirs = _union(self.cell, other.cell)
        merged: dict[str, Any] = {"cell": cells}
        for name, (join, empty) in _JOINED.items():
            values = np.full(len(cells), empty, dtype=getattr(self, name).dtype)
            values[ours] = getattr(self, name)
            values[theirs] = join(values[theirs], getattr(other, name))
            merged[name] = values
        return Histogram(**merged)

    @cached_property
    def distribution(self) -> Distribution:
        low, high = (np.where(ends == FAILED, np.inf, ends) for ends in (self.low, self.high))
        return Distribution(low, high, self.rows.astype(np.float64), self.weight)

    @property
    def effective_rows(self) -> float:
        """How many rows of equal weight would give the failure rate the same variance.

        Where all failures were kept and few successes, that is far more than Kish's count.
        """
        total, rate = self.distribution.total, self.distribution.failure_rate
        if rate in (0, 1):
            return float(total**2 / self.square.sum())
        spread = self.square[-1] * (1 - rate) ** 2 + self.square[:-1].sum() * rate**2
        return float(total**2 * rate * (1 - rate) / spread)

    @property
    def without_loss(self) -> Distribution | None:
        whole, kept = self.distribution, self.lossless > 0
        if not kept.any():
            return None
        rows = np.ceil(self.rows[kept] * self.lossless[kept] / self.weight[kept])
        return Distribution(whole.low[kept], whole.high[kept], rows, self.lossless[kept])


def _fitted_cells(durations: Integers, edges: Integers) -> tuple[Integers, Integers]:
    """Where each cell that holds any begins, and its number: how many edges lie up to it."""
    first, last = np.searchsorted(_GRID, durations[[0, -1]], side="right")
    cuts = np.sort(np.concatenate([_GRID[first:last], edges]), kind="stable")
    bounds = np.concatenate([[0], np.searchsorted(durations, cuts), [len(durations)]])
    held = np.flatnonzero(bounds[1:] > bounds[:-1])
    return bounds[held], held + first


def _union(ours: Integers, theirs: Integers) -> tuple[Integers, Integers, Integers]:
    """Of two ascending arrays, with the places that each one's values have in it."""
    both = np.concatenate([ours, theirs])
    order = np.argsort(both, kind="stable")  # It merges two runs in one pass.
    ordered, places = both[order], np.empty_like(order)
    is_new = np.diff(ordered, prepend=-1) > 0
    places[order] = np.cumsum(is_new) - 1
    return ordered[is_new], places[: len(ours)], places[len(ours) :]
