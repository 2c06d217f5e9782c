"""Reads CSV and its relatives into a sheet."""

import csv
import re
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path

from pqmeter_ingest.files.options import FileError, TooLargeError
from pqmeter_ingest.files.unpack import Unpacked
from pqmeter_ingest.strict_json import shown
from pqmeter_ingest.tables.dialect import (
    DELIMITERS,
    Dialect,
    Row,
    filled,
    find_dialect,
    find_series_delimiter,
    is_number,
)
from pqmeter_ingest.tables.sheet import CHUNK_ROWS, Sheet
from pqmeter_ingest.tables.summaries import refuse_ranks, refuse_summaries

MAX_ROW_CHARACTERS = 16 * 1024 * 1024
SERIES_COLUMNS = ("condition", "sample", "position")

_SAMPLE_LINES = 200
_SAMPLE_CHARACTERS = 20_000
_SUMMARY = re.compile(
    r"(grand |sub)?totals?|sum|average|avg|mean|median|min(imum)?|max(imum)?|std ?dev|count", re.I
)
_RULE = re.compile(r"[-=+:|\s]{3,}")
_NO_NUMBERS = "no row of numbers was found; import reads CSV, TSV, JSON, Parquet and workbooks"


def text_encoding(file: Unpacked, sheet: Sheet) -> str:
    if file.encoding == "cp1252":
        sheet.notes.append("The file is not UTF-8, so it was read as Windows-1252.")
    return file.encoding


def lines_of(path: Path, encoding: str) -> Iterator[str]:
    with path.open(encoding=encoding, errors="replace", newline="") as file:
        while line := file.readline(MAX_ROW_CHARACTERS):
            if len(line) == MAX_ROW_CHARACTERS:
                raise TooLargeError(f"a line is over the limit of {MAX_ROW_CHARACTERS} characters")
            yield line


def _sample(path: Path, encoding: str) -> list[str]:
    return [line[:_SAMPLE_CHARACTERS] for line in islice(lines_of(path, encoding), _SAMPLE_LINES)]


def _numbered_rows(path: Path, encoding: str, delimiter: str) -> Iterator[tuple[int, Row]]:
    reader = csv.reader(
        lines_of(path, encoding), delimiter=delimiter, skipinitialspace=True, strict=True
    )
    line = 1
    try:
        for row in reader:
            yield line, row
            line = reader.line_num + 1
    except csv.Error as error:
        raise FileError(
            f"line {line} cannot be read ({error}); look there for a quote that is not closed"
        ) from error


def _describe(sheet: Sheet, delimiter: str) -> None:
    sheet.delimiter = delimiter
    separator = DELIMITERS.get(delimiter)
    sheet.format = f"a table separated by {separator}" if separator else "a single column"


def _note_skipped(sheet: Sheet, lines: list[int]) -> None:
    if lines:
        listed = ", ".join(map(str, lines[:10])) + (", …" if len(lines) > 10 else "")
        sheet.notes.append(f"Lines skipped as titles, comments, headers or totals: {listed}.")


def _is_comment(row: Row) -> bool:
    return row[0].startswith("#") and filled(row) == 1


def _is_summary(row: Row) -> bool:
    first = next(cell for cell in row if cell.strip())
    return _SUMMARY.fullmatch(first.strip(" :")) is not None


def _read_rows(
    rows: Iterator[tuple[int, Row]], sheet: Sheet, dialect: Dialect, header: Row | None
) -> list[int]:
    width, chunk_rows = dialect.width, sheet.chunk_rows
    skipped: list[int] = []
    lines: list[int] = []
    kept: list[Row] = []
    for line, row in rows:
        text = "".join(row)
        if not text.strip(" \t\xa0\x1a"):
            continue
        if row == header or _is_comment(row) or _RULE.fullmatch(text):
            skipped.append(line)
        elif len(row) > width and filled(row[width:]):
            reason = (
                f"the row has {len(row)} cells, but the table has {width} columns; "
                "put quotes around a cell that holds the separator"
            )
            sheet.refuse(dialect.delimiter.join(row), line=line, reason=reason)
        else:
            if len(kept) >= chunk_rows and not _is_summary(kept[-1]):
                sheet.add_rows(lines, kept)
                lines, kept = [], []
            lines.append(line)
            kept.append(row if len(row) == width else (row + [""] * width)[:width])
    while len(kept) > 1 and _is_summary(kept[-1]) and not _is_summary(kept[0]):
        kept.pop()
        skipped.append(lines.pop())
    sheet.add_rows(lines, kept)
    return skipped


def read_columns(file: Unpacked, sheet: Sheet, *, is_known: Callable[[str], bool]) -> None:
    """Fill the sheet from a file with columns. Without a header they are named 1, 2, 3…"""
    path, encoding = file.path, text_encoding(file, sheet)
    sample = _sample(path, encoding)
    dialect = find_dialect(sample, is_known=is_known)
    if dialect is None:
        first = next((line.strip() for line in sample if line.strip()), None)
        raise FileError(f"{_NO_NUMBERS}. It begins {shown(first)}" if first else "it is empty")
    _describe(sheet, dialect.delimiter)
    rows = _numbered_rows(path, encoding, dialect.delimiter)
    above = list(islice(rows, dialect.first_row))
    header = None if dialect.header is None else above.pop()[1]
    for number, name in enumerate(header or [""] * dialect.width, start=1):
        sheet.add_column(" ".join(name.split()) or str(number))
    if header and sheet.names[0].startswith("# "):
        sheet.names[0] = sheet.names[0].removeprefix("# ")
    titles = [line for line, row in above if filled(row)]
    _note_skipped(sheet, sorted(titles + _read_rows(rows, sheet, dialect, header)))


def read_series(file: Unpacked, sheet: Sheet) -> None:
    """Fill the sheet with a row for each sample, from lines of a condition and its samples."""
    path, encoding = file.path, text_encoding(file, sheet)
    delimiter = find_series_delimiter(_sample(path, encoding))
    if delimiter is None:
        raise FileError(_NO_NUMBERS)
    _describe(sheet, delimiter)
    for name in SERIES_COLUMNS:
        sheet.add_column(name)
    skipped: list[int] = []
    lines: list[int] = []
    kept: list[Row] = []
    for line, row in _numbered_rows(path, encoding, delimiter):
        if not filled(row):
            continue
        if not (kept or sheet.height):
            refuse_summaries(row[1:], line=line)
            refuse_ranks(row[:1])
        is_title = not (kept or sheet.height or any(map(is_number, row[1:])))
        if is_title or filled(row[1:]) == 0 or row[0].startswith("#") or _is_summary(row):
            skipped.append(line)
            continue
        for position, cell in enumerate(row[1:], start=2):
            if cell.strip():
                lines.append(line)
                kept.append([row[0], cell, str(position)])
        if len(kept) >= CHUNK_ROWS:
            sheet.add_rows(lines, kept)
            lines, kept = [], []
    sheet.add_rows(lines, kept)
    _note_skipped(sheet, skipped)
