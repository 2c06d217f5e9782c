"""The standard error of a percentile, after Maritz and Jarrett (1978)."""

import math

import numpy as np
from scipy.special import betainc, betaincinv

from pqmeter_analysis.statistics.distribution import Distribution

_NEGLIGIBLE = 1e-12
_FAILURE_MASS = 1e-3
_STEPS = 400


def standard_error(distribution: Distribution, p: float) -> float:
    """The spread of the values under the Beta law of the percentile's rank.

    It assumes independent connections. It is infinite where that law reaches the failures.

    >>> round(standard_error(Distribution.of(range(100)), 50), 2)
    5.01
    """
    count = distribution.count
    rank = math.floor(p / 100 * count + 0.5)
    a, b = rank - 1, count - rank
    if a < 1 or b < 1:
        return math.inf
    start, end = betaincinv(a, b, [_NEGLIGIBLE, 1 - _NEGLIGIBLE])
    bounds = distribution.cumulative / distribution.total
    # With very many rows the law is narrower than a cell, so the cells are cut finer.
    shares = np.union1d(bounds[(bounds > start) & (bounds < end)], np.linspace(start, end, _STEPS))
    mass = np.maximum(np.diff(betainc(a, b, shares)), 0)
    values = distribution.quantiles((shares[1:] + shares[:-1]) / 2)
    finite = np.isfinite(values)
    if mass[~finite].sum() > _FAILURE_MASS:
        return math.inf
    mean = np.average(values[finite], weights=mass[finite])
    return math.sqrt(np.average((values[finite] - mean) ** 2, weights=mass[finite]))
