"""An arm's percentiles and failure rate, and their differences from the baseline's."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from pqmeter_analysis.statistics.arrays import Floats
from pqmeter_analysis.statistics.beta_binomial import mixture_interval
from pqmeter_analysis.statistics.bootstrap import Replicates, limits
from pqmeter_analysis.statistics.confidence import TAIL, Confidence
from pqmeter_analysis.statistics.distribution import Distribution
from pqmeter_analysis.statistics.edges import Neighbours, neighbours
from pqmeter_analysis.statistics.newcombe import combined, score_interval
from pqmeter_analysis.statistics.percentile import count_needed

Limits = tuple[float, float]


@dataclass(frozen=True, kw_only=True)
class Estimates:
    """One arm, read at the percentiles `ps`. It is resampled only when an interval is asked for.

    `effective_rows` is how many connections of equal weight would tell as much of the failures.
    """

    distribution: Distribution
    resample: Callable[[], Replicates]
    ps: Sequence[float]
    failure_rate: float
    effective_rows: float
    _draws: dict[tuple[float, float], Floats] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        self.distribution.percentiles(self.ps)  # Together they are quicker than one by one.

    @cached_property
    def replicates(self) -> Replicates:
        return self.resample()

    def draws(self, p: float, stretch: float = 1) -> Floats:
        """Each replicate's percentile, with its rank `stretch` times as far from the sample's."""
        if (p, stretch) not in self._draws:
            shares = p / 100 + stretch * (self._shares[p] - p / 100)
            self._draws[p, stretch] = self.distribution.quantiles(shares)
        return self._draws[p, stretch]

    def limits(self, p: float, confidence: Confidence) -> Limits:
        resampled = stretched_limits(
            lambda stretch: self.draws(p, stretch),
            self.distribution.percentile(p),
            self.replicates.units_at(p),
            confidence,
        )
        around = self.neighbours(p)
        return _widest(resampled, (around.low, around.high))

    def neighbours(self, p: float) -> Neighbours:
        return neighbours(self.distribution, p, self._shares[p])

    @cached_property
    def failure_swings(self) -> Floats | float:
        """How far each replicate's failure rate lies from the sample's."""
        if not self.distribution.failure_rate:
            return 0.0
        return self.replicates.failure_rates - self.distribution.failure_rate

    @cached_property
    def _shares(self) -> dict[float, Floats]:
        ps = [p for p in self.ps if self.distribution.count >= count_needed(p)]
        return dict(zip(ps, self.replicates.percentile_shares(ps), strict=True))


@dataclass(frozen=True)
class Pair:
    """`step_ns` is the step of the clock, by which a difference is uncertain at any size."""

    arm: Estimates
    baseline: Estimates
    step_ns: float = 0

    @property
    def units(self) -> float:
        return min(self.arm.replicates.units, self.baseline.replicates.units)

    @property
    def rows(self) -> int:
        return min(self.arm.distribution.count, self.baseline.distribution.count)

    def added(self, p: float) -> float:
        return self.arm.distribution.percentile(p) - self.baseline.distribution.percentile(p)

    def limits(self, p: float, confidence: Confidence) -> Limits:
        def draws(stretch: float) -> Floats:
            with np.errstate(invalid="ignore"):
                return self.arm.draws(p, stretch) - self.baseline.draws(p, stretch)

        ours, theirs = self.arm.neighbours(p), self.baseline.neighbours(p)
        low, high = _widest(
            stretched_limits(draws, self.added(p), self.units, confidence),
            (ours.low - theirs.high, ours.high - theirs.low),
        )
        return low - self.step_ns, high + self.step_ns

    def is_at_gap(self, p: float) -> bool:
        return self.arm.neighbours(p).at_gap or self.baseline.neighbours(p).at_gap

    @property
    def added_failures(self) -> float:
        return self.arm.failure_rate - self.baseline.failure_rate

    def failure_limits(self, confidence: Confidence, *, growth: float = 1) -> Limits:
        """Limits of the difference in failure rates, were the sample `growth` times as large.

        A bound on the counts holds where failures are few, and the bootstrap where they cluster
        in some clients or moments. Each limit is the wider of the two.
        """
        ours, theirs = self.arm.failure_rate, self.baseline.failure_rate
        counts = self.arm.effective_rows * growth, self.baseline.effective_rows * growth
        if confidence.progress:
            low, high = combined(
                ours,
                mixture_interval(ours, counts[0], tail=confidence.tail),
                theirs,
                mixture_interval(theirs, counts[1], tail=confidence.tail),
            )
        else:
            low, high = score_interval(ours, counts[0], theirs, counts[1], tail=confidence.tail)
        stretch = float(ndtri(confidence.grown(growth).tail_of_one_look) / ndtri(TAIL))
        if confidence.tail < TAIL and self._failure_margins != (0, 0):
            stretch = confidence.stretch(units=self.units)
        below, above = (each * stretch / math.sqrt(growth) for each in self._failure_margins)
        return min(low, ours - theirs + below), max(high, ours - theirs + above)

    @cached_property
    def _failure_margins(self) -> Limits:
        swings = self.arm.failure_swings - self.baseline.failure_swings
        return (0, 0) if isinstance(swings, float) else limits(swings, estimate=0, units=self.units)


def effective_rows(weights: Floats, squares: Floats) -> float:
    """How many rows of equal weight would give the failure rate the same variance, from the sums
    of the successes and of the failures.

    Where all failures were kept and few successes, that is far more than Kish's count.

    >>> effective_rows(np.array([90.0, 10]), np.array([90.0, 10]))
    100.0
    """
    total = max(weights.sum(), 1)
    rate = weights[1] / total
    if rate in (0, 1):
        return float(total**2 / max(squares.sum(), 1))
    spread = squares[1] * (1 - rate) ** 2 + squares[0] * rate**2
    return round(float(total**2 * rate * (1 - rate) / spread), 6)


def stretched_limits(
    draws: Callable[[float], Floats], estimate: float, units: float, confidence: Confidence
) -> Limits:
    """An interval further out than the replicates reach.

    The 95% one is stretched about its estimate, in time and also in rank. Only the second finds
    a gap in the data that lies just beyond the replicates, such as the second that a loss costs.
    """
    low, high = limits(draws(1), estimate=estimate, units=units)
    stretch = confidence.stretch(units=units)
    if stretch == 1:
        return low, high
    by_rank = limits(draws(stretch), estimate=estimate, units=units)
    if math.isfinite(estimate):
        low, high = (estimate + stretch * (limit - estimate) for limit in (low, high))
    return _widest((low, high), by_rank)


def _widest(first: Limits, second: Limits) -> Limits:
    return float(np.fmin(first[0], second[0])), float(np.fmax(first[1], second[1]))
