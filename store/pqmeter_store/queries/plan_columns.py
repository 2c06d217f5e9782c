"""Turns a plan into columns of SQL.

A row is first repeated for each comparison that it is in, and then for each slice of that. All
that the plan knows of a comparison or a slice is a table that the row looks up.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping

import numpy as np

from pqmeter_analysis.model.terms import CLIENT, PATH, PERIOD, ROUND_TRIP, TIME
from pqmeter_analysis.summaries.plan import MOST_LOG_ODDS, ODDS_STEPS, TICK_US, ArmModel, Axes, Plan
from pqmeter_store.queries.dimensions import Dimension
from pqmeter_store.queries.first_look import BAND, BUCKET, CLIENT_BUCKET, ID_BUCKET
from pqmeter_store.queries.packed_flags import packed_flag
from pqmeter_store.queries.selection import TIME_US, WEIGHT
from pqmeter_store.queries.source import Columns, Source
from pqmeter_store.queries.sql import lookup, numbers, packed

_TICK_BITS = 46
_NO_SLICE = 2**32 - 1


class PlanColumns:
    """`dimensions` are those of the plan's factors."""

    def __init__(self, source: Source, plan: Plan, dimensions: Mapping[str, Dimension]) -> None:
        self._source, self._plan, self._dimensions = source, plan, dimensions
        self._slices = list(plan.slices())
        self._levels: dict[str, int] = {}

    def in_slices(self, last: Columns) -> str:
        """As `rows`, but once for each `slice`, with its `owner`, `stratum` and `unit`. An owner
        is one side of one slice. It ends in a WHERE clause.
        """
        rows = self.rows({"slice": self._slice()}, self._within_slice(), last)
        return f"{rows} WHERE slice != {_NO_SLICE}"

    def rows(self, *later: Columns) -> str:
        """What follows FROM: each record once for each `comparison`, with its `side`, its
        `duration`, whether it `failed`, and its `overlap` and `outcome_overlap` weights.
        """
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
            if self.has_tables(name)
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
            "is_lossless": f"{packed_flag('lossy')} = 0",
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

    def has_tables(self, name: str) -> bool:
        return any(getattr(each, name).tables for each in self._plan.comparisons)

    def _log_odds(self, models: Iterable[ArmModel]) -> str:
        intercepts: dict[int, float] = {}
        tables: dict[Axes, dict[int, float]] = defaultdict(dict)
        for at, model in enumerate(models, 1):
            intercepts[at] = model.intercept
            for axes, table in model.tables.items():
                tables[axes] |= {at << 32 | key: value for key, value in table.items()}
        terms = [
            lookup(packed("comparison", self.cell(a), 32), t, 0, "Float64")
            for a, t in tables.items()
        ]
        return " + ".join([lookup("comparison", intercepts, 0, "Float64"), *terms])

    def cell(self, axes: Axes) -> str:
        levels = [
            f"intDiv({self._level(name, _NO_SLICE)} + {width - 1}, {width})"
            if width > 1
            else self._level(name, _NO_SLICE)
            for name, width in axes
        ]
        return packed(levels[0], levels[1], 16) if levels[1:] else levels[0]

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
