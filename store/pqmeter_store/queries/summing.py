"""Turns a plan into SQL, so that ClickHouse reads every row and returns only sums.

A row is first repeated for each comparison that it is in, and then for each slice of that. All
that the plan knows of a comparison or a slice is a table that the row looks up.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping

import numpy as np
import polars as pl

from pqmeter_analysis.model.terms import CLIENT, FAILED, PATH, PERIOD, ROUND_TRIP, TIME, UNITS
from pqmeter_analysis.summaries.plan import MOST_LOG_ODDS, ODDS_STEPS, TICK_US, ArmModel, Axes, Plan
from pqmeter_analysis.summaries.sums import Residuals
from pqmeter_store.queries.dimensions import Dimension
from pqmeter_store.queries.first_look import BAND, BUCKET, CLIENT_BUCKET, ID_BUCKET
from pqmeter_store.queries.selection import TIME_US, WEIGHT
from pqmeter_store.queries.source import Columns, Source
from pqmeter_store.queries.sql import lookup, numbers, packed
from pqmeter_store.queries.traits import trait

_DURATION_BITS = FAILED.bit_length()
_TICK_BITS = 46
_NO_SLICE = 2**32 - 1


class Summing:
    """`dimensions` are those of the plan's factors."""

    def __init__(self, source: Source, plan: Plan, dimensions: Mapping[str, Dimension]) -> None:
        self._source, self._plan, self._dimensions = source, plan, dimensions
        self._slices = list(plan.slices())
        self._levels: dict[str, int] = {}
        self._weight = "weight" if source.counted.is_weighted else "65536."

    def residuals(self) -> Residuals:
        """Empty where no model has a table."""
        every = sorted(
            {a for c in self._plan.comparisons for m in (c.times, c.outcomes) for a in m.tables}
        )
        if not every:
            return {}
        keys = {
            f"key_{at}": packed("comparison", self._cell(axes), 32) for at, axes in enumerate(every)
        }
        signed = f"{self._weight} * (2 * side - 1)"
        found = self._source.select(
            f"""
            SELECT {", ".join(keys)}, sum(round({signed} * overlap * (NOT failed))) AS times,
                sum(round({signed} * outcome_overlap)) AS outcomes
            FROM {self._rows(keys)} WHERE comparison > 0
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
        weight, key = (
            self._weight,
            packed(packed(packed("owner", "stratum", 10), "unit", 7), "failed", 1),
        )
        sums = {"rows": "count()", "fair": f"sum(round({weight} * overlap))"}
        for name, each in (("plain", weight), ("outcome", f"round({weight} * outcome_overlap)")):
            is_constant = "weight" not in each and not (
                name == "outcome" and self._has_tables("outcomes")
            )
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
            for number, _, each in self._slices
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
        rows = self._rows({"slice": self._slice()}, self._within_slice(), last)
        listed = ", ".join(sql if sql == name else f"{sql} AS {name}" for name, sql in sums.items())
        return self._source.select(
            f"SELECT {key}, {listed} FROM {rows} WHERE slice != {_NO_SLICE} AND {condition} "
            f"GROUP BY {groups or key}"
        )

    def _rows(self, *later: Columns) -> str:
        source, plan = self._source, self._plan
        contents, selection = source.counted.contents, source.selection
        places = {key: at for at, key in enumerate(contents.segment_keys)}
        arms = len(contents.arms)
        numbered = {
            places[c.segment] * arms + c.arm: at for at, c in enumerate(plan.comparisons, 1)
        }
        partners = sorted({each.arm for each in plan.comparisons})
        partner = f"arrayJoin(if(side, [toUInt16(own_arm)], {numbers(partners, 'UInt16')}))"
        compared = {
            "segment": source.segments,
            "partner": partner if partners[1:] else str(partners[0]),
        }
        odds = {
            "log_odds": self._log_odds(each.times for each in plan.comparisons),
            "outcome_log_odds": self._log_odds(each.outcomes for each in plan.comparisons),
        }
        overlaps = {
            f"{prefix}overlap": f"1 / (1 + exp((2 * side - 1) * {prefix}log_odds))"
            if self._has_tables(name)
            else "1."
            for prefix, name in (("", "times"), ("outcome_", "outcomes"))
        }
        columns = dict(source.counted.numbering.columns)
        own_arm = columns.pop("arm")
        first = {
            **columns,
            "own_arm": own_arm,
            "side": f"{own_arm} != {plan.baseline}",
            "duration": selection.duration,
            "failed": f"toUInt8({selection.failed})",
            "weight": WEIGHT,
            "is_lossless": f"{trait('lossy')} = 0",
            "tick": f"least(intDiv(greatest({TIME_US}, 0), {TICK_US}), {2**_TICK_BITS - 1})",
            "client_bucket": CLIENT_BUCKET if plan.names_every_client else BUCKET,
            "id_bucket": ID_BUCKET,
            **{
                self._level(name): self._level_sql(name, most)
                for name, most in list(self._levels.items())
            },
        }
        # `side` is also a column of the records, which an alias must not hide from their filter.
        side = {"side": "is_arm"}
        first["is_arm"] = first.pop("side")
        number = lookup(f"segment * {arms} + partner", numbered, 0, "UInt32")
        return source.staged(first, side, compared, {"comparison": number}, odds, overlaps, *later)

    def _has_tables(self, name: str) -> bool:
        return any(getattr(each, name).tables for each in self._plan.comparisons)

    def _log_odds(self, models: Iterable[ArmModel]) -> str:
        intercepts: dict[int, float] = {}
        tables: dict[Axes, dict[int, float]] = defaultdict(dict)
        for at, model in enumerate(models, 1):
            intercepts[at] = model.intercept
            for axes, table in model.tables.items():
                tables[axes] |= {at << 32 | key: value for key, value in table.items()}
        terms = [
            lookup(packed("comparison", self._cell(a), 32), t, 0, "Float64")
            for a, t in tables.items()
        ]
        return " + ".join([lookup("comparison", intercepts, 0, "Float64"), *terms])

    def _cell(self, axes: Axes) -> str:
        levels = [
            f"intDiv({self._level(name, _NO_SLICE)} + {width - 1}, {width})"
            if width > 1
            else self._level(name, _NO_SLICE)
            for name, width in axes
        ]
        return packed(*levels, 16) if levels[1:] else levels[0]  # type: ignore[call-arg, arg-type]

    def _slice(self) -> str:
        """The whole, the row's path, and the first suspect that holds it or else the rest."""
        wholes: dict[int, float] = {}
        rests: dict[int, float] = {}
        tables: dict[tuple[bool, str], dict[int, float]] = defaultdict(dict)
        for number, at, each in self._slices:
            plan = self._plan.comparisons[at]
            if each.factor:
                self._level(each.factor, each.level)
                tables[each in plan.suspects, each.factor][at + 1 << 16 | each.level] = number
            else:
                (wholes if each is plan.whole else rests)[at + 1] = number
        found = {
            key: lookup(packed("comparison", self._level(key[1]), 16), table, _NO_SLICE, "UInt32")
            for key, table in tables.items()
        }
        slices = [lookup("comparison", wholes, _NO_SLICE, "UInt32")]
        slices += [sql for (is_suspect, _), sql in found.items() if not is_suspect]
        if suspects := [sql for (is_suspect, _), sql in found.items() if is_suspect]:
            slices.append(
                f"least({lookup('comparison', rests, _NO_SLICE, 'UInt32')}, {', '.join(suspects)})"
            )
        return f"arrayJoin([{', '.join(slices)}])" if slices[1:] else slices[0]

    def _within_slice(self) -> Columns:
        classes: dict[int, float] = {}
        strata: dict[int, float] = {}
        for number, _, each in self._slices:
            classes |= {
                number << 7 | step: own
                for step, own in enumerate(each.strata.classes.tolist())
                if own
            }
            for (row, band), own in np.ndenumerate(each.strata.table):
                strata[(number << 4 | row) << 10 | band] = int(own)
        clamped = f"clamp(log_odds, -{MOST_LOG_ODDS}., {MOST_LOG_ODDS}.)"
        step = f"round({ODDS_STEPS} * ({clamped} + {MOST_LOG_ODDS}))"
        group = lookup(packed("slice", step, 7), classes, 0, "UInt8")
        stratum = lookup(
            packed(packed("slice", group, 4), self._level(ROUND_TRIP), 10), strata, 1, "UInt8"
        )
        counts = ["NOT failed"]
        if windows := {at: c.window for at, c in enumerate(self._plan.comparisons, 1) if c.window}:
            first = lookup(
                "comparison", {at: own.first for at, own in windows.items()}, 0, "UInt16"
            )
            last = lookup(
                "comparison", {at: own.last for at, own in windows.items()}, 65535, "UInt16"
            )
            counts.append(f"{self._level(TIME)} BETWEEN {first} AND {last}")
        return {
            "owner": packed("slice", "side", 1),
            "stratum": f"{stratum} * ({' AND '.join(counts)})",
            "unit": self._unit(),
        }

    def _unit(self) -> str:
        clocks: dict[int, float] = {}
        blocks: dict[int, float] = {}
        for number, _, each in self._slices:
            for path, (starts, own) in each.units.blocks.items():
                clocks[number << 16 | path] = clock = len(clocks) + 1
                blocks |= dict(
                    zip(((clock << _TICK_BITS) + starts).tolist(), own.tolist(), strict=True)
                )
        units = {"clients": "client_bucket", "connections": "id_bucket"}
        if blocks:
            levels = self._level(PATH, max(key & 0xFFFF for key in clocks)), "0"
            found = (lookup(packed("slice", level, 16), clocks, 0, "UInt32") for level in levels)
            moment = packed(f"greatest({', '.join(found)})", "tick", _TICK_BITS)
            start = f"roundDown({moment}, {numbers(blocks)})"
            units["time_blocks"] = lookup(start, blocks, 0, "UInt8")
        used = sorted({each.units.kind for _, _, each in self._slices})
        kinds = lookup(
            "slice", {n: used.index(each.units.kind) for n, _, each in self._slices}, 0, "UInt8"
        )
        branches = "".join(f"{kinds} = {at}, {units[kind]}, " for at, kind in enumerate(used[:-1]))
        return f"multiIf({branches}{units[used[-1]]})" if branches else units[used[0]]

    def _level(self, factor: str, most: int = 0) -> str:
        """The name of the column with a factor's level. It tells apart those up to `most`."""
        self._levels[factor] = max(most, self._levels.get(factor, 1))
        return f"level_{list(self._plan.factors).index(factor)}"

    def _level_sql(self, name: str, most: int) -> str:
        factor = self._plan.factors[name]
        keys = factor.keys if factor.is_ordered else factor.keys[:most]
        levels = {key: at for at, key in enumerate(keys, 1)}
        if name == ROUND_TRIP:
            band = f"clamp({BAND}, {keys[0]}, {keys[-1]}) - {keys[0] - 1}"
            return f"toUInt16(isNotNull(rtt_us) * ({band}))"
        if name == TIME:
            start = f"roundDown(toUInt64(greatest({TIME_US}, 0)), {numbers(keys)})"
            return f"toUInt16(isNotNull(ts) * {lookup(start, levels, 0, 'UInt16')})"
        if name == PERIOD:
            known = {key: at for key, at in levels.items() if key >= 0}
            period = lookup(f"intDiv({TIME_US}, {factor.period_us})", known, 0, "UInt16")
            return f"toUInt16(isNotNull(ts) * {period})"
        if name in (CLIENT, PATH):
            return lookup(
                "client_key" if name == CLIENT else self._source.selection.path, levels, 0, "UInt16"
            )
        return self._dimensions[name].place_among(keys)
