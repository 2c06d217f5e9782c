"""Finds the step that durations come in, such as the whole milliseconds of a log."""

import math

import numpy as np

from pqmeter_analysis.statistics.arrays import Integers

_DECIMAL_STEPS_NS = (1_000_000, 100_000, 10_000, 1000)
_ENOUGH = 2000
# Fewer durations from a coarse clock move no percentile by more than a twentieth of its step.
_NOTABLE_SHARE = 0.05
_TIES_A_VALUE = 10


def clock_step(durations_ns: Integers) -> int:
    """The step of sorted durations, in nanoseconds. Where clocks are mixed, the coarsest.

    >>> clock_step(np.array([3, 3, 4, 9]) * 1_000_000)
    1000000
    >>> ticks = np.repeat([15, 16, 31, 47, 62, 63], [20, 30, 150, 90, 10, 10])  # Of 15.6 ms.
    >>> clock_step(ticks * 1_000_000)
    16000000
    """
    values = durations_ns[:: max(len(durations_ns) // _ENOUGH, 1)]
    if not len(values):
        return 0
    step = next((each for each in _DECIMAL_STEPS_NS if _is_step(values, each)), 1)
    return max(step, _tick(values, step))


def _is_step(values: Integers, step: int) -> bool:
    """A clock that is ten times as fine puts a tenth of its durations on this step by chance."""
    share, by_chance = _share_on(values, step), _share_on(values, step // 10) / 10
    noise = math.sqrt(by_chance / len(values))
    return share > 0.5 or share - by_chance > max(_NOTABLE_SHARE, 5 * noise)


def _share_on(values: Integers, step: int) -> float:
    # A duration that passed through a 32-bit float is a few nanoseconds off its step.
    slack = np.minimum(values // 4_000_000, step // 100)
    return float(np.mean((values + slack) % step <= 2 * slack))


def _tick(values: Integers, step: int) -> int:
    """A clock that ticks more slowly than its digits leaves evenly spaced heaps of ties."""
    distinct, counts = np.unique(values, return_counts=True)
    gaps = np.diff(distinct).astype(np.float64)
    if len(values) < _TIES_A_VALUE * len(gaps) or counts.max() < 1.5 * counts.min():
        return 0
    wide = gaps[gaps > 1.5 * step]
    if len(wide) < 2 - (values[0] == 0) or len(gaps) > 2 * len(wide) + 1:
        return 0
    ticks = wide / wide.min()
    if np.abs(ticks / np.round(ticks) - 1).max() > 0.1 or np.median(ticks) > 1.5:
        return 0
    return int(wide[ticks < 1.5].max())
