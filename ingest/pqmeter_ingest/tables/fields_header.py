"""Reads a log that names its columns in a `#fields` line, as Zeek's and W3C's logs do."""

import csv
import re

from pqmeter_ingest.files.options import FileError
from pqmeter_ingest.files.unpack import Unpacked
from pqmeter_ingest.tables.delimited import lines_of, text_encoding
from pqmeter_ingest.tables.sheet import Sheet

_FIELDS = r"#\s?fields:?[ \t]+(\S[^\r\n]*)"
_UNSET = ("-", "(empty)")


def has_fields_header(head: bytes) -> bool:
    """Whether the comments at the top of a file hold such a line."""
    above = r"\ufeff?(?:[ \t]*(?:#[^\r\n]*)?[\r\n])*?"
    found = re.match(above + _FIELDS, head.decode(errors="replace"), re.IGNORECASE)
    return found is not None and not re.search("[,;]", found[1])


def _cells(text: str, delimiter: str) -> list[str]:
    if delimiter == "\t":
        return text.split("\t")
    try:
        return next(csv.reader([text.replace("\t", " ")], delimiter=" ", skipinitialspace=True))
    except csv.Error:
        return [text]


def read_fields_log(file: Unpacked, sheet: Sheet) -> None:
    """Fill the sheet. A later `#fields` line, as after a restart, may name other columns."""
    sheet.format = "a log with a #fields line"
    numbers: list[int] = []
    delimiter = " "
    lines: list[int] = []
    rows: list[dict[int, str]] = []

    def flush() -> None:
        sheet.add_rows(lines, [[row.get(n) for n in range(len(sheet.names))] for row in rows])
        lines.clear()
        rows.clear()

    for line, whole in enumerate(lines_of(file.path, text_encoding(file, sheet)), start=1):
        text = whole.strip(" \r\n")
        if header := re.match(_FIELDS, text, re.IGNORECASE):
            delimiter = "\t" if "\t" in header[1] else " "
            names = _cells(header[1].strip(), delimiter)
            if len(set(names)) < len(names):
                raise FileError(f"line {line} names a column twice; rename one")
            numbers = [
                sheet.names.index(name) if name in sheet.names else sheet.add_column(name)
                for name in names
            ]
        elif text.strip() and not text.startswith("#"):
            cells = _cells(text, delimiter)
            if len(cells) != len(numbers):
                reason = f"the row has {len(cells)} cells, but #fields names {len(numbers)}"
                sheet.refuse(text, line=line, reason=reason)
                continue
            lines.append(line)
            rows.append({n: c for n, c in zip(numbers, cells, strict=True) if c not in _UNSET})
            if len(rows) >= sheet.chunk_rows:
                flush()
    flush()
