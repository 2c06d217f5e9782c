"""The queries in which ClickHouse reads every row, and returns only sums."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from pqmeter_analysis.model.terms import FAILED, UNITS
from pqmeter_analysis.summaries.plan import Plan
from pqmeter_analysis.summaries.sums import Residuals
from pqmeter_store.queries.dimensions import Dimension
from pqmeter_store.queries.plan_columns import PlanColumns
from pqmeter_store.queries.source import Columns, Source
from pqmeter_store.queries.sql import lookup, numbers, packed

_DURATION_BITS = FAILED.bit_length()


class Summing:
    """`dimensions` are those of the plan's factors."""

    def __init__(self, source: Source, plan: Plan, dimensions: Mapping[str, Dimension]) -> None:
        self._source, self._plan = source, plan
        self._columns = PlanColumns(source, plan, dimensions)
        self._weight = "weight" if source.counted.is_weighted else "65536."

    def residuals(self) -> Residuals:
        """Empty where no model has a table."""
        every = sorted(
            {a for c in self._plan.comparisons for m in (c.times, c.outcomes) for a in m.tables}
        )
        if not every:
            return {}
        keys = {
            f"key_{at}": packed("comparison", self._columns.cell(axes), 32)
            for at, axes in enumerate(every)
        }
        signed = f"{self._weight} * (2 * side - 1)"
        found = self._source.select(
            f"""
            SELECT {", ".join(keys)}, sum(round({signed} * overlap * (NOT failed))) AS times,
                sum(round({signed} * outcome_overlap)) AS outcomes
            FROM {self._columns.rows(keys)} WHERE comparison > 0
            GROUP BY GROUPING SETS ({", ".join(f"({key})" for key in keys)})
            """
        )
        return {
            (place - 1, axes): {each.name: each.to_numpy() for each in own}
            for key, axes in zip(keys, every, strict=True)
            for (place,), own in found.filter(pl.col(key) > 0)
            .select("times", "outcomes", place=pl.col(key) // 2**32, key=pl.col(key) % 2**32)
            .sort("key")
            .group_by("place")
        }

    def weights(self) -> pl.DataFrame:
        """As `SideSums.weights` describes them."""
        weight = self._weight
        key = packed(packed(packed("owner", "stratum", 10), "unit", 7), "failed", 1)
        sums = {"rows": "count()", "fair": f"sum(round({weight} * overlap))"}
        is_even = not self._source.counted.is_weighted
        is_flat = is_even and not self._columns.has_tables("outcomes")
        outcome = f"round({weight} * outcome_overlap)"
        for name, each, is_constant in (("plain", weight, is_even), ("outcome", outcome, is_flat)):
            # The sum of a constant needs no aggregate of its own. Its size does not matter.
            sums[name] = "count() * 65536." if is_constant else f"sum({each})"
            sums[f"{name}_square"] = (
                "count() * 4294967296." if is_constant else f"sum({each} * {each})"
            )
        found = self._sum(sums, {"key": key}, "key", "1")
        number = pl.col("key").cast(pl.Int64)
        return found.with_columns(
            failed=number % 2 == 1,
            unit=number // 2 % UNITS,
            stratum=number // 2**8 % 2**10,
            side=number // 2**18 % 2,
            slice=number // 2**19,
        ).drop("key")

    def histograms(self, scales: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The `bins` and the `cells` of `SideSums`, given the `scale` of each side's strata."""
        places = scales.select(
            (2 * pl.col("slice") + pl.col("side")) * 2**10 + pl.col("stratum"), "scale"
        )
        scale = lookup(packed("owner", "stratum", 10), dict(places.iter_rows()), 0, "Float64")
        starts = [
            (2 * number + side << _DURATION_BITS) + np.append(0, own[:-1].astype(np.int64) + 1)
            for number, _, each in self._plan.slices()
            for side, own in enumerate(each.thresholds)
        ]
        cell = (
            f"bitShiftRight(reinterpretAsUInt64(toFloat64(duration)), {52 - self._plan.precision})"
        )
        edges = numbers(np.concatenate(starts).tolist())
        keys = {
            "bin": f"roundDown({packed('owner', 'duration', _DURATION_BITS)}, {edges})",
            "cell": packed(
                "owner", "duration" if self._plan.precision == 52 else cell, _DURATION_BITS
            ),
            "fair_weight": f"round({self._weight} * overlap * {scale})",
        }
        sums = {
            "unit": "unit",
            "rows": "count()",
            "plain": "sum(weight)" if self._weight == "weight" else "count() * 65536.",
            "fair": "sum(fair_weight)",
            "lossless": "sum(fair_weight * is_lossless)",
            "low": "min(duration)",
            "high": "max(duration)",
        }
        found = self._sum(
            {"bin": "bin", **sums},
            keys,
            "cell",
            "NOT failed",
            "GROUPING SETS ((bin, unit), (cell))",
        )
        owner = (pl.col("bin") + pl.col("cell")) // 2**_DURATION_BITS
        found = found.with_columns(slice=owner // 2, side=owner % 2)
        bins = found.filter(pl.col("bin") > 0).with_columns(start=pl.col("bin") % 2**_DURATION_BITS)
        cells = found.filter(pl.col("cell") > 0).drop("bin", "cell", "unit")
        return bins["slice", "side", "unit", "start", "plain", "fair"], cells

    def _sum(
        self, sums: Columns, last: Columns, key: str, condition: str, groups: str = ""
    ) -> pl.DataFrame:
        rows = self._columns.in_slices(last)
        listed = ", ".join(sql if sql == name else f"{sql} AS {name}" for name, sql in sums.items())
        return self._source.select(
            f"SELECT {key}, {listed} FROM {rows} AND {condition} GROUP BY {groups or key}"
        )
