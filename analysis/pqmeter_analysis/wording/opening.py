"""The report's opening. For each arm: the verdict, the cost, who pays more, and what to do."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

from pqmeter_analysis.decisions.ranking import harm, severity
from pqmeter_analysis.decisions.verdict import NEARLY_EVERYONE
from pqmeter_analysis.model.report import Arm, Comparison, ExtraChain, Method, Segment
from pqmeter_analysis.model.terms import UNKNOWN_ARM
from pqmeter_analysis.summaries.chains import Growth
from pqmeter_analysis.summaries.contents import WHOLE, Cause
from pqmeter_analysis.summaries.summaries import Summaries
from pqmeter_analysis.wording.extra_chain import against_size
from pqmeter_analysis.wording.failures import commonest_cause, nothing_succeeded
from pqmeter_analysis.wording.figures import capitalised, counted, number, percent
from pqmeter_analysis.wording.names import (
    field_words,
    filter_words,
    joined,
    segment_name,
    span_words,
    with_plain_arms,
)
from pqmeter_analysis.wording.next_step import next_step
from pqmeter_analysis.wording.subject import Aside, Sentences, Subject
from pqmeter_analysis.wording.who_pays import is_within_on_every_path, who_pays

MOST_WORDS = 80

_OFTEN = 0.05
_NEARLY_ALL = 0.995
_SIMULATED = "Simulated data. "
_OWN_RUN = re.compile(r"run=([0-9a-f]{8})-[0-9a-f-]{27}")  # The start of a UUID is name enough.


def opening(
    summaries: Summaries, method: Method, segments: Sequence[Segment], sizes: ExtraChain | None
) -> tuple[str, ...]:
    """A paragraph for each arm that is compared, in the order of `worst_arm_first`. One on the
    `sizes` comes before them.
    """
    lead = [against_size(sizes)] if sizes else []
    first, *others = *lead, *_paragraphs(summaries, scope_of(method), segments)
    return _SIMULATED * ("simulated" in method.origins) + first, *others


def worst_arm_first(segment: Segment) -> list[Comparison]:
    return sorted(segment.comparisons, key=lambda each: severity(each.verdict), reverse=True)


def scope_of(method: Method) -> str:
    """Which connections the report covers, unless it is all of them."""
    runs = [each for each in method.filters if each.startswith("run=")]
    run = _OWN_RUN.fullmatch(runs[0]) if len(runs) == 1 else None
    filters = [each for each in method.filters if not run or each != run[0]]
    is_open_ended = method.since and method.until and method.until > datetime.now(UTC)
    parts = [
        f"in run {run[1]}" if run else "",
        f"where {filter_words(filters)}" * bool(filters),
        span_words(method.since, None if is_open_ended else method.until),
    ]
    if sample := method.sample:
        parts.append(f"in a sample of {sample.records:,} of {sample.of:,} records")
    return ", ".join(filter(None, parts))


def _paragraphs(summaries: Summaries, scope: str, segments: Sequence[Segment]) -> Iterator[str]:
    contents, whole = summaries.contents, segments[0]
    if all(arm.failures == arm.connections for arm in whole.arms):
        yield f"{capitalised(scope)}: " * bool(scope) + nothing_succeeded(contents.causes)
        return
    arms, names = {arm.arm: arm for arm in whole.arms}, [arm.name for arm in contents.arms]

    def causes(arm: str) -> Counter[Cause]:
        own = names.index(arm)
        return Counter(
            {c: n for c, n in contents.causes.items() if c.arm == own and not c.in_outage}
        )

    for each in worst_arm_first(whole):
        parts = [(s, c.verdict) for s in segments[1:] for c in s.comparisons if c.arm == each.arm]
        parts.sort(key=lambda part: -harm(part[1].checks))
        plan = summaries.plan.find(WHOLE, names.index(each.arm))
        subject = Subject(
            comparison=each,
            arms=(arms[each.arm], arms[each.baseline]),
            metric=summaries.options.metric,
            in_lab=contents.in_lab,
            is_a_size=summaries.plan.draws_chain_sizes,
            is_sampled=bool(summaries.sample),
            scope=scope,
            causes=causes(each.arm),
            growth=Growth.of(summaries, each.arm),
            labels=plan.design.labels if plan and plan.design else (),
            segments_over=[segment_name(s) for s, v in parts if v.decision == "over_budget"],
        )
        yield _fitted(
            [_verdict(subject), *who_pays(subject), *_cautions(subject), *next_step(subject)], names
        )
    if not whole.comparisons:
        for arm in whole.arms:
            yield from (
                with_plain_arms(text, names) for text in _alone(arm, scope, causes(arm.arm))
            )


def _fitted(sentences: list[str | Aside], arms: Sequence[str]) -> str:
    room = MOST_WORDS - len(_SIMULATED.split())
    while True:
        text = " ".join(each if isinstance(each, str) else each.text for each in sentences)
        text = with_plain_arms(text, arms)
        asides = [each for each in sentences if isinstance(each, Aside)]
        if len(text.split()) <= room or not asides:
            return text
        sentences.remove(max(asides))


def _alone(arm: Arm, scope: str, causes: Counter[Cause]) -> Iterator[str]:
    if arm.failures < arm.connections:
        middle = min(arm.percentiles, key=lambda each: abs(each.p - 50))
        takes = "fails" if middle.value is None else f"takes {number(middle.value)} ms"
        place = ("the median" if middle.p == 50 else f"p{middle.p:g}") + f", {scope}" * bool(scope)
        yield f"{arm.arm} {takes} at {place}; there is nothing to compare it with."
    if arm.arm == UNKNOWN_ARM and arm.failures:
        count = counted(arm.failures, "connection")
        yield f"{count} failed before they showed an arm: {commonest_cause(causes)}"
    elif (rate := arm.failure_rate or 0) > _OFTEN:
        yield f"{percent(rate)} of {arm.arm} failed: {commonest_cause(causes)}"


def _verdict(subject: Subject) -> str:
    own, ramp = subject.comparison, ""
    if own.matched and own.matched.since:
        ramp = f"while both arms ran, {span_words(own.matched.since, own.matched.until)}"
    words = capitalised(own.verdict.decision.replace("_", " ")) + _extent(subject)
    return ", ".join(filter(None, [words, subject.scope, ramp])) + "."


def _extent(subject: Subject) -> str:
    own = subject.comparison
    verdict, rest, paths = own.verdict, own.everyone_else, counted(len(own.paths), "path")
    if verdict.code == "path_over_budget":
        over = sum(each.verdict.decision == "over_budget" for each in own.paths)
        return f" on all {paths}" if over == len(own.paths) else f" on {over:,} of {paths}"
    if verdict.decision == "over_budget":
        if own.search.hotspot_share >= NEARLY_EVERYONE:
            return " for nearly everyone"
        if rest and rest.verdict.decision == "over_budget":
            return " for everyone"
    if verdict.code == "hotspots":
        return f" for {percent(own.search.hotspot_share, 2)} of connections"
    if verdict.decision == "within_budget" and subject.segments_over:
        return " only as a whole"
    return f" on all {paths}" if is_within_on_every_path(own) else ""


def _cautions(subject: Subject) -> Sentences:
    own, ours = subject.comparison, subject.arms[0]
    if subject.labels:
        yield f"That includes the change in {joined(subject.labels)}, which goes with the arm."
    if own.verdict.decision == "over_budget" and (rate := ours.fallback_rate or 0) > _OFTEN:
        yield Aside(2, f"For {percent(rate)} of it, the target does not offer this group.")
    yield from _failures(subject)
    if own.matched and not own.matched.since and own.verdict.checks and subject.is_fair:
        fields = joined([field_words(each) for each in own.matched.fields])
        figures = "these figures correct for that"
        if ours.failures and set(own.matched.fields) - {*own.matched.failure_fields, "resumed"}:
            figures = "the times correct for that, but the failure rates cannot"
        is_pass = own.verdict.decision == "within_budget"
        if is_pass and own.matched.share < _NEARLY_ALL:
            figures += f", and leave out {percent(1 - own.matched.share, 2)} of {own.arm}"
        yield Aside(1 if is_pass else 4, f"The arms differ in {fields}; {figures}.")


def _failures(subject: Subject) -> Sentences:
    verdict, (ours, theirs) = subject.comparison.verdict, subject.arms
    rate, usual = (percent(each.failure_rate or 0, 2) for each in subject.arms)
    fails_often = verdict.failures == "over_budget" or (ours.failure_rate or 0) > _OFTEN
    if fails_often and verdict.code != "group_not_offered":
        why = commonest_cause(subject.causes)
        yield Aside(0, f"In all, {rate} of {ours.arm} failed, against {usual}: {why}")
    elif verdict.checks and all(each.p for each in verdict.checks):
        rank = 2 if verdict.decision == "within_budget" else 5
        yield Aside(rank, "This rests on time alone, since failures were not fully observed.")
    elif verdict.decision != "undecided":
        both = f"In all, {rate} failed, against {usual}."
        yield Aside(6, both if ours.failures or theirs.failures else "No handshake failed.")
