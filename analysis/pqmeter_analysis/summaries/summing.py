"""Sums a page of connections as a plan says. The pages' sums add up to those of the whole."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from pqmeter_analysis.model.terms import PERIOD
from pqmeter_analysis.statistics.arrays import Integers, members, numbered
from pqmeter_analysis.summaries.adding import added
from pqmeter_analysis.summaries.plan import Part, Plan, SegmentPlan, Selector
from pqmeter_analysis.summaries.rows import Rows
from pqmeter_analysis.summaries.strata import StratumCounts, Weights
from pqmeter_analysis.summaries.tally import OUTCOME_BINS, MatchedTally, Tally


@dataclass(frozen=True)
class Stage:
    """One of a comparison's two matchings: of its successes' times, or of its outcomes."""

    part: Part
    arm: int
    of_outcomes: bool


@dataclass(frozen=True)
class Tallies:
    """`plain` is by part and arm. `matched` is by stage and side: the baseline's is 0."""

    plain: Mapping[tuple[Part, int], Tally] = field(default_factory=dict)
    matched: Mapping[tuple[Stage, int], MatchedTally] = field(default_factory=dict)
    rows: int = 0

    def __add__(self, other: "Tallies") -> "Tallies":
        return Tallies(
            added(self.plain, other.plain),
            added(self.matched, other.matched),
            self.rows + other.rows,
        )


def count_strata(plan: Plan, page: Rows) -> dict[Stage, StratumCounts]:
    counts = {}
    for part, rows in _parts(plan, page):
        for arm, likeness in part.likeness.items():
            if matching := likeness.matching:
                pair = rows.where((rows.arm == arm) | (rows.arm == plan.baseline))
                stages = (pair.successes, matching.successes), (pair, matching.outcomes)
                for of_outcomes, (own, strata) in enumerate(stages):
                    stage = Stage(part, arm, bool(of_outcomes))
                    counts[stage] = StratumCounts.of(own, strata, arm=arm)
    return counts


def weights_of(counts: Mapping[Stage, StratumCounts]) -> dict[Stage, Weights]:
    return {
        stage: own.weights(pool_rows=matching.pool_rows)
        for stage, own in counts.items()
        if (matching := stage.part.likeness[stage.arm].matching) and len(own.keys)
    }


def tally(plan: Plan, weights: Mapping[Stage, Weights], page: Rows) -> Tallies:
    plain, matched = {}, {}
    for part, rows in _parts(plan, page):
        arms = {arm: own for arm, own in rows.by_arm.items() if arm in part.bins}
        for arm, own in arms.items():
            plain[part, arm] = Tally.of(own, part.bins[arm], part.units)
        for arm, likeness in part.likeness.items():
            if not (matching := likeness.matching):
                continue
            for side, each in enumerate((plan.baseline, arm)):
                if each not in arms:
                    continue
                stages = (
                    (arms[each].successes, matching.bins[side], matching.successes),
                    (arms[each], OUTCOME_BINS, matching.outcomes),
                )
                for of_outcomes, (own, bins, strata) in enumerate(stages):
                    stage = Stage(part, arm, bool(of_outcomes))
                    if stage in weights and (
                        sums := MatchedTally.of(
                            own, bins, part.units, strata, weights[stage], side=side
                        )
                    ):
                        matched[stage, side] = sums
    return Tallies(plain, matched, len(page))


def values_of(rows: Rows, name: str, period_us: int = 0) -> tuple[Integers, Integers]:
    """The keys of a field's values, and each connection's place among them."""
    if name == PERIOD:
        return numbered(rows.time_us // period_us * period_us)
    coded = rows.coded(name)
    return coded.keys, coded.codes


def selected(rows: Rows, selectors: set[Selector]) -> Iterator[tuple[Selector, Rows]]:
    """The connections of each selector that has any."""
    by_field: dict[tuple[str, int], dict[int, list[Selector]]] = defaultdict(dict)
    for each in selectors:
        by_field[each.field, each.period_us].setdefault(each.key, []).append(each)
    for (name, period_us), wanted in by_field.items():
        keys, codes = values_of(rows, name, period_us)
        is_wanted = np.isin(keys, np.array(list(wanted), dtype=keys.dtype))
        places = np.flatnonzero(is_wanted[codes])
        for code, own in members(codes[places]):
            part = rows.take(places[own])
            for each in wanted[int(keys[code])]:
                yield each, part if each.with_failures else part.successes


def _parts(plan: Plan, page: Rows) -> Iterator[tuple[Part, Rows]]:
    for breakdown in dict.fromkeys(at for at, _ in plan.segments):
        segments = [(0, page)] if breakdown is None else page.split(page.segment(breakdown))
        for number, rows in segments:
            if segment := plan.segments.get((breakdown, number)):
                yield from _within(segment, rows)


def _within(segment: SegmentPlan, rows: Rows) -> Iterator[tuple[Part, Rows]]:
    yield segment.part, rows
    parts: dict[Selector, list[Part]] = defaultdict(list)
    for part in segment.parts():
        if part.selector:
            parts[part.selector].append(part)
    for selector, own in selected(rows, set(parts)):
        yield from ((part, own) for part in dict.fromkeys(parts[selector]))
