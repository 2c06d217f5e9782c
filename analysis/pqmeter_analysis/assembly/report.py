"""From summaries to a report."""

from collections.abc import Callable
from importlib.metadata import version

from pqmeter_analysis.assembly.extra_chain import extra_chain
from pqmeter_analysis.assembly.segment import SegmentBuilder
from pqmeter_analysis.decisions.cautions import cautions
from pqmeter_analysis.decisions.ranking import worst_first
from pqmeter_analysis.model.report import Design, Exclusions, Method, Report, Segment
from pqmeter_analysis.model.units import milliseconds
from pqmeter_analysis.statistics.bootstrap import REPLICATES
from pqmeter_analysis.statistics.confidence import CONFIDENCE
from pqmeter_analysis.statistics.threads import one_thread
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
    plans = (each for each in summaries.plan.comparisons if each.segment[0] in (None, breakdown))
    comparisons = sum(bool(each.design) for each in plans)

    def build(key: SegmentKey) -> Segment:
        checkpoint()
        with one_thread():
            return SegmentBuilder(summaries, key, comparisons=comparisons).build()

    parts = [build(key) for key in keys]
    segments = [
        whole or build(WHOLE),
        *(worst_first(parts) if len(parts) > _IN_ORDER_OF_VALUE else parts),
    ]
    findings = tuple(dict.fromkeys(map(finding, cautions(summaries, method, segments))))
    sizes = extra_chain(summaries, segments[0])
    return Report(
        experiment=contents.experiment,
        metric=options.metric,
        side=contents.side,
        baseline=contents.arms[summaries.plan.baseline].name,
        confidence=CONFIDENCE,
        seed=options.seed,
        simulated="simulated" in contents.origins,
        answer=opening(summaries, method, segments, sizes),
        warnings=tuple(each.text for each in findings),
        findings=findings,
        method=method,
        segments=tuple(segments),
        extra_chain=sizes,
    )


def _method(summaries: Summaries, breakdown: int | None) -> Method:
    contents, options = summaries.contents, summaries.options
    aside = {name: sum(arms.values(), Counts()) for name, arms in contents.set_aside.items()}
    plans = [each for each in summaries.plan.comparisons if each.segment == WHOLE]
    designs = [each.design for each in plans if each.design]
    return Method(
        version=_VERSION,
        replicates=REPLICATES,
        by=() if breakdown is None else contents.breakdowns[breakdown].fields,
        filters=options.where,
        since=options.since,
        until=options.until,
        budget=str(options.limits),
        exclusions=Exclusions(**{name: counts.count() for name, counts in aside.items()}),
        failures_observed=contents.failures_observed,
        observational=summaries.plan.observational,
        design=Design(
            assigned_by=designs[0].assigned_by,
            clients_keep_their_arm=any(each.clients_keep_their_arm for each in designs),
            treatment=tuple(sorted({name for each in designs for name in each.treatment})),
        )
        if designs
        else None,
        origins=contents.origins,
        match=options.match,
        resolution=milliseconds(max((each.whole.step_ns for each in plans), default=0)) or None,
        sample=summaries.sample,
        sequential=options.sequential,
        first=contents.first,
        last=contents.last,
        setting=dict(summaries.plan.setting),
    )
