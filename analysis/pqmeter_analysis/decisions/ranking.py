"""Puts the worst first."""

import math
from collections.abc import Iterable

from pqmeter_analysis.decisions.checks import BEST_FIRST
from pqmeter_analysis.decisions.hotspots import times_the_budget
from pqmeter_analysis.model.report import Segment, Verdict


def severity(verdict: Verdict) -> tuple[int, float]:
    """The decision, and then how many times the budget is spent in the worst term."""
    spent = max(map(times_the_budget, verdict.checks), default=-math.inf)
    return BEST_FIRST.index(verdict.decision), spent


def worst_first(segments: Iterable[Segment]) -> list[Segment]:
    def worst(segment: Segment) -> tuple[int, float]:
        return max((severity(each.verdict) for each in segment.comparisons), default=(-1, 0))

    return sorted(segments, key=worst, reverse=True)
