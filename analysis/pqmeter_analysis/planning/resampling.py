"""Choosing what to resample. Connections of one client, or of one moment, are alike."""

from collections.abc import Mapping

import numpy as np

from pqmeter_analysis.model.terms import ABSENT, PATH, UNITS
from pqmeter_analysis.statistics.arrays import Floats, Integers, summed
from pqmeter_analysis.summaries.rows import Rows
from pqmeter_analysis.summaries.units import (
    MAX_OWN_CLOCKS,
    TimeBlocks,
    moments,
    path_of,
    path_start,
)

MANY_CLIENTS = 50
MIN_BLOCKS = 20

_MIN_ROWS_A_BLOCK = 5
_ROWS_A_BLOCK = 100  # Long blocks hold more of the drift, which short ones would take for none.
_MIN_TIMED = 0.95
_MOST = 0.75


def count_clients(rows: Rows) -> int:
    clients = rows.coded("client")
    return int(np.count_nonzero(summed(clients.codes, None, len(clients.keys))[~clients.is_null]))


def is_timed(rows: Rows) -> bool:
    return bool(np.count_nonzero(rows.time_us != ABSENT) >= _MIN_TIMED * max(len(rows), 1))


def resample_clients(clients: Mapping[int, int], *, total: int, baseline: int) -> bool:
    """Whether to resample clients, given how many each arm has and how many there are.

    Yes when they are many, and also when each used one arm: there, time blocks would take the
    differences between clients for an effect of the arm.
    """
    others = [count for arm, count in clients.items() if arm != baseline]
    if min(clients.get(baseline, total), max(others, default=total)) >= MANY_CLIENTS:
        return True
    return sum(count > 0 for count in clients.values()) > 1 and sum(clients.values()) <= total


def time_blocks(rows: Rows) -> TimeBlocks | None:
    """Consecutive blocks of about equal size within each path, or None if there are too few.

    Blocks follow the data and not the clock, so a record with a wrong date only joins the first
    or the last one.
    """
    # The second largest arm decides, so that a stray third one does not.
    size = sorted(map(len, rows.by_arm.values()))[-2:][0]
    if size < MIN_BLOCKS * _MIN_ROWS_A_BLOCK or not is_timed(rows):
        return None
    count = min(max(size // _ROWS_A_BLOCK, MIN_BLOCKS), UNITS)
    coded = rows.coded(PATH)
    sizes = summed(coded.codes, None, len(coded.keys))
    large = coded.keys[sizes >= max(2 * count, len(rows) / MAX_OWN_CLOCKS)]
    paths = large if len(large) and np.count_nonzero(sizes) > 1 else large[:0]
    ordered = np.sort(moments(rows, paths))
    owners = np.arange(len(paths) + 1)
    firsts = np.searchsorted(path_of(ordered), owners)
    lengths = np.diff(firsts, append=len(ordered))
    ranks = firsts[:, None] + lengths[:, None] * np.arange(count) // count
    starts = np.where(lengths[:, None] > 0, ordered[np.minimum(ranks, len(ordered) - 1)], 0)
    starts[:, 0] = 0
    starts = np.maximum(starts, path_start(owners)[:, None]).ravel()
    # Where times are coarse, several blocks begin together, and only the first is used.
    starts, first = np.unique(starts, return_index=True)
    blocks = TimeBlocks(paths, starts, first % count)
    return blocks if len(np.unique(blocks.units)) >= MIN_BLOCKS else None


def shared_times(units: Integers, rows: Rows, arm: int, baseline: int) -> int:
    """How many of the two arms have most of their weight in blocks that hold the other too."""
    sizes: list[Floats] = [
        summed(units, rows.weight * (rows.arm == each), UNITS) for each in (arm, baseline)
    ]
    both = (sizes[0] > 0) & (sizes[1] > 0)
    return sum(bool(each[both].sum() >= _MOST * each.sum()) for each in sizes)
