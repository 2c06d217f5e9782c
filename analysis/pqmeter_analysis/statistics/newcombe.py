"""An interval for the difference of two rates that holds when events are few or none."""

import math

from scipy.special import ndtri

from pqmeter_analysis.statistics.confidence import TAIL


def score_interval(
    rate: float, count: float, other_rate: float, other_count: float, *, tail: float = TAIL
) -> tuple[float, float]:
    """Newcombe's (1998) hybrid score interval for `rate - other_rate`, his method 10.

    >>> [round(limit, 4) for limit in score_interval(56 / 70, 70, 48 / 80, 80)]
    [0.0524, 0.3339]
    """
    z = -float(ndtri(tail))
    return combined(rate, _wilson(rate, count, z), other_rate, _wilson(other_rate, other_count, z))


def combined(
    rate: float, limits: tuple[float, float], other_rate: float, other_limits: tuple[float, float]
) -> tuple[float, float]:
    """An interval for `rate - other_rate`, from an interval for each, by squaring and adding."""
    (low, high), (other_low, other_high) = limits, other_limits
    difference = rate - other_rate
    return (
        difference - math.hypot(rate - low, other_high - other_rate),
        difference + math.hypot(high - rate, other_rate - other_low),
    )


def _wilson(rate: float, count: float, z: float) -> tuple[float, float]:
    centre = count * rate + z * z / 2
    half_width = z * math.sqrt(count * rate * (1 - rate) + z * z / 4)
    return (centre - half_width) / (count + z * z), (centre + half_width) / (count + z * z)
