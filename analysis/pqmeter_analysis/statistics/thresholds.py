"""The durations at which replicates are drawn."""

from collections.abc import Sequence

import numpy as np

from pqmeter_analysis.model.terms import FAILED
from pqmeter_analysis.statistics.arrays import Floats
from pqmeter_analysis.statistics.distribution import Distribution

CURVE = (1.0, 2.0, *map(float, range(5, 90, 5)), *map(float, range(90, 100)), 99.5, 99.9)
"""The percentiles at which curves are drawn."""

_AROUND = np.array([-0.75, -0.4, -0.15, 0, 0.15, 0.4, 0.9])


def thresholds_for(
    distribution: Distribution | None, percentiles: Sequence[float], also: Sequence[float] = CURVE
) -> Floats:
    """Thresholds at, and to both sides of, each percentile, and at those of `also`.

    The last is above every success.
    """
    shares = np.array(percentiles) / 100
    around = shares[:, None] + np.minimum(shares, 1 - shares)[:, None] * _AROUND
    wanted = np.concatenate([around.ravel(), np.array(also) / 100])
    values = distribution.quantiles(wanted) if distribution else np.empty(0)
    return np.union1d(np.floor(values[np.isfinite(values)]), [FAILED - 1])
