"""Counts an experiment's connections by the group that they negotiated."""

import json
from collections.abc import Collection, Sequence
from dataclasses import replace

import polars as pl

from pqmeter_analysis.model.options import ReportOptions, Side
from pqmeter_analysis.summaries.adoption import NO_GROUP, GroupCount, ValueCount
from pqmeter_store.engine import Engine
from pqmeter_store.experiments import list_experiments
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
# Unix time began on a Thursday, and a week begins on a Monday.
_MONDAY_S = 4 * 86_400


class AdoptionCounts:
    """The queries on one experiment's records, within a time and some filters."""

    def __init__(self, engine: Engine, experiment: str, options: ReportOptions) -> None:
        list_experiments(engine, experiment)  # Refuses an unknown one.
        self._engine = engine
        self._selection = selection_of(engine, experiment, options)

    def _value(self, name: str) -> str:
        """A field or a label as text, which may be null."""
        dimension = find_dimension(self._engine, self._selection.experiment, name)
        return f"CAST({dimension.value} AS Nullable(String))"

    @property
    def _records(self) -> str:
        selection = self._selection
        return f"{selection.unfiltered} AND {selection.matches} AND outcome != 'local'"

    def _query(self, sql: str) -> pl.DataFrame:
        return self._engine.query(sql)

    def sides(self) -> pl.DataFrame:
        """For each side: its `records`, their `span_s`, and how many are `sampled`, `simulated`,
        `by_arm` (their group is their arm's name) and `untimed`."""
        return self._query(f"""
            SELECT toString(side) AS name, count() AS records,
                ifNull(dateDiff('second', min(ts), max(ts)), 0) AS span_s,
                countIf(sample_rate < 1) AS sampled, countIf(origin = 'simulated') AS simulated,
                countIf(negotiated_group IS NULL AND {GROUP} = arm) AS by_arm,
                countIf(ts IS NULL) AS untimed
            FROM {self._records} GROUP BY side ORDER BY name""")

    def keep_side(self, side: Side) -> None:
        self._selection = replace(self._selection, side=side)

    def by_group(self, names: Sequence[str], *, period_s: int) -> list[GroupCount]:
        """The counts of the largest segments of these fields, up to one more than the most."""
        segment = f"toJSONString([{', '.join(map(self._value, names))}])" if names else "'[]'"
        largest = f"""AND {segment} GLOBAL IN (
            SELECT {segment} AS part FROM {self._records} GROUP BY part
            ORDER BY sumIf({_WEIGHT}, {COMPLETED}) DESC, part LIMIT {MOST_SEGMENTS + 1})"""
        second = "intDiv(toUnixTimestamp64Micro(ts), 1000000)"
        rows = self._query(f"""
            SELECT {segment} AS segment,
                {second} - positiveModulo({second} - {_MONDAY_S}, {period_s}) AS period_start,
                {GROUP} AS group_name, sumIf({_WEIGHT}, {COMPLETED}) AS completed,
                sumIf({_WEIGHT}, NOT {COMPLETED}) AS failed
            FROM {self._records} {largest if names else ""}
            GROUP BY segment, period_start, group_name""")
        return [GroupCount(tuple(json.loads(first)), *rest) for first, *rest in rows.iter_rows()]

    def by_value(
        self, *, classical: Collection[str], post_quantum: Collection[str]
    ) -> list[ValueCount]:
        """For each field that describes a client, the values with the most classical groups."""

        def weight_among(groups: Collection[str]) -> str:
            listed = f"JSONExtract({text(json.dumps([*groups]))}, 'Array(String)')"
            return f"sumIf(weight, has({listed}, group_name))"

        pairs = ", ".join(f"('{name}', {self._value(name)})" for name in _DESCRIBING)
        rows = self._query(f"""
            SELECT pair.1 AS field, ifNull(pair.2, 'null') AS value,
                sum(weight) AS completed,
                {weight_among(classical)} AS classical, {weight_among(post_quantum)} AS hybrid
            FROM (
                SELECT arrayJoin([{pairs}]) AS pair, {GROUP} AS group_name, {_WEIGHT} AS weight
                FROM {self._records} AND {COMPLETED})
            GROUP BY field, value HAVING classical > 0
            ORDER BY classical DESC, value LIMIT {_VALUES_A_FIELD} BY field""")
        return [ValueCount(*row) for row in rows.iter_rows()]
