"""From each path's handshakes to the summaries of clients."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from pqmeter_analysis.model.terms import FAILED
from pqmeter_analysis.statistics.arrays import (
    Integers,
    Keys,
    members,
    numbered,
    stable_order,
    summed,
)
from pqmeter_analysis.summaries.clients import Clients, Minima, Overlap
from pqmeter_analysis.summaries.contents import SegmentKey

_MIN_HANDSHAKES = 3
_AT_ONCE = 250_000
_NO_PATHS = np.empty(0, dtype=np.int64)


def summarise_clients(
    visits: pl.DataFrame, *, breakdowns: int, baseline: int
) -> dict[SegmentKey, Clients]:
    """`visits` gathers the connections of named clients by path, arm and segments.

    Its columns are `path_key`, `client_key`, `arm`, `segment_N` for each breakdown, `rows`, and
    `draws`, which lists the full handshakes. A draw is a duration whose upper bits are filled
    with a seeded hash of the record's id. Sorting then shuffles a path's draws, and the first n
    of them are a fair choice of n.
    """
    if visits.is_empty():
        return {}
    cells = _Cells.of(visits)
    found: dict[SegmentKey, Clients] = {}
    for breakdown in (None, *range(breakdowns)):
        segment = np.zeros(visits.height, dtype=np.int64)
        if breakdown is not None:
            segment += visits[f"segment_{breakdown}"].to_numpy()
        minima = _minima(cells, segment, baseline)
        for at, own in members(segment):
            found[breakdown, at] = _clients(cells, own, baseline, minima[at])
    return found


@dataclass(frozen=True)
class _Draws:
    """Sorted ranges of draws."""

    values: Keys
    starts: Integers
    lengths: Integers

    @classmethod
    def sorted(cls, values: Keys, lengths: Integers) -> Self:
        """Ranges of one length are sorted together, as the rows of a matrix."""
        starts, ordered = np.cumsum(lengths) - lengths, np.empty_like(values)
        for length, own in members(lengths):
            step = _AT_ONCE // max(length, 1) + 1
            for first in range(0, len(own), step):
                places = starts[own[first : first + step], None] + np.arange(length)
                ordered[places] = np.sort(values[places], axis=1)
        return cls(ordered, starts, lengths)

    def gathered(self, ranges: Integers, into: Integers, size: int) -> "_Draws":
        """Puts each of some ranges into one of `size` places, and joins those that meet."""
        starts, lengths = self.starts[ranges], self.lengths[ranges]
        totals = summed(into, lengths.astype(np.float64), size).astype(np.int64)
        if np.count_nonzero(totals) == len(into):
            moved = np.zeros(size, dtype=np.int64)
            moved[into] = starts
            return _Draws(self.values, moved, totals)
        order = stable_order(into)
        return _Draws.sorted(self.values[_spelled_out(starts[order], lengths[order])], totals)

    def least(self, ranges: Integers, skipped: Integers | int, counts: Integers) -> Integers:
        least = np.empty(len(ranges), dtype=np.int64)
        starts = self.starts[ranges] + skipped
        for _, batch in members(np.cumsum(counts) // _AT_ONCE):
            own = counts[batch]
            durations = self.values[_spelled_out(starts[batch], own)] & np.uint64(FAILED)
            least[batch] = np.minimum.reduceat(durations, np.cumsum(own) - own)
        return least


@dataclass(frozen=True)
class _Cells:
    path: Keys
    client: Keys
    arm: Integers
    rows: Integers
    draws: _Draws

    @classmethod
    def of(cls, visits: pl.DataFrame) -> Self:
        lengths = visits["draws"].list.len().cast(pl.Int64).to_numpy()
        draws = _Draws.sorted(visits["draws"].explode(empty_as_null=False).to_numpy(), lengths)
        path, client, arm, rows = (
            visits[name].to_numpy() for name in ("path_key", "client_key", "arm", "rows")
        )
        return cls(path, client, arm, rows, draws)


def _clients(cells: _Cells, own: Integers, baseline: int, minima: dict[int, Minima]) -> Clients:
    keys, client = numbered(cells.client[own])
    rows = cells.rows[own].astype(np.float64)
    by_arm = {arm: summed(client[at], rows[at], len(keys)) for arm, at in members(cells.arm[own])}
    theirs = by_arm.get(baseline, np.zeros(len(keys)))
    overlap = {}
    for arm in by_arm.keys() - {baseline}:
        ours = by_arm[arm]
        sizes, clients = np.unique((ours + theirs).astype(np.int64), return_counts=True)
        sums = (ours, theirs, ours[theirs == 0], theirs[ours == 0])
        ours_all, theirs_all, ours_alone, theirs_alone = (int(each.sum()) for each in sums)
        by_size = Counter(dict(zip(sizes.tolist(), (sizes * clients).tolist(), strict=True)))
        overlap[arm] = Overlap(ours_all, theirs_all, ours_alone, theirs_alone, +by_size)
    return Clients(
        total=len(keys),
        largest=int(summed(client, rows).max()),
        by_arm=Counter({arm: int(np.count_nonzero(each)) for arm, each in by_arm.items()}),
        minima=minima,
        overlap=overlap,
    )


def _minima(cells: _Cells, segment: Integers, baseline: int) -> dict[int, dict[int, Minima]]:
    """A minimum falls as the count grows, so the larger arm keeps as many as the smaller has."""
    found: dict[int, dict[int, Minima]] = defaultdict(dict)
    full = np.flatnonzero(cells.draws.lengths)
    # A path's key leaves its low 16 bits free.
    keys, place = numbered(cells.path[full] + segment[full].astype(np.uint64))
    example = np.empty(len(keys), dtype=np.int64)
    example[place] = full
    paths = np.bincount(segment[example])
    arms = dict(members(cells.arm[full]))

    def side(arm: int) -> _Draws:
        own = arms.get(arm, _NO_PATHS)
        return cells.draws.gathered(full[own], place[own], len(keys))

    theirs = side(baseline)
    for arm in arms.keys() - {baseline}:
        ours = side(arm)
        shared = np.minimum(ours.lengths, theirs.lengths)
        kept = np.flatnonzero(shared >= _MIN_HANDSHAKES)
        shared, half, cell = shared[kept], theirs.lengths[kept] // 2, example[kept]
        difference = ours.least(kept, 0, shared) - theirs.least(kept, 0, shared)
        noise = theirs.least(kept, 0, half) - theirs.least(kept, half, half)
        by_segment = dict(members(segment[cell]))
        for at in np.flatnonzero(paths).tolist():
            own = by_segment.get(at, _NO_PATHS)
            found[at][arm] = Minima(
                cells.path[cell[own]],
                cells.client[cell[own]],
                difference[own],
                noise[own],
                int(paths[at]) - len(own),
            )
    return found


def _spelled_out(starts: Integers, lengths: Integers) -> Integers:
    places = np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)
    places += np.arange(len(places))
    return places
