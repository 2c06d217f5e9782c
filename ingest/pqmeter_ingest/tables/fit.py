"""Finds the columns that nobody asked for and that would spoil good rows.

A column may have a field's name and hold something else, as `transport` with "bus" does. And a
tool may write a whole certificate into a cell.
"""

import polars as pl

from pqmeter_ingest.tables.cells import Spelling, read_cell, trimmed
from pqmeter_ingest.tables.sheet import Sheet, key
from pqmeter_store.record import MAX_TEXT_BYTES, MIN_SAMPLE_RATE, Field

_MOST_GROUP_ID = 0xFFFF


def misfit(field: Field, cell: pl.Expr) -> pl.Expr:
    """Whether a trimmed cell holds something that the field cannot take. Null if it is empty."""
    point, comma = (read_cell(field, cell, Spelling(m, None), "ms") for m in ("point", "comma"))
    value = pl.coalesce(point.value, comma.value)
    fits = value.is_not_null()
    if field.kind == "count" and field.choices:
        fits = value.is_in(field.choices)
    elif field.kind == "share":
        fits = value.is_between(MIN_SAMPLE_RATE, 1)
    elif field.name == "group_id":
        fits = value <= _MOST_GROUP_ID
    return pl.when(point.text.is_not_null()).then(~fits.fill_null(False))


def share_of_misfits(sheet: Sheet, number: int, field: Field) -> float:
    """Of the column's filled cells. A duration is judged by its first rows, which is quicker."""
    if field.kind == "text" and not field.choices:
        return 0
    bad = filled = 0
    for chunk in sheet.chunks():
        cells = chunk.head(1000) if field.kind == "duration" else chunk
        values = cells.group_by(cell=trimmed(pl.col(key(number)))).len()
        judged = values.select("len", bad=misfit(field, pl.col("cell"))).drop_nulls()
        bad, filled = (
            bad + int(judged.filter("bad")["len"].sum()),
            filled + int(judged["len"].sum()),
        )
    return bad / max(filled, 1)


def overlong(sheet: Sheet, numbers: list[int]) -> list[int]:
    """Those of the columns in which some cell is too long for a label."""
    found: set[int] = set()
    for chunk in sheet.chunks() if numbers else ():
        found |= {n for n in numbers if (chunk[key(n)].str.len_bytes() > MAX_TEXT_BYTES).any()}
    return sorted(found)
