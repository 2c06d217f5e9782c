"""Ids for a table's rows: the same for the same measurements, however the file was saved."""

import hashlib

import polars as pl

from pqmeter_ingest.pseudonyms import pseudonym
from pqmeter_store.record import FIELDS, Field

_FIELDS = sorted(
    (field for field in FIELDS if field.name not in ("id", "experiment")),
    key=lambda field: field.name,
)
_KEY_MARK = slice(20, 23)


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


def have_one_key(prefix: str, other: str) -> bool:
    """Whether two tables' clients were hashed with the same key, judged by their ids."""
    return prefix[_KEY_MARK] == other[_KEY_MARK]


class Fingerprint:
    """A hash of a file's records, in order. The experiment's name is not part of it."""

    def __init__(self) -> None:
        self._hash = hashlib.sha256()
        self._has_clients = False

    def update(self, records: pl.DataFrame) -> None:
        if present := [_spelled(each) for each in _FIELDS if records[each.name].count()]:
            rows = pl.concat_str(*present, pl.lit("\x1d"), ignore_nulls=True)
            self._hash.update(records.select(rows.str.join("")).item().encode())
            self._has_clients |= records["client"].count() > 0

    def ids(self, *, first: int) -> pl.Expr:
        """Version 8 UUIDs: the hash, a mark of the clients' key, and each record's place."""
        digits = self._hash.hexdigest()
        mark = pseudonym("the key's mark")[:3] if self._has_clients else digits[15:18]
        prefix = f"{digits[:8]}-{digits[8:12]}-8{digits[12:15]}-8{mark}-"
        return pl.lit(prefix) + (pl.int_range(pl.len()) + first).cast(pl.String).str.zfill(12)
