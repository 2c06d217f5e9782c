"""Ids for imported rows: the same for the same measurements, however the file was saved.

Stores hold ids that were made this way. If the way changed, a file imported again would count
twice, so it rests on nothing that a new field or a new version of Polars could alter.
"""

import hashlib
import re

import polars as pl

from pqmeter_ingest.labels import encode_labels
from pqmeter_ingest.pseudonyms import hide_addresses, hide_addresses_in_column, may_hold_address
from pqmeter_ingest.rules import LATER_FIELDS
from pqmeter_ingest.strict_json import read_object
from pqmeter_store.record import FIELDS, Field

AS_WRITTEN = ("labels", "subnet", "error")
"""The fields in which addresses get hidden. `identity_of` needs each as it was, in `raw_NAME`."""

_FIELDS = sorted(
    (field for field in FIELDS if field.name not in ("id", "experiment", *LATER_FIELDS)),
    key=lambda field: field.name,
)
# The labels in which release 0.1.0 hid no address.
_UNHIDDEN = re.compile(r"server|target|dst|dest|resolver|version|build|agent|vantage", re.I)


def identity_of(rows: pl.DataFrame, *, key: bytes) -> pl.DataFrame:
    """The records as release 0.1.0 would have stored them, under this pseudonym key.

    Ids are made under the empty key, so that they do not depend on the user's. For that the rows
    bring their `keyless_client`.
    """

    def hide(name: str, text: str) -> str:
        return text if _UNHIDDEN.search(name) else hide_addresses(text, key)

    raw = rows["raw_labels"]
    suspects = raw.filter(may_hold_address(raw)).unique()
    hidden = [encode_labels(read_object(text.encode()), hide=hide) for text in suspects]
    labels = raw.replace_strict(suspects, pl.Series(hidden, dtype=pl.String), default=None)
    return rows.with_columns(
        client=rows["client"] if key else hide_addresses_in_column(rows["keyless_client"], key),
        subnet=hide_addresses_in_column(rows["raw_subnet"], key),
        error="raw_error",
        labels=pl.coalesce(labels.cast(pl.String), "labels"),
    )


def _spelled(field: Field) -> pl.Expr:
    value = pl.col(field.name)
    match field.kind:
        case "duration":
            value = (value * 1e3).round().cast(pl.Int64)
        case "share":
            value = (value * 1e12).round().cast(pl.Int64)
        case "time" | "flag":
            value = value.cast(pl.Int64)
    return pl.lit(f"{field.name}\x1f") + value.cast(pl.String) + "\x1e"


def spelling_of(identity: pl.DataFrame) -> bytes:
    """The bytes that a fingerprint takes for these records."""
    present = [_spelled(each) for each in _FIELDS if identity[each.name].count()]
    if not present:
        return b""
    rows = pl.concat_str(*present, pl.lit("\x1d"), ignore_nulls=True)
    text: str = identity.select(rows.str.join("")).item()
    return text.encode()


class Fingerprint:
    """A hash of a file's records, in order. The experiment's name is not part of it."""

    def __init__(self) -> None:
        self._hash = hashlib.sha256()

    def update(self, spelling: bytes) -> None:
        self._hash.update(spelling)

    @property
    def _prefix(self) -> str:
        digits = self._hash.hexdigest()
        return f"{digits[:8]}-{digits[8:12]}-8{digits[12:15]}-8{digits[15:18]}-"

    @property
    def first_id(self) -> str:
        return self._prefix + "0" * 12

    def ids(self, *, first: int) -> pl.Expr:
        """Version 8 UUIDs: 72 bits of the hash, then each record's place in the file."""
        places = (pl.int_range(pl.len()) + first).cast(pl.String).str.zfill(12)
        return pl.lit(self._prefix) + places
