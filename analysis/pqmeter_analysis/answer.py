"""The report's opening: the result in words."""

import polars as pl

from pqmeter_analysis.model.report import Arm, Comparison, Difference, Segment
from pqmeter_analysis.paths import added_time, path_name, worst_path
from pqmeter_analysis.summaries import Summaries
from pqmeter_analysis.wording.figures import counted, decimals_for, number, percent

_OUTCOMES = {
    "dns": "the name did not resolve",
    "unreachable": "there was no route to the host",
    "refused": "the connection was refused",
    "timeout": "the connection timed out",
    "reset": "the connection was reset",
    "closed": "the peer closed the connection",
    "alert": "the handshake ended in a TLS alert",
    "certificate": "the certificate was not trusted",
    "too_large": "a handshake message was too large",
    "protocol": "the peer did not speak TLS as expected",
    "http": "the HTTP request failed",
    "local": "the probe itself failed",
}
_ADVICE = {"certificate": " If a private CA signed it, name that with --ca."}
_MOST_NAMED = 5


def answer(summaries: Summaries, segments: list[Segment]) -> list[str]:
    whole = segments[0]
    if all(arm.failures == arm.connections for arm in whole.arms):
        return [_unreachable(summaries)]
    sentences = []
    for comparison in whole.comparisons:
        sentences.append(" ".join(_compared(comparison)))
    if not whole.comparisons:
        sentences += [_alone(arm) for arm in whole.arms if arm.failures < arm.connections]
    names = [arm.name for arm in summaries.survey.arms]
    for arm in whole.arms:
        if (arm.failure_rate or 0) > 0.05:
            cause = _cause(summaries.failure_causes().filter(arm=names.index(arm.arm)))
            sentences.append(f"{percent(arm.failure_rate or 0)} of {arm.arm} failed: {cause}")
    over = [
        f"{comparison.arm} for {segment_name(segment)}"
        for segment in segments[1:]
        for comparison in segment.comparisons
        if comparison.verdict.decision == "over_budget"
    ]
    if over:
        more = f"; and {len(over) - _MOST_NAMED} more" if len(over) > _MOST_NAMED else ""
        sentences.append(f"Over budget: {'; '.join(over[:_MOST_NAMED])}{more}.")
    return sentences


def segment_name(segment: Segment) -> str:
    """As a user would write it for --where."""
    words = {None: "null", True: "true", False: "false"}
    return (
        ", ".join(
            f"{name}={words[value] if value is None or isinstance(value, bool) else value}"
            for name, value in segment.segment.items()
        )
        or "all connections"
    )


def _unreachable(summaries: Summaries) -> str:
    if summaries.failure_causes().is_empty():
        return "No connection is left to report on."
    rows = counted(int(summaries.failure_causes()["rows"].sum()), "connection")
    return (
        f"The target could not be reached: {rows} failed, as {_cause(summaries.failure_causes())}"
    )


def _cause(causes: pl.DataFrame) -> str:
    if causes.is_empty():
        return "the cause is unknown."
    outcome, error = causes.select("outcome", "error").row(0)
    mostly = "mostly " if causes["outcome"].n_unique() > 1 else ""
    detail = f"{outcome}: {error}" if error else outcome
    words = _OUTCOMES.get(outcome, "something else went wrong")
    return f"{mostly}{words} ({detail}).{_ADVICE.get(outcome, '')}"


def _alone(arm: Arm) -> str:
    middle = min(arm.percentiles, key=lambda each: abs(each.p - 50))
    takes = "fails" if middle.value is None else f"takes {number(middle.value)} ms"
    return f"{arm.arm} {takes} at {_place(middle.p)}; there is nothing to compare it with."


def _compared(comparison: Comparison) -> list[str]:
    verdict = comparison.verdict
    decision = verdict.decision.replace("_", " ")
    if len(comparison.paths) > 1:
        typical = sorted(comparison.paths, key=added_time)[(len(comparison.paths) - 1) // 2]
        worst = worst_path(comparison.paths)
        cost = (
            f"{_cost(typical.differences)} on the typical one of {len(comparison.paths)} paths. "
            f"On the worst, {path_name(worst)}, it {_cost(worst.differences)}"
        )
        is_the_paths = worst.verdict.decision == verdict.decision
        reason = worst.verdict.reason if is_the_paths else verdict.reason
    elif comparison.paths and comparison.paths[0].differences != comparison.differences:
        [path] = comparison.paths
        cost = f"{_cost(path.differences)} on the one path that used both, {path_name(path)}"
        reason = verdict.reason
    else:
        cost, reason = _cost(comparison.differences), verdict.reason
    sentences = [f"Against {comparison.baseline}, {comparison.arm} {cost}, {decision}."]
    if verdict.decision != "within_budget":
        sentences.append(f"{reason[0].upper()}{reason[1:]}.")
    elif verdict.failures != "within_budget":
        sentences.append("This rests on time alone, since failures were not fully observed.")
    return sentences


def _cost(differences: tuple[Difference, ...]) -> str:
    middle = min(differences, key=lambda each: abs(each.p - 50))
    if middle.value is None and middle.status == "too_few":
        return "has nothing to compare"
    if middle.value is None:
        return f"has no difference at {_place(middle.p)}, which falls among failures"
    decimals = decimals_for(middle.value, middle.low, middle.high)
    verb, low, high = "adds", middle.low, middle.high
    if middle.value < 0:
        verb, low, high = "saves", high and -high, low and -low
    interval = f"{number(low, decimals)} to {number(high, decimals)}"
    if middle.status == "too_few":
        interval = "too few for an interval"
    return f"{verb} {number(abs(middle.value), decimals)} ms at {_place(middle.p)} ({interval})"


def _place(p: float) -> str:
    return "the median" if p == 50 else f"p{p:g}"
