"""A record's labels: their limits, and the one spelling in which they are stored."""

from collections.abc import Mapping
from unicodedata import normalize

import polars as pl

from pqmeter_ingest.pseudonyms import hide_addresses_in_label
from pqmeter_ingest.strict_json import Invalid, compact, read_object, shown
from pqmeter_store.record import MAX_LABEL_NAME_BYTES, MAX_LABELS, MAX_TEXT_BYTES


def label_text(value: object) -> str:
    """A JSON value as a label: a string is itself, and anything else is its JSON."""
    return value if isinstance(value, str) else compact(value)


def check_label_name(name: str) -> None:
    """Raise `Invalid` unless a label may have this name."""
    if not 0 < len(name.encode()) <= MAX_LABEL_NAME_BYTES:
        raise Invalid(
            f"the label name {shown(name)} must be 1 to {MAX_LABEL_NAME_BYTES} bytes long"
        )


def encode_labels(labels: Mapping[str, object]) -> str | None:
    """The labels as a JSON object of strings sorted by name, or None where there are none."""
    texts = {
        normalize("NFC", name): normalize("NFC", label_text(value))
        for name, value in labels.items()
        if value is not None
    }
    if len(texts) > MAX_LABELS:
        raise Invalid(
            f"{len(texts)} labels and unknown fields are over the limit of {MAX_LABELS}; drop some"
        )
    for name, text in texts.items():
        check_label_name(name)
        if len(text.encode()) > MAX_TEXT_BYTES:
            raise Invalid(f"the label {shown(name)} is over the limit of {MAX_TEXT_BYTES} bytes")
        texts[name] = hide_addresses_in_label(name, text)
    return compact(dict(sorted(texts.items()))) if texts else None


def with_labels(labels: pl.Expr, added: Mapping[str, pl.Expr]) -> pl.Expr:
    """A column of JSON objects, which may be null, with these text columns as more members."""
    if not added:
        return labels
    # A label's own name may mean something to Polars, as `*` does.
    numbered = pl.struct(cell.alias(f"c{number}") for number, cell in enumerate(added.values()))
    members = numbered.struct.rename_fields(list(added)).struct.json_encode()
    opened = pl.when(labels.str.contains('"')).then(labels.str.replace(r"\}\s*$", ","))
    return pl.coalesce(opened + members.str.slice(1), members)


def normalise_labels(column: pl.Series) -> tuple[pl.Series, pl.Series]:
    """For a column of JSON objects: the labels as stored, and why any row's are refused."""
    distinct = column.drop_nulls().unique()
    encoded: list[str | None] = []
    reasons: list[str | None] = []
    for text in distinct:
        try:
            encoded.append(encode_labels(read_object(text.encode())))
            reasons.append(None)
        except Invalid as error:
            encoded.append(None)
            reasons.append(f"in labels: {error}")

    def spread(values: list[str | None]) -> pl.Series:
        replacements = pl.Series(values, dtype=pl.String)
        return column.replace_strict(distinct, replacements, default=None, return_dtype=pl.String)

    return spread(encoded), spread(reasons)
