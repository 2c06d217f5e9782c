"""Makes sure that every value in a line has its field's JSON type, before Polars reads it.

Polars turns a number into a string, drops a key that it does not know and keeps the first of two
equal keys, all silently. So it is given only *plain* lines: known fields, each once, each of the
right type. Lines from one writer share their order of keys, so one regular expression proves a
whole batch plain. Any other line is read in Python and rewritten as a plain one, or refused.
"""

import math
from collections.abc import Sequence
from typing import Any

import polars as pl

from pqmeter_ingest.labels import label_text
from pqmeter_ingest.strict_json import Invalid, compact, read_object, shown
from pqmeter_store.record import FIELD_BY_NAME, MAX_COUNT, MAX_LINE_BYTES, VERSION, Field, Kind

# How many orders of keys are tried on one batch.
MAX_SHAPES = 6

_STRING = r'"(?:[^"\\\x00-\x1f]|\\["\\/bfnrt]|\\u[0-9a-cA-C][0-9a-fA-F]{3})*"'
# Polars writes an object back as text without escaping its keys, so labels may have no escapes.
_LABEL = r'"[^"\\\x00-\x1f]*": ?"[^"\\\x00-\x1f]*"'
_NUMBER = r"(?:0|[1-9][0-9]{0,11})(?:\.[0-9]{1,17})?"
_VALUE: dict[Kind, str] = {
    "text": _STRING,
    "uuid": _STRING,
    "time": _STRING,
    "count": r"0|[1-9][0-9]{0,8}",
    "duration": _NUMBER,
    "share": _NUMBER,
    "flag": "true|false",
    "labels": rf"\{{(?:{_LABEL}(?:, ?{_LABEL})*)?\}}",
}


def _pattern_of(field: Field) -> str:
    return str(VERSION) if field.name == "v" else _VALUE[field.kind]


def _shape_of(line: bytes) -> str | None:
    """A pattern for the plain lines whose keys come in the order of this one's."""
    try:
        names = [name for name in read_object(line) if name in FIELD_BY_NAME]
    except Invalid:
        return None
    if not names:
        return None
    first, *others = (rf'"{name}": ?(?:null|{_pattern_of(FIELD_BY_NAME[name])})' for name in names)
    return rf"^\{{{first}{''.join(f'(?:, ?{member})?' for member in others)}\}}\r?\n?$"


def find_unproven(lines: Sequence[bytes]) -> list[int]:
    """The positions of the lines that cannot be shown to be plain without reading them."""
    binary = pl.Series(lines, dtype=pl.Binary)
    try:
        text = binary.cast(pl.String)
    except (pl.exceptions.ComputeError, pl.exceptions.InvalidOperationError):
        text = pl.Series([line.decode() if line.isascii() else "" for line in lines])
    rows = text.to_frame("text").with_row_index()
    fits = pl.col("text").str.len_bytes() <= MAX_LINE_BYTES
    for _ in range(MAX_SHAPES):
        if rows.is_empty():
            break
        # The longest line is likely to have every key that the others have.
        sizes = rows.select(pl.when(fits).then(pl.col("text").str.len_bytes()).otherwise(0))
        longest = rows["index"][sizes.to_series().arg_max() or 0]
        shape = _shape_of(lines[longest]) or _shape_of(lines[rows["index"][rows.height // 2]])
        count = rows.height
        if shape is not None:
            rows = rows.filter(~(pl.col("text").str.contains(shape) & fits))
        if rows.height == count:
            break
    return rows["index"].to_list()


def _typed(field: Field, value: Any) -> Any:
    is_number = type(value) in (int, float) and abs(value) < 1e18 and math.isfinite(value)
    match field.kind:
        case "count":
            if is_number and value == int(value) and 0 <= value <= MAX_COUNT:
                return int(value)
            expected = f"a whole number from 0 to {MAX_COUNT}"
        case "duration" | "share":
            if is_number:
                return value
            expected = "a number, without quotes"
        case "flag":
            if isinstance(value, bool):
                return value
            expected = "true or false"
        case "labels":
            if isinstance(value, dict):
                return value
            expected = "an object of strings"
        case _:
            if isinstance(value, str):
                return value
            expected = "a string"
    raise Invalid(f'"{field.name}" is {shown(value)}, but must be {expected}')


def make_plain(line: bytes) -> bytes:
    """The line rewritten as a plain one, its unknown fields moved into its labels."""
    size = len(line.rstrip(b"\r\n"))
    if size > MAX_LINE_BYTES:
        raise Invalid(f"the line's {size} bytes are over the limit of {MAX_LINE_BYTES}")
    members = read_object(line)
    version = members.get("v")
    if type(version) is int and version > VERSION:
        raise Invalid(
            f"record version {shown(version)} is newer than this program's ({VERSION}); "
            "upgrade pqmeter, then replay the dead letters"
        )
    known: dict[str, Any] = {}
    unknown: dict[str, Any] = {}
    for name, value in members.items():
        if value is None:
            continue
        if field := FIELD_BY_NAME.get(name):
            known[name] = _typed(field, value)
        else:
            unknown[name] = value
    labels = known.get("labels", {})
    for name in unknown.keys() & labels.keys():
        if label_text(unknown[name]) != label_text(labels[name]):
            raise Invalid(f"{shown(name)} is both a field and a label, with two values; keep one")
    known["labels"] = compact(labels | unknown)
    return compact(known).encode()
