"""Counts an experiment's connections by their group or their signature."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import polars as pl

from pqmeter_analysis.model.adoption import Counted
from pqmeter_analysis.model.options import ReportOptions, Side
from pqmeter_analysis.summaries.adoption import NO_GROUP, GroupCount, ValueCount
from pqmeter_analysis.summaries.adoption_periods import Day, Periods
from pqmeter_store.engine import Engine
from pqmeter_store.experiments import require_experiment
from pqmeter_store.queries.dimensions import find_dimension
from pqmeter_store.queries.selection import selection_of
from pqmeter_store.queries.sql import text

MOST_SEGMENTS = 200

_DESCRIBING = ("os", "device", "country", "asn", "target", "vantage", "tls_version", "transport")
_VALUES_A_FIELD = 20
# An error page, or a reset during a request, comes after a handshake that has settled its group.
COMPLETED = "(outcome IN ('ok', 'http') OR handshake_us IS NOT NULL)"
# A table of timings often names only the arm. Where it says what was offered, the arm is no guide.
GROUP = f"""toString(coalesce(
    nullIf(negotiated_group, ''),
    if(match(ifNull(tls_version, ''), '(?i)^(ssl|(tls)?v? ?1([.][0-2])?$)'), '{NO_GROUP}', NULL),
    if(origin = 'imported' AND offered_group IS NULL AND side = 'client', arm, NULL),
    ''))"""
_WEIGHT = "1 / sample_rate"
_NAMES: dict[Counted, str] = {
    "groups": GROUP,
    "signatures": "toString(ifNull(signature, ''))",
    "offered-signatures": "toString(ifNull(offered_signature, ''))",
}
_SECOND = "intDiv(toUnixTimestamp64Micro(ts), 1000000)"


def start_of_period(periods: Periods) -> str:
    """Null for a record without a time, or with one outside the periods."""
    if not periods.edges:
        return "CAST(NULL AS Nullable(Int64))"
    inside = f"{_SECOND} >= {periods.edges[0]} AND {_SECOND} < {periods.edges[-1]}"
    edges = f"CAST({list(periods.edges)} AS Array(Int64))"
    return f"if({inside}, roundDown(ifNull({_SECOND}, 0), {edges}), NULL)"


class AdoptionCounts:
    """The queries on one experiment's records, within a time and some filters."""

    def __init__(
        self, engine: Engine, experiment: str, options: ReportOptions, of: Counted
    ) -> None:
        require_experiment(engine, experiment)
        self._engine, self._name, self._least_rate = engine, _NAMES[of], 0.0
        self._selection = selection_of(engine, experiment, options)

    def _value(self, name: str) -> str:
        """A field or a label as text, which may be null."""
        dimension = find_dimension(self._engine, self._selection.experiment, name)
        return f"CAST({dimension.value} AS Nullable(String))"

    @property
    def _records(self) -> str:
        selection = self._selection
        kept = f"outcome != 'local' AND sample_rate > {self._least_rate!r}"
        return f"{selection.unfiltered} AND {selection.matches} AND {kept}"

    def _query(self, sql: str) -> pl.DataFrame:
        return self._engine.query(sql)

    def sides(self) -> pl.DataFrame:
        """For each side: its `records`, and how many are `sampled`, `simulated`,
        `by_arm` (their group is their arm's name) and `untimed`."""
        return self._query(f"""
            SELECT toString(side) AS name, count() AS records,
                countIf(sample_rate < 1) AS sampled, countIf(origin = 'simulated') AS simulated,
                countIf(negotiated_group IS NULL AND {self._name} = arm) AS by_arm,
                countIf(ts IS NULL) AS untimed
            FROM {self._records} GROUP BY side ORDER BY name""")

    def keep_side(self, side: Side) -> None:
        self._selection = replace(self._selection, side=side)

    def records_by_rate(self) -> dict[float, int]:
        """By the nearest sample rate of two digits, so that there are few."""
        rate = "round(sample_rate / pow(10, floor(log10(sample_rate)) - 1))"
        rows = self._query(f"""
            SELECT max(sample_rate) AS rate, count() AS records FROM {self._records}
            GROUP BY floor(log10(sample_rate)), {rate}""")
        return dict(rows.iter_rows())

    def keep_rates_above(self, rate: float) -> None:
        self._least_rate = rate

    def days(self) -> list[Day]:
        rows = self._query(f"""
            SELECT min({_SECOND}) AS first_s, max({_SECOND}) AS last_s, count() AS records
            FROM {self._records} AND ts IS NOT NULL
            GROUP BY intDiv({_SECOND}, 86400) ORDER BY first_s""")
        return [Day(*row) for row in rows.iter_rows()]

    def by_group(self, names: Sequence[str], periods: Periods) -> list[GroupCount]:
        """The counts of the largest segments of these fields, up to one more than the most."""
        segment = f"toJSONString([{', '.join(map(self._value, names))}])" if names else "'[]'"
        largest = f"""AND {segment} GLOBAL IN (
            SELECT {segment} AS part FROM {self._records} GROUP BY part
            ORDER BY sumIf({_WEIGHT}, {COMPLETED}) DESC, part LIMIT {MOST_SEGMENTS + 1})"""
        rows = self._query(f"""
            SELECT {segment} AS segment, {start_of_period(periods)} AS period_start,
                {self._name} AS group_name, sumIf({_WEIGHT}, {COMPLETED}) AS completed,
                sumIf({_WEIGHT}, NOT {COMPLETED}) AS failed, countIf({COMPLETED}) AS records
            FROM {self._records} {largest if names else ""}
            GROUP BY segment, period_start, group_name""")
        return [GroupCount(tuple(json.loads(first)), *rest) for first, *rest in rows.iter_rows()]

    def by_value(
        self,
        periods: Periods,
        *,
        classical: Collection[str],
        post_quantum: Collection[str],
        shares: Mapping[int | None, float],
        recent_s: int | None,
    ) -> list[ValueCount]:
        """For each field that describes a client, the values that lag by the most connections.

        `shares` has the post-quantum share of each period, and under None of what is in none.
        """

        def among(names: Collection[str]) -> str:
            return f"has(JSONExtract({text(json.dumps([*names]))}, 'Array(String)'), {self._name})"

        starts = [start for start in shares if start is not None]
        usual = f"""transform(ifNull(period_start, -1), CAST({[-1, *starts]} AS Array(Int64)),
            CAST({[shares.get(start, 0) for start in (None, *starts)]} AS Array(Float64)), 0.0)"""
        recent = "1" if recent_s is None else f"ifNull(period_start >= {recent_s}, 0)"
        pairs = ", ".join(f"('{name}', {self._value(name)})" for name in _DESCRIBING)
        rows = self._query(f"""
            SELECT pair.1 AS field, ifNull(pair.2, 'null') AS value, sum(weight) AS completed,
                sumIf(weight, is_old) AS classical, sumIf(weight, is_new) AS hybrid,
                sumIf(weight * {usual}, is_old OR is_new) AS expected,
                sumIf(weight * weight, is_old OR is_new) AS squares,
                sumIf(weight, is_old AND {recent}) AS recent_classical,
                sumIf(weight, is_new AND {recent}) AS recent_hybrid
            FROM (
                SELECT arrayJoin([{pairs}]) AS pair, {_WEIGHT} AS weight,
                    {among(classical)} AS is_old, {among(post_quantum)} AS is_new,
                    {start_of_period(periods)} AS period_start
                FROM {self._records} AND {COMPLETED})
            GROUP BY field, value HAVING classical > 0
            ORDER BY expected - hybrid DESC, value LIMIT {_VALUES_A_FIELD} BY field""")
        return [ValueCount(*row) for row in rows.iter_rows()]
