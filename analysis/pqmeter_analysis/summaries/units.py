"""What is resampled: buckets of clients, blocks of time, or single connections."""

from dataclasses import dataclass

import numpy as np

from pqmeter_analysis.model.report import Resampling
from pqmeter_analysis.model.terms import UNITS
from pqmeter_analysis.statistics.arrays import Integers, Keys
from pqmeter_analysis.summaries.rows import Rows

_TIME_BITS = 53  # Microseconds, up to the year 2255.
MAX_OWN_CLOCKS = 2 ** (63 - _TIME_BITS) - 1


@dataclass(frozen=True)
class TimeBlocks:
    """Unit i is the i-th block of every path, so each replicate keeps the mix of paths.

    `paths` are those with blocks of their own, in order, and the others share one set.
    `starts` holds the `moments` at which blocks begin, and `units` the unit of each.
    """

    paths: Keys
    starts: Integers
    units: Integers


@dataclass(frozen=True)
class Units:
    kind: Resampling
    blocks: TimeBlocks | None = None

    def of(self, rows: Rows) -> Integers:
        """Each connection's unit. Independent ones are dealt into units at random."""
        if self.blocks is None:
            return rows.bucket if self.kind == "clients" else rows.lot % UNITS
        at = np.searchsorted(self.blocks.starts, moments(rows, self.blocks.paths), side="right")
        return self.blocks.units[at - 1]

    @property
    def columns(self) -> set[str]:
        if self.blocks is None:
            return {"bucket" if self.kind == "clients" else "lot"}
        return {"time_us", "path_key"}


def moments(rows: Rows, paths: Keys) -> Integers:
    """Numbers that sort the connections by path, and within it by time."""
    times = np.maximum(rows.time_us, 0)
    if not len(paths):
        return times
    keys = rows.column("path_key")
    at = np.minimum(np.searchsorted(paths, keys), len(paths) - 1)
    return np.asarray(times + path_start(np.where(paths[at] == keys, at + 1, 0)))


def path_of(moments: Integers) -> Integers:
    return moments >> _TIME_BITS


def path_start(paths: Integers) -> Integers:
    return paths << _TIME_BITS
