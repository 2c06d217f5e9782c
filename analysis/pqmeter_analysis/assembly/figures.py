"""Estimates as the report holds them."""

import math
from collections.abc import Sequence

from scipy.special import ndtri

from pqmeter_analysis.model.report import (
    Check,
    Difference,
    Estimate,
    Interval,
    Percentile,
    Point,
    Status,
)
from pqmeter_analysis.model.units import finite, milliseconds
from pqmeter_analysis.statistics.bootstrap import unseen_share
from pqmeter_analysis.statistics.confidence import Confidence
from pqmeter_analysis.statistics.distribution import Distribution
from pqmeter_analysis.statistics.estimates import Estimates, Pair
from pqmeter_analysis.statistics.maritz_jarrett import standard_error
from pqmeter_analysis.statistics.percentile import count_needed
from pqmeter_analysis.statistics.thresholds import CURVE

_WORST_FIRST: tuple[Status, ...] = ("not_reached", "too_few", "ok")


def percentile(
    estimates: Estimates | None, p: float, confidence: Confidence, *, clients: float
) -> Percentile:
    """`clients` is their number, where they stand for a population."""
    bootstrap = maritz_jarrett = Interval()
    value: float | None = None
    status: Status = "too_few"
    if estimates:
        distribution = estimates.distribution
        value, status = distribution.percentile(p), distribution.status(p)
        if distribution.count >= count_needed(p):
            (low, high), unseen = estimates.limits(p, confidence), 100 * unseen_share(clients)
            bootstrap = _interval(
                low if p >= unseen else -math.inf, high if p <= 100 - unseen else math.inf
            )
        if status == "ok":
            margin = -float(ndtri(confidence.tail_of_one_look)) * standard_error(distribution, p)
            maritz_jarrett = _interval(value - margin, value + margin)
    return Percentile(
        p=p,
        value=milliseconds(value),
        status=status,
        bootstrap=bootstrap,
        maritz_jarrett=maritz_jarrett,
    )


def differences(
    pair: Pair | None, ps: Sequence[float], confidence: Confidence, checks: Sequence[Check] = ()
) -> tuple[Difference, ...]:
    """Where one of the `checks` was made, the interval is the one that decided it."""
    if pair is None:
        return tuple(Difference(p=p, value=None, status="too_few", percent=None) for p in ps)
    decided = {each.p: each for each in checks if each.allowed is not None}
    found = []
    for p in ps:
        interval = Interval()
        if pair.rows >= count_needed(p):
            interval = decided.get(p) or _interval(*pair.limits(p, confidence))
        found.append(
            plain_difference(pair.arm.distribution, pair.baseline.distribution, p, interval)
        )
    return tuple(found)


def plain_difference(
    arm: Distribution, baseline: Distribution, p: float, interval: Interval | None = None
) -> Difference:
    statuses = {arm.status(p), baseline.status(p)}
    reference = baseline.percentile(p)
    value = arm.percentile(p) - reference
    return Difference(
        p=p,
        value=milliseconds(value),
        low=interval.low if interval else None,
        high=interval.high if interval else None,
        status=next(status for status in _WORST_FIRST if status in statuses),
        percent=finite(100 * value / reference) if reference else None,
    )


def failure_difference(
    pair: Pair | None, confidence: Confidence, checks: Sequence[Check] = ()
) -> Estimate:
    if pair is None:
        return Estimate(value=None)
    if check := next((each for each in checks if each.p is None), None):
        return Estimate(value=check.value, low=check.low, high=check.high)
    low, high = pair.failure_limits(confidence)
    return Estimate(value=finite(pair.added_failures), low=finite(low), high=finite(high))


def curve(distribution: Distribution) -> tuple[Point, ...]:
    """A distribution curve, as far as it stays short of the failures."""
    values = map(milliseconds, distribution.percentiles(CURVE))
    return tuple(
        Point(p=p, value=at) for p, at in zip(CURVE, values, strict=True) if at is not None
    )


def _interval(low: float, high: float) -> Interval:
    return Interval(low=milliseconds(low), high=milliseconds(high))
