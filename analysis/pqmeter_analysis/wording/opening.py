"""The report's opening: the verdict, who pays and how much, why, and what to do next."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pqmeter_analysis.decisions.checks import BEST_FIRST
from pqmeter_analysis.decisions.hotspots import harm
from pqmeter_analysis.model.options import Metric
from pqmeter_analysis.model.report import Arm, Check, Comparison, Hotspot, Method, Segment
from pqmeter_analysis.model.terms import PERIOD, UNKNOWN_ARM
from pqmeter_analysis.summaries.contents import Cause, Contents
from pqmeter_analysis.wording import costs
from pqmeter_analysis.wording.failures import commonest_cause, nothing_succeeded
from pqmeter_analysis.wording.figures import capitalised, counted, number, percent, rounded
from pqmeter_analysis.wording.likely_cause import likely_cause
from pqmeter_analysis.wording.names import (
    field_words,
    hotspot_place,
    joined,
    segment_name,
    short_path_names,
)
from pqmeter_analysis.wording.templates import first_few

_MOST_NAMED = 20
_MOST_PERIODS = 2
_OFTEN = 0.05
_NEEDS_MORE = ("interval_crosses_budget", "too_few", "coarse_clock")


def opening(
    contents: Contents, method: Method, metric: Metric, segments: Sequence[Segment]
) -> tuple[str, ...]:
    """A paragraph for each arm that is compared, the worst first."""
    first, *others = _paragraphs(contents, metric, segments)
    if "simulated" in method.origins:
        first = f"Simulated data. {first}"
    if sample := method.sample:
        others.append(f"This comes from a sample of {sample.records:,} of {sample.of:,} records.")
    return first, *others


def _paragraphs(contents: Contents, metric: Metric, segments: Sequence[Segment]) -> Iterator[str]:
    whole = segments[0]
    if all(arm.failures == arm.connections for arm in whole.arms):
        yield nothing_succeeded(contents.causes)
        return
    arms, names = {arm.arm: arm for arm in whole.arms}, [arm.name for arm in contents.arms]

    def causes(arm: str) -> Counter[Cause]:
        own = names.index(arm)
        return Counter(
            {c: n for c, n in contents.causes.items() if c.arm == own and not c.in_outage}
        )

    for each in sorted(whole.comparisons, key=lambda c: -BEST_FIRST.index(c.verdict.decision)):
        both = arms[each.arm], arms[each.baseline]
        parts = [c for segment in segments[1:] for c in segment.comparisons if c.arm == each.arm]
        parts_over = sum(c.verdict.decision == "over_budget" for c in parts)
        paragraph = _Paragraph(each, both, metric, causes(each.arm), contents.in_lab, parts_over)
        yield " ".join(paragraph.sentences())
    if not whole.comparisons:
        yield from (_alone(arm) for arm in whole.arms if arm.failures < arm.connections)
    told = {each.arm for each in whole.comparisons}
    for arm in whole.arms:
        if arm.arm == UNKNOWN_ARM and contents.side == "server" and arm.failures:
            yield (
                f"{counted(arm.failures, 'connection')} failed before the server knew the arm, "
                f"and may belong to any: {commonest_cause(causes(arm.arm))}"
            )
        elif arm.arm not in told and (rate := arm.failure_rate or 0) > _OFTEN:
            yield f"{percent(rate)} of {arm.arm} failed: {commonest_cause(causes(arm.arm))}"
    over = [
        (harm(comparison.verdict.checks), f"{comparison.arm} for {segment_name(segment)}")
        for segment in segments[1:]
        for comparison in segment.comparisons
        if comparison.verdict.decision == "over_budget"
    ]
    if over:
        yield f"Over budget: {first_few(name for _, name in sorted(over, key=lambda o: -o[0]))}."


def _alone(arm: Arm) -> str:
    middle = min(arm.percentiles, key=lambda each: abs(each.p - 50))
    takes = "fails" if middle.value is None else f"takes {number(middle.value)} ms"
    place = "the median" if middle.p == 50 else f"p{middle.p:g}"
    return f"{arm.arm} {takes} at {place}; there is nothing to compare it with."


@dataclass(frozen=True)
class _Paragraph:
    comparison: Comparison
    arms: tuple[Arm, Arm]
    metric: Metric
    causes: Counter[Cause]
    in_lab: bool
    segments_over: int

    def sentences(self) -> Iterator[str]:
        verdict = self.comparison.verdict
        match verdict.decision, verdict.code:
            case "over_budget", "path_over_budget":
                yield from self._paths_over()
            case "over_budget", "hotspots":
                yield from self._hotspots_over()
            case "over_budget", _:
                yield "Over budget."
                yield from self._fallbacks()
                yield from self._cost(costs.deciding(verdict.checks), least=self._least_added())
                yield from self._small_hotspots()
            case "within_budget", _:
                yield from self._within()
            case _:
                yield from self._undecided()
                return
        yield from self._like_for_like()
        yield from self._failures()
        yield self._next_step()

    def _cost(self, check: Check, place: str = "", least: float | None = None) -> Iterator[str]:
        lead = capitalised(place) if place else f"Against {self.comparison.baseline}"
        cost = costs.cost(check, self.metric)
        yield f"{lead}, {self.comparison.arm} {cost}; {costs.allowance(check)}."
        why = likely_cause(check, self.comparison, self.arms, least_added=least, in_lab=self.in_lab)
        if why and check.decision == "over_budget":
            yield why

    def _least_added(self) -> float | None:
        clients = self.comparison.per_client
        return (
            min(clients.percentiles, key=lambda each: abs(each.p - 50)).value if clients else None
        )

    def _paths_over(self) -> Iterator[str]:
        paths = self.comparison.paths
        named = list(zip(short_path_names(paths), paths, strict=True))
        over = [each for each in named if each[1].verdict.decision == "over_budget"]
        (name, path), *also = sorted(over, key=lambda each: -harm(each[1].verdict.checks))
        extent = "all" if len(over) == len(paths) else f"{len(over):,} of"
        yield f"Over budget on {extent} {counted(len(paths), 'path')}."
        yield from self._fallbacks()
        hotspots = self.comparison.hotspots
        if also and 0 < len(hotspots) < len(over):
            yield from self._who_pays(hotspots)
        else:
            check = costs.deciding(path.verdict.checks)
            yield from self._cost(check, f"on {name}", path.minimum_difference)
            yield from _also([each for each, _ in also])
        others = [each.verdict for each in paths if each.verdict.decision != "over_budget"]
        added = [each.checks[0].value for each in others if each.checks]
        if known := [each for each in added if each is not None]:
            span = " to ".join(dict.fromkeys(rounded(each) for each in (min(known), max(known))))
            doubtful = sum(each.decision == "undecided" for each in others)
            state = "within budget"
            if doubtful:
                some = "" if doubtful == len(others) else f" on {doubtful:,} of them"
                state = f"though more connections are needed to be sure{some}"
            rest = "one" if len(others) == 1 else f"{len(others):,}"
            yield f"On the other {rest} it adds {span} ms, {state}."

    def _hotspots_over(self) -> Iterator[str]:
        yield f"Over budget for {percent(self.comparison.search.hotspot_share, 2)} of connections."
        yield from self._fallbacks()
        yield from self._who_pays(self.comparison.hotspots)
        checks = self.comparison.verdict.checks
        is_slow = costs.deciding(self.comparison.hotspots[0].checks).p is not None
        if is_slow and checks and checks[0].value is not None:
            yield f"Taken over all connections, it {costs.cost(checks[0], self.metric)}."

    def _who_pays(self, hotspots: Sequence[Hotspot]) -> Iterator[str]:
        yield from self._cost(costs.deciding(hotspots[0].checks), hotspot_place(hotspots[0]))
        is_alike = len({each.field for each in hotspots}) == 1
        places = [hotspot_place(each) for each in hotspots[1:]]
        if is_alike and places and hotspots[0].field != PERIOD:
            places[1:] = [each.value for each in hotspots[2:]]
        if is_alike and len(places) > _MOST_PERIODS and hotspots[0].field == PERIOD:
            places = [f"in {len(places):,} other periods"]
        yield from _also(places, preposition="")

    def _small_hotspots(self) -> Iterator[str]:
        if hotspots := self.comparison.hotspots:
            share = percent(self.comparison.search.hotspot_share, 2)
            is_over = self.comparison.verdict.decision == "over_budget"
            yield "Some pay more." if is_over else f"But {share} of connections are over budget."
            yield from self._who_pays(hotspots)

    def _within(self) -> Iterator[str]:
        verdict, paths = self.comparison.verdict, self.comparison.paths
        checked = [
            (name, path.verdict.checks[0])
            for name, path in zip(short_path_names(paths), paths, strict=True)
            if path.verdict.decision == "within_budget"
        ]
        if len(checked) == len(paths) > 1:
            name, check = max(checked, key=lambda each: each[1].value or 0)
            yield f"Within budget on all {counted(len(paths), 'path')}."
            yield from self._cost(check, f"where it costs most, on {name}")
        else:
            yield "Within budget only as a whole." if self.segments_over else "Within budget."
            yield from self._cost(verdict.checks[0])
        yield from self._small_hotspots()

    def _undecided(self) -> Iterator[str]:
        verdict = self.comparison.verdict
        yield "Undecided."
        if verdict.code not in _NEEDS_MORE:
            reason = verdict.reason
            is_named = self.comparison.arm in reason
            yield f"{capitalised(reason)}." if is_named else f"For {self.comparison.arm}, {reason}."
            if verdict.code == "path_undecided":
                yield from self._cost(verdict.checks[0], "over all connections")
        else:
            doubt = costs.deciding(verdict.checks)
            if doubt is not verdict.checks[0] and verdict.checks[0].value is not None:
                yield from self._cost(verdict.checks[0])
            yield from self._doubt(doubt, is_first=doubt is verdict.checks[0])
            yield from self._like_for_like()
        yield from self._small_hotspots()
        if (self.arms[0].failure_rate or 0) > _OFTEN and verdict.code != "group_not_offered":
            yield from self._failures()
        yield "This is not a pass."

    def _doubt(self, check: Check, *, is_first: bool) -> Iterator[str]:
        clauses = self.comparison.verdict.reason.split("; ")
        advice = [each for each in clauses if "decide it" in each or "too coarse" in each]
        if check.p is None:
            more = percent(max(check.high or 1, 0), 2).replace("%", " percentage points")
            yield f"It could still fail up to {more} more often; {costs.allowance(check)}."
        elif check.low is None and check.high is None:
            yield f"{self.comparison.arm} has too few connections to judge p{check.p:g}."
        elif is_first:
            yield from self._cost(check)
        else:
            yield f"But it {costs.cost(check, self.metric)}, and {costs.allowance(check)}."
        yield from (f"{capitalised(each)}." for each in advice)

    def _fallbacks(self) -> Iterator[str]:
        if (rate := self.arms[0].fallback_rate or 0) > _OFTEN:
            yield (
                f"For {percent(rate)} of the connections of {self.comparison.arm}, the target "
                "does not offer this group, and they fell back to another."
            )

    def _like_for_like(self) -> Iterator[str]:
        if matched := self.comparison.matched:
            fields = joined([field_words(each) for each in matched.fields])
            is_partial = set(matched.fields) - {*matched.failure_fields, "resumed"}
            if is_partial and any(each.p is None for each in self.comparison.verdict.checks):
                figures = "the times correct for that, but the failure rates cannot in full"
            else:
                figures = "these figures correct for that"
            yield f"The two ran on a different mix of {fields}; {figures}."

    def _failures(self) -> Iterator[str]:
        ours, theirs = self.arms
        verdict = self.comparison.verdict
        if verdict.failures == "over_budget" or (ours.failure_rate or 0) > _OFTEN:
            rate = percent(ours.failure_rate or 0, 2)
            yield f"In all, {rate} of {ours.arm} failed: {commonest_cause(self.causes)}"
        elif all(each.p is not None for each in verdict.checks) and verdict.checks:
            yield "This rests on time alone, since failures were not fully observed."
        elif ours.failures or theirs.failures:
            rates = [percent(each.failure_rate or 0, 2) for each in self.arms]
            yield f"Of its connections {rates[0]} failed, and {rates[1]} of the baseline."
        else:
            yield "No handshake failed."

    def _next_step(self) -> str:
        verdict = self.comparison.verdict
        if verdict.decision == "within_budget" and self.segments_over:
            return (
                f"It is over budget in {counted(self.segments_over, 'segment')}, so hold the "
                "rollout there. If the arms' shares differ by segment, name that field in --match."
            )
        if verdict.decision == "within_budget":
            return "By this budget, it can ship."
        if verdict.code in ("hotspots", "path_over_budget"):
            return "Hold the rollout, or leave those connections out of it."
        return "Hold the rollout."


def _also(names: Sequence[str], preposition: str = "on ") -> Iterator[str]:
    if names:
        more = len(names) - _MOST_NAMED
        listed = [*names[:_MOST_NAMED], *([f"{more:,} more"] if more > 0 else [])]
        yield f"It is also over budget {preposition}{joined(listed)}."
