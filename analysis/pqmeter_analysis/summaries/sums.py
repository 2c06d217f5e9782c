"""What the store sums for each slice of a plan. Their size does not grow with the rows.

Each frame has the columns `slice`, for its number, and `side`: 0 for the baseline, 1 for the arm.
`plain` sums 1 / sample_rate, and `fair` the like-for-like weights. Both are scaled to whole
numbers, so that their sums do not depend on the order of the rows.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from pqmeter_analysis.model.terms import UNITS
from pqmeter_analysis.statistics.arrays import Floats, table
from pqmeter_analysis.statistics.distribution import Distribution
from pqmeter_analysis.summaries.plan import Axes, Plan, Slice

Columns = Mapping[str, NDArray[Any]]

Residuals = Mapping[tuple[int, Axes], Columns]
"""For a comparison's place and a table's axes: each `key`, with the sum of weight × (arm − chance)
under the models for `times` and for `outcomes`.
"""


@dataclass(frozen=True)
class SideSums:
    """One arm within one slice.

    `weights` is by `stratum`, `unit` and `failed`. It has `rows`, `plain`, `fair` before the strata
    are rescaled, `outcome` for the failure rate, and `plain_square` and `outcome_square`.
    `bins` is by `unit` and by `start`, the least duration above a threshold.
    `cells` has the `low` and the `high` end of each, its `rows`, and the weight that is `lossless`.
    The last two hold successes only.
    """

    weights: Columns
    bins: Columns
    cells: Columns

    def outcomes(self, weight: str) -> Floats:
        """For each unit, the weight of its successes and that of its failures."""
        own = self.weights
        return table(own["unit"], own["failed"], own[weight], (UNITS, 2))

    def by_unit(self, weight: str, thresholds: Floats) -> Floats:
        """For each unit, the weight of its successes between the thresholds."""
        bins, shape = np.searchsorted(thresholds, self.bins["start"]), (UNITS, len(thresholds) + 1)
        return table(self.bins["unit"], bins, self.bins[weight], shape)

    def successes(self, weight: str) -> Distribution | None:
        kept = self.cells[weight] > 0
        low, high, rows, own = (
            self.cells[name][kept].astype(np.float64) for name in ("low", "high", "rows", weight)
        )
        return Distribution(low, high, rows, own) if kept.any() else None

    def with_failures(self, weight: str, outcomes: Floats) -> Distribution:
        """The failures come last, at infinity, with the share that they have in `outcomes`."""
        succeeded, failed = outcomes.sum(axis=0)
        rows = np.array([self.weights["rows"][self.weights["failed"]].sum()], dtype=np.float64)
        own, never = self.successes(weight), np.array([np.inf])
        if own is None:
            return Distribution(never, never, rows, np.array([max(failed, 1)]))
        if not failed:
            return own
        return Distribution(
            np.append(own.low, never),
            np.append(own.high, never),
            np.append(own.rows, rows),
            np.append(own.weight, max(round(own.total * failed / max(succeeded, 1)), 1)),
        )


@dataclass(frozen=True)
class Sums:
    slices: Mapping[Slice, tuple[SideSums, SideSums]]

    @classmethod
    def of(cls, plan: Plan, weights: pl.DataFrame, bins: pl.DataFrame, cells: pl.DataFrame) -> Self:
        count = sum(1 for _ in plan.slices())
        parts = [_split(each, count) for each in (weights, bins, cells.sort("low"))]

        def side(number: int, side: int) -> SideSums:
            return SideSums(*(each[2 * number + side] for each in parts))

        return cls({each: (side(number, 0), side(number, 1)) for number, _, each in plan.slices()})


def rescaling(weights: pl.DataFrame) -> pl.DataFrame:
    """The `scale` that gives both sides of each stratum the weight n₀n₁ / (n₀ + n₁)."""
    sizes = weights.filter(pl.col("stratum") > 0).group_by("slice", "stratum", "side")
    size = pl.col("fair")
    total = size.sum().over("slice", "stratum")
    return sizes.agg(size.sum()).filter(size > 0).with_columns(scale=(total - size) / total)


def _split(frame: pl.DataFrame, slices: int) -> list[Columns]:
    owners = 2 * frame["slice"].to_numpy().astype(np.int64) + frame["side"].to_numpy()
    order = np.argsort(owners, kind="stable")
    bounds = np.searchsorted(owners[order], np.arange(2 * slices + 3)).tolist()
    columns = {each.name: each.to_numpy()[order] for each in frame.drop("slice", "side")}
    return [
        {name: values[bounds[at] : bounds[at + 1]] for name, values in columns.items()}
        for at in range(2 * slices + 2)
    ]
