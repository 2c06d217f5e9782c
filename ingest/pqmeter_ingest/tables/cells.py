"""Reads a text cell as the value of a field."""

from dataclasses import dataclass

import polars as pl

from pqmeter_ingest.files.options import DecimalMark, Unit
from pqmeter_ingest.rules import TIME_FORMAT
from pqmeter_ingest.tables.numbers import microseconds, number
from pqmeter_store.record import MAX_COUNT, OUTCOMES, Field

# What R, pandas and databases write for a missing value.
MISSING = ["NA", "NaN", "nan", "null", "NULL", "None", "<NA>", "\\N"]
FLAGS = {
    **dict.fromkeys(("true", "t", "yes", "y", "1", "1.0", "wahr", "vrai"), True),
    **dict.fromkeys(("false", "f", "no", "n", "0", "0.0", "falsch", "faux"), False),
}
# 0 and 1 are left out: 0 is a success as an exit status, and a failure as a flag.
OUTCOME_WORDS = {
    **{outcome: outcome for outcome in OUTCOMES},
    **dict.fromkeys(("success", "successful", "succeeded", "pass", "passed"), "ok"),
    **dict.fromkeys(("fail", "failed", "failure", "error"), "other"),
    "timed out": "timeout",
    "true": "ok",
    "false": "other",
}


@dataclass(frozen=True)
class Spelling:
    """How one file writes its numbers and times."""

    decimal: DecimalMark
    time_format: str | None


@dataclass(frozen=True)
class Reading:
    """`value` is null where `text` is, and where `text` is not what the field `expects`."""

    text: pl.Expr
    value: pl.Expr
    expects: str


def trimmed(cell: pl.Expr) -> pl.Expr:
    """The cell without the spaces around it, or null if nothing is left."""
    return cell.str.strip_chars().replace("", None)


def read_time(text: pl.Expr, time_format: str | None) -> pl.Expr:
    def read(cells: pl.Expr, pattern: str) -> pl.Expr:
        return cells.str.to_datetime(pattern, time_unit="us", time_zone="UTC", strict=False)

    if time_format:
        return read(text, time_format)
    iso = (
        text.str.replace(r"^(\d{4})[/.](\d\d?)[/.](\d\d?)", "${1}-${2}-${3}")
        .str.replace(r"^([\d-]{8,10})$", "${1}T00:00")
        .str.replace(r"^([\d-]{8,10})[ T]+(\d\d?:\d\d)([^:]|$)", "${1}T${2}:00${3}")
        .str.replace(r"^([\d-]{8,10}) +", "${1}T")
        .str.replace(",", ".", literal=True)
        .str.replace(r" ?(Z|UTC|GMT)$", "")
        .str.replace(r" ([-+][\d:]+)$", "${1}")
    )
    dated = pl.when(iso.str.contains(r"^\d{4}-")).then(iso)
    # Between 2001 and 2286 the number of digits tells the unit of a Unix time.
    unix = text.str.extract_groups(r"^(\d{10})(?:[.,](\d*)|((?:\d{3}){1,3}))?$").struct
    fraction = pl.coalesce(unix.field("2"), unix.field("3"), pl.lit("")).str.pad_end(6, "0")
    since_epoch = (unix.field("1") + fraction.str.head(6)).cast(pl.Int64, strict=False)
    return pl.coalesce(
        read(dated, "%Y-%m-%dT%H:%M:%S%.f%#z"),
        read(dated, "%Y-%m-%dT%H:%M:%S%.f"),
        since_epoch.cast(pl.Datetime("us", "UTC")),
    )


def read_cell(field: Field, cell: pl.Expr, spelling: Spelling, unit: Unit | None) -> Reading:
    """Read a cell, which is trimmed already, in the type that a draft record has."""
    if field.kind in ("text", "uuid", "labels") and not field.choices:
        return Reading(cell, cell, "text")
    text = pl.when(~cell.is_in(MISSING)).then(cell)
    word = text.str.to_lowercase()
    match field.kind:
        case "duration":
            value = microseconds(text, spelling.decimal, unit)
            return Reading(text, value, "a duration; leave the cell empty to skip it")
        case "share":
            return Reading(text, number(text, spelling.decimal), "a number")
        case "count":
            amount = number(word.str.replace("^(ipv|v|as)", ""), spelling.decimal)
            is_count = (amount == amount.floor()) & amount.is_between(0, MAX_COUNT)
            value = pl.when(is_count).then(amount).cast(pl.UInt32, strict=False)
            return Reading(text, value, f"a whole number from 0 to {MAX_COUNT}")
        case "flag":
            value = word.replace_strict(FLAGS, default=None, return_dtype=pl.Boolean)
            return Reading(text, value, "true or false")
        case "time":
            value = read_time(text, spelling.time_format).dt.to_string(TIME_FORMAT)
            example = "--time-format '%d/%m/%Y %H:%M:%S'"
            return Reading(text, value, f"a time like 2030-01-31 12:00:00; add, say, {example}")
        case _:
            words = OUTCOME_WORDS if field.name == "outcome" else {c: c for c in field.choices}
            value = word.replace_strict(words, default=None, return_dtype=pl.String)
            return Reading(text, value, f"one of: {', '.join(map(str, field.choices))}")
