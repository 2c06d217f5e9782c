"""What an arm costs, in words that need no statistics."""

from collections.abc import Sequence

from pqmeter_analysis.decisions.ranking import times_the_budget
from pqmeter_analysis.model.options import Metric
from pqmeter_analysis.model.report import Check
from pqmeter_analysis.wording.figures import percent, rounded

_NOUNS: dict[Metric, str] = {
    "handshake": "handshake",
    "connect": "connect",
    "ttfb": "wait for the first byte",
    "ttlb": "download",
}
_LOOSE = 0.25  # An interval that reaches further from its figure, as a share of it, is given too.


def deciding(checks: Sequence[Check]) -> Check:
    """The term that settled a ruling: the first that is over, or else the first in doubt."""
    for decision in ("over_budget", "undecided"):
        if own := [each for each in checks if each.decision == decision]:
            sized = [each for each in own if each.value is not None] or own
            is_far_worse = times_the_budget(sized[-1]) > 3 * times_the_budget(sized[0]) > 0
            return sized[-1] if decision == "over_budget" and is_far_worse else sized[0]
    return checks[0]


def cost(check: Check, metric: Metric) -> str:
    """What follows the arm's name, such as `adds 47 ms to a typical 237 ms handshake`."""
    if check.p is None:
        theirs = check.baseline or 0
        ours = max(theirs + (check.value or 0), 0)
        return (
            f"fails {percent(ours, 2)} of the time, where the baseline fails {percent(theirs, 2)}"
        )
    if check.baseline is None:
        return f"cannot be priced at p{check.p:g}, since the baseline fails too often"
    if check.value is None:
        return f"fails too often to have a time at p{check.p:g}"
    kind = "typical" if check.p == 50 else "slow" if check.p > 50 else "quick"
    which = "" if check.p in (50, 95) else f" (p{check.p:g})"
    return f"{amount(check)} a {kind} {rounded(check.baseline)} ms {_NOUNS[metric]}{which}"


def with_allowance(check: Check, metric: Metric) -> str:
    if check.p is None or check.value is None or check.allowed is None:
        return cost(check, metric)
    allowed = rounded(check.allowed, apart_from=check.value)
    return f"{cost(check, metric)}, where {allowed} ms is allowed"


def typical_and_slow(checks: Sequence[Check], metric: Metric) -> str:
    """The first term on time, and then the slow one that matters most."""
    first, *others = (each for each in checks if each.p is not None)
    slow = [
        each for each in others if each.value is not None and (each.low, each.high) != (None, None)
    ]
    if not slow or first.value is None:
        return with_allowance(first, metric)
    last = deciding(slow)
    text = f"{amount(last)} a slow one{'' if last.p == 95 else f' (p{last.p:g})'}"
    if amount(first).startswith("adds"):
        text = text.removeprefix("adds ")
    if last.decision != "within_budget" and last.decision != first.decision:
        text += f", where {rounded(last.allowed or 0, apart_from=last.value)} ms is allowed"
    return f"{with_allowance(first, metric)}, and {text}"


def amount(check: Check) -> str:
    """Such as `adds 47 ms to`, rounded to what the interval supports."""
    value, low, high = check.value or 0, check.low, check.high
    if low is None or high is None:
        verb = "adds about {} ms to" if value >= 0 else "seems to save about {} ms on"
        return verb.format(rounded(abs(value)))
    if low == high == 0:
        return "adds nothing to"
    if low <= 0 <= high and check.decision == "within_budget":
        return f"adds at most {rounded(high)} ms to"
    if value < 0 and high < 0:
        return f"saves {rounded(-value)} ms on"
    if check.decision == "undecided" or max(high - value, value - low) > _LOOSE * abs(value):
        ends = (rounded(each, apart_from=check.allowed) for each in (low, high))
        return "adds between {} and {} ms to".format(*ends)
    return f"adds {rounded(value, apart_from=check.allowed)} ms to"
