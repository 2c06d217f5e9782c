"""Makes the plan of a report from a first look at its connections."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from pqmeter_analysis.model.options import ReportOptions
from pqmeter_analysis.model.report import Value, Values
from pqmeter_analysis.model.terms import (
    ABSENT,
    CLIENT,
    KEM_OPERATIONS,
    MAX_LISTED_PATHS,
    PATH,
    PERIOD,
    ROUND_TRIP,
)
from pqmeter_analysis.planning.baseline import choose_baseline
from pqmeter_analysis.planning.design import design_of
from pqmeter_analysis.planning.search import ENOUGH_ROWS, Search
from pqmeter_analysis.planning.slices import plan_slice, units_of
from pqmeter_analysis.planning.weighing import Weighing
from pqmeter_analysis.statistics.arrays import Integers, members, summed
from pqmeter_analysis.statistics.confidence import Confidence
from pqmeter_analysis.summaries.contents import WHOLE, Contents, SegmentKey
from pqmeter_analysis.summaries.look import Look
from pqmeter_analysis.summaries.plan import ComparisonPlan, Medians, Plan, Slice
from pqmeter_analysis.summaries.sums import Residuals

LARGE_PATH = 0.02
"""A path that holds more of the connections must itself be within budget, for the whole to be."""

EXACT_ROWS = 250_000

# Cells are as fine as the first look fills them, and under 0.1% wide. From _FULL_CELLS rows on,
# 0.4% will do, since a percentile is interpolated among the many rows within its cell.
_ROWS_A_CELL, _FULL_CELLS = 25, 5_000_000
_SETTING = ("vantage", "target", "lab_link", "lab_chain")
_MOST_NAMED = 8


class Planner:
    """`look` is a fair sample of the `rows` that will be summed, or all of them.

    `checkpoint` is called between segments, and may raise to end the work.
    """

    def __init__(
        self,
        look: Look,
        contents: Contents,
        options: ReportOptions,
        *,
        rows: int,
        checkpoint: Callable[[], None] = lambda: None,
    ) -> None:
        self._contents, self._options, self._growth = contents, options, rows / max(len(look), 1)
        self._baseline, _ = choose_baseline(contents, options.baseline)
        self._ps = sorted({*options.percentiles, *(limit.p for limit in options.limits.time)})
        self._weighings: dict[tuple[SegmentKey, int], Weighing] = {}
        self._listed: Counter[tuple[int | None, int]] = Counter()
        comparisons, medians = [], dict[tuple[SegmentKey, int], Medians]()
        for key, own in _segments(look, contents):
            checkpoint()
            arms = dict(members(own["arm"]))
            medians |= {(key, arm): _medians(own.take(places)) for arm, places in arms.items()}
            others = [arm for arm in arms if arm != self._baseline] or [self._baseline]
            comparisons += [self._comparison(key, arm, own) for arm in others]
        clients = summed(look.levels(CLIENT), look.weight * (look["client_key"] != 0), 2)[1:]
        self.plan = Plan(
            baseline=self._baseline,
            comparisons=comparisons,
            factors=look.factors,
            precision=52 if rows <= EXACT_ROWS else _precision(look["duration_ns"], rows),
            medians=medians,
            observational=bool(look["unassigned"].any()),
            has_round_trips=bool(len(look) and look.is_missing(ROUND_TRIP).mean() < 0.5),
            smoothed_round_trips=bool(look["smoothed_rtt"].any()),
            timed=look.is_timed,
            names_every_client=bool(look["client_key"].all()),
            largest_client_share=float(clients.max() / max(look.weight.sum(), 1)),
            setting={name: _values(look, name) for name in _SETTING if name in look.factors},
        )

    def refine(self, residuals: Residuals) -> None:
        """Fits the models to all the rows, given the sums of their residuals."""

        def refined(at: int, plan: ComparisonPlan) -> ComparisonPlan:
            if not (own := self._weighings.get((plan.segment, plan.arm))):
                return plan
            times, outcomes = (
                own.times.model(residuals, at, "times"),
                own.outcomes.model(residuals, at, "outcomes"),
            )
            return replace(plan, times=times, outcomes=outcomes)

        self.plan = replace(
            self.plan, comparisons=[refined(*each) for each in enumerate(self.plan.comparisons)]
        )

    def drop(self, suspects: Collection[Slice]) -> None:
        """Gives the connections of suspects that did not hold up back to the others."""

        def without(plan: ComparisonPlan) -> ComparisonPlan:
            kept = [(each.factor, each.level) for each in plan.suspects if each not in suspects]
            return plan if len(kept) == len(plan.suspects) else self._with_suspects(plan, kept)

        self.plan = replace(self.plan, comparisons=list(map(without, self.plan.comparisons)))

    def _comparison(self, key: SegmentKey, arm: int, segment: Look) -> ComparisonPlan:
        rows = segment.take((segment["arm"] == arm) | (segment["arm"] == self._baseline))
        in_arm, everyone = rows["arm"] != self._baseline, np.arange(len(rows))
        weighing = None
        if 0 < in_arm.sum() < len(rows) and self._contents.is_assigned(arm):
            whole = self._weighings.get((WHOLE, arm))
            design = (
                whole.design if whole else design_of(rows, in_arm, self._contents, self._options)
            )
            weighing = self._weighings[key, arm] = Weighing.of(
                rows, in_arm, design, self._options, whole
            )
        units = units_of(rows, in_arm)
        plan = ComparisonPlan(
            segment=key,
            arm=arm,
            whole=plan_slice(
                rows, in_arm, weighing, everyone, self._ps, units=units, is_whole=True
            ),
        )
        if not weighing:
            return plan
        tightest = self._options.sequential
        confidence = Confidence(
            progress=tightest and self._growth * min(in_arm.sum(), (~in_arm).sum()) / tightest
        )
        search = Search(
            weighing,
            self._options.limits,
            confidence,
            by_clients=units.kind == "clients",
            step_ns=plan.whole.step_ns,
        )
        plan = replace(
            plan,
            design=weighing.design,
            times=weighing.times.model(),
            outcomes=weighing.outcomes.model(),
            window=weighing.window,
            imbalance=weighing.imbalance,
            searched=search.searched,
        )
        return self._with_suspects(self._with_paths(plan), search.suspects())

    def _with_paths(self, plan: ComparisonPlan) -> ComparisonPlan:
        """All paths where clients are few and there is room, and else the large ones."""
        weighing = self._weighings[plan.segment, plan.arm]
        rows, in_arm, levels = weighing.rows, weighing.in_arm, weighing.rows.levels(PATH)
        counted = ~(rows.failed & rows.is_missing(PATH) & rows.failures_lack(PATH))
        fewest = np.minimum(*(summed(levels, own & counted) for own in (in_arm, ~in_arm)))
        shares = summed(levels, rows.weight * counted) / max((rows.weight * counted).sum(), 1)
        count, room = (
            int(np.count_nonzero(shares)),
            MAX_LISTED_PATHS - self._listed[plan.segment[0], plan.arm],
        )
        listed = plan.whole.units.kind != "clients" and count <= max(room, 1)
        is_chosen = (fewest > 0) & (listed | (shares > LARGE_PATH))
        paths = [
            self._slice(plan, own, PATH, level)
            for level, own in members(levels * is_chosen[levels])
            if level
        ]
        paths.sort(key=lambda each: [(value is not None, value) for value in each.where.values()])
        self._listed[plan.segment[0], plan.arm] += len(paths) * listed
        thin = float(
            shares[
                (fewest * self._growth < ENOUGH_ROWS)
                | (fewest == 0)
                | (np.arange(len(shares)) == 0)
            ].sum()
        )
        return replace(plan, paths=paths, lists_paths=listed, path_count=count, thin_share=thin)

    def _with_suspects(self, plan: ComparisonPlan, found: list[tuple[str, int]]) -> ComparisonPlan:
        rows, suspects = self._weighings[plan.segment, plan.arm].rows, []
        left = np.ones(len(rows), dtype=bool)
        for name, level in found:
            own = np.flatnonzero(left & (rows.levels(name) == level))
            suspects.append(self._slice(plan, own, name, level))
            left[own] = False
        rest = self._slice(plan, np.flatnonzero(left), "", 0) if found and left.any() else None
        return replace(plan, suspects=suspects, rest=rest)

    def _slice(self, plan: ComparisonPlan, places: Integers, factor: str, level: int) -> Slice:
        weighing = self._weighings[plan.segment, plan.arm]
        rows, many = weighing.rows.take(places), plan.whole.units.kind == "clients"
        facts: dict[str, Any] = {"factor": factor, "level": level}
        if factor:
            names = {PERIOD: (), PATH: (CLIENT, "target", "ip_version")}.get(factor, (factor,))
            # A probe's path that is over decides the verdict, however few its connections are.
            is_measured = not many and factor in (PATH, CLIENT, "target", "ip_version")
            facts |= {
                "where": {name: rows.first(name) for name in names},
                "sees_failures": plan.path_count == 1 or not weighing.rows.failures_lack(factor),
                "is_decisive": is_measured
                or (
                    factor in (PATH, CLIENT, *_SETTING, "ip_version")
                    and rows["is_probe"].mean() > 0.5
                ),
            }
        units = units_of(rows, weighing.in_arm[places], among_many_clients=many)
        return plan_slice(
            weighing.rows, weighing.in_arm, weighing, places, self._ps, units=units, **facts
        )


def _segments(look: Look, contents: Contents) -> Iterator[tuple[SegmentKey, Look]]:
    if len(look):
        yield WHOLE, look
        for at in range(len(contents.breakdowns)):
            yield from (((at, n), look.take(own)) for n, own in members(look[f"segment_{at}"]))


def _precision(durations: Integers, rows: int) -> int:
    bits, most = durations.astype(np.float64).view(np.int64), len(durations) // _ROWS_A_CELL
    least, most = (8, most // 3) if rows >= _FULL_CELLS else (10, most)
    fine = (p for p in range(24, least, -1) if np.count_nonzero(np.diff(bits >> (52 - p))) < most)
    return next(fine, least)


def _values(look: Look, name: str) -> Values:
    known: list[Value] = [key for key in look.factors[name].keys if key is not None]
    return Values(count=len(known), commonest=tuple(sorted(map(str, known[:_MOST_NAMED]))))


def _medians(rows: Look) -> Medians:
    def median(name: str) -> float | None:
        values = rows[name][rows[name] != ABSENT]
        return float(np.quantile(values, 0.5, method="inverted_cdf")) if len(values) else None

    kem = {name: median(f"{name}_ns") for name in KEM_OPERATIONS}
    return Medians({name: ns for name, ns in kem.items() if ns is not None}, median("round_trips"))
