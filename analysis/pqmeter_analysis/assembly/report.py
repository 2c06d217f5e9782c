"""From summaries to a report."""

from collections.abc import Callable
from importlib.metadata import version

from pqmeter_analysis.assembly.segment import SegmentBuilder
from pqmeter_analysis.decisions.cautions import cautions
from pqmeter_analysis.decisions.ranking import worst_first
from pqmeter_analysis.model.report import Exclusions, Method, Report, Segment
from pqmeter_analysis.model.units import milliseconds
from pqmeter_analysis.statistics.bootstrap import REPLICATES
from pqmeter_analysis.statistics.confidence import CONFIDENCE
from pqmeter_analysis.summaries.contents import WHOLE, SegmentKey
from pqmeter_analysis.summaries.counts import Counts
from pqmeter_analysis.summaries.summaries import Summaries
from pqmeter_analysis.wording.findings import finding
from pqmeter_analysis.wording.opening import opening

_IN_ORDER_OF_VALUE = 100
_VERSION = version("pqmeter")


def build_report(
    summaries: Summaries,
    breakdown: int | None = None,
    *,
    whole: Segment | None = None,
    checkpoint: Callable[[], None] = lambda: None,
) -> Report:
    """The same records and options give the same report, in whatever order they were stored.

    It has the segments of one of the summaries' breakdowns, if one is named. `whole` spares
    making the first segment again. `checkpoint` is called between segments, and may raise.
    """
    contents, options = summaries.contents, summaries.options
    keys: list[SegmentKey] = []
    if breakdown is not None:
        keys = [(breakdown, at) for at in range(len(contents.breakdowns[breakdown].segments))]
    method = _method(summaries, breakdown)
    plans = (summaries.plan.segments.get(key) for key in (WHOLE, *keys))
    comparisons = sum(len(each.comparisons) for each in plans if each)

    def build(key: SegmentKey, *, observed: bool) -> Segment:
        checkpoint()
        builder = SegmentBuilder(
            summaries, key, failures_observed=observed, comparisons=comparisons
        )
        return builder.build()

    observed = method.failures_observed and not any(_gathers_failures(summaries, k) for k in keys)
    parts = [build(key, observed=observed) for key in keys]
    segments = [
        whole or build(WHOLE, observed=method.failures_observed),
        *(worst_first(parts) if len(parts) > _IN_ORDER_OF_VALUE else parts),
    ]
    findings = tuple(dict.fromkeys(map(finding, cautions(summaries, method, segments))))
    return Report(
        experiment=contents.experiment,
        metric=options.metric,
        side=contents.side,
        baseline=contents.arms[summaries.plan.baseline].name,
        confidence=CONFIDENCE,
        seed=options.seed,
        simulated="simulated" in contents.origins,
        answer=opening(contents, method, options.metric, segments),
        warnings=tuple(each.text for each in findings),
        findings=findings,
        method=method,
        segments=tuple(segments),
    )


def _gathers_failures(summaries: Summaries, key: SegmentKey) -> bool:
    """Failures lack fields such as `resumed`, so they can gather in a segment of their own."""
    assert key[0] is not None
    breakdown = summaries.contents.breakdowns[key[0]]
    if None not in breakdown.segments[key[1]] and "outcome" not in breakdown.fields:
        return False
    counts = sum(summaries.contents.counts.get(key, {}).values(), Counts())
    everywhere = sum(summaries.contents.counts.get(WHOLE, {}).values(), Counts())
    has_only_failures = 0 < counts.count() == counts.count(failed=True)
    has_all_failures = 0 < everywhere.count(failed=True) == counts.count(failed=True)
    return has_only_failures or has_all_failures


def _method(summaries: Summaries, breakdown: int | None) -> Method:
    contents, options = summaries.contents, summaries.options
    aside = {name: sum(arms.values(), Counts()) for name, arms in contents.set_aside.items()}
    exclusions = Exclusions(**{name: counts.count() for name, counts in aside.items()})
    everything = sum([*contents.counts.get(WHOLE, {}).values(), *aside.values()], Counts())
    successes_only = "imported" in contents.origins and everything.share(outcome="ok") == 1
    plan = summaries.plan.segments.get(WHOLE)
    return Method(
        version=_VERSION,
        replicates=REPLICATES,
        by=() if breakdown is None else contents.breakdowns[breakdown].fields,
        filters=options.where,
        since=options.since,
        until=options.until,
        budget=str(options.limits),
        exclusions=exclusions,
        failures_observed=not (
            contents.side == "server" or successes_only or exclusions.filtered_failures
        ),
        observational=summaries.plan.observational,
        origins=contents.origins,
        match=options.match,
        resolution=milliseconds(max(plan.part.step_ns.values())) or None if plan else None,
        sample=summaries.sample,
        sequential=options.sequential,
        first=contents.first,
        last=contents.last,
        setting=dict(summaries.plan.setting),
    )
