"""Cuts times and round trips into ranges, and crosses fields into strata."""

from dataclasses import dataclass

import numpy as np

from pqmeter_analysis.model.terms import ROUND_TRIP, TIME
from pqmeter_analysis.planning.design import is_missing
from pqmeter_analysis.statistics.arrays import Integers, table
from pqmeter_analysis.summaries.rows import Rows
from pqmeter_analysis.summaries.strata import (
    ENOUGH_A_STRATUM,
    Strata,
    StratumCounts,
    round_trip_bands,
)

_ROWS_A_BLOCK = 100
_BLOCKS = (16, 1024)
_MOST_BANDS_MERGED = 5
_COARSENESS = (1, 4, 16)
_SHARE_WORTH_FINENESS = 0.02


@dataclass(frozen=True)
class Crossing:
    """Strata, and what they make of the successes of a first look."""

    strata: Strata
    counts: StratumCounts

    @property
    def share(self) -> float:
        return self.counts.share_matched

    @property
    def information(self) -> float:
        """The sum of h, in rows. A difference's variance goes as its inverse."""
        return float((self.counts.rows.prod(axis=1) / self.counts.rows.sum(axis=1)).sum())


def time_cuts(pair: Rows, coarseness: int = 1) -> Integers:
    """Blocks of equal size, in which the smaller arm would have about a hundred connections."""
    fewest = min(map(len, pair.by_arm.values()))
    count = int(np.clip(fewest // (_ROWS_A_BLOCK * coarseness), *_BLOCKS))
    times = np.sort(pair.time_us)
    return np.union1d([0], times[np.arange(1, count) * len(times) // count])


def band_cuts(successes: Rows, arm: int, coarseness: int = 1) -> Integers:
    """Neighbouring bands that are thin in either arm are merged, a few at most."""
    bands = round_trip_bands(successes)
    side, size = (successes.arm == arm).astype(np.int64), int(bands.max()) + 2
    counts = table(bands, side, np.ones(len(bands)), (size, 2))
    enough = ENOUGH_A_STRATUM * coarseness
    is_full = counts.min(axis=1) >= enough
    cuts = [1]
    for band in range(2, size):
        held = counts[cuts[-1] : band].sum(axis=0)
        is_done = held.min() >= enough or band - cuts[-1] >= _MOST_BANDS_MERGED
        # A cluster of round trips may spill over a band's edge in one arm only.
        spills = is_full[band - 1] and counts[band, 0] == 0 < counts[band, 1]
        if (is_done or is_full[band] or not held.any()) and not spills:
            cuts.append(band)
    return np.array([*cuts, size])


def cross(pair: Rows, arm: int, fields: tuple[str, ...]) -> Crossing:
    """The finest strata in which about as many connections find their like as in any."""
    has_ranges = len(fields) > 1 and bool({TIME, ROUND_TRIP} & set(fields))
    ranged = (name for name in (TIME, ROUND_TRIP) if name in fields)
    required = tuple(name for name in ranged if not is_missing(pair.successes, name).all())
    tried = []
    for coarseness in _COARSENESS if has_ranges else _COARSENESS[:1]:
        cuts = {}
        if TIME in fields:
            cuts[TIME] = time_cuts(pair, coarseness)
        if ROUND_TRIP in fields:
            cuts[ROUND_TRIP] = band_cuts(pair.successes, arm, coarseness)
        strata = Strata(fields, cuts, required)
        tried.append(Crossing(strata, StratumCounts.of(pair.successes, strata, arm=arm)))
        if tried[-1].share >= 1 - _SHARE_WORTH_FINENESS:
            break
    best = max(each.share for each in tried)
    return next(each for each in tried if each.share >= best - _SHARE_WORTH_FINENESS)
