"""The verdict on one arm in one segment: the whole, its hotspots and its paths together."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from pqmeter_analysis.decisions.checks import BEST_FIRST, Ruling, Terms, undecided, worst
from pqmeter_analysis.decisions.evidence import Compared, Evidence
from pqmeter_analysis.decisions.fairness import Fairness, judge_fairly
from pqmeter_analysis.decisions.hotspots import Confirmed, find_hotspots, harm, share_of
from pqmeter_analysis.model.note import note
from pqmeter_analysis.model.paths import path_name
from pqmeter_analysis.planning.paths import LARGE_PATH
from pqmeter_analysis.summaries.plan import ComparisonPlan, PathPlan

_NEARLY_ALL = 0.99
_WIDESPREAD = 0.4  # Hotspots that hold more are no longer the news, if the whole is over too.


@dataclass(frozen=True)
class JudgedPath:
    plan: PathPlan
    compared: Compared
    ruling: Ruling


@dataclass(frozen=True, kw_only=True)
class Judged:
    """`paths` are those that the report lists. `is_fair` says that the whole's figures mean
    what they seem to.
    """

    compared: Compared
    ruling: Ruling
    is_fair: bool
    paths: Sequence[JudgedPath] = ()
    hotspots: Sequence[Confirmed] = ()


@dataclass(frozen=True, kw_only=True)
class Judge:
    evidence: Evidence
    fairness: Fairness
    plan: ComparisonPlan
    arm: int
    terms: Terms

    def decide(self, compared: Compared) -> Judged:
        objection = self.fairness.of_the_data(self.arm, compared)
        listed = [self._path(each) for each in self.plan.paths if self.plan.lists_paths]
        if objection:
            ruling = undecided(objection)
            listed = [replace(each, ruling=ruling) for each in listed]
            return Judged(compared=compared, ruling=ruling, is_fair=False, paths=listed)
        pooling = self.fairness.of_pooling(self.arm, compared)
        whole = undecided(pooling) if pooling else self._judge(compared, self.terms)
        hotspots = [] if pooling else find_hotspots(self.evidence, self.plan, self.arm, self.terms)
        ruling = whole
        if whole.why.code != "no_like":
            ruling = self._over_budget(whole, listed, hotspots) or self._not_over(whole, listed)
        if ruling.decision != "over_budget" and (
            unmeasured := self.fairness.of_the_groups(self.arm)
        ):
            ruling = ruling.withheld(unmeasured)
        return Judged(
            compared=compared,
            ruling=replace(ruling, checks=whole.checks),
            is_fair=bool(whole.checks),
            paths=listed,
            hotspots=hotspots,
        )

    @property
    def _matching_is_off(self) -> bool:
        return self.fairness.summaries.options.matched_fields == ()

    def _judge(self, compared: Compared, terms: Terms) -> Ruling:
        terms = replace(terms, by_clients=compared.part.units.kind == "clients")
        return judge_fairly(
            compared, terms, assigned=not self.fairness.summaries.plan.observational
        )

    def _path(self, path: PathPlan) -> JudgedPath:
        compared = self.evidence.compare(path.part, self.arm)
        has_failures = path.part.selector is None or path.part.selector.with_failures
        observed = self.terms.failures_observed and has_failures
        terms = replace(self.terms, tests=self.plan.path_count, failures_observed=observed)
        ruling = self._judge(compared, terms)
        allowed = self.terms.budget.fallback_rate
        if self._matching_is_off and compared.likeness.covers_other_times:
            ruling = undecided(note("other_times"))
        elif ruling.decision != "over_budget" and path.fallback_rate > allowed:
            name = self.fairness.summaries.contents.arms[self.arm].name
            why = note("fallbacks", arm=name, share=path.fallback_rate, allowed=allowed)
            ruling = ruling.withheld(why)
        return JudgedPath(path, compared, ruling)

    def _over_budget(
        self, whole: Ruling, paths: Sequence[JudgedPath], hotspots: Sequence[Confirmed]
    ) -> Ruling | None:
        over = [each for each in paths if each.ruling.decision == "over_budget"]
        if self._matching_is_off and paths:
            whole = undecided(whole.why)  # Unmatched, a pooled figure of few paths decides nothing.
        share = share_of(hotspots)
        counts = share > self.terms.budget.hotspot_share or any(
            h.suspect.decisive for h in hotspots
        )
        parts = [*(each.ruling for each in over), *(each.ruling for each in hotspots if counts)]
        if over and self.plan.path_count == 1:
            return over[0].ruling
        if whole.decision == "over_budget" and not over and (not parts or share > _WIDESPREAD):
            return whole
        if not parts:
            return None
        if over:
            first = max(over, key=lambda each: harm(each.ruling.checks))
            why = note("path_over_budget", path=_name(first.plan), over=len(over), paths=len(paths))
            within = first.ruling
        else:
            why, within = note("hotspots", count=len(hotspots), share=share), hotspots[0].ruling
        rulings = [*parts, *([whole] if whole.checks else [])]
        return Ruling(
            decision="over_budget",
            time=worst(each.time for each in rulings),
            failures=worst(each.failures for each in rulings),
            why=why,
            within=within,
        )

    def _not_over(self, whole: Ruling, listed: Sequence[JudgedPath]) -> Ruling:
        if self._matching_is_off and self.plan.lists_paths:
            return self._by_paths_alone(listed)
        # A pooled percentile can fall into the gap between two paths, where no amount of data
        # settles it. If every path is within the budget, so is any mix of them.
        is_covered = sum(each.plan.share for each in listed) > _NEARLY_ALL
        in_time = len(listed) > 1 and all(each.ruling.time == "within_budget" for each in listed)
        if is_covered and in_time and whole.why.code == "interval_crosses_budget":
            doubts = [each for each in listed if each.ruling.decision != "within_budget"]
            if not doubts:
                failures = worst(each.ruling.failures for each in listed)
                why = note("every_path_within_budget", paths=len(listed))
                return Ruling(
                    decision="within_budget", time="within_budget", failures=failures, why=why
                )
            if whole.time == "undecided":
                return _held_back_by(doubts[0])
        if whole.decision != "within_budget" or self.plan.path_count == 1:
            return whole
        large = (each for each in self.plan.paths if each.share > LARGE_PATH * (1 + 1e-9))
        judged = {each.plan.key: each for each in listed}
        for path in large:
            own = judged.get(path.key) or self._path(path)
            if own.ruling.decision != "within_budget":
                return _held_back_by(own)
        return whole

    def _by_paths_alone(self, listed: Sequence[JudgedPath]) -> Ruling:
        """Without matching, the worst path stands for all."""
        compared = sum(each.compared.pooled.arm.distribution.count for each in listed)
        if 2 * compared < self.evidence.arms[self.arm].distribution.count:
            return undecided(note("other_paths"))
        last = max(listed, key=lambda each: BEST_FIRST.index(each.ruling.decision))
        is_held = len(listed) > 1 and last.ruling.decision != "within_budget"
        return _held_back_by(last) if is_held else last.ruling


def _held_back_by(path: JudgedPath) -> Ruling:
    why = note("path_undecided", path=_name(path.plan), share=path.plan.share)
    own = path.ruling if path.ruling.decision == "undecided" else undecided(why)
    return replace(own, why=why, within=path.ruling)


def _name(path: PathPlan) -> str:
    return path_name(path.client, path.target, path.ip_version)
