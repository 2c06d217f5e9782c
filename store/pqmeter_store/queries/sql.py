"""Values as SQL. A user's text never stands in a statement as it was typed."""

from collections.abc import Iterable, Mapping
from datetime import UTC, datetime, timedelta

import polars as pl

from pqmeter_store.engine import Engine

_SETTINGS = """SETTINGS
    -- The expressions are cheap, and evaluating them lazily costs more than it saves.
    short_circuit_function_evaluation = 'disable',
    -- Each block costs time for each column and function, however few of its rows are kept.
    max_block_size = 262144, preferred_block_size_bytes = 100000000,
    output_format_arrow_low_cardinality_as_dictionary = 1,
    use_skip_indexes_if_final = 1, max_bytes_before_external_group_by = 1500000000
"""


def select(engine: Engine, sql: str, *settings: str) -> pl.DataFrame:
    return engine.query(f"{sql} {', '.join([_SETTINGS, *settings])}")


def text(value: str) -> str:
    """
    >>> text("it's")
    "unhex('69742773')"
    """
    return f"unhex('{value.encode(errors='replace').hex()}')"


def among(column: str, values: Iterable[str]) -> str:
    return f"ifNull(has([{', '.join(map(text, values))}], {column}), 0)"


def numbers(values: Iterable[float], kind: str = "UInt64") -> str:
    """An array literal. As text it parses many times faster than as an expression."""
    listed = map(repr, map(float, values)) if kind == "Float64" else map(str, map(int, values))
    return f"CAST('[{','.join(listed)}]' AS Array({kind}))"


def lookup(key: str, table: Mapping[int, float], default: float, kind: str) -> str:
    table = {at: value for at, value in table.items() if value != default}
    if not table:
        return f"to{kind}({default})"
    values = numbers(table.values(), kind)
    found = f"transform(toUInt64({key}), {numbers(table)}, {values}, to{kind}({default}))"
    return plain(found, kind)


def packed(high: str, low: str, bits: int) -> str:
    """Two numbers as one. The second must fit into so many bits."""
    return f"bitOr(bitShiftLeft(toUInt64({high}), {bits}), toUInt64({low}))"


def plain(value: str, kind: str) -> str:
    """A function of a LowCardinality column is one too, which is slow to group by and to send."""
    return f"CAST({value} AS {kind})"


def narrowest(most: int) -> str:
    """The type that holds the numbers from 0 to `most` in the fewest bytes.

    >>> narrowest(127), narrowest(128)
    ('Int8', 'Int16')
    """
    return next(f"Int{bits}" for bits in (8, 16, 32, 64) if most < 2 ** (bits - 1))


def nanoseconds(column: str) -> str:
    """A duration column as a whole number. Undefined where the column is null."""
    return f"reinterpretAsInt64(assumeNotNull({column}))"


def microseconds(time: datetime) -> int:
    return (time - datetime(1970, 1, 1, tzinfo=UTC)) // timedelta(microseconds=1)


def moment(time_us: int) -> str:
    return f"fromUnixTimestamp64Micro(toInt64({time_us}), 'UTC')"
