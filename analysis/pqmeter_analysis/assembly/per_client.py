"""The per-client minimum-latency difference."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from pqmeter_analysis.assembly.figures import curve
from pqmeter_analysis.model.report import ClientPercentile, PerClient
from pqmeter_analysis.model.terms import UNITS
from pqmeter_analysis.model.units import milliseconds
from pqmeter_analysis.statistics.arrays import table
from pqmeter_analysis.statistics.bootstrap import Replicates, draw_unit_counts
from pqmeter_analysis.statistics.confidence import Confidence
from pqmeter_analysis.statistics.distribution import Distribution
from pqmeter_analysis.statistics.estimates import Estimates, stretched_limits
from pqmeter_analysis.statistics.percentile import count_needed
from pqmeter_analysis.statistics.thresholds import thresholds_for


def per_client(
    minima: tuple[pl.DataFrame, int] | None,
    ps: Sequence[float],
    confidence: Confidence,
    *,
    seed: int,
    step_ns: float,
) -> PerClient | None:
    """Of `Clients.minima`."""
    if minima is None:
        return None
    paths, left_out = minima
    differences = paths["difference_ns"].to_numpy().astype(np.float64)
    distribution, clients = Distribution.of(differences), paths["client"].n_unique()

    def resample() -> Replicates:
        thresholds = thresholds_for(distribution, ps)
        buckets = (paths["client"].to_numpy() >> np.uint64(16)) % np.uint64(UNITS)
        between, shape = np.searchsorted(thresholds, differences), (UNITS, len(thresholds) + 1)
        weights = table(buckets, between, np.ones(len(between)), shape)
        return Replicates.of_units(distribution, thresholds, weights, draw_unit_counts(seed))

    estimates = Estimates(
        distribution=distribution, resample=resample, ps=ps, failure_rate=0, effective_rows=clients
    )

    def at(p: float) -> ClientPercentile:
        value = distribution.percentile(p)
        if clients < count_needed(p):
            return ClientPercentile(p=p, value=milliseconds(value), status="too_few")
        low, high = stretched_limits(
            lambda stretch: estimates.draws(p, stretch),
            value,
            estimates.replicates.units,
            confidence,
        )
        return ClientPercentile(
            p=p,
            value=milliseconds(value),
            status="ok",
            low=milliseconds(low - step_ns),
            high=milliseconds(high + step_ns),
        )

    return PerClient(
        clients=clients,
        paths=len(differences),
        paths_left_out=left_out,
        share_not_slower=float(np.mean(differences <= 0)),
        percentiles=tuple(map(at, ps)),
        curve=curve(distribution),
        noise=curve(Distribution.of(paths["noise_ns"].to_numpy())),
    )
