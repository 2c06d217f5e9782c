"""Numbers the arms and the segments that were counted, and sums their cells."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from pqmeter_analysis.model.errors import ReportError
from pqmeter_analysis.model.report import Value
from pqmeter_analysis.summaries.contents import WHOLE, ArmFacts, Breakdown, SegmentKey
from pqmeter_analysis.summaries.counts import Counts, Kind, ending_of, implied_group
from pqmeter_store.queries.counting import KIND, Dimensions, is_cut_short, segment_code
from pqmeter_store.queries.selection import EXCLUSIONS
from pqmeter_store.queries.sql import lookup, narrowest, plain, text

_STRAY = EXCLUSIONS.index("stray_arms") + 1


@dataclass(frozen=True)
class Numbering:
    """Gives the arms and the segments of some cells their numbers, here and in SQL."""

    cells: pl.DataFrame
    dimensions: Sequence[Dimensions]

    @cached_property
    def arms(self) -> tuple[ArmFacts, ...]:
        facts = (
            self.cells.filter(pl.col("exclusion") != _STRAY)
            .group_by("arm")
            .agg(pl.col("offered_group", "kem_path", "transport").drop_nulls().unique().sort())
        )
        return tuple(ArmFacts(arm, *map(tuple, rest)) for arm, *rest in sorted(facts.rows()))

    @cached_property
    def breakdowns(self) -> list[Breakdown]:
        return [
            Breakdown(tuple(each.name for each in dimensions), tuple(segments.values()))
            for dimensions, segments in zip(self.dimensions, self._segments, strict=True)
        ]

    def check_segments(self, most: int) -> None:
        for at, dimensions in enumerate(self.dimensions):
            if is_cut_short(self.cells) or self._matched[f"code_{at}"].n_unique() > most:
                raise ReportError(
                    f"--by {','.join(each.name for each in dimensions)} gives more than {most:,} "
                    "segments; choose a coarser field, or narrow the records with --where"
                )

    def counts(self, cells: pl.DataFrame) -> dict[SegmentKey, dict[int, Counts]]:
        """Of the records that are kept."""
        kept = cells.filter(exclusion=0)
        found = {WHOLE: self._by_arm(kept.with_columns(part=0), "part").get(0, {})}
        for at, segments in enumerate(self._segments):
            numbers = {code: number for number, code in enumerate(segments)}
            by_code = self._by_arm(kept, f"code_{at}")
            found |= {(at, numbers[code]): own for code, own in by_code.items() if code in numbers}
        return found

    def set_aside(self) -> dict[str, dict[int, Counts]]:
        by_reason = self._by_arm(self.cells.filter(pl.col("exclusion") > 0), "exclusion")
        return {EXCLUSIONS[reason - 1]: own for reason, own in by_reason.items()}

    @property
    def columns(self) -> dict[str, str]:
        """The SQL of a record's `arm`, and of its `segment_N` in each breakdown. A record that
        arrives too late to be numbered gets 0, and the report is then made again.
        """
        names = ", ".join(text(each.name) for each in self.arms)
        kind = narrowest(len(self.arms))
        places = f"CAST(range({len(self.arms)}) AS Array({kind}))"
        columns = {"arm": plain(f"transform(arm, [{names}], {places}, to{kind}(0))", kind)}
        for at, segments in enumerate(self._segments):
            numbers = {code: number for number, code in enumerate(segments)}
            code = segment_code(self.dimensions[at])
            columns[f"segment_{at}"] = lookup(code, numbers, 0, narrowest(len(numbers)))
        return columns

    @property
    def _matched(self) -> pl.DataFrame:
        """A failure that a filter hid is only counted, and has no segment."""
        return self.cells.filter(pl.col("matched"))

    @cached_property
    def _segments(self) -> list[dict[int, tuple[Value, ...]]]:
        """For each breakdown, the values of each segment in order, by their code."""
        found = []
        for at in range(len(self.dimensions)):
            rows = self._matched.select(f"code_{at}", f"^value_{at}_.*$").unique().rows()
            rows.sort(key=lambda row: [_order(value) for value in row[1:]])
            found.append({code: tuple(values) for code, *values in rows})
        return found

    def _by_arm(self, cells: pl.DataFrame, part: str) -> dict[int, dict[int, Counts]]:
        keys = (part, "arm", "offered_group", "negotiated_group", *KIND)
        sums = cells.group_by(keys).agg(pl.col("^(.*_sum|.*rows|weight)$").sum().cast(pl.Int128))
        numbers = {each.name: at for at, each in enumerate(self.arms)}
        found: dict[int, dict[int, list[tuple[Kind, Mapping[str, int]]]]] = {}
        for row in sums.iter_rows(named=True):
            offered = row["offered_group"] or implied_group(row["arm"])
            ending = ending_of(offered, row["negotiated_group"])
            kind = Kind(ending=ending, **{name: row[name] for name in KIND})
            found.setdefault(row[part], {}).setdefault(numbers.get(row["arm"], -1), []).append(
                (kind, row)
            )
        return {
            at: {arm: Counts.of(own) for arm, own in arms.items()} for at, arms in found.items()
        }


def _order(value: Value) -> tuple[int, float, str]:
    """Numbers in order, even as labels; then text; then null."""
    if value is None:
        return 2, 0, ""
    try:
        number = float(value)
    except ValueError:
        number = math.nan
    return (0, number, str(value)) if math.isfinite(number) else (1, 0, str(value))
