"""Reads JSON objects into a sheet: one a line, in an array, or back to back as curl writes them."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO

from pqmeter_ingest.labels import label_text
from pqmeter_ingest.strict_json import Invalid, read_object, read_object_at
from pqmeter_ingest.tables.delimited import text_encoding
from pqmeter_ingest.tables.sheet import Sheet

MAX_OBJECT_CHARACTERS = 1024 * 1024

_BETWEEN_OBJECTS = re.compile(r"[\s,\[\]\ufeff]*")


def _objects(file: TextIO, sheet: Sheet) -> Iterator[tuple[int, dict[str, Any]]]:
    text, start, line = "", 0, 1
    while True:
        if len(text) - start < MAX_OBJECT_CHARACTERS and (more := file.read(2 << 20)):
            text, start = text[start:] + more, 0
        if start == len(text):
            return
        gap = _BETWEEN_OBJECTS.match(text, start)
        if gap and gap.end() > start:
            end = gap.end()
        elif found := read_object_at(text, start):
            members, end = found
            yield line, members
        else:
            newline = text.find("\n", start)
            end = len(text) if newline < 0 else newline
            _refuse(text[start:end], line, sheet)
        line += text.count("\n", start, end)
        start = end


def _refuse(text: str, line: int, sheet: Sheet) -> None:
    reason = "not a JSON object"
    try:
        read_object(text.encode())
    except Invalid as error:
        reason = str(error)
    sheet.refuse(text, line=line, reason=reason)


def _cells(members: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for name, value in members.items():
        if isinstance(value, dict):
            yield from ((f"{name}.{inner}", cell) for inner, cell in value.items())
        else:
            yield name, value


def read_json(path: Path, sheet: Sheet) -> None:
    """Fill the sheet with a row for each object. `{"a": {"b": 1}}` gives the column `a.b`."""
    sheet.format = "JSON"
    numbers: dict[str, int] = {}
    lines: list[int] = []
    rows: list[dict[int, str]] = []

    def flush() -> None:
        sheet.add_rows(lines, [[row.get(number) for number in numbers.values()] for row in rows])
        lines.clear()
        rows.clear()

    with path.open(encoding=text_encoding(path, sheet), errors="replace") as file:
        for line, members in _objects(file, sheet):
            row = {}
            for name, value in _cells(members):
                if name not in numbers:
                    numbers[name] = sheet.add_column(name)
                if value is not None:
                    row[numbers[name]] = label_text(value)
            lines.append(line)
            rows.append(row)
            if len(rows) >= sheet.chunk_rows:
                flush()
    flush()
