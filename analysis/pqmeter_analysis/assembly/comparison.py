"""The comparison of one arm with the baseline, in one segment."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property

import polars as pl

from pqmeter_analysis.assembly.figures import differences, failure_difference, plain_difference
from pqmeter_analysis.assembly.per_client import per_client
from pqmeter_analysis.decisions.checks import undecided
from pqmeter_analysis.decisions.verdict import Case
from pqmeter_analysis.model.note import Note
from pqmeter_analysis.model.paths import path_name
from pqmeter_analysis.model.report import (
    Comparison,
    Crossover,
    Difference,
    Estimate,
    EveryoneElse,
    Hotspot,
    Matched,
    Needs,
    Path,
    Search,
    Verdict,
)
from pqmeter_analysis.model.terms import PATH, PERIOD
from pqmeter_analysis.model.units import finite, milliseconds, rounded_up
from pqmeter_analysis.statistics.confidence import Confidence
from pqmeter_analysis.statistics.crossover import SEARCHED, find_reversals
from pqmeter_analysis.statistics.estimates import Pair
from pqmeter_analysis.statistics.percentile import count_needed
from pqmeter_analysis.statistics.thresholds import CURVE
from pqmeter_analysis.summaries.clients import Clients
from pqmeter_analysis.summaries.plan import Medians, Slice
from pqmeter_analysis.summaries.summaries import Summaries
from pqmeter_analysis.wording.names import spelled
from pqmeter_analysis.wording.reasons import reason, verdict


@dataclass(frozen=True)
class ComparisonBuilder:
    """`comparisons` counts those of the whole report, over which false crossovers are held."""

    summaries: Summaries
    case: Case
    names: tuple[str, str]
    comparisons: int

    def build(self) -> Comparison:
        case, plan, options = self.case, self.case.plan, self.summaries.options
        pair, confidence, is_fair = _shown(case), case.terms.confidence, bool(case.ruling.checks)
        drawn = [p for p in CURVE if pair and pair.rows >= count_needed(p)]
        curve = tuple(d for d in differences(pair, drawn, confidence) if d.status == "ok")
        crossovers = self._crossovers(pair) if pair and is_fair else ()
        theirs, ours = (each.successes("lossless") for each in case.evidence.sums)
        both = plan.arm, self.summaries.plan.baseline
        trips = [
            self.summaries.plan.medians.get((plan.segment, a), Medians()).round_trips for a in both
        ]
        return Comparison(
            arm=self.names[0],
            baseline=self.names[1],
            differences=self._differences(case),
            curve=curve,
            crossovers=crossovers,
            hidden_reversal=_hidden_reversal(curve) if is_fair and not crossovers else None,
            failure_difference=failure_difference(pair, confidence, case.ruling.checks),
            extra_round_trips=None
            if trips[0] is None or trips[1] is None
            else finite(trips[0] - trips[1]),
            without_loss=tuple(
                plain_difference(ours, theirs, p)
                for p in options.percentiles
                if pair and ours and theirs
            ),
            per_client=per_client(
                self._minima,
                options.percentiles,
                confidence,
                seed=options.seed,
                step_ns=plan.whole.step_ns,
            ),
            paths=self._paths(),
            matched=self._matched(),
            hotspots=tuple(map(self._hotspot, case.hotspots)),
            everyone_else=self._everyone_else(case.rest) if case.rest else None,
            search=Search(
                values=plan.searched,
                hotspot_share=finite(case.hotspot_share) or 0,
                thin_share=finite(plan.thin_share) or 0,
            ),
            verdict=self._verdict(case),
        )

    @cached_property
    def _clients(self) -> Clients:
        return self.summaries.clients.get(self.case.plan.segment, Clients())

    @cached_property
    def _minima(self) -> tuple[pl.DataFrame, int] | None:
        return self._clients.minima(self.case.plan.arm)

    def _differences(self, case: Case) -> tuple[Difference, ...]:
        ps = self.summaries.options.percentiles
        return differences(_shown(case), ps, case.terms.confidence, case.ruling.checks)

    def _verdict(self, case: Case) -> Verdict:
        ruling, plan, pooled = case.ruling, case.plan, case.evidence.pooled
        rows = pooled.rows if pooled else 0
        sample = self.summaries.sample
        more = ruling.growth * (sample.records / sample.of if sample else 1) - 1
        # More connections of the arm alone, after a ramp, would decide nothing.
        if (
            ruling.decision != "undecided"
            or not 0 < more < math.inf
            or (plan.window and plan.window.times)
        ):
            return verdict(ruling)
        design, rate = plan.design, case.evidence.plan.recent_rate_per_s
        needs_clients = case.evidence.plan.units.kind == "clients" and not (
            design and design.assigned_by in ("probes", "lab")
        )
        clients = min(self._clients.by_arm[a] for a in (plan.arm, self.summaries.plan.baseline))
        needs = Needs(
            connections=rounded_up(more * rows * (sample.of / sample.records if sample else 1)),
            clients=rounded_up(more * clients * case.share) if needs_clients else 0,
            seconds=rounded_up(more / rate) if rate else None,
        )
        return verdict(ruling, needs)

    def _everyone_else(self, rest: Case) -> EveryoneElse:
        return EveryoneElse(
            share=finite(rest.share) or 0,
            differences=self._differences(rest),
            verdict=self._verdict(rest),
        )

    def _matched(self) -> Matched | None:
        plan, evidence = self.case.plan, self.case.evidence
        if not plan.imbalance.adjusted:
            return None
        since, until = (plan.window and plan.window.times) or (None, None)
        share = (1 - evidence.plan.overlap.alone) * (plan.window.share if plan.window else 1)
        return Matched(
            fields=plan.imbalance.adjusted,
            failure_fields=plan.imbalance.seen_in_failures,
            share=finite(share * bool(evidence.fair)) or 0,
            unmatched_differences=differences(
                evidence.pooled, self.summaries.options.percentiles, self.case.terms.confidence
            ),
            since=since,
            until=until,
        )

    def _crossovers(self, pair: Pair) -> tuple[Crossover, ...]:
        reversals = find_reversals(
            pair.arm.replicates,
            pair.baseline.replicates,
            self.case.plan.whole.crossover_thresholds,
            error_rate=2
            * self.case.terms.confidence.shared_among(self.comparisons).tail_of_one_look,
        )
        return tuple(
            Crossover(
                percentile=round(each.percentile, 3),
                low=round(each.low, 3),
                high=round(each.high, 3),
                faster_above=self.names[not each.arm_faster_above],
                size=milliseconds(each.size),
            )
            for each in reversals
        )

    def _paths(self) -> tuple[Path, ...]:
        whole, plan = self.case, self.case.plan
        if not plan.lists_paths:
            return ()
        least = dict(self._minima[0]["path", "difference_ns"].iter_rows()) if self._minima else {}
        keys = self.summaries.plan.factors[PATH].keys

        def path(own: Slice, case: Case) -> Path:
            if not whole.ruling.checks and whole.ruling.why.code != "no_like":
                case = replace(case, facts=whole.facts)
            return Path(
                **own.where,
                resampling=case.evidence.plan.units.kind,
                differences=self._differences(case),
                failure_difference=failure_difference(
                    _shown(case), case.terms.confidence, case.ruling.checks
                ),
                minimum_difference=milliseconds(least.get(keys[own.level - 1])),
                verdict=self._verdict(case),
            )

        return tuple(map(path, plan.paths, whole.paths or [replace(whole, hotspots=(), rest=None)]))

    def _hotspot(self, case: Case) -> Hotspot:
        own = case.evidence.plan
        factor = self.summaries.plan.factors[own.factor]
        if own.factor == PERIOD:
            start = datetime.fromtimestamp(factor.keys[own.level - 1] * factor.period_us / 1e6, UTC)
            value = f"{start:%Y-%m-%dT%H:%M:%SZ}"
        elif own.factor == PATH:
            value = path_name(**own.where)
        else:
            value = spelled(own.where[own.factor])
        return Hotspot(
            field=own.factor,
            value=value,
            where=tuple(f"{name}={spelled(each)}" for name, each in own.where.items()),
            period_s=factor.period_us // 10**6 or None,
            share=finite(case.share) or 0,
            differences=self._differences(case),
            checks=case.ruling.checks,
            reason=reason(case.ruling),
        )


def _shown(case: Case) -> Pair | None:
    """Arms that hardly overlap get no figure."""
    return case.evidence.fair if case.figures.checks else None


def without_rows(names: tuple[str, str], percentiles: Sequence[float], why: Note) -> Comparison:
    return Comparison(
        arm=names[0],
        baseline=names[1],
        differences=differences(None, percentiles, Confidence()),
        curve=(),
        crossovers=(),
        hidden_reversal=None,
        failure_difference=Estimate(value=None),
        extra_round_trips=None,
        without_loss=(),
        per_client=None,
        paths=(),
        matched=None,
        hotspots=(),
        everyone_else=None,
        search=Search(values=0, hotspot_share=0, thin_share=1),
        verdict=verdict(undecided(why)),
    )


def _hidden_reversal(curve: Sequence[Difference]) -> float | None:
    """A reversal needs each arm to lead somewhere, so the smaller possible lead bounds it."""
    unbounded = float("inf")
    curve = [each for each in curve if SEARCHED[0] <= each.p <= SEARCHED[-1]]
    behind = [unbounded if each.high is None else each.high for each in curve]
    ahead = [unbounded if each.low is None else -each.low for each in curve]
    return finite(max(min(max(behind), max(ahead)), 0)) if curve else None
