"""Reads numbers and durations as people write them, and refuses to guess."""

from collections.abc import Collection

import polars as pl

from pqmeter_ingest.files.options import DecimalMark, FileError, Unit
from pqmeter_ingest.strict_json import shown
from pqmeter_ingest.tables.names import UNITS
from pqmeter_ingest.tables.sheet import Sheet, key

_MICROSECONDS: dict[Unit, float] = {"s": 1e6, "ms": 1e3, "us": 1.0, "ns": 1e-3}
_UNIT = rf"(?i)\s*({'|'.join(UNITS)})$"
_SPACES = " '\u2019\u00a0\u202f"
_MARKS: dict[DecimalMark, tuple[str, str]] = {"point": (".", ","), "comma": (",", ".")}
# 1,234 and 1.234 can each be read both ways.
_EITHER = r"^[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}$"


def _pattern(mark: DecimalMark) -> str:
    decimal, grouping = _MARKS[mark]
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{grouping}{_SPACES}][0-9]{{3}})+)"
    return rf"^[-+]?(?:{whole}(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:[eE][-+]?[0-9]+)?$"


def number(text: pl.Expr, mark: DecimalMark) -> pl.Expr:
    """The cell's number, or null where it holds something else."""
    decimal, grouping = _MARKS[mark]
    digits = text.str.replace_all(f"[{grouping}{_SPACES}]", "").str.replace(
        decimal, ".", literal=True
    )
    return pl.when(text.str.contains(_pattern(mark))).then(digits.cast(pl.Float64, strict=False))


def _without_unit(text: pl.Expr) -> pl.Expr:
    return text.str.replace(_UNIT, "")


def lacks_unit(text: pl.Expr) -> pl.Expr:
    """Whether the cell ends in a digit, and so does not say its own unit."""
    return text.str.contains("[0-9]$")


def microseconds(text: pl.Expr, mark: DecimalMark, unit: Unit | None) -> pl.Expr:
    """The cell's duration. A unit in the cell, as in `1.5 ms`, comes before the column's."""
    scales = {spelling: _MICROSECONDS[each] for spelling, each in UNITS.items()}
    scale = (
        text.str.extract(_UNIT)
        .str.to_lowercase()
        .replace_strict(scales, default=unit and _MICROSECONDS[unit], return_dtype=pl.Float64)
    )
    return (number(_without_unit(text), mark) * scale).round(3)


def find_decimal_mark(sheet: Sheet, columns: Collection[int]) -> DecimalMark:
    """The mark that the numbers in these columns prove, or else the one that the format implies."""
    text = _without_unit(pl.col("value").str.strip_chars())
    point, comma = (text.str.contains(_pattern(mark)) for mark in _MARKS)
    points = commas = whole_hundreds = 0
    doubtful: dict[str, tuple[int, str]] = {}
    for chunk in sheet.chunks():
        cells = chunk.unpivot([key(each) for each in columns], index="line").select(
            "line", text=text, point=point & ~comma, comma=comma & ~point
        )
        points += int(cells["point"].sum())
        commas += int(cells["comma"].sum())
        whole_hundreds += int(cells["text"].str.contains("^[0-9]{3}$").sum())
        either = cells.filter(pl.col("text").str.contains(_EITHER))
        for mark in ".,":
            marked = either.filter(pl.col("text").str.contains(mark, literal=True))
            if marked.height:
                doubtful.setdefault(mark, (marked["line"][0], marked["text"][0]))
    if points != commas:
        return "point" if points > commas else "comma"
    # Semicolons separate cells where the comma is the decimal mark. But 987 beside 1,234 looks
    # like a thousands separator, whichever the mark.
    semicolons = sheet.delimiter == ";"
    if len(doubtful) == 1 and semicolons and not whole_hundreds:
        return "comma" if "," in doubtful else "point"
    if "," in doubtful or (doubtful and semicolons):
        line, cell = doubtful.get(",") or doubtful["."]
        raise FileError(
            f"line {line}: {shown(cell)} could have a decimal mark or a thousands separator; "
            "add --decimal point or --decimal comma"
        )
    return "point"
