"""Gives each sample a row, where a cell holds an array of them, as in `"times": [1.5, 1.7]`."""

import math
import re
from statistics import fmean, median

import polars as pl

from pqmeter_ingest.files.options import FileError, ImportOptions, Unit, assignments
from pqmeter_ingest.strict_json import shown
from pqmeter_ingest.tables.failures import marks_failures
from pqmeter_ingest.tables.names import (
    DURATIONS,
    field_named,
    field_of_column,
    folded,
    spellings,
    split_unit,
)
from pqmeter_ingest.tables.sheet import Sheet, key
from pqmeter_ingest.tables.summaries import names_a_summary

_ARRAY = r"^\s*\[[^\[\]{}]*\]\s*$"
_NUMBER = r'[\[,]\s*"?-?[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)? ?([munµ]?s)?"?\s*[,\]]'
_SAMPLES = re.compile(r"handshake|sample|raw|time|timing|duration|latenc|measurement|values")


def _items(cell: pl.Expr) -> pl.Expr:
    item = pl.element().str.strip_chars(' \t\r\n"').replace("null", None)
    return cell.str.extract_all(r'"[^"]*"|[^\[\],\s"][^\[\],]*').list.eval(item)


def _array_columns(first_rows: pl.DataFrame, sheet: Sheet) -> list[int]:
    columns = {n: first_rows[key(n)].drop_nulls() for n in range(len(sheet.names))}
    return [
        number
        for number, cells in columns.items()
        if cells.str.contains(_ARRAY).all() and cells.str.contains(_NUMBER).any()
    ]


def _is_duration(name: str) -> bool:
    return field_of_column(name) in DURATIONS.values()


def _summarises(first_rows: pl.DataFrame, summary: int, array: int) -> bool:
    """Whether one column is, in every row, the mean or the median of the other's array."""
    pairs = first_rows.select(
        pl.col(key(summary)).cast(pl.Float64, strict=False),
        _items(pl.col(key(array))).cast(pl.List(pl.Float64), strict=False).list.drop_nulls(),
    )
    return all(
        value
        and items
        and all(map(math.isfinite, items))
        and any(math.isclose(value, f(items), rel_tol=0.01) for f in (fmean, median))
        for value, items in pairs.iter_rows()
    )


def _mapped_durations(options: ImportOptions) -> set[str]:
    return {
        folded(column)
        for name, columns in assignments(options.map, flag="--map").items()
        if field_named(name) in DURATIONS.values()
        for column in (columns, *columns.split(","))
    }


def _names_of(sheet: Sheet, number: int) -> set[str]:
    aliases = (alias for alias, own in sheet.aliases.items() if own == number)
    return {each for name in (sheet.names[number], *aliases) for each in spellings(name)}


def _companions(sheet: Sheet, first_rows: pl.DataFrame, options: ImportOptions) -> list[int]:
    """The arrays that say something of each sample, such as whether it failed."""
    mapped = {folded(text) for text in assignments(options.map, flag="--map").values()}
    return [
        number
        for number, name in enumerate(sheet.names)
        if marks_failures(name) or _names_of(sheet, number) & mapped
        if first_rows[key(number)].str.contains(_ARRAY).all(ignore_nulls=False)
    ]


def _choose(sheet: Sheet, first_rows: pl.DataFrame, arrays: list[int]) -> tuple[int, Unit | None]:
    """The one array that holds the timings, or -1, with the unit that their summary has."""
    durations = [n for n, name in enumerate(sheet.names) if n not in arrays and _is_duration(name)]
    units = {
        array: split_unit(sheet.names[summary])[1]
        for array in arrays
        for summary in durations
        if _summarises(first_rows, summary, array)
    }
    candidates = [n for n in arrays if n in units or _SAMPLES.search(folded(sheet.names[n]))]
    if len(candidates) > 1:
        names = " and ".join(shown(sheet.names[n]) for n in candidates[:10])
        raise FileError(f"{names} each hold samples; choose with --map handshake=COLUMN")
    return (candidates[0], units.get(candidates[0])) if candidates else (-1, None)


def _spread(sheet: Sheet, chosen: list[int], arrays: list[int], units: dict[int, str]) -> Sheet:
    result = sheet.blank()
    result.delimiter, result.aliases = sheet.delimiter, sheet.aliases
    for name in sheet.names:
        result.add_column(name)
    summaries = (
        n for n, name in enumerate(sheet.names) if _is_duration(name) or names_a_summary(name)
    )
    result.spare = {*arrays, *summaries} - set(chosen)
    columns = [key(number) for number in chosen]
    for chunk in sheet.chunks():
        lists = chunk.with_columns(_items(pl.col(columns)), pl.lit(None, pl.String).alias("none"))
        places = pl.int_ranges(pl.max_horizontal(pl.col(columns).list.len()))
        # One row's arrays may differ in length, as in the wide layout.
        rows = lists.with_columns(
            pl.col(columns).list.gather(places, null_on_oob=True),
            *(pl.col("none").alias(key(number)) for number in result.spare & set(arrays)),
        ).explode(columns)
        with_units = (pl.col(key(number)) + unit for number, unit in units.items())
        result.add_chunk(rows.with_columns(with_units).drop("none"))
    names = ", ".join(shown(sheet.names[number]) for number in chosen)
    result.notes.append(f"Each number in the arrays of {names} was read as a connection.")
    return result


def spread_arrays(sheet: Sheet, options: ImportOptions) -> tuple[Sheet, tuple[str, ...]]:
    """The sheet with a row for each sample, and what that adds to `--map`. A sheet without arrays
    of timings comes back as it is."""
    first_rows = next(sheet.chunks()).head(200)
    arrays = _array_columns(first_rows, sheet)
    if not arrays:
        return sheet, ()
    mapped = _mapped_durations(options) - {"*"}
    chosen = [number for number in arrays if _names_of(sheet, number) & mapped]
    if options.layout == "wide" and not mapped:
        return _spread(sheet, arrays, arrays, {}), ()
    if mapped and not chosen:
        sheet.notes.append(
            f"The arrays in {shown(sheet.names[arrays[0]])} were not read. If they hold the "
            "samples, map that column instead."
        )
        return sheet, ()
    added: tuple[str, ...] = ()
    if not chosen and not (chosen := [n for n in arrays if _is_duration(sheet.names[n])]):
        if (number := _choose(sheet, first_rows, arrays)[0]) < 0:
            return sheet, ()
        name = sheet.names[number]
        metric = next((each for each in DURATIONS if each in folded(name).split("_")), "handshake")
        chosen, added = [number], (f"{metric}={name}",)
    units = {
        number: unit
        for number in chosen
        if not (options.unit or split_unit(sheet.names[number])[1])
        if (unit := _choose(sheet, first_rows, [number])[1])
    }
    chosen += [each for each in _companions(sheet, first_rows, options) if each not in chosen]
    return _spread(sheet, chosen, arrays, dict(units)), added
