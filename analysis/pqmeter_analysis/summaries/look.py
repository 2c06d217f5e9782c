"""The first look: a bounded sample of the connections, from which a report is planned."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from pqmeter_analysis.model.report import Value
from pqmeter_analysis.model.terms import ABSENT, CLIENT, FAILED, PATH, PERIOD, ROUND_TRIP, TIME
from pqmeter_analysis.statistics.arrays import Flags, Floats, Integers, numbered

BAND_BITS = 5
"""A doubling of the round trip is cut into 2⁵ bands, which are thus 1.6 to 3% wide."""

HARDLY_ANY = 0.02

_MOST_LEVELS = 2**14
_TIME_LEVELS = 1024
_MIN_TIMED = 0.95
# The least span of the records for each length of period. A bad hour must show in a month too.
_PERIODS = ((60 * 86400, 86400), (3 * 3600, 3600), (1800, 600), (300, 60))


@dataclass(frozen=True, eq=False)
class Factor:
    """A field or label whose values are numbered from 1, and called levels.

    `keys` holds each level's value, the commonest first, and level 0 is any other value. The
    client, the path and the period have numbers as keys. The time and the round trip are in
    order: their keys are where each level begins, and level 0 is for records that have none.
    """

    name: str
    keys: Sequence[Any]
    rows: Integers
    is_label: bool = False
    period_us: int = 0

    @property
    def is_ordered(self) -> bool:
        return self.name in (TIME, ROUND_TRIP)


@dataclass(frozen=True, eq=False)
class Look:
    """Some rows of the first look, in the order of their durations.

    Its columns are `arm`, `segment_N` for each breakdown, `duration_ns`, `time_us`, `weight`,
    `bucket`, `round_trips`, `NAME_ns` for each KEM operation, and these flags: `is_probe` (its
    client is its vantage), `unassigned` (the client chose its arm), `smoothed_rtt`, `fell_back`.
    """

    columns: Mapping[str, NDArray[Any]]
    values: pl.DataFrame
    factors: Mapping[str, Factor]
    codes: Mapping[str, Integers]
    places: Integers
    _taken: dict[tuple[bool, str], NDArray[Any]] = field(default_factory=dict)
    _lacked: dict[str, bool] = field(default_factory=dict)

    @classmethod
    def of(cls, columns: pl.DataFrame, values: pl.DataFrame, *, labels: Sequence[str]) -> Self:
        """`values` has the fields and labels as they are. `columns` also has `client_key`,
        `path_key`, `band` for the round trip, and `shuffle`, a hash that settles ties.
        """
        order = np.lexsort((columns["shuffle"].to_numpy(), columns["duration_ns"].to_numpy()))
        arrays = {each.name: each.to_numpy()[order] for each in columns}
        arrays["client_number"] = numbered(arrays["client_key"])[1]
        values = values[order]
        keyed = {each.name: each for each in values if each.null_count() < len(each)}
        keyed |= {name: pl.Series(arrays[f"{name}_key"]) for name in (CLIENT, PATH)}
        coded = [_nominal(name, own, is_label=name in labels) for name, own in keyed.items()]
        if len(order):
            coded += [*_times(arrays["time_us"]), _round_trips(arrays["band"])]
        factors = {each.name: each for each, _ in coded}
        codes = {each.name: own for each, own in coded}
        return cls(arrays, values, factors, codes, np.arange(len(order)))

    def __len__(self) -> int:
        return len(self.places)

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self._take(self.columns, name)

    def levels(self, name: str) -> Integers:
        return self._take(self.codes, name)

    def take(self, chosen: Integers | Flags) -> "Look":
        return Look(self.columns, self.values, self.factors, self.codes, self.places[chosen])

    @property
    def weight(self) -> Floats:
        return self["weight"]

    @cached_property
    def failed(self) -> Flags:
        return np.asarray(self["duration_ns"] == FAILED)

    @property
    def in_order_of_time(self) -> Integers:
        by_chance = np.argsort(self["shuffle"])
        return by_chance[np.argsort(self["time_us"][by_chance], kind="stable")]

    @property
    def is_timed(self) -> bool:
        return bool(len(self) and np.mean(self["time_us"] != ABSENT) >= _MIN_TIMED)

    def clients(self) -> int:
        return int(np.count_nonzero(np.bincount(self["client_number"][self["client_key"] != 0])))

    def first(self, name: str) -> Value:
        """The value of a field or label in the first of these rows."""
        value: Value = self.values[int(self.places[0]), name]
        return value

    def is_missing(self, name: str) -> Flags:
        if name in (CLIENT, PATH):
            return np.asarray(self["client_key"] == 0)
        if name not in self.values.columns:
            return np.asarray(self.levels(name) == 0)
        return np.array([False, *(key is None for key in self.factors[name].keys)])[
            self.levels(name)
        ]

    def failures_lack(self, name: str) -> bool:
        """Whether a field is missing from failures, as `resumed` is, or has a value such as
        `unknown` that only they have. Weighing on it would set 100% of failures against 100%.
        """
        if name not in self._lacked:
            is_mixed = 0 < self.failed.sum() < len(self)
            self._lacked[name] = name == "resumed" or (is_mixed and self._marks_failures(name))
        return self._lacked[name]

    def _marks_failures(self, name: str) -> bool:
        failed, missing, levels = self.failed, self.is_missing(name), self.levels(name)
        if missing[failed].mean() > missing[~failed].mean() + HARDLY_ANY:
            return True
        failures, every = np.bincount(levels[failed], minlength=2), np.bincount(levels, minlength=2)
        only_failed = failures * (failures == every[: len(failures)])
        return not self.factors[name].is_ordered and bool(only_failed[1:].max() > failed.sum() / 2)

    def _take(self, arrays: Mapping[str, NDArray[Any]], name: str) -> NDArray[Any]:
        key = arrays is self.codes, name
        if key not in self._taken:
            self._taken[key] = arrays[name][self.places]
        return self._taken[key]


def _nominal(name: str, values: pl.Series, **options: Any) -> tuple[Factor, Integers]:
    frame = pl.DataFrame({"value": values}).with_row_index("place")
    levels = frame.group_by("value").agg(pl.min("place"), rows=pl.len(), places="place")
    levels = levels.sort("rows", "place", descending=[True, False]).head(_MOST_LEVELS)
    rows, codes = levels["rows"].to_numpy(), np.zeros(len(values), dtype=np.int32)
    places = levels["places"].explode(empty_as_null=False).to_numpy()
    codes[places] = np.repeat(np.arange(1, len(rows) + 1), rows)
    return Factor(name, levels["value"].to_list(), rows, **options), codes


def _times(times_us: Integers) -> list[tuple[Factor, Integers]]:
    """Levels follow the bulk of the records, so a wrong date only joins the first or the last."""
    known = np.sort(times_us[times_us != ABSENT])
    places = np.arange(1, _TIME_LEVELS if len(known) else 0) * len(known) // _TIME_LEVELS
    starts = np.unique(np.append(0, known[places]))
    codes = np.searchsorted(starts, times_us, side="right")
    found: list[tuple[Factor, Integers]] = []
    found.append((Factor(TIME, starts.tolist(), np.bincount(codes)[1:]), codes))
    span_s = np.ptp(np.quantile(known, [0.05, 0.95])) / 0.9e6 if len(known) else 0
    if period_us := 10**6 * next((length for least, length in _PERIODS if span_s >= least), 0):
        periods = pl.Series(times_us // period_us).set(pl.Series(times_us == ABSENT), -1)
        found.append(_nominal(PERIOD, periods, period_us=period_us))
    return found


def _round_trips(bands: Integers) -> tuple[Factor, Integers]:
    known = bands[bands > 0]
    first, last = (int(known.min()), int(known.max())) if len(known) else (1, 1)
    codes = np.where(bands > 0, bands.astype(np.int32) - first + 1, 0)
    return Factor(ROUND_TRIP, range(first, last + 1), np.bincount(codes)[1:]), codes
