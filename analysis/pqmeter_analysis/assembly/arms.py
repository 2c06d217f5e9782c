"""The description of one arm in one segment."""

from collections.abc import Sequence

import numpy as np

from pqmeter_analysis.assembly.figures import curve
from pqmeter_analysis.model.report import Arm, Bar, Percentile
from pqmeter_analysis.model.terms import MESSAGES
from pqmeter_analysis.model.units import finite, milliseconds
from pqmeter_analysis.statistics.arrays import Floats
from pqmeter_analysis.statistics.distribution import Distribution
from pqmeter_analysis.summaries.contents import ArmFacts
from pqmeter_analysis.summaries.counts import Counts
from pqmeter_analysis.summaries.plan import Medians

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
    counts: Counts,
    distribution: Distribution | None,
    *,
    sizes: Counts,
    medians: Medians,
    clients: int,
    percentiles: tuple[Percentile, ...],
    edges: Floats,
) -> Arm:
    """`distribution` is None for an arm whose rows were all set aside."""
    outcomes = counts.failures_by_outcome()
    return Arm(
        arm=facts.name,
        connections=counts.count(),
        failures=counts.count(failed=True),
        fallbacks=counts.count(other_group=True),
        hello_retries=counts.count(hello_retry=True),
        clients=clients,
        percentiles=percentiles,
        failure_rate=counts.share(failed=True),
        failures_by_outcome=outcomes,
        failure_rate_by_outcome={
            each: counts.share(failed=True, outcome=each) or 0.0 for each in outcomes
        },
        fallback_rate=counts.share(other_group=True),
        hello_retry_rate=counts.share(hello_retry=True),
        resumption_rate=counts.share(resumed=True),
        loss_rate=counts.share(lossy=True),
        bytes={name: mean for name in MESSAGES if (mean := sizes.mean_bytes(name)) is not None},
        kem={name: milliseconds(ns) or 0.0 for name, ns in medians.kem_ns.items()},
        kem_paths=facts.kem_paths,
        round_trips=finite(medians.round_trips),
        distribution=curve(distribution) if distribution else (),
        histogram=_bars(distribution, edges) if distribution and len(edges) else (),
    )


def _bars(distribution: Distribution, edges: Floats) -> tuple[Bar, ...]:
    bounds = [milliseconds(edge) or 0.0 for edge in edges.tolist()]
    return tuple(
        Bar(low=bounds[at], high=bounds[at + 1], share=round(share, 9))
        for at, share in enumerate(np.diff(distribution.shares(edges)).tolist())
    )
