"""Whether one comparison stays within the budget.

"No significant excess" would pass any arm on little data. So an arm is within the budget only
when every interval lies wholly inside it.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from scipy.special import ndtri

from pqmeter_analysis.model.budget import Budget, TimeLimit
from pqmeter_analysis.model.note import Note, note
from pqmeter_analysis.model.report import Check, Decision
from pqmeter_analysis.model.units import finite, milliseconds
from pqmeter_analysis.statistics.confidence import TAIL, Confidence
from pqmeter_analysis.statistics.estimates import Limits, Pair
from pqmeter_analysis.statistics.percentile import count_needed

BEST_FIRST: tuple[Decision, ...] = ("within_budget", "undecided", "over_budget")

_MOST_GROWTH = 1000
# The distance from the limit should be so many times the interval's reach. For a 95% interval that
# is 0.84 standard errors more, which decides four times in five.
_SPARE = 1.43
# An estimate that is undecided tends to lie nearer to the limit than the truth does. These standard
# errors are added to its distance, in quadrature. Simulation gave the value.
_FURTHER = 0.55
_AT_THE_LIMIT = 0.02  # An interval that is this small beside the allowance cannot be improved on.


@dataclass(frozen=True, kw_only=True)
class Terms:
    """`tests` is the number of comparisons among which a false `over_budget` is held."""

    budget: Budget
    failures_observed: bool
    confidence: Confidence
    tests: int = 1


@dataclass(frozen=True, kw_only=True)
class Ruling:
    """A verdict before it is put into words. `within` is the ruling that `why` refers to.

    `growth` is how many times its `rows` an arm would decide it, and infinite if none would.
    """

    decision: Decision
    time: Decision
    failures: Decision
    why: Note
    checks: tuple[Check, ...] = ()
    within: "Ruling | None" = None
    growth: float = math.inf
    rows: int = 0


@dataclass(frozen=True)
class _Result:
    """`obstacle` is the code of what leaves it undecided, and `growth` what would not."""

    check: Check
    obstacle: str = "interval_crosses_budget"
    growth: float = math.inf
    at_gap: bool = False


def worst(decisions: Iterable[Decision]) -> Decision:
    return max(decisions, key=BEST_FIRST.index)


def undecided(why: Note) -> Ruling:
    return Ruling(decision="undecided", time="undecided", failures="undecided", why=why)


def connections_needed(budget: Budget) -> int:
    """The fewest connections an arm that could be found within the budget, if none failed.

    >>> connections_needed(Budget.parse("failures=0.5pp"))
    765
    """
    # Without failures, the score interval reaches up to z² / (n + z²).
    square = float(ndtri(TAIL)) ** 2
    for_failures = math.ceil(square / budget.failure_rate - square) if budget.failure_rate else 0
    return max(for_failures, *(count_needed(limit.p) for limit in budget.time))


def judge(pair: Pair, terms: Terms) -> Ruling:
    time = [_check_time(pair, limit, terms) for limit in terms.budget.time]
    # Failures that were seen are real, even where others may have gone unseen.
    judged = terms.failures_observed or pair.added_failures > terms.budget.failure_rate
    results = [*time, _check_failures(pair, terms)] if judged else time
    decision = worst(each.check.decision for each in results)
    on_time = worst(each.check.decision for each in time)
    why, growth = note("within_budget" if judged else "within_budget_on_time"), math.inf
    if decision == "over_budget":
        # An infinite time is a failure, and is best called one.
        is_slow = any(r.check.decision == decision and r.check.value is not None for r in time)
        why = note("too_slow" if is_slow else "fails_more")
    elif decision == "undecided":
        doubts = [each for each in results if each.check.decision == decision]
        # One check that is over decides, and a pass needs all of them.
        over = [each for each in doubts if _looks_over(each.check)]
        most = max(doubts, key=lambda each: each.growth)
        most = min([most, *over], key=lambda each: each.growth)
        why, growth = (
            note(most.obstacle, at_gap=most.at_gap, step=milliseconds(pair.step_ns)),
            most.growth,
        )
    return Ruling(
        decision=decision,
        time=on_time,
        failures=results[-1].check.decision if judged else "undecided",
        why=why,
        checks=tuple(each.check for each in results),
        growth=growth,
        rows=pair.rows,
    )


def _looks_over(check: Check) -> bool:
    """Without an interval, only a figure that is far over says anything."""
    return (check.value or 0) > (check.allowed or 0) * (3 if check.low is None else 1)


def _check_time(pair: Pair, limit: TimeLimit, terms: Terms) -> _Result:
    p, reference = limit.p, pair.baseline.distribution.percentile(limit.p)
    added, allowed = pair.added(p), limit.allowed_ns(reference)
    check = Check(
        p=p,
        value=milliseconds(added),
        baseline=milliseconds(reference),
        allowed=milliseconds(allowed),
        decision="undecided",
    )
    if pair.rows < count_needed(p):
        return _Result(check, "too_few", 1.2 * count_needed(p) / pair.rows)
    if math.isinf(reference):
        return _Result(check, "baseline_fails")
    low, high = pair.limits(p, terms.confidence)
    if low > allowed and terms.tests > 1:
        low = pair.limits(p, terms.confidence.shared_among(terms.tests))[0]
    decision = _decide((low, high), allowed)
    check = check.model_copy(
        update={"low": milliseconds(low), "high": milliseconds(high), "decision": decision}
    )
    if decision != "undecided" or math.isinf(added):
        return _Result(check)
    room = abs(added - allowed) - pair.step_ns
    if room <= 0 < pair.step_ns - (high - low - 2 * pair.step_ns) / 100:
        return _Result(check, "coarse_clock")
    if not pair.step_ns and pair.is_at_gap(p):
        return _Result(check, at_gap=True)
    reach = (high - added if added <= allowed else added - low) - pair.step_ns
    reach = reach if math.isfinite(reach) else max(min(high - added, added - low), 2 * room)
    if reach < _AT_THE_LIMIT * allowed and room < reach / 4:
        return _Result(check)

    def errors(growth: float) -> float:
        return -float(ndtri(terms.confidence.grown(growth).tail_of_one_look))

    error = reach / errors(1)
    needed = error / max(math.hypot(max(room, 0), _FURTHER * error), 1)
    return _Result(check, growth=_least(lambda g: _SPARE * errors(g) * needed < math.sqrt(g)))


def _check_failures(pair: Pair, terms: Terms) -> _Result:
    allowed = terms.budget.failure_rate

    def limits(growth: float) -> Limits:
        low, high = pair.failure_limits(terms.confidence, growth=growth)
        if low > allowed and terms.tests > 1:
            low = pair.failure_limits(terms.confidence.shared_among(terms.tests), growth=growth)[0]
        return low, high

    def decides(growth: float) -> bool:
        return _decide(limits(growth), allowed) != "undecided"

    low, high = limits(1)
    check = Check(
        p=None,
        value=finite(pair.added_failures),
        low=finite(low),
        high=finite(high),
        baseline=finite(pair.baseline.failure_rate),
        allowed=allowed,
        decision=_decide((low, high), allowed),
    )
    if check.decision != "undecided":
        return _Result(check)
    if not (pair.arm.failure_rate or pair.baseline.failure_rate):
        return _Result(check, growth=_least(decides))
    errors = -float(ndtri(terms.confidence.tail_of_one_look))
    growth = (_SPARE * errors) ** 2 / (errors**2 / _least(decides) + _FURTHER**2)
    return _Result(check, growth=max(growth, connections_needed(terms.budget) / pair.rows))


def _least(suffices: Callable[[float], bool]) -> float:
    small, large = 1.0, float(_MOST_GROWTH) if suffices(_MOST_GROWTH) else math.inf
    while math.inf > large > 1.05 * small:
        middle = math.sqrt(small * large)
        small, large = (small, middle) if suffices(middle) else (middle, large)
    return large


def _decide(limits: Limits, allowed: float) -> Decision:
    if limits[0] > allowed:
        return "over_budget"
    return "within_budget" if limits[1] <= allowed else "undecided"
