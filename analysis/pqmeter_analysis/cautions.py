"""The report's warnings: what a reader must know before acting on its numbers."""

from collections.abc import Iterator

from pqmeter_analysis.answer import segment_name
from pqmeter_analysis.baseline import is_assigned
from pqmeter_analysis.bootstrap import unseen_share
from pqmeter_analysis.confounding import confounding
from pqmeter_analysis.hello_size import hello_size
from pqmeter_analysis.model.report import Method, Segment
from pqmeter_analysis.summaries import Summaries
from pqmeter_analysis.wording.figures import counted, number, percent

_ORIGINS = {
    "simulated": "This data is simulated. No real handshake stands behind it.",
    "emulated": "Handshakes over emulated links are real, but their network is not.",
    "relay": "Some delays came from a relay, which cannot show loss or congestion windows.",
}
_EXTRA_ROUND_TRIP = 0.7


def cautions(summaries: Summaries, method: Method, segments: list[Segment]) -> Iterator[str]:
    whole = segments[0]
    yield from (_ORIGINS[origin] for origin in _ORIGINS if origin in method.origins)
    yield from summaries.baseline_warnings
    if method.observational:
        yield (
            "Nobody assigned these arms: each client chose its own group. The comparison is "
            "observational, and differences between the clients look like effects."
        )
    yield from _set_aside(summaries, method)
    yield from _reach(summaries, whole)
    yield from confounding(summaries)
    for arm in whole.arms:
        if arm.fallbacks:
            yield (
                f"{arm.arm} fell back to another group in {counted(arm.fallbacks, 'connection')} "
                f"({percent(arm.fallback_rate or 0)}). They stay in this arm."
            )
    for comparison in whole.comparisons:
        yield from hello_size(summaries, whole, comparison)
        if (comparison.extra_round_trips or 0) >= _EXTRA_ROUND_TRIP:
            yield (
                f"{comparison.arm} takes an extra {number(comparison.extra_round_trips, 1)} round "
                "trips' time. The usual cause is a HelloRetryRequest or a flight beyond the "
                "congestion window; a slow link or slow computing can do it too."
            )
    name = summaries.survey.arms[summaries.baseline].name
    for segment in segments:
        if all(arm.arm != name for arm in segment.arms):
            yield f"The baseline has no connections for {segment_name(segment)}."


def _set_aside(summaries: Summaries, method: Method) -> Iterator[str]:
    survey, excluded = summaries.survey, method.exclusions
    if excluded.local:
        yield f"Set aside: {counted(excluded.local, 'fault')} of the probe itself."
    if excluded.missing_metric:
        rows = counted(excluded.missing_metric, "successful connection")
        yield f"Set aside: {rows} without {summaries.options.metric}_us."
    if excluded.outage:
        outcomes = summaries.census.where(exclusion="outage").rows_by("outcome")
        causes = ", ".join(f"{outcome}: {rows:,}" for outcome, rows in outcomes.items())
        rows = counted(excluded.outage, "failure")
        yield f"Set aside: {rows} during outages, when every arm failed ({causes})."
    if excluded.filtered_failures:
        hidden = summaries.census.where(exclusion="filtered_failures").rows_by("arm")
        arms = ", ".join(f"{survey.arms[int(arm)].name}: {rows:,}" for arm, rows in hidden.items())
        yield (
            f"The filter removed {counted(excluded.filtered_failures, 'failure')} ({arms}), so "
            "failures were not fully observed. A failed connection lacks the filtered field."
        )
    elif survey.side == "server":
        yield "Failures were not fully observed: a server never sees a dropped ClientHello."
    elif not method.failures_observed:
        yield "Failures were not fully observed: the imported data holds successes only."
    if not all(is_assigned(survey, arm) for arm in range(len(survey.arms))):
        yield 'The arm "unknown" holds connections that failed before they showed an arm.'


def _reach(summaries: Summaries, whole: Segment) -> Iterator[str]:
    """Whom the intervals speak for."""
    paths = summaries.segments[0].paths
    if whole.resampling == "connections" and whole.units:
        yield "The intervals assume that connections are independent of each other."
    if paths:
        these = "this path" if len(paths) == 1 else f"these {len(paths)} paths"
        yield f"With so few clients, the result describes {these} only, not your users at large."
    for comparison in whole.comparisons:
        if paths and len(comparison.paths) < len(paths):
            left = counted(len(paths) - len(comparison.paths), "path")
            yield f"The verdict on {comparison.arm} leaves out {left} that did not use both arms."
    passed = [c.arm for c in whole.comparisons if c.verdict.failures == "within_budget"]
    fewest = min((arm.clients for arm in whole.arms if arm.arm in passed), default=0)
    unseen = unseen_share(fewest) if fewest and whole.resampling == "clients" else 0
    if unseen > summaries.budget.failure_rate:
        yield (
            f"With {counted(fewest, 'client')}, a fault that hits under {percent(unseen)} of "
            "clients could have been missed altogether."
        )
