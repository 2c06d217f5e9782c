"""Counts an experiment's connections by the group that they negotiated.

A user's text reaches SQL only as a bound parameter.
"""

import json
import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import datetime

import polars as pl

from pqmeter_analysis.adoption import NO_GROUP, GroupCount, ValueCount
from pqmeter_analysis.model.errors import ReportError, listing
from pqmeter_store.engine import Engine
from pqmeter_store.experiments import list_experiments
from pqmeter_store.record import FIELD_BY_NAME

MOST_SEGMENTS = 200

_DESCRIBING = ("os", "device", "country", "asn", "target", "vantage", "tls_version", "transport")
_VALUES_A_FIELD = 20
_FLAGS = {"1": "true", "yes": "true", "0": "false", "no": "false"}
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

    def __init__(
        self,
        engine: Engine,
        experiment: str,
        *,
        where: Sequence[str],
        since: datetime | None,
        until: datetime | None,
    ) -> None:
        self._engine, self._experiment = engine, experiment
        self._parameters: dict[str, str] = {}
        self._names = list_experiments(engine, experiment)[0].fields
        self._conditions = [f"experiment = {self._bind(experiment)}", "outcome != 'local'"]
        for moment, relation in ((since, ">="), (until, "<")):
            if moment:
                microseconds = round(moment.timestamp() * 1e6)
                self._conditions.append(
                    f"ts {relation} fromUnixTimestamp64Micro({microseconds}::Int64)"
                )
        self._filter(where)

    def _bind(self, text: str) -> str:
        self._parameters[name := f"text{len(self._parameters)}"] = text
        return f"{{{name}:String}}"

    def _value(self, name: str) -> str:
        """A field or a label as text, which may be null."""
        field, bare = FIELD_BY_NAME.get(name), name.removeprefix("labels.")
        if field is None and not {name, bare} & {*self._names}:
            raise ReportError(
                f'"{name}" is no field or label of {self._experiment}; it has: '
                + listing(self._names)
            )
        if field and field.kind != "labels" and f"labels.{name}" not in self._names:
            return f"CAST({name} AS Nullable(String))"
        label = self._bind(bare)
        value = f"CAST(if(mapContains(labels, {label}), labels[{label}], NULL) AS Nullable(String))"
        # These were labels before the record had the fields.
        if name in ("transport", "alert"):
            return f"coalesce(CAST({name} AS Nullable(String)), {value})"
        return f"CAST({name} AS Nullable(String))" if field and field.kind != "labels" else value

    def _filter(self, where: Sequence[str]) -> None:
        wanted = defaultdict(list)
        for condition in where:
            if not (parts := re.fullmatch(r"(.+?)(!?=)(.*)", condition, re.DOTALL)):
                raise ReportError("write each filter as FIELD=VALUE, such as os=Android")
            name, relation, text = parts.groups()
            if name in FIELD_BY_NAME and FIELD_BY_NAME[name].kind == "flag":
                text = _FLAGS.get(text.lower(), text.lower())
            missing = "'tcp'" if name == "transport" and text != "null" else "'null'"
            equal = f"ifNull({self._value(name)}, {missing}) = {self._bind(text)}"
            if relation == "=":
                wanted[name].append(equal)
            else:
                self._conditions.append(f"NOT ({equal})")
        self._conditions += [f"({' OR '.join(choices)})" for choices in wanted.values()]

    @property
    def _records(self) -> str:
        return f"records FINAL WHERE {' AND '.join(self._conditions)}"

    def _query(self, sql: str) -> pl.DataFrame:
        return self._engine.query(sql, self._parameters)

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

    def keep_side(self, side: str) -> None:
        self._conditions.append(f"side = {self._bind(side)}")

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
            listed = f"JSONExtract({self._bind(json.dumps([*groups]))}, 'Array(String)')"
            return f"sumIf(weight, has({listed}, group_name))"

        pairs = ", ".join(f"('{name}', {self._value(name)})" for name in _DESCRIBING)
        rows = self._query(f"""
            SELECT pair.1 AS field, ifNull(pair.2, if(field = 'transport', 'tcp', 'null')) AS value,
                sum(weight) AS completed,
                {weight_among(classical)} AS classical, {weight_among(post_quantum)} AS hybrid
            FROM (
                SELECT arrayJoin([{pairs}]) AS pair, {GROUP} AS group_name, {_WEIGHT} AS weight
                FROM {self._records} AND {COMPLETED})
            GROUP BY field, value HAVING classical > 0
            ORDER BY classical DESC, value LIMIT {_VALUES_A_FIELD} BY field""")
        return [ValueCount(*row) for row in rows.iter_rows()]
