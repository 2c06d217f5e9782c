"""Whether an arm stays within the budget.

"No significant excess" would pass any arm on little data. So an arm is within the budget only
when every interval lies wholly inside it.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from pqmeter_analysis.bootstrap import TAIL, critical_value, limits
from pqmeter_analysis.estimates import Pair
from pqmeter_analysis.model.budget import Budget, TimeLimit
from pqmeter_analysis.model.report import Decision, Verdict
from pqmeter_analysis.percentile import count_needed
from pqmeter_analysis.wording.figures import milliseconds, nanoseconds, number, percent

BEST_FIRST: tuple[Decision, ...] = ("within_budget", "undecided", "over_budget")
_MOST_GROWTH = 1000


@dataclass(frozen=True, kw_only=True)
class Terms:
    """`paths` is the number of verdicts of which the worst will be taken."""

    budget: Budget
    failures_observed: bool
    paths: int = 1
    by_clients: bool = False


@dataclass(frozen=True)
class _Check:
    decision: Decision
    finding: str
    rows_needed: float = 0


def worst(decisions: Iterable[Decision]) -> Decision:
    return max(decisions, key=BEST_FIRST.index)


def undecided(reason: str) -> Verdict:
    return Verdict(decision="undecided", time="undecided", failures="undecided", reason=reason)


def connections_needed(budget: Budget) -> int:
    """The fewest connections an arm that could be found within the budget, if none failed.

    >>> connections_needed(Budget.parse("failures=0.5pp"))
    765
    """
    # Without failures, the score interval reaches up to z² / (n + z²).
    square = float(ndtri(TAIL)) ** 2
    for_failures = math.ceil(square / budget.failure_rate - square) if budget.failure_rate else 0
    return max(for_failures, *(count_needed(limit.p) for limit in budget.time))


def judge(pair: Pair, terms: Terms) -> Verdict:
    tail = TAIL / terms.paths
    time = [_check_time(pair, limit, tail) for limit in terms.budget.time]
    failures = _check_failures(pair, terms.budget.failure_rate, tail)
    # Failures that were seen are real, even where others may have gone unseen.
    seen = pair.arm.distribution.failure_rate - pair.baseline.distribution.failure_rate
    judged = terms.failures_observed or seen > terms.budget.failure_rate
    checks = [*time, failures] if judged else time
    decision = worst(check.decision for check in checks)
    reason = "; ".join(check.finding for check in checks if check.decision == decision)
    if decision == "undecided":
        reason += _advice(max(check.rows_needed for check in checks), by_clients=terms.by_clients)
    if not judged:
        reason += "; this rests on time alone, since failures were not fully observed"
    return Verdict(
        decision=decision,
        time=worst(check.decision for check in time),
        failures=failures.decision if judged else "undecided",
        reason=reason,
    )


def _check_time(pair: Pair, limit: TimeLimit, tail: float) -> _Check:
    p = limit.p
    if pair.rows < count_needed(p):
        return _Check("undecided", f"too few connections for p{p:g}", count_needed(p))
    reference = pair.baseline.distribution.percentile(p)
    if math.isinf(reference):
        return _Check("undecided", f"the baseline fails too often to have a p{p:g}")
    added = pair.arm.distribution.percentile(p) - reference
    floor = nanoseconds(limit.milliseconds)
    allowed = max(limit.share * reference, floor)
    theirs = pair.baseline.draws[p]
    with np.errstate(invalid="ignore"):
        draws = pair.arm.draws[p] - theirs - np.fmax(limit.share * theirs, floor)
    excess = added - allowed
    low, high = limits(draws, estimate=excess, units=pair.units)
    if tail < TAIL and math.isfinite(excess - low):
        stretch = critical_value(tail, units=pair.units) / critical_value(TAIL, units=pair.units)
        low = excess - max(excess - low, 0) * stretch
    decision = _decide(low, high)
    if math.isinf(added):
        return _Check(decision, f"it fails too often to have a p{p:g}")
    finding = (
        f"at p{p:g} it {'saves' if added < 0 else 'adds'} {number(milliseconds(abs(added)))} ms, "
        f"where {number(milliseconds(allowed))} ms more is allowed"
    )
    if decision != "undecided":
        return _Check(decision, finding)
    reach = high - excess if excess <= 0 else excess - low
    growth = (reach / excess) ** 2 if excess else math.inf
    needed = pair.rows * growth if growth < _MOST_GROWTH else math.inf
    return _Check(decision, f"{finding}, but the interval reaches across that", needed)


def _check_failures(pair: Pair, allowed: float, tail: float) -> _Check:
    def decide(growth: float) -> Decision:
        low = pair.failure_limits(tail=tail, growth=growth)[0]
        return _decide(low - allowed, pair.failure_limits(growth=growth)[1] - allowed)

    finding = (
        f"{percent(pair.arm.distribution.failure_rate)} fail against the baseline's "
        f"{percent(pair.baseline.distribution.failure_rate)}, "
        f"where {100 * allowed:g} percentage points more are allowed"
    )
    if (decision := decide(1)) != "undecided":
        return _Check(decision, finding)
    small, large = 1.0, float(_MOST_GROWTH)
    if decide(large) == "undecided":
        large = math.inf
    while math.inf > large > 1.05 * small:
        middle = math.sqrt(small * large)
        small, large = (middle, large) if decide(middle) == "undecided" else (small, middle)
    return _Check(decision, f"{finding}, but the interval reaches across that", pair.rows * large)


def _decide(low: float, high: float) -> Decision:
    """From the limits of the excess over the budget."""
    if low > 0:
        return "over_budget"
    return "within_budget" if high <= 0 else "undecided"


def _advice(rows_needed: float, *, by_clients: bool) -> str:
    if math.isinf(rows_needed):
        return "; no practical number of connections would decide it"
    if not rows_needed:
        return ""
    step = 10 ** max(math.floor(math.log10(rows_needed)) - 1, 0)
    rows = math.ceil(rows_needed / step) * step
    condition = ", if the clients grow in step" if by_clients else ""
    return f"; about {rows:,} connections an arm would decide it{condition}"
