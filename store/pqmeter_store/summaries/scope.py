"""The records that a report covers, and the SQL terms that all its queries share."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

import polars as pl

from pqmeter_analysis.model.options import Metric
from pqmeter_analysis.source import FAILED
from pqmeter_store.engine import Engine
from pqmeter_store.summaries.traits import has_outcome, trait

EXCLUSIONS = ("local", "missing_metric", "filtered_failures", "outage")

_SETTINGS = """SETTINGS
    -- The expressions are cheap, and evaluating them lazily costs more than it saves.
    short_circuit_function_evaluation = 'disable',
    -- Compiling takes longer than most reports.
    compile_expressions = 0, compile_aggregate_expressions = 0,
    max_bytes_before_external_group_by = 1500000000, max_bytes_before_external_sort = 1000000000
"""


@dataclass
class Scope:
    """Narrowed step by step as the survey learns more. The strings are SQL expressions."""

    engine: Engine
    metric: Metric
    parameters: dict[str, str] = field(default_factory=dict)
    conditions: list[str] = field(default_factory=list)
    matches: str = "1"
    hidden: str = "0"
    in_outage: str = "0"
    path: str = "path_key"
    arm: str = "0"
    segment: str = "0"
    weight: str = "1"
    arms: int = 1

    def bind(self, text: str) -> str:
        name = f"text{len(self.parameters)}"
        self.parameters[name] = text
        return f"{{{name}:String}}"

    def query(self, sql: str) -> pl.DataFrame:
        return self.engine.query(f"{sql} {_SETTINGS}", self.parameters)

    @property
    def records(self) -> str:
        """The experiment's records on one side and in the time window, before any filter."""
        # FINAL makes a record count once before ClickHouse has merged its copies away.
        return f"records FINAL WHERE {' AND '.join(self.conditions)}"

    @property
    def untimed(self) -> str:
        return trait(f"no_{self.metric}")

    @property
    def failed(self) -> str:
        """A failure after the metric's phase leaves its time standing. An error page's does not."""
        early = {"ttfb": f"({self.untimed} OR {has_outcome('http')})", "ttlb": "1"}
        return f"(NOT {has_outcome('ok')} AND {early.get(self.metric, self.untimed)})"

    @property
    def selected(self) -> str:
        """The rows that the filters keep, and the failures that they would hide.

        `exclusion` is 0, or a place in EXCLUSIONS counted from 1. `series` numbers the row's arm
        within its own segment.
        """
        return f"""(
            SELECT *, client_key, {self.path} AS path_id, traits, {self.failed} AS failed,
                {self.arm} AS arm_number, {self.segment} AS segment_number,
                toUInt16(segment_number * {self.arms} + arm_number) AS series,
                {self.weight} AS row_weight,
                if(failed, {FAILED}, {nanoseconds(f"{self.metric}_us")}) AS duration,
                if({has_outcome("local")}, 1, if(NOT failed AND {self.untimed}, 2,
                    if({self.in_outage}, 4, 3 * (NOT ({self.matches}))))) AS exclusion
            FROM {self.records} AND (({self.matches}) OR ({self.hidden}))
                AND arm_number >= 0 AND segment_number >= 0
        )"""

    @property
    def kept(self) -> str:
        return f"(SELECT * FROM {self.selected} WHERE exclusion = 0)"

    @property
    def total_weight(self) -> str:
        return "count()" if self.weight == "1" else "sum(row_weight)"

    @property
    def arm_and_segment(self) -> str:
        """Unpacks a `series`."""
        return f"toInt16(series % {self.arms}) AS arm, toInt16(intDiv(series, {self.arms})) AS own"

    @property
    def segments(self) -> str:
        """The segments that a row of the segment `own` belongs to: the whole, and that one."""
        return "[toInt16(0)]" if self.segment == "0" else "[toInt16(0), own]"


def nanoseconds(column: str) -> str:
    """A duration column as a whole number. Undefined where the column is null."""
    return f"reinterpretAsUInt64(assumeNotNull({column}))"


def leading_bits(number: str, bits: int) -> str:
    """Rounds a number down to its leading bits, as a Float64, by masking the mantissa."""
    mask = 2**64 - 2 ** max(52 - bits, 0)
    return f"reinterpretAsFloat64(bitAnd(reinterpretAsUInt64(toFloat64({number})), {mask}))"


def numbers(values: Iterable[int], kind: str = "UInt64") -> str:
    """An array literal. As text it parses many times faster than as an expression."""
    return f"CAST('[{','.join(str(int(value)) for value in values)}]' AS Array({kind}))"


def lookup(key: str, table: Mapping[int, int], default: int = -1) -> str:
    if not table:
        return f"toInt16({default})"
    return (
        f"transform({key}, {numbers(table)}, {numbers(table.values(), 'Int16')}, "
        f"toInt16({default}))"
    )


def microseconds(time: datetime) -> int:
    return (time - datetime(1970, 1, 1, tzinfo=UTC)) // timedelta(microseconds=1)
