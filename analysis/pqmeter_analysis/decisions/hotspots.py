"""Tests the suspects, and holds the chance of a false hotspot over all that were searched."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from pqmeter_analysis.decisions.checks import Ruling, Terms
from pqmeter_analysis.decisions.evidence import Compared, Evidence
from pqmeter_analysis.decisions.fairness import judge_fairly
from pqmeter_analysis.model.report import Check
from pqmeter_analysis.statistics.bootstrap import unseen_share
from pqmeter_analysis.summaries.plan import ComparisonPlan, Suspect


@dataclass(frozen=True)
class Confirmed:
    suspect: Suspect
    compared: Compared
    ruling: Ruling


def find_hotspots(
    evidence: Evidence, plan: ComparisonPlan, arm: int, terms: Terms
) -> list[Confirmed]:
    """Holm's steps: each hotspot that is found leaves one test fewer to share the error among.

    The worst comes first.
    """
    found: dict[int, Confirmed] = {}
    for at, suspect in enumerate(plan.suspects):
        causes = suspect.explained_by
        if arm not in suspect.part.likeness or 2 * sum(n in found for n in causes) > len(causes):
            continue
        compared = evidence.compare(suspect.part, arm)
        own = replace(_terms_for(compared, terms), tests=plan.searched - len(found))
        if not own.budget.time:
            continue
        ruling = judge_fairly(compared, own, assigned=False)
        if ruling.decision == "over_budget":
            found[at] = Confirmed(suspect, compared, ruling)
    return sorted(found.values(), key=lambda each: -harm(each.ruling.checks))


def share_of(hotspots: Sequence[Confirmed]) -> float:
    """Of the connections, those in any hotspot, or a little less where hotspots overlap."""
    causes = [each.suspect for each in hotspots if not each.suspect.explained_by]
    by_field: dict[str, float] = {}
    for each in hotspots:
        if selector := each.suspect.part.selector:
            by_field[selector.field] = by_field.get(selector.field, 0) + each.suspect.share
    return min(max(sum(each.own_share for each in causes), *by_field.values(), 0), 1)


def harm(checks: Sequence[Check]) -> float:
    """How many times the budget a part costs, in its worst term that is over."""
    return max(map(times_the_budget, (c for c in checks if c.decision == "over_budget")), default=0)


def times_the_budget(check: Check) -> float:
    """An infinite time counts for nothing here, since the check on failures has its size."""
    if check.value is None:
        return 0
    return check.value / check.allowed if check.allowed else math.copysign(math.inf, check.value)


def _terms_for(compared: Compared, terms: Terms) -> Terms:
    """Where each client used one arm, a percentile needs clients beyond it in both."""
    if not (compared.part.units.kind == "clients" and compared.likeness.keeps_to_one_arm):
        return terms
    unseen = unseen_share(max(min(compared.part.clients.values()), 1))
    time = tuple(each for each in terms.budget.time if min(each.p, 100 - each.p) >= 100 * unseen)
    return replace(terms, budget=replace(terms.budget, time=time))
