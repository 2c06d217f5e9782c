"""Gathers what bears on one comparison into a case for the verdict."""

from dataclasses import replace

from pqmeter_analysis.decisions.checks import Terms
from pqmeter_analysis.decisions.evidence import Evidence
from pqmeter_analysis.decisions.ranking import harm
from pqmeter_analysis.decisions.verdict import Case, Facts
from pqmeter_analysis.planning.design import MANY_CLIENTS
from pqmeter_analysis.statistics.confidence import Confidence
from pqmeter_analysis.statistics.thresholds import CURVE
from pqmeter_analysis.summaries.clients import Clients
from pqmeter_analysis.summaries.plan import ComparisonPlan, Slice
from pqmeter_analysis.summaries.summaries import Summaries


def confidence_for(summaries: Summaries, rows: int) -> Confidence:
    tightest = summaries.options.sequential
    return Confidence(progress=rows / tightest if tightest and rows else None)


def evidence_of(summaries: Summaries, plan: ComparisonPlan, part: Slice) -> Evidence:
    options, rates = summaries.options, []
    ps = {*options.percentiles, *(limit.p for limit in options.limits.time)}
    if part is plan.whole:
        ps.update(CURVE)
        if summaries.sample and plan.design and not plan.outcomes.tables:
            counts = summaries.contents.counts[plan.segment]
            rates = [
                counts[arm].share(failed=True) or 0 for arm in (summaries.plan.baseline, plan.arm)
            ]
    sums = summaries.sums.slices[part]
    return Evidence.of(part, sums, sorted(ps), seed=options.seed, exact_failure_rates=rates)


def case_of(summaries: Summaries, plan: ComparisonPlan, whole: Evidence) -> Case:
    case = _bare(summaries, plan, whole)
    paths = [
        _part(summaries, case, each, plan.path_count) for each in plan.paths if plan.path_count > 1
    ]
    suspects = (_part(summaries, case, each) for each in plan.suspects)
    hotspots = [each for each in suspects if each.ruling.decision == "over_budget"]
    case = replace(
        case,
        facts=_facts(summaries, plan),
        paths=paths,
        hotspots=sorted(hotspots, key=lambda each: -harm(each.ruling.checks)),
        rest=_part(summaries, case, plan.rest) if plan.rest and hotspots else None,
    )
    return case if case.ruling.checks else replace(case, hotspots=(), rest=None)


def unconfirmed_suspects(summaries: Summaries) -> set[Slice]:
    """Those that are not over budget on all their rows, where others of their comparison are."""
    found = set()
    for plan in (each for each in summaries.plan.comparisons if len(each.suspects) > 1):
        case = _bare(summaries, plan, evidence_of(summaries, plan, plan.whole))
        own = {
            s for s in plan.suspects if _part(summaries, case, s).ruling.decision != "over_budget"
        }
        found |= own if len(own) < len(plan.suspects) else set()
    return found


def _bare(summaries: Summaries, plan: ComparisonPlan, whole: Evidence) -> Case:
    terms = Terms(
        budget=summaries.options.limits,
        failures_observed=summaries.contents.sees_failures(plan.segment),
        confidence=confidence_for(summaries, whole.pooled.rows if whole.pooled else 0),
    )
    return Case(arm=summaries.contents.arms[plan.arm].name, plan=plan, evidence=whole, terms=terms)


def _part(summaries: Summaries, whole: Case, part: Slice, tests: int = 1) -> Case:
    evidence = evidence_of(summaries, whole.plan, part)
    observed = whole.terms.failures_observed and part.sees_failures
    terms = replace(whole.terms, failures_observed=observed, tests=tests)
    return replace(
        whole, evidence=evidence, terms=terms, share=evidence.weight / whole.evidence.weight
    )


def _facts(summaries: Summaries, plan: ComparisonPlan) -> Facts:
    contents, both = summaries.contents, (plan.arm, summaries.plan.baseline)
    counts, clients = contents.counts[plan.segment], summaries.clients.get(plan.segment, Clients())
    by_clients = plan.whole.units.kind == "clients"
    is_blind = summaries.plan.observational and not summaries.plan.has_round_trips
    unknown = (own for arm, own in counts.items() if not contents.is_assigned(arm))
    return Facts(
        counts={contents.arms[arm].name: counts[arm] for arm in both},
        unknown_arm=sum(each.weighing(failed=True, without_tls=False) for each in unknown),
        fewest_clients=min(clients.by_arm[arm] for arm in both) if by_clients else MANY_CLIENTS,
        has_other_clients=by_clients
        and not plan.imbalance.adjusted
        and clients.one_arm_has_only_some(*both),
        is_blind=is_blind
        and not (plan.design and plan.design.clients_use_both)
        and summaries.options.matched_fields != (),
    )
