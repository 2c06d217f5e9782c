"""Finds the separator and the header of a delimited file, from its first lines.

`csv.Sniffer` is misled by titles and by decimal commas. Here a separator is accepted when it
yields a sheet: a row of names above rows that hold numbers.
"""

import csv
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import mode

# A comma comes late, since it also appears inside numbers.
DELIMITERS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}

_NUMBER = re.compile(
    r"[-+]?(\d{1,3}([., '\u2019\xa0\u202f]\d{3})+|\d*)[.,]?\d+([eE][-+]?\d+)?"
    r" ?(?i:[muµμn]?s|[kmg]?b)?"
)

_NAME = re.compile(r"^[^\W\d]|^\d[Gg]$")
_NO_VALUE = re.compile(r"n/?a|nan|null|none|inf|err(or)?|fail\w*|timed? ?out|reset|refused", re.I)

Row = list[str]


@dataclass(frozen=True)
class Dialect:
    """`header` and `first_row` count rows from 0, blank ones included."""

    delimiter: str
    header: int | None
    first_row: int
    width: int


def is_number(cell: str) -> bool:
    """Whether a cell looks like a measurement rather than a name."""
    return len(cell) < 64 and _NUMBER.fullmatch(cell.strip()) is not None


def filled(row: Row) -> int:
    """How many cells hold something."""
    return sum(1 for cell in row if cell.strip())


def _rows(lines: Sequence[str], delimiter: str) -> list[Row]:
    try:
        return list(csv.reader(lines, delimiter=delimiter, skipinitialspace=True))
    except csv.Error:
        return []


def _has_number(row: Row) -> bool:
    return any(map(is_number, row))


def _is_remark(row: Row) -> bool:
    first = row[0].strip()
    return first.endswith(":") or (first.startswith("#") and _has_number(row))


def _names_the_columns(row: Row, below: list[Row]) -> bool:
    """Whether a row with a number in it is a header all the same: it has words above numbers."""
    if not below or any(len(other) != len(row) for other in below):
        return False
    heads = [cell.strip() for at, cell in enumerate(row) if all(is_number(r[at]) for r in below)]
    names = [cell for cell in heads if _NAME.search(cell) and not _NO_VALUE.fullmatch(cell)]
    return len(names) >= max(sum(map(is_number, heads)), 1)


def _table_in(rows: list[Row], delimiter: str, is_known: Callable[[str], bool]) -> Dialect | None:
    data = [row for row in rows if _has_number(row) and not _is_remark(row)]
    if not data:
        return None
    least = 1 if delimiter == "\0" else 2
    usual = max(mode(filled(row) for row in reversed(data)), least)
    full = [
        number
        for number, row in enumerate(rows)
        # pandas and R leave the name of the index column empty.
        if filled(row) and filled(row) + (not row[0].strip()) >= usual and not _is_remark(row)
    ]
    numeric = [number for number in full if _has_number(rows[number])]
    if not numeric or any(cell.endswith(",") for cell in rows[numeric[-1]][:1]):
        return None
    has_plain_header = full[0] < numeric[0] and any(map(is_known, rows[full[0]]))
    is_below_names = numeric[0] - 1 in full or has_plain_header
    below = [rows[number] for number in numeric[1:4]]
    if not is_below_names and _names_the_columns(rows[numeric[0]], below):
        numeric.pop(0)
    # One line with a number, such as "Samples,1000", may still belong to the title.
    start = next((n for n, after in pairwise(numeric) if after == n + 1), None)
    end = numeric[-1] if start is None else start
    named = [number for number in full if number < end and number not in numeric]
    if not named:
        return Dialect(delimiter, None, numeric[0], max(map(len, data)))
    header = max(named, key=lambda n: (sum(map(is_known, rows[n])), filled(rows[n]), -n))
    if least == 1 and not is_known(rows[header][0]):
        header = named[-1]
    return Dialect(delimiter, header, header + 1, len(rows[header]))


def find_dialect(lines: Sequence[str], *, is_known: Callable[[str], bool]) -> Dialect | None:
    """The dialect of a file with columns. `is_known` tells the names that a header may have."""
    found = {
        delimiter: dialect
        for delimiter in (*DELIMITERS, "\0")
        if (dialect := _table_in(_rows(lines, delimiter), delimiter, is_known))
    }
    # A lone column of decimal commas also reads as two columns without a header, and a column
    # of "1.5 ms" as two that are separated by a space.
    if (single := found.get("\0")) and sum(map(is_number, lines)) * 2 >= len(lines):
        others = [each for each in found.values() if each.delimiter not in " \0"]
        if all(each.header is None for each in others):
            return single
    return next(iter(found.values()), None)


def find_series_delimiter(lines: Sequence[str]) -> str | None:
    """The separator of a file in which each line is a condition followed by its samples."""
    for delimiter in DELIMITERS:
        if any(
            _has_number(row[1:]) and not row[0].endswith(",") for row in _rows(lines, delimiter)
        ):
            return delimiter
    return None
