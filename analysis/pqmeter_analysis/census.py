"""Counts and rates, read from a source's census."""

from dataclasses import dataclass

import polars as pl

from pqmeter_analysis.model.report import Exclusions
from pqmeter_analysis.source import MESSAGES
from pqmeter_analysis.wording.figures import finite


@dataclass(frozen=True)
class Census:
    """Some rows of `Source.census`."""

    cells: pl.DataFrame

    def where(self, *conditions: pl.Expr, **values: object) -> "Census":
        return Census(self.cells.filter(*conditions, **values))

    @property
    def kept(self) -> "Census":
        return self.where(pl.col("exclusion").is_null())

    def of_segment(self, segment: int) -> "Census":
        return self.where(segment=segment) if segment else self

    @property
    def rows(self) -> int:
        return int(self.cells["rows"].sum())

    @property
    def weight(self) -> float:
        return float(self.cells["weight"].sum())

    @property
    def exclusions(self) -> Exclusions:
        return Exclusions(**self.rows_by("exclusion"))

    def count(self, flag: str) -> int:
        return self.where(pl.col(flag)).rows

    def rate(self, flag: str) -> float | None:
        """The weighted share that has the flag, among the rows where it is known."""
        known = self.where(pl.col(flag).is_not_null()).weight
        return finite(self.where(pl.col(flag)).weight / known) if known else None

    def rows_by(self, column: str) -> dict[str, int]:
        """The commonest value comes first."""
        counts = self.cells.drop_nulls(column).group_by(column).agg(pl.sum("rows"))
        return dict(counts.sort("rows", column, descending=[True, False]).iter_rows())

    def mean_bytes(self) -> dict[str, float]:
        sums = self.cells.select(pl.col("^.*_(sum|rows)$").sum()).row(0, named=True)
        return {
            name: round(sums[f"{name}_sum"] / sums[f"{name}_rows"], 1)
            for name in MESSAGES
            if sums[f"{name}_rows"]
        }
