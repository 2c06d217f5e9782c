"""The description of one arm in one segment."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from pqmeter_analysis.census import Census
from pqmeter_analysis.distribution import Distribution, Floats
from pqmeter_analysis.estimates import Estimates
from pqmeter_analysis.model.report import Arm, Bar, Interval, Percentile, Resampling
from pqmeter_analysis.per_client import curve
from pqmeter_analysis.source import KEM_OPERATIONS, ArmFacts
from pqmeter_analysis.wording.figures import finite, milliseconds

_BARS = 60


def bar_edges(distributions: Sequence[Distribution]) -> Floats:
    """Log-spaced edges that the arms' histograms share, over all but the extremes."""
    ends = np.array(
        [d.quantiles(np.array([0.001, 0.995]) * (1 - d.failure_rate)) for d in distributions]
    )
    ends = ends[np.isfinite(ends)]
    if not len(ends):
        return np.empty(0)
    return np.geomspace(max(ends.min() - 1, 1), max(ends.max() + 1, 2), _BARS + 1)


def describe_arm(
    facts: ArmFacts,
    census: Census,
    estimates: Estimates | None,
    *,
    medians: Mapping[str, Any],
    clients: int,
    resampling: Resampling,
    percentiles: Sequence[float],
    edges: Floats,
) -> Arm:
    """`estimates` is None for an arm whose rows were all set aside."""
    failed = census.where(pl.col("failed"))
    outcomes = failed.rows_by("outcome")
    full = census.where(pl.col("resumed").fill_null(False).not_(), outcome="ok")
    kem = {name: milliseconds(medians.get(name)) for name in KEM_OPERATIONS}
    drawn = clients if resampling == "clients" and clients else math.inf
    return Arm(
        arm=facts.name,
        connections=census.rows,
        failures=failed.rows,
        fallbacks=census.count("fallback"),
        hello_retries=census.count("hello_retry"),
        clients=clients,
        percentiles=tuple(
            estimates.percentile(p, clients=drawn) if estimates else _absent(p) for p in percentiles
        ),
        failure_rate=census.rate("failed"),
        failures_by_outcome=outcomes,
        failure_rate_by_outcome={
            outcome: finite(failed.where(outcome=outcome).weight / census.weight) or 0.0
            for outcome in outcomes
        },
        fallback_rate=census.rate("fallback"),
        hello_retry_rate=census.rate("hello_retry"),
        resumption_rate=census.rate("resumed"),
        loss_rate=census.rate("lossy"),
        bytes=full.mean_bytes(),
        kem={name: value for name, value in kem.items() if value is not None},
        kem_paths=facts.kem_paths,
        round_trips=finite(medians.get("round_trips")),
        distribution=curve(estimates.distribution) if estimates else (),
        histogram=_bars(estimates.distribution, edges) if estimates and len(edges) else (),
    )


def _absent(p: float) -> Percentile:
    return Percentile(
        p=p, value=None, status="too_few", bootstrap=Interval(), maritz_jarrett=Interval()
    )


def _bars(distribution: Distribution, edges: Floats) -> tuple[Bar, ...]:
    bounds = [milliseconds(edge) or 0.0 for edge in edges]
    return tuple(
        Bar(low=bounds[at], high=bounds[at + 1], share=round(share, 9))
        for at, share in enumerate(np.diff(distribution.shares(edges)).tolist())
    )
