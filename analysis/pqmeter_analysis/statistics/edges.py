"""Percentiles at the edge of a path, where resampling alone is too sure.

On two paths with equal counts, the median is the near one's slowest connection, in every
replicate too. A few more connections on either path would move it across the gap between them.
"""

import math
from dataclasses import dataclass

import numpy as np

from pqmeter_analysis.statistics.arrays import Floats
from pqmeter_analysis.statistics.distribution import Distribution
from pqmeter_analysis.statistics.percentile import MIN_TAIL

# In standard errors of the rank among independent connections. The arms' mixes can differ by
# about so much, and still not be matched.
_AROUND = np.linspace(-3, 3, 61)


@dataclass(frozen=True)
class Neighbours:
    """Values to either side of a percentile, which its interval must hold."""

    low: float
    high: float
    at_gap: bool = False


def neighbours(distribution: Distribution, p: float, replicate_shares: Floats) -> Neighbours:
    """Those across a gap that the replicates cannot reach, or else those a few ranks away."""
    share, count = p / 100, distribution.count
    error = math.sqrt(share * (1 - share) / count)
    if np.std(replicate_shares) < error / 2:
        values = distribution.quantiles(share + error * _AROUND)
        if np.isfinite(values[-1]) and np.diff(values).max() > np.ptp(values) / 2:
            return Neighbours(float(values[0]), float(values[-1]), at_gap=True)
    reach = min(MIN_TAIL / count, error / 2)
    return Neighbours(*distribution.quantiles(np.array([share - reach, share + reach])).tolist())
