"""The verdict: one ordered table of objections, of which the first that applies decides.

It serves the whole of a segment, and also each of its slices.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

from pqmeter_analysis.decisions.checks import Ruling, Terms, judge, undecided, worst
from pqmeter_analysis.decisions.evidence import Evidence
from pqmeter_analysis.decisions.ranking import harm
from pqmeter_analysis.model.note import note
from pqmeter_analysis.model.paths import path_name
from pqmeter_analysis.model.report import Decision
from pqmeter_analysis.model.terms import PATH, TIME
from pqmeter_analysis.planning.design import MANY_CLIENTS
from pqmeter_analysis.planning.planner import LARGE_PATH
from pqmeter_analysis.planning.weighing import MOST_ALONE
from pqmeter_analysis.summaries.counts import Counts
from pqmeter_analysis.summaries.plan import ComparisonPlan

NEARLY_EVERYONE = 0.9

_LEAST_SHARED = 0.1


@dataclass(frozen=True, kw_only=True)
class Facts:
    """What is known only of a whole segment. `counts` are by the names of the two arms."""

    counts: dict[str, Counts] = field(default_factory=dict)
    unknown_arm: int = 0
    fewest_clients: int = MANY_CLIENTS
    has_other_clients: bool = False
    is_blind: bool = False


@dataclass(frozen=True, kw_only=True)
class Case:
    """One slice, with all that bears on it. `share` is of its segment's connections."""

    arm: str
    plan: ComparisonPlan
    evidence: Evidence
    terms: Terms
    share: float = 1
    facts: Facts = Facts()
    paths: Sequence["Case"] = ()
    hotspots: Sequence["Case"] = ()
    rest: "Case | None" = None

    @cached_property
    def figures(self) -> Ruling:
        """What the figures alone would say."""
        fair, overlap = self.evidence.fair, self.evidence.plan.overlap
        if fair is None or overlap.alone > 0.5 or overlap.shared < _LEAST_SHARED:
            share = max(overlap.alone, 1 - overlap.shared) if fair else 1
            return undecided(
                note("no_like", share=share, fields=self.plan.imbalance.adjusted or (TIME,))
            )
        return judge(fair, self.terms)

    @cached_property
    def ruling(self) -> Ruling:
        for objection in OBJECTIONS:
            if found := objection.test(self):
                return _ruling(self, objection, found if isinstance(found, dict) else {})
        return self.figures

    @property
    def hotspot_share(self) -> float:
        return min(sum(each.share for each in self.hotspots), 1)


class Objection(NamedTuple):
    """Its `test` returns something true if it applies: the values for its words, if it has any.

    Without a code, it takes that of the figures. With `hides_figures`, they mean nothing.
    """

    decision: Decision
    code: str
    test: Callable[[Case], Any]
    hides_figures: bool = False


def _ruling(case: Case, objection: Objection, values: dict[str, Any]) -> Ruling:
    if not objection.code:
        return case.figures
    within: Ruling | None = values.pop("within", None)
    parts: list[Ruling] = values.pop("parts", [within] if within else [])
    ruling = undecided(note(objection.code, **values))
    if parts:
        ruling = replace(
            ruling, time=worst(p.time for p in parts), failures=worst(p.failures for p in parts)
        )
    return replace(
        ruling,
        decision=objection.decision,
        checks=() if objection.hides_figures else case.figures.checks,
        within=within,
        growth=values.get("growth", within.growth if within else math.inf),
    )


def _refused(case: Case) -> Any:
    return next(
        ({"arm": n} for n, c in case.facts.counts.items() if c.share(no_common_group=True) == 1),
        None,
    )


def _all_zero(case: Case) -> bool:
    return any(
        len(each.cells["high"]) and not each.cells["high"].any() for each in case.evidence.sums
    )


def _few_clients(case: Case) -> Any:
    fewest = case.facts.fewest_clients
    return fewest < MANY_CLIENTS and {
        "clients": fewest,
        "enough": MANY_CLIENTS,
        "growth": MANY_CLIENTS / max(fewest, 1),
    }


def _paths_over(case: Case) -> Any:
    over = [each for each in case.paths if each.ruling.decision == "over_budget"]
    if not (over and case.plan.lists_paths):
        return None
    first = max(over, key=lambda each: harm(each.ruling.checks))
    parts = [each.ruling for each in over]
    return {
        "path": _name(first),
        "over": len(over),
        "paths": len(case.paths),
        "within": first.ruling,
        "parts": parts,
    }


def _hotspots_over(case: Case) -> Any:
    counts = case.hotspot_share > case.terms.budget.hotspot_share
    if not (counts or any(each.evidence.plan.is_decisive for each in case.hotspots)):
        return None
    parts = [each.ruling for each in case.hotspots]
    return {
        "count": len(parts),
        "share": case.hotspot_share,
        "within": parts[0],
        "parts": [*parts, case.figures],
    }


def _only_hotspots_over(case: Case) -> Any:
    others_pay = case.rest is None or case.rest.ruling.decision == "over_budget"
    return not others_pay and case.hotspot_share < NEARLY_EVERYONE and _hotspots_over(case)


def _failures_confounded(case: Case) -> Any:
    """The arms differ in a field that failures lack, by enough to turn the figures' verdict.

    The baseline's failures may lie anywhere in that field. On the arm's mix, its rate could thus
    be its own times any of the `mix_ratios` (Cornfield's bound). Resumption is settled by a
    handshake that succeeds, so it cannot sort the failures.
    """
    imbalance, figures, budget = case.plan.imbalance, case.figures, case.terms.budget
    lacked = [n for n in imbalance.adjusted if n not in (*imbalance.seen_in_failures, "resumed")]
    check = next((each for each in figures.checks if each.p is None), None)
    if not (lacked and check and check.baseline) or check.low is None or check.high is None:
        return None
    least, most = imbalance.mix_ratios
    if figures.decision == "within_budget":
        return check.high + (1 - least) * check.baseline > budget.failure_rate and {
            "fields": lacked
        }
    # Failures rank as slow, so they alone may have put a percentile over the budget.
    theirs, ours = (each.successes("fair") for each in case.evidence.sums)
    is_slow = (
        ours
        and theirs
        and any(
            ours.percentile(limit.p) - theirs.percentile(limit.p)
            > limit.allowed_ns(theirs.percentile(limit.p))
            for limit, own in zip(budget.time, figures.checks, strict=False)
            if own.decision == "over_budget"
        )
    )
    could_turn = check.low - (most - 1) * check.baseline <= budget.failure_rate
    return check.decision == "over_budget" and could_turn and not is_slow and {"fields": lacked}


def _ended_on(ending: str, most: float | None = None) -> Callable[[Case], Any]:
    """An arm that ended on other groups than it offered did not measure what it names."""

    def test(case: Case) -> Any:
        allowed = case.terms.budget.fallback_rate
        shares = {name: each.share(ending=ending) or 0 for name, each in case.facts.counts.items()}
        if ending == "classical" and not shares:
            shares = {case.arm: case.evidence.plan.fallback_rate}
        over = (
            {"arm": n, "share": s, "allowed": allowed}
            for n, s in shares.items()
            if s > (most or allowed)
        )
        return next(over, None)

    return test


def _unknown_arm(case: Case) -> Any:
    """Failures that showed no arm could all be this one's."""
    unknown, fair = case.facts.unknown_arm, case.evidence.fair
    if not (unknown and fair):
        return None
    more = fair.added_failures + unknown / (unknown + case.facts.counts[case.arm].weighing())
    share = unknown / (unknown + sum(each.weighing() for each in case.facts.counts.values()))
    return more > case.terms.budget.failure_rate and {"share": share, "arm": case.arm}


def _broke_resumption(case: Case) -> bool:
    """The arm may have broken resumption, and weighing would excuse what that costs."""
    is_assigned = case.plan.design is not None and case.plan.design.assigned_by != "clients"
    return is_assigned and "resumed" in case.plan.imbalance.adjusted and _passes_only_weighed(case)


def _set_a_label(case: Case) -> Any:
    """The same for a label such as `retried`."""
    passing = case.plan.design.passing if case.plan.design else ()
    labels = [each for each in case.plan.imbalance.adjusted if each in passing]
    return labels and _passes_only_weighed(case) and {"fields": labels}


def _passes_only_weighed(case: Case) -> bool:
    pooled = case.evidence.pooled
    if not pooled or case.figures.decision != "within_budget":
        return False
    return judge(pooled, case.terms).decision != "within_budget"


def _paths_settle_the_time(case: Case) -> bool:
    """A pooled percentile can fall into the gap between two paths, where no amount of data
    settles it. If every path is within the budget, so is any mix of them.
    """
    is_covered = case.plan.lists_paths and sum(each.share for each in case.paths) > 0.99
    in_time = all(each.ruling.time == "within_budget" for each in case.paths)
    return is_covered and in_time and case.figures.why.code == "interval_crosses_budget"


def _every_path_within(case: Case) -> Any:
    parts = [each.ruling for each in case.paths]
    is_within = all(each.decision == "within_budget" for each in parts)
    return is_within and _paths_settle_the_time(case) and {"paths": len(parts), "parts": parts}


def _path_in_doubt(case: Case) -> Any:
    doubts = [each for each in case.paths if each.ruling.decision != "within_budget"]
    if case.figures.decision == "within_budget":
        doubts = [each for each in doubts if each.share > LARGE_PATH * (1 + 1e-9)]
    elif not (case.figures.time == "undecided" and _paths_settle_the_time(case)):
        return None
    last = max(doubts, key=lambda each: each.ruling.growth, default=None)
    return last and {"path": _name(last), "share": last.share, "within": last.ruling}


def _some_alone(case: Case) -> Any:
    share = case.evidence.plan.overlap.alone
    return share > MOST_ALONE and {
        "fields": case.plan.imbalance.adjusted or (PATH,),
        "share": share,
    }


def _fails_alone(case: Case) -> Any:
    fails = case.evidence.plan.overlap.failed_alone > case.terms.budget.failure_rate
    return fails and {"fields": case.plan.imbalance.adjusted or (PATH,)}


def _left_unmatched(case: Case) -> Any:
    return (fields := case.plan.imbalance.withholding) and {"fields": fields}


def _on_other_paths(case: Case) -> bool:
    return bool(case.facts.counts) and PATH in case.plan.imbalance.one_sided


def _confounded_without_hotspots(case: Case) -> Any:
    return not case.hotspots and _failures_confounded(case)


def _name(path: Case) -> str:
    return path_name(**path.evidence.plan.where)


OBJECTIONS = (
    # There is nothing to judge.
    Objection("undecided", "group_not_offered", _refused, True),
    Objection("undecided", "zero_durations", _all_zero, True),
    Objection("undecided", "few_clients", _few_clients, True),
    Objection("undecided", "observational", lambda c: c.facts.is_blind, True),
    Objection("undecided", "other_clients", lambda c: c.facts.has_other_clients, True),
    Objection("undecided", "other_times", lambda c: TIME in c.plan.imbalance.one_sided, True),
    Objection("undecided", "", lambda c: not c.figures.checks),
    # Someone is over budget.
    Objection("over_budget", "path_over_budget", _paths_over),
    Objection("undecided", "other_paths", _on_other_paths, True),
    Objection("over_budget", "hotspots", _only_hotspots_over),
    Objection("undecided", "failures_confounded", _confounded_without_hotspots),
    Objection("over_budget", "", lambda c: c.figures.decision == "over_budget"),
    Objection("over_budget", "hotspots", _hotspots_over),
    # The figures are not enough for a pass.
    Objection("undecided", "failures_confounded", _failures_confounded),
    Objection("undecided", "fallbacks", _ended_on("classical")),
    Objection("undecided", "server_preferred_hybrid", _ended_on("post_quantum")),
    Objection("undecided", "fallbacks", _ended_on("other", most=0.5)),
    Objection("undecided", "unknown_arm", _unknown_arm),
    Objection("undecided", "some_without_like", _some_alone),
    Objection("undecided", "failures_without_like", _fails_alone),
    Objection("undecided", "confounded", _left_unmatched),
    Objection("undecided", "resumption_differs", _broke_resumption),
    Objection("undecided", "label_differs", _set_a_label),
    Objection("within_budget", "every_path_within_budget", _every_path_within),
    Objection("undecided", "path_undecided", _path_in_doubt),
)
"""Where none applies, the figures decide."""
