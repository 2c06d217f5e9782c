"""One segment of the report: its arms, and their comparisons with the baseline."""

from collections.abc import Sequence
from dataclasses import replace

from pqmeter_analysis.arms import bar_edges, describe_arm
from pqmeter_analysis.baseline import is_assigned
from pqmeter_analysis.crossover import SEARCHED, find_reversals
from pqmeter_analysis.estimates import Estimates, Pair, plain_difference
from pqmeter_analysis.fairness import Fairness
from pqmeter_analysis.model.report import (
    Comparison,
    Crossover,
    Difference,
    Estimate,
    Path,
    Segment,
    Verdict,
)
from pqmeter_analysis.paths import combine
from pqmeter_analysis.per_client import per_client
from pqmeter_analysis.samples import CURVE, GroupSamples
from pqmeter_analysis.summaries import ALL_ARMS, PathSummary, Summaries
from pqmeter_analysis.verdict import Terms, judge, undecided
from pqmeter_analysis.wording.figures import finite, milliseconds


def compared_arms(summaries: Summaries, samples: GroupSamples) -> list[int]:
    """The arms that a group can compare with the baseline."""
    if summaries.baseline not in samples.arms:
        return []
    others = sorted(samples.arms.keys() - {summaries.baseline})
    return [arm for arm in others if is_assigned(summaries.survey, arm)]


class SegmentBuilder:
    """`comparisons` counts those of the whole report, over which false crossovers are held."""

    def __init__(
        self, summaries: Summaries, number: int, *, failures_observed: bool, comparisons: int
    ) -> None:
        self._all = summaries
        self._number = number
        self._own = summaries.segments[number]
        self._names = [arm.name for arm in summaries.survey.arms]
        self._percentiles = summaries.options.percentiles
        self._terms = Terms(budget=summaries.budget, failures_observed=failures_observed)
        self._fairness = Fairness(summaries, self._own)
        self._comparisons = comparisons
        self._estimates = self._estimate(self._own.samples, CURVE)

    def build(self) -> Segment:
        own, baseline = self._own, self._all.baseline
        # Among all connections, an arm whose rows were all set aside must not vanish.
        shown = self._estimates if self._number and self._estimates else range(len(self._names))
        edges = bar_edges([each.distribution for each in self._estimates.values()])
        arms = tuple(
            describe_arm(
                self._all.survey.arms[arm],
                own.census.where(arm=arm),
                self._estimates.get(arm),
                medians=own.medians.get(arm, {}),
                clients=own.clients.get(arm, 0),
                resampling=own.samples.resampling,
                percentiles=self._percentiles,
                edges=edges,
            )
            for arm in sorted(shown, key=lambda arm: (arm != baseline, arm))
        )
        units = {
            "clients": own.clients.get(ALL_ARMS, 0),
            "time_blocks": own.samples.blocks,
            "connections": own.census.rows,
        }
        paths = self._paths()
        return Segment(
            segment=self._all.survey.segments[self._number],
            resampling=own.samples.resampling,
            units=units[own.samples.resampling],
            arms=arms,
            comparisons=tuple(
                self._compare(arm, paths.get(arm, []))
                if arm in self._estimates
                else _without_rows(self._names[arm], self._names[baseline], self._percentiles)
                for arm in sorted(shown)
                if arm != baseline and baseline in self._estimates
                if is_assigned(self._all.survey, arm)
            ),
        )

    def _estimate(self, samples: GroupSamples, extra: Sequence[float] = ()) -> dict[int, Estimates]:
        ps = sorted({*self._percentiles, *(limit.p for limit in self._all.budget.time), *extra})
        return {
            arm: Estimates(samples.arms[arm].histogram, replicates, ps)
            for arm, replicates in samples.replicates(self._all.options.seed).items()
        }

    def _compare(self, arm: int, paths: Sequence[Path]) -> Comparison:
        baseline = self._all.baseline
        pair = Pair(self._estimates[arm], self._estimates[baseline])
        curve = tuple(d for d in map(pair.difference, CURVE) if d.status == "ok")
        is_fair = not self._fairness.of_pooling(arm)
        crossovers = self._crossovers(arm, pair) if is_fair else ()
        trips = [self._own.medians.get(each, {}).get("round_trips") for each in (arm, baseline)]
        ours, theirs = pair.arm.lossless, pair.baseline.lossless
        return Comparison(
            arm=self._names[arm],
            baseline=self._names[baseline],
            differences=tuple(map(pair.difference, self._percentiles)),
            curve=curve,
            crossovers=crossovers,
            hidden_reversal=_hidden_reversal(curve) if is_fair and not crossovers else None,
            failure_difference=pair.failure_difference(),
            extra_round_trips=None
            if trips[0] is None or trips[1] is None
            else finite(trips[0] - trips[1]),
            without_loss=tuple(
                plain_difference(ours, theirs, p) for p in self._percentiles if ours and theirs
            ),
            per_client=per_client(
                self._own.minima.filter(arm=arm), self._percentiles, seed=self._all.options.seed
            ),
            paths=tuple(paths),
            verdict=self._verdict(arm, pair, paths),
        )

    def _crossovers(self, arm: int, pair: Pair) -> tuple[Crossover, ...]:
        return tuple(
            Crossover(
                percentile=round(reversal.percentile, 3),
                low=round(reversal.low, 3),
                high=round(reversal.high, 3),
                faster_above=self._names[arm if reversal.arm_faster_above else self._all.baseline],
                size=milliseconds(reversal.size),
            )
            for reversal in find_reversals(
                pair.arm.replicates, pair.baseline.replicates, comparisons=self._comparisons
            )
        )

    def _verdict(self, arm: int, pair: Pair, paths: Sequence[Path]) -> Verdict:
        if paths:
            verdict = combine(paths)
            passes = verdict.decision == "within_budget"
            objection = self._fairness.of_paths_together(arm) if passes else None
            return undecided(objection) if objection else verdict
        if objection := self._fairness.of_segment(arm):
            return undecided(objection)
        by_clients = self._own.samples.resampling == "clients"
        return judge(pair, replace(self._terms, by_clients=by_clients))

    def _paths(self) -> dict[int, list[Path]]:
        paths: dict[int, list[Path]] = {}
        for path in self._own.paths or ():
            is_whole = path.samples is self._own.samples
            estimates = self._estimates if is_whole else self._estimate(path.samples)
            for arm in compared_arms(self._all, path.samples):
                if {arm, self._all.baseline} <= path.tallies.keys():
                    pair = Pair(estimates[arm], estimates[self._all.baseline])
                    paths.setdefault(arm, []).append(self._path(path, arm, pair))
        return paths

    def _path(self, path: PathSummary, arm: int, pair: Pair) -> Path:
        terms = replace(self._terms, paths=len(self._own.paths or ()))
        objection = self._fairness.of_path(path, arm)
        minimum = self._own.minima.filter(arm=arm, path=path.key)["difference"].to_list()
        return Path(
            client=path.tallies[arm]["client"],
            target=path.tallies[arm]["target"],
            ip_version=path.tallies[arm]["ip_version"],
            resampling=path.samples.resampling,
            differences=tuple(map(pair.difference, self._percentiles)),
            failure_difference=pair.failure_difference(),
            minimum_difference=milliseconds(minimum[0]) if minimum else None,
            verdict=undecided(objection) if objection else judge(pair, terms),
        )


def _without_rows(arm: str, baseline: str, percentiles: Sequence[float]) -> Comparison:
    return Comparison(
        arm=arm,
        baseline=baseline,
        differences=tuple(
            Difference(p=p, value=None, status="too_few", percent=None) for p in percentiles
        ),
        curve=(),
        crossovers=(),
        hidden_reversal=None,
        failure_difference=Estimate(value=None),
        extra_round_trips=None,
        without_loss=(),
        per_client=None,
        paths=(),
        verdict=undecided("all of its connections were set aside"),
    )


def _hidden_reversal(curve: Sequence[Difference]) -> float | None:
    """A reversal needs each arm to lead somewhere, so the smaller possible lead bounds it."""
    unbounded = float("inf")
    curve = [each for each in curve if SEARCHED[0] <= each.p <= SEARCHED[-1]]
    behind = [unbounded if each.high is None else each.high for each in curve]
    ahead = [unbounded if each.low is None else -each.low for each in curve]
    return finite(max(min(max(behind), max(ahead)), 0)) if curve else None
