"""The per-client minimum-latency difference.

The least of a client's handshakes is close to the pure cost of computing and sending, free of
queues and loss. A minimum falls as the count grows, so the source compares equal counts.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl

from pqmeter_analysis.bootstrap import Replicates, draw_unit_counts, limits
from pqmeter_analysis.distribution import Distribution
from pqmeter_analysis.model.report import ClientPercentile, PerClient, Point
from pqmeter_analysis.percentile import count_needed
from pqmeter_analysis.samples import CURVE, thresholds_for
from pqmeter_analysis.source import UNITS
from pqmeter_analysis.wording.figures import milliseconds


def per_client(minima: pl.DataFrame, ps: Sequence[float], *, seed: int) -> PerClient | None:
    """Summarises one arm's rows of `Source.minima`. None if no path has enough of both arms."""
    paired = minima.drop_nulls("difference")
    if paired.is_empty():
        return None
    differences = paired["difference"].to_numpy().astype(np.float64)
    distribution = Distribution.of(differences)
    thresholds = thresholds_for(distribution, ps)
    weights = np.zeros((UNITS, len(thresholds) + 1))
    buckets = (paired["client"] % UNITS).to_numpy()
    np.add.at(weights, (buckets, np.searchsorted(thresholds, differences)), 1)
    unit_counts = draw_unit_counts(seed)
    replicates = Replicates.of_units(distribution, thresholds, weights, unit_counts)
    clients = paired["client"].n_unique()
    percentiles = []
    for p, draws in zip(ps, replicates.percentiles(ps), strict=True):
        enough = clients >= count_needed(p)
        value = distribution.percentile(p)
        found = limits(draws, estimate=value, units=replicates.units)
        low, high = found if enough else (None, None)
        percentiles.append(
            ClientPercentile(
                p=p,
                value=milliseconds(value),
                status="ok" if enough else "too_few",
                low=milliseconds(low),
                high=milliseconds(high),
            )
        )
    return PerClient(
        clients=clients,
        paths=paired.height,
        paths_left_out=int(minima["paths"].sum()) - paired.height,
        share_not_slower=float(np.mean(differences <= 0)),
        percentiles=tuple(percentiles),
        curve=curve(distribution),
        noise=curve(Distribution.of(paired["noise"].to_numpy())),
    )


def curve(distribution: Distribution) -> tuple[Point, ...]:
    """A distribution curve, as far as it stays short of the failures."""
    values = ((p, milliseconds(distribution.percentile(p))) for p in CURVE)
    return tuple(Point(p=p, value=value) for p, value in values if value is not None)
