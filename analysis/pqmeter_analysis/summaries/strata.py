"""Connections that are alike, and the weights that give two arms one mix of them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from pqmeter_analysis.model.terms import ABSENT, ROUND_TRIP, TIME
from pqmeter_analysis.statistics.arrays import Flags, Floats, Integers, Keys, numbered, table
from pqmeter_analysis.summaries.rows import KEY_COLUMNS, Rows

ENOUGH_A_STRATUM = 20

_MOST_POOLS = 500
_BAND_WIDTH = 0.05
# Round trips under a millisecond are mostly the hosts' own noise, and so share a few bands.
_BAND_FLOOR_NS = 1_000_000
_ODD = np.uint64(0x9E3779B97F4A7C15)
_COLUMNS = KEY_COLUMNS | {TIME: "time_us", ROUND_TRIP: "rtt_ns"}


def round_trip_bands(rows: Rows) -> Integers:
    """Bands about 5% wide, from 1 up. A connection without a round trip is in band 0."""
    relative = np.maximum(rows.rtt_ns, 0).astype(np.float32) / _BAND_FLOOR_NS
    bands = (np.log1p(relative) / _BAND_WIDTH).astype(np.int64) + 1
    return np.where(rows.rtt_ns == ABSENT, 0, bands)


def columns_of(name: str) -> set[str]:
    """The columns of `Rows` that a field is read from."""
    return {_COLUMNS.get(name, name), *(["client_key"] if name in KEY_COLUMNS else [])}


@dataclass(frozen=True)
class Strata:
    """Connections are alike if they agree in all the `fields`.

    For the time and for the band of the round trip, `cuts` says where each range begins. A
    connection that lacks one of the `required` fields could lie in any range, so it has no like.
    """

    fields: tuple[str, ...] = ()
    cuts: Mapping[str, Integers] = field(default_factory=dict)
    required: tuple[str, ...] = ()

    def keys(self, rows: Rows) -> Keys:
        keys = np.zeros(len(rows), dtype=np.uint64)
        for name in self.fields:
            if name in self.cuts:
                values = rows.time_us if name == TIME else round_trip_bands(rows)
                keys += np.searchsorted(self.cuts[name], values, side="right").astype(np.uint64)
            else:
                coded = rows.coded(name)
                keys += coded.keys[coded.codes]
            keys *= _ODD
        if self.required:
            keys += self.lacking(rows) * (rows.arm + 1).astype(np.uint64)
        return keys

    def lacking(self, rows: Rows) -> Flags:
        """Those that lack a required field."""
        found = np.zeros(len(rows), dtype=bool)
        for name in self.required:
            found |= rows.column(_COLUMNS[name]) == ABSENT
        return found

    def only(self, names: tuple[str, ...]) -> "Strata":
        return Strata(names, self.cuts, tuple(each for each in self.required if each in names))


@dataclass(frozen=True)
class StratumCounts:
    """Each table has a row for each key, and a column for the baseline and one for the arm."""

    keys: Keys
    rows: Floats
    weight: Floats
    failed: Floats
    bands: Floats

    @classmethod
    def of(cls, rows: Rows, strata: Strata, *, arm: int) -> Self:
        keys, codes = numbered(strata.keys(rows))
        side = (rows.arm == arm).astype(np.int64)
        ones = np.ones(len(rows))
        bands = round_trip_bands(rows).astype(np.float64) if rows.has("rtt_ns") else ones
        sums = (ones, rows.weight, rows.weight * rows.failed, bands)
        return cls(keys.astype(np.uint64), *(table(codes, side, s, (len(keys), 2)) for s in sums))

    def __add__(self, other: "StratumCounts") -> "StratumCounts":
        keys = np.union1d(self.keys, other.keys)
        sums = np.zeros((4, len(keys), 2))
        for each in (self, other):
            own = np.array([each.rows, each.weight, each.failed, each.bands])
            sums[:, np.searchsorted(keys, each.keys)] += own
        return StratumCounts(keys, *sums)

    @property
    def share_matched(self) -> float:
        """Of the arm's weight, the share in strata that hold the baseline too."""
        ours = self.weight[:, 1]
        return float(ours[self.weight[:, 0] > 0].sum() / ours.sum()) if ours.any() else 0.0

    @property
    def mix_ratios(self) -> tuple[float, float]:
        """The least and the most that a stratum's share of the arm is, over its share of the
        baseline. A twentieth of the baseline is left out at each end, for thin strata are noisy.
        """
        if not self.weight.any(axis=0).all():
            return 1, 1
        theirs, ours = (self.weight / self.weight.sum(axis=0))[self.weight[:, 0] > 0].T
        least, most = np.quantile(
            ours / theirs, (0.05, 0.95), weights=theirs, method="inverted_cdf"
        )
        return min(float(least), 1), max(float(most), 1)

    def weights(self, *, pool_rows: float = ENOUGH_A_STRATUM) -> "Weights":
        """Small strata are pooled with those of a like round trip, up to `pool_rows` an arm."""
        total = self.weight.sum(axis=1, keepdims=True)
        factors = np.where(self.weight.all(axis=1, keepdims=True), self.weight[:, ::-1] / total, 0)
        order = np.argsort(self.bands.sum(axis=1) / self.rows.sum(axis=1), kind="stable")
        filled = np.minimum(self.rows.min(axis=1) / pool_rows, 1)[order]
        before = np.cumsum(filled) - filled
        count = int(np.clip(filled.sum(), 1, _MOST_POOLS))
        pools = np.empty(len(order), dtype=np.int64)
        pools[order] = np.minimum(before * count / max(filled.sum(), 1) + 1e-9, count - 1)
        return Weights(self.keys, factors, pools, count)


@dataclass(frozen=True)
class Weights:
    """For each stratum: h / n for the baseline and for the arm, and the stratum's pool.

    The weights balance each stratum. Only the intervals go by pools, since the spread within a
    stratum of two or three connections would look smaller than it is.
    """

    keys: Keys
    factors: Floats
    pools: Integers
    pool_count: int

    def places(self, keys: Keys) -> Integers:
        distinct, codes = numbered(keys)
        return np.minimum(np.searchsorted(self.keys, distinct), len(self.keys) - 1)[codes]
