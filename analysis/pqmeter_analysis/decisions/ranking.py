"""Puts the worst first."""

import math
from collections.abc import Iterable

from pqmeter_analysis.decisions.checks import BEST_FIRST
from pqmeter_analysis.model.report import Check, Segment, Verdict


def times_the_budget(check: Check) -> float:
    """An infinite time counts for nothing here, since the check on failures has its size."""
    if check.value is None:
        return 0
    return check.value / check.allowed if check.allowed else math.copysign(math.inf, check.value)


def harm(checks: Iterable[Check]) -> float:
    """How many times the budget a part costs, in its worst term that is over."""
    return max(map(times_the_budget, (c for c in checks if c.decision == "over_budget")), default=0)


def severity(verdict: Verdict) -> tuple[int, float]:
    """The decision, and then how many times the budget is spent in the worst term."""
    spent = max(map(times_the_budget, verdict.checks), default=-math.inf)
    return BEST_FIRST.index(verdict.decision), spent


def worst_first(segments: Iterable[Segment]) -> list[Segment]:
    def worst(segment: Segment) -> tuple[int, float]:
        return max((severity(each.verdict) for each in segment.comparisons), default=(-1, 0))

    return sorted(segments, key=worst, reverse=True)
