"""Counts every selected record, in cells of records that are alike."""

from collections import Counter
from collections.abc import Sequence
from functools import reduce

import polars as pl

from pqmeter_analysis.model.terms import MESSAGES
from pqmeter_analysis.summaries.contents import Cause
from pqmeter_store.engine import Engine
from pqmeter_store.queries.dimensions import Dimension
from pqmeter_store.queries.packed_flags import ALL_FLAGS, flag, packed_flag
from pqmeter_store.queries.selection import EXCLUSIONS, WEIGHT, Selection
from pqmeter_store.queries.sql import among, numbers, select
from pqmeter_store.sampling import IS_KEPT

Dimensions = Sequence[Dimension]

_MOST_CELLS = 1_000_000
_DESCRIBED = ("setup", "outcome", "alert", "negotiated_group", "transport")
# The first migration joins these in the column `setup`.
_SETUP = ("side", "arm", "baseline", "origin", "offered_group", "kem_path")
# RFC 8446, section 4.1.1: the alerts of a server that finds no group in common.
_NO_COMMON_GROUP = among("alert", ["handshake failure", "insufficient security"])
_BYTES = {
    name: f"handshake_bytes_{name.split('_')[1]}" if "handshake" in name else f"{name}_bytes"
    for name in MESSAGES
}
_FLAGS = ("hello_retry", "resumed", "lossy")
KIND = ("outcome", "failed", "no_common_group", "without_tls", *_FLAGS)
_SENT_NOTHING = "ifNull(handshake_bytes_received = 0, 0)"


def count_cells(
    engine: Engine, selection: Selection, breakdowns: Sequence[Dimensions], *, with_bytes: bool
) -> pl.DataFrame:
    """A breakdown N has the columns `code_N`, and `value_N_M` for each of its fields."""
    sums = _sum_cells(engine, selection, breakdowns, with_bytes=with_bytes)
    described = _describe(engine, selection, breakdowns, sums["example"])
    cells = sums.join(described, on="example")
    if with_bytes:
        cells = cells.with_columns(
            **{f"{name}_sum": pl.col(f"{name}_sum") * pl.col(f"has_{name}") for name in _BYTES},
            **{f"{name}_rows": pl.col("rows") * pl.col(f"has_{name}") for name in _BYTES},
        )
    setup = pl.col("setup").str.json_decode(pl.List(pl.String)).list
    return cells.with_columns(setup.get(at).alias(name) for at, name in enumerate(_SETUP))


def _sum_cells(
    engine: Engine, selection: Selection, breakdowns: Sequence[Dimensions], *, with_bytes: bool
) -> pl.DataFrame:
    """Every aggregate costs time for every record, so a cell names only one `example` of its own.

    ClickHouse groups by one number fastest, so the key is a 64-bit hash of all that may differ.
    """
    flags, sizes = [selection.matches, selection.in_outage, selection.outweighs, _SENT_NOTHING], []
    if with_bytes:
        flags += [f"isNull({column})" for column in _BYTES.values()]
        sizes = [f", sum(assumeNotNull({column})) AS {name}_sum" for name, column in _BYTES.items()]
    bits = reduce(lambda low, high: f"bitOr(bitShiftLeft(toUInt16({low}), 1), {high})", flags)
    key = f"{ALL_FLAGS} + bitShiftLeft(toUInt64({bits}), 32)"
    for at, name in enumerate(_DESCRIBED):
        key = f"bitXor({key}, ifNull(cityHash64({name}, {at}), 0))"
    for at, dimensions in enumerate(breakdowns):
        key = f"bitXor({key}, intHash64({segment_code(dimensions)} + {at}))"
    return select(
        engine,
        f"""
        SELECT toString(toUInt128(any(id))) AS example, count() AS rows, sum({WEIGHT}) AS weight,
            sum({IS_KEPT}) AS kept, min(sample_rate) AS least_rate, max(sample_rate) AS top_rate,
            min(ts) AS first, max(ts) AS last, toUnixTimestamp64Micro(max(stored_at)) AS newest
            {"".join(sizes)}
        FROM {selection.selected} GROUP BY {key} LIMIT {_MOST_CELLS + 1}
        """,
        f"max_rows_to_group_by = {_MOST_CELLS}, group_by_overflow_mode = 'break'",
    )


def _describe(
    engine: Engine, selection: Selection, breakdowns: Sequence[Dimensions], examples: pl.Series
) -> pl.DataFrame:
    columns = [f"{name} AS _{name}" for name in _DESCRIBED]
    columns += [f"{flag(name)} AS _{name}" for name in _FLAGS]
    columns += [f"toBool(isNotNull({column})) AS has_{name}" for name, column in _BYTES.items()]
    for at, dimensions in enumerate(breakdowns):
        columns.append(f"{segment_code(dimensions)} AS code_{at}")
        columns += [f"{each.value} AS value_{at}_{n}" for n, each in enumerate(dimensions)]
    described = select(
        engine,
        f"""
        SELECT toString(toUInt128(id)) AS example, {", ".join(columns)},
            {selection.exclusion} AS exclusion, toBool({selection.matches}) AS matched,
            toBool({selection.failed}) AS failed, toBool({selection.untimed}) AS untimed,
            toBool(outcome = 'alert' AND {_NO_COMMON_GROUP}) AS no_common_group,
            toBool(outcome = 'protocol' OR {_SENT_NOTHING}) AS without_tls,
            toBool({packed_flag("ip_version")} = 0) AS versionless
        FROM {selection.selected} AND toUInt128(id) IN {numbers(examples, "UInt128")}
        """,
        "output_format_arrow_low_cardinality_as_dictionary = 0",
    )
    return described.rename({f"_{name}": name for name in (*_DESCRIBED, *_FLAGS)})


def segment_code(dimensions: Dimensions) -> str:
    codes = [each.code for each in dimensions]
    return codes[0] if len(codes) == 1 else f"cityHash64({', '.join(codes)})"


def is_cut_short(cells: pl.DataFrame) -> bool:
    return cells.height > _MOST_CELLS


def count_causes(engine: Engine, selection: Selection, arms: Sequence[str]) -> Counter[Cause]:
    hidden, outage = (EXCLUSIONS.index(name) + 1 for name in ("filtered_failures", "outage"))
    rows = select(
        engine,
        f"""
        SELECT arm, outcome, error, toBool({selection.exclusion} = {outage}) AS in_outage,
            count() AS rows
        FROM {selection.selected} AND {selection.failed} AND {selection.exclusion} != {hidden}
        GROUP BY ALL ORDER BY rows DESC, outcome, error, arm LIMIT 10000
        """,
    )
    numbers = {name: at for at, name in enumerate(arms)}
    return Counter(
        {Cause(numbers[arm], *rest): count for arm, *rest, count in rows.rows() if arm in numbers}
    )
