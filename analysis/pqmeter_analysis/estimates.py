"""An arm's percentiles and failure rate, and their differences from the baseline's."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from pqmeter_analysis.bootstrap import TAIL, Replicates, limits, unseen_share
from pqmeter_analysis.distribution import Distribution
from pqmeter_analysis.histograms import Histogram
from pqmeter_analysis.maritz_jarrett import standard_error
from pqmeter_analysis.model.report import Difference, Estimate, Interval, Percentile, Status
from pqmeter_analysis.newcombe import score_interval
from pqmeter_analysis.percentile import count_needed
from pqmeter_analysis.wording.figures import finite, milliseconds


class Estimates:
    """One arm's replicates, read at the percentiles that the report needs."""

    def __init__(self, histogram: Histogram, replicates: Replicates, ps: Sequence[float]) -> None:
        self.distribution = histogram.distribution
        self.lossless = histogram.lossless
        self.replicates = replicates
        self.effective_rows = self.distribution.total**2 / float(histogram.squares.sum())
        self.draws = dict(zip(ps, replicates.percentiles(ps), strict=True))

    def percentile(self, p: float, *, clients: float = math.inf) -> Percentile:
        """`clients` is their number, where they stand for a population."""
        value, status = self.distribution.percentile(p), self.distribution.status(p)
        bootstrap = maritz_jarrett = Interval()
        if self.distribution.count >= count_needed(p):
            low, high = limits(self.draws[p], estimate=value, units=self.replicates.units_at(p))
            unseen = 100 * unseen_share(clients)
            bootstrap = _interval(
                low if p >= unseen else -math.inf, high if p <= 100 - unseen else math.inf
            )
        if status == "ok":
            margin = -float(ndtri(TAIL)) * standard_error(self.distribution, p)
            maritz_jarrett = _interval(value - margin, value + margin)
        return Percentile(
            p=p,
            value=milliseconds(value),
            status=status,
            bootstrap=bootstrap,
            maritz_jarrett=maritz_jarrett,
        )


@dataclass(frozen=True)
class Pair:
    arm: Estimates
    baseline: Estimates

    @property
    def units(self) -> float:
        return min(self.arm.replicates.units, self.baseline.replicates.units)

    @property
    def rows(self) -> int:
        return min(self.arm.distribution.count, self.baseline.distribution.count)

    def difference(self, p: float) -> Difference:
        plain = plain_difference(self.arm.distribution, self.baseline.distribution, p)
        if self.rows < count_needed(p):
            return plain
        with np.errstate(invalid="ignore"):
            draws = self.arm.draws[p] - self.baseline.draws[p]
        value = self.arm.distribution.percentile(p) - self.baseline.distribution.percentile(p)
        interval = _interval(*limits(draws, estimate=value, units=self.units))
        return plain.model_copy(update=dict(interval))

    def failure_limits(self, *, tail: float = TAIL, growth: float = 1) -> tuple[float, float]:
        """Limits of the difference in failure rates, were the sample `growth` times as large.

        The score interval holds where failures are few, and the bootstrap where they cluster in
        some clients or moments. Each limit is the wider of the two.
        """
        ours, theirs = self.arm.distribution.failure_rate, self.baseline.distribution.failure_rate
        low, high = score_interval(
            ours,
            self.arm.effective_rows * growth,
            theirs,
            self.baseline.effective_rows * growth,
            tail=tail,
        )
        draws = self.arm.replicates.failure_rates - self.baseline.replicates.failure_rates
        stretch = float(ndtri(tail) / ndtri(TAIL)) / math.sqrt(growth)
        value = ours - theirs
        below, above = (limit - value for limit in limits(draws, estimate=value, units=self.units))
        return min(low, value + below * stretch), max(high, value + above * stretch)

    def failure_difference(self) -> Estimate:
        low, high = self.failure_limits()
        value = self.arm.distribution.failure_rate - self.baseline.distribution.failure_rate
        return Estimate(value=finite(value), low=finite(low), high=finite(high))


def plain_difference(arm: Distribution, baseline: Distribution, p: float) -> Difference:
    """A difference without an interval."""
    statuses = {arm.status(p), baseline.status(p)}
    worst_first: tuple[Status, ...] = ("not_reached", "too_few", "ok")
    reference = baseline.percentile(p)
    value = arm.percentile(p) - reference
    return Difference(
        p=p,
        value=milliseconds(value),
        status=next(status for status in worst_first if status in statuses),
        percent=finite(100 * value / reference) if reference else None,
    )


def _interval(low: float, high: float) -> Interval:
    return Interval(low=milliseconds(low), high=milliseconds(high))
