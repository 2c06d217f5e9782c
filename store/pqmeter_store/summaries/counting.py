"""Counts every selected record, in cells of records that are alike."""

from collections import Counter
from collections.abc import Sequence

import polars as pl

from pqmeter_analysis.model.terms import MESSAGES
from pqmeter_analysis.summaries.contents import Cause
from pqmeter_store.engine import Engine
from pqmeter_store.sampling import IS_KEPT
from pqmeter_store.summaries.dimensions import Dimension
from pqmeter_store.summaries.selection import EXCLUSIONS, WEIGHT, Selection
from pqmeter_store.summaries.sql import among, select
from pqmeter_store.summaries.traits import ALL_TRAITS, flag, trait

Dimensions = Sequence[Dimension]

_MOST_CELLS = 1_000_000
_DESCRIBED = ("setup", "outcome", "alert", "negotiated_group", "transport")
# The first migration joins these in the column `setup`.
_SETUP = ("side", "arm", "baseline", "origin", "offered_group", "kem_path")
# RFC 8446, section 4.1.1: the alerts of a server that finds no group in common.
_NO_COMMON_GROUP = among("_alert", ["handshake failure", "insufficient security"])
_BYTES = {
    name: f"handshake_bytes_{name.split('_')[1]}" if "handshake" in name else f"{name}_bytes"
    for name in MESSAGES
}
KIND = ("outcome", "failed", "no_common_group", "hello_retry", "resumed", "lossy")


def count_cells(
    engine: Engine, selection: Selection, breakdowns: Sequence[Dimensions], *, with_bytes: bool
) -> pl.DataFrame:
    """A breakdown N has the columns `code_N`, and `value_N_M` for each of its fields."""
    # ClickHouse groups by one number fastest, so the key is a 64-bit hash of all that may differ.
    flags = f"({selection.exclusion} + 8 * {selection.matches} + 16 * {selection.failed})"
    key = f"{ALL_TRAITS} + bitShiftLeft(toUInt64({flags}), 32)"
    columns = [f"any({name}) AS _{name}" for name in _DESCRIBED]
    for at, name in enumerate(_DESCRIBED):
        key = f"bitXor({key}, ifNull(cityHash64({name}, {at}), 0))"
    for at, dimensions in enumerate(breakdowns):
        key = f"bitXor({key}, intHash64({segment_code(dimensions)} + {at}))"
        columns.append(f"any({segment_code(dimensions)}) AS code_{at}")
        columns += [f"any({each.value}) AS value_{at}_{n}" for n, each in enumerate(dimensions)]
    if with_bytes:
        columns += [
            f"ifNull(sum({column}), 0) AS {name}_sum, count({column}) AS {name}_rows"
            for name, column in _BYTES.items()
        ]
    cells = select(
        engine,
        f"""
        SELECT * EXCEPT (traits, flags), bitAnd(flags, 7) AS exclusion,
            toBool(bitTest(flags, 3)) AS matched, toBool(bitTest(flags, 4)) AS failed,
            toBool(_outcome = 'alert' AND {_NO_COMMON_GROUP}) AS no_common_group,
            toBool({selection.untimed}) AS untimed,
            {", ".join(f"{flag(name)} AS {name}" for name in KIND[3:])},
            toBool({trait("ip_version")} = 0) AS versionless
        FROM (SELECT * EXCEPT _traits, _traits AS traits FROM (
            SELECT {", ".join(columns)}, any(traits) AS _traits, any({flags}) AS flags,
                count() AS rows, sum({WEIGHT}) AS weight, sum({IS_KEPT}) AS kept,
                min(sample_rate) AS least_rate,
                max(sample_rate) AS top_rate, min(ts) AS first, max(ts) AS last,
                toUnixTimestamp64Micro(max(stored_at)) AS newest
            FROM {selection.selected} GROUP BY {key} LIMIT {_MOST_CELLS + 1}
        ))
        """,
        f"max_rows_to_group_by = {_MOST_CELLS}, group_by_overflow_mode = 'break'",
    )
    setup = pl.col("_setup").str.json_decode(pl.List(pl.String)).list
    return (
        cells.with_columns(pl.col(pl.Categorical).cast(pl.String))
        .with_columns(setup.get(at).alias(name) for at, name in enumerate(_SETUP))
        .rename({f"_{name}": name for name in _DESCRIBED})
    )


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
