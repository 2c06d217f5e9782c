"""The rules that a record's values must meet, whichever way the record came in."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime

import polars as pl

from pqmeter_ingest.labels import normalise_labels
from pqmeter_ingest.pseudonyms import hide_addresses_in_column
from pqmeter_ingest.strict_json import shown
from pqmeter_store.record import (
    EXPERIMENT_PATTERN,
    FIELDS,
    MAX_DURATION_US,
    MAX_TEXT_BYTES,
    MIN_SAMPLE_RATE,
    RESERVED_EXPERIMENTS,
    SCHEMA,
    Field,
)

FIRST_YEAR = 1970
LAST_YEAR = 2199
TIME_FORMAT = "%Y-%m-%dT%H:%M:%S%.6fZ"
EXPERIMENT_RULE = "must be 1 to 64 letters, digits, dots, dashes or underscores"

DRAFT_SCHEMA = pl.Schema({**SCHEMA, "ts": pl.String()})
"""Records whose values have the right types, but have not met the rules yet."""

# People type these. macOS writes "ã" as two code points, and others write it as one.
_NAMES = ("arm", "baseline", "run", "vantage", "target", "os", "device", "country")
_UUID = r"^[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$"


@dataclass(frozen=True)
class _Rule:
    field: str
    broken: pl.Expr
    demand: str


def _rules_of(field: Field) -> Iterator[_Rule]:
    name, value = field.name, pl.col(field.name)
    if field.required:
        yield _Rule(name, value.is_null(), "is required")
    if field.choices:
        choices = ", ".join(map(str, field.choices))
        yield _Rule(name, ~value.is_in(field.choices), f"must be one of: {choices}")
    elif name == "experiment":
        broken = ~value.str.contains(EXPERIMENT_PATTERN) | value.is_in(RESERVED_EXPERIMENTS)
        yield _Rule(name, broken, EXPERIMENT_RULE)
    elif field.kind == "text":
        too_long = value.str.len_bytes() > MAX_TEXT_BYTES
        yield _Rule(name, too_long, f"must be at most {MAX_TEXT_BYTES} bytes long")
        if field.required:
            yield _Rule(name, value == "", "must not be empty")
    elif field.kind == "uuid":
        yield _Rule(name, ~value.str.contains(_UUID), "must be a UUID")
    elif field.kind == "duration":
        demand = f"must be from 0 to {MAX_DURATION_US} microseconds"
        yield _Rule(name, ~value.is_between(0, MAX_DURATION_US), demand)
    elif field.kind == "share":
        demand = f"must be from {MIN_SAMPLE_RATE} to 1"
        yield _Rule(name, ~value.is_between(MIN_SAMPLE_RATE, 1), demand)
    elif field.kind == "time":
        time = pl.col("time")
        demand = "must be an RFC 3339 time with its zone, like 2030-01-31T12:00:00.000000Z"
        yield _Rule(name, value.is_not_null() & time.is_null(), demand)
        first, end = (datetime(year, 1, 1, tzinfo=UTC) for year in (FIRST_YEAR, LAST_YEAR + 1))
        demand = f"must be in the years {FIRST_YEAR} to {LAST_YEAR}; check the sender's clock"
        yield _Rule(name, ~time.is_between(first, end, closed="left"), demand)


_RULES = [rule for field in FIELDS for rule in _rules_of(field)]


def _stored(field: Field) -> pl.Expr:
    value = pl.col(field.name)
    if field.kind == "time":
        return pl.col("time").alias(field.name)
    if field.kind == "uuid":
        return value.str.to_lowercase()
    return value if field.default is None else value.fill_null(field.default)


def _reasons(broken: pl.DataFrame) -> dict[int, str]:
    first_broken = pl.coalesce(
        pl.when(rule.broken).then(number) for number, rule in enumerate(_RULES)
    )
    reasons = {}
    for row in broken.with_columns(rule=first_broken).drop("time").iter_rows(named=True):
        if row["rule"] is None:
            reasons[row["index"]] = row["label_reason"]
            continue
        rule = _RULES[row["rule"]]
        found = "missing" if row[rule.field] is None else shown(row[rule.field])
        reasons[row["index"]] = f'"{rule.field}" is {found}, but {rule.demand}'
    return reasons


def _without_addresses(column: pl.Series) -> pl.Series:
    """A pseudonym is longer than most addresses, so the text may have to be cut to its limit."""
    hidden = hide_addresses_in_column(column)
    too_long = hidden.filter(hidden.str.len_bytes() > MAX_TEXT_BYTES).unique()
    cut = {text: text.encode()[:MAX_TEXT_BYTES].decode(errors="ignore") for text in too_long}
    return hidden.replace(cut) if cut else hidden


def composed(column: pl.Series) -> pl.Series:
    """Text in Unicode's form NFC, so that names that look the same are the same."""
    is_ascii = column.str.len_bytes().sum() == column.str.len_chars().sum()
    return column if is_ascii else column.str.normalize("NFC")


def apply_rules(drafts: pl.DataFrame) -> tuple[pl.DataFrame, dict[int, str]]:
    """The valid records among `drafts`, in `SCHEMA`, and why each other row is refused."""
    labels, label_reasons = normalise_labels(drafts["labels"])
    rows = drafts.with_row_index().with_columns(
        *(composed(drafts[name]) for name in _NAMES),
        time=pl.col("ts").str.to_datetime("%+", time_unit="us", time_zone="UTC", strict=False),
        labels=labels,
        label_reason=label_reasons,
        client=hide_addresses_in_column(drafts["client"]),
        subnet=hide_addresses_in_column(drafts["subnet"]),
    )
    checks = [pl.col("label_reason").is_not_null(), *(rule.broken for rule in _RULES)]
    broken = rows.select(pl.any_horizontal(checks).fill_null(False)).to_series()
    reasons = {}
    if broken.any():
        reasons = _reasons(rows.filter(broken))
        rows = rows.filter(~broken)
    rows = rows.with_columns(_without_addresses(rows[name]) for name in ("error", "alert"))
    return rows.select(_stored(field) for field in FIELDS), reasons
