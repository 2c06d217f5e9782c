"""Some connections, as arrays in the order of their durations."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl

from pqmeter_analysis.model.terms import FAILED, PATH
from pqmeter_analysis.statistics.arrays import (
    Flags,
    Floats,
    Integers,
    Keys,
    members,
    numbered,
    stable_order,
)

# Clients and paths are too many to tell apart by name, so each has a column of keys.
KEY_COLUMNS = {"client": "client_key", PATH: "path_key"}


@dataclass(frozen=True)
class Coded:
    """A field. `codes` gives each connection's value as a place in the other arrays.

    A value has the same key in all rows, so a plan that was made on some applies to others.
    `examples` is the place in the frame of a connection that has the value.
    """

    codes: Integers
    keys: Keys
    is_null: Flags
    examples: Integers

    def take(self, places: Integers | slice) -> "Coded":
        if len(self.keys) == 1:
            count = len(self.codes[places] if isinstance(places, slice) else places)
            return replace(self, codes=self.codes[:count])
        codes = self.codes[places]
        if len(self.keys) <= len(codes):
            return Coded(codes, self.keys, self.is_null, self.examples)
        used, codes = numbered(codes)
        return Coded(codes, self.keys[used], self.is_null[used], self.examples[used])


class Rows:
    """The shortest duration comes first, so any subset is sorted too, and failures come last.

    A column is put in that order only when it is first used. The frame's columns are named as
    the properties here are, and it needs only those that are used.
    """

    def __init__(
        self,
        frame: pl.DataFrame,
        column: Callable[[str], Any],
        coded: Callable[[str], Coded],
        count: int,
    ) -> None:
        self._frame = frame
        self._load_column, self._load_coded = column, coded
        self._columns: dict[str, Any] = {}
        self._coded: dict[str, Coded] = {}
        self._count = count

    @classmethod
    def of(cls, frame: pl.DataFrame, listed: Mapping[str, Iterable[int]] | None = None) -> Self:
        """A field in `listed` comes as a place among those keys, from 1, or as 0 for any other."""
        order = stable_order(frame["duration_ns"].to_numpy())

        def coded(name: str) -> Coded:
            if name not in (listed or {}):
                return _coded(frame, name)
            keys = np.array([0, *(listed or {})[name]], dtype=np.uint64)
            return Coded(
                frame[name].to_numpy(), keys, keys == 0, np.zeros(len(keys), dtype=np.int64)
            )

        return cls(
            frame,
            lambda name: frame[name].to_numpy()[order],
            lambda name: coded(name).take(order),
            frame.height,
        )

    def __len__(self) -> int:
        return self._count

    def take(self, places: Integers) -> "Rows":
        """`places` must ascend."""
        return self if len(places) == self._count else self._part(places, len(places))

    def _part(self, places: Integers | slice, count: int) -> "Rows":
        return Rows(
            self._frame,
            lambda name: self.column(name)[places],
            lambda name: self.coded(name).take(places),
            count,
        )

    def where(self, kept: Flags) -> "Rows":
        return self.take(np.flatnonzero(kept))

    def split(self, codes: Integers) -> Iterator[tuple[int, "Rows"]]:
        return ((code, self.take(places)) for code, places in members(codes))

    def has(self, name: str) -> bool:
        """False for a field that no record has, which the frame may then leave out."""
        return KEY_COLUMNS.get(name, name) in self._names

    def column(self, name: str) -> Any:
        if name not in self._columns:
            self._columns[name] = self._load_column(name)
        return self._columns[name]

    def coded(self, field: str) -> Coded:
        if field not in self._coded:
            self._coded[field] = self._load_coded(field)
        return self._coded[field]

    def value(self, name: str, example: int) -> Any:
        """A column's value at one of `Coded.examples`."""
        return self._frame[name][example] if name in self._names else None

    def segment(self, breakdown: int) -> Integers:
        """Each connection's segment, from 0, in one of the breakdowns."""
        codes: Integers = self.column(f"segment_{breakdown}")
        return codes

    @cached_property
    def by_arm(self) -> dict[int, "Rows"]:
        return dict(self.split(self.arm))

    @cached_property
    def successes(self) -> "Rows":
        count = int(np.searchsorted(self.duration_ns, FAILED))
        return self if count == self._count else self._part(slice(count), count)

    @cached_property
    def failed(self) -> Flags:
        return np.asarray(self.duration_ns == FAILED)

    @cached_property
    def arm(self) -> Integers:
        return np.asarray(self.column("arm"))

    @cached_property
    def duration_ns(self) -> Integers:
        return np.asarray(self.column("duration_ns"))

    @cached_property
    def weight(self) -> Floats:
        """Whole numbers, so that their sums do not depend on the order of the rows."""
        return np.asarray(self.column("weight")) if self.has("weight") else np.ones(self._count)

    @property
    def uneven_weight(self) -> Floats | None:
        """None where all weigh 1, which is quicker to sum."""
        return self.weight if self.has("weight") else None

    @cached_property
    def time_us(self) -> Integers:
        return np.asarray(self.column("time_us"))

    @cached_property
    def rtt_ns(self) -> Integers:
        return np.asarray(self.column("rtt_ns"))

    @cached_property
    def bucket(self) -> Integers:
        """One of UNITS, drawn by the client, or by the record's id where it has no client."""
        return np.asarray(self.column("bucket"))

    @cached_property
    def lot(self) -> Integers:
        """A number from 0 to 65,535, drawn by the record's id."""
        return np.asarray(self.column("lot"))

    @cached_property
    def lossless(self) -> Flags:
        """Successes that are known to have met no loss."""
        return np.asarray(self.column("lossless"))

    @cached_property
    def _names(self) -> frozenset[str]:
        return frozenset(self._frame.columns)


def _coded(frame: pl.DataFrame, field: str) -> Coded:
    column = frame[KEY_COLUMNS.get(field, field)]
    if field in KEY_COLUMNS:
        keys, codes = numbered(column.to_numpy())
    else:
        numbers = column.hash() if column.dtype == pl.String else column.to_physical()
        if numbers.has_nulls() or numbers.dtype == pl.Boolean:
            numbers = numbers.cast(pl.Int64).fill_null(-1)
        keys, codes = numbered(numbers.to_numpy())
    examples = np.empty(len(keys), dtype=np.int64)
    examples[codes] = np.arange(len(codes))
    narrow = np.int16 if len(keys) < 2**14 else np.int32
    if field in KEY_COLUMNS:
        nameless = frame["client_key"].to_numpy()[examples] == 0
        return Coded(codes.astype(narrow), keys.astype(np.uint64), nameless, examples)
    # Polars numbers categories as it meets them. A hash of the value does not depend on that.
    values = column.gather(examples).cast(pl.String)
    hashes = values.hash().to_numpy()
    order = np.argsort(hashes)
    places: Integers = np.argsort(order).astype(narrow)
    return Coded(places[codes], hashes[order], values.is_null().to_numpy()[order], examples[order])
