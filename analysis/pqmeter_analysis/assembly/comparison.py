"""The comparison of one arm with the baseline, in one segment."""

from collections.abc import Sequence
from dataclasses import dataclass

from pqmeter_analysis.assembly.figures import differences, failure_difference, plain_difference
from pqmeter_analysis.assembly.per_client import per_client
from pqmeter_analysis.decisions.checks import undecided
from pqmeter_analysis.decisions.hotspots import Confirmed, share_of
from pqmeter_analysis.decisions.verdict import Judged, JudgedPath
from pqmeter_analysis.model.note import Note
from pqmeter_analysis.model.options import ReportOptions
from pqmeter_analysis.model.report import (
    Comparison,
    Crossover,
    Difference,
    Estimate,
    Hotspot,
    Matched,
    Path,
    Search,
)
from pqmeter_analysis.model.units import finite, milliseconds
from pqmeter_analysis.statistics.confidence import Confidence
from pqmeter_analysis.statistics.crossover import SEARCHED, find_reversals
from pqmeter_analysis.statistics.percentile import count_needed
from pqmeter_analysis.statistics.thresholds import CURVE
from pqmeter_analysis.summaries.clients import Minima
from pqmeter_analysis.summaries.plan import ComparisonPlan
from pqmeter_analysis.wording.reasons import reason, verdict


@dataclass(frozen=True, kw_only=True)
class ComparisonBuilder:
    """`comparisons` counts those of the whole report, over which false crossovers are held."""

    arm: int
    names: tuple[str, str]
    options: ReportOptions
    confidence: Confidence
    plan: ComparisonPlan
    minima: Minima | None
    round_trips: tuple[float | None, float | None]
    comparisons: int

    def build(self, judged: Judged) -> Comparison:
        compared, ps, checks = judged.compared, self.options.percentiles, judged.ruling.checks
        pair = compared.fair
        drawn = [p for p in CURVE if pair and pair.rows >= count_needed(p)]
        curve = tuple(d for d in differences(pair, drawn, self.confidence) if d.status == "ok")
        crossovers = self._crossovers(judged) if judged.is_fair else ()
        ours, theirs = [each.without_loss for each in compared.histograms or ()] or (None, None)
        trips = self.round_trips
        return Comparison(
            arm=self.names[0],
            baseline=self.names[1],
            differences=differences(pair, ps, self.confidence, checks),
            curve=curve,
            crossovers=crossovers,
            hidden_reversal=_hidden_reversal(curve) if judged.is_fair and not crossovers else None,
            failure_difference=failure_difference(pair, self.confidence, checks),
            extra_round_trips=None
            if trips[0] is None or trips[1] is None
            else finite(trips[0] - trips[1]),
            without_loss=tuple(plain_difference(ours, theirs, p) for p in ps if ours and theirs),
            per_client=per_client(
                self.minima,
                ps,
                self.confidence,
                seed=self.options.seed,
                step_ns=compared.pooled.step_ns,
            ),
            paths=self._paths(judged.paths),
            matched=self._matched(judged),
            hotspots=tuple(map(self._hotspot, judged.hotspots)),
            search=Search(
                values=self.plan.searched,
                hotspot_share=finite(share_of(judged.hotspots)) or 0,
                thin_share=finite(self.plan.thin_share) or 0,
            ),
            verdict=verdict(judged.ruling),
        )

    def _matched(self, judged: Judged) -> Matched | None:
        compared = judged.compared
        if not (matching := compared.likeness.matching):
            return None
        pooled = differences(compared.pooled, self.options.percentiles, self.confidence)
        return Matched(
            fields=matching.successes.fields,
            failure_fields=matching.outcomes.fields,
            share=finite(compared.share) or 0,
            unmatched_differences=pooled,
        )

    def _crossovers(self, judged: Judged) -> tuple[Crossover, ...]:
        compared, matching = judged.compared, judged.compared.likeness.matching
        thresholds = (
            matching.crossover_thresholds
            if matching
            else compared.part.crossover_thresholds[self.arm]
        )
        if compared.fair is None or not len(thresholds):
            return ()
        reversals = find_reversals(
            compared.fair.arm.replicates,
            compared.fair.baseline.replicates,
            thresholds,
            error_rate=2 * self.confidence.shared_among(self.comparisons).tail_of_one_look,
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

    def _paths(self, paths: Sequence[JudgedPath]) -> tuple[Path, ...]:
        least: dict[int, int] = {}
        if self.minima and paths:
            least = dict(
                zip(self.minima.path.tolist(), self.minima.difference_ns.tolist(), strict=True)
            )
        ps = self.options.percentiles
        return tuple(
            Path(
                client=each.plan.client,
                target=each.plan.target,
                ip_version=each.plan.ip_version,
                resampling=each.plan.part.units.kind,
                differences=differences(
                    each.compared.fair, ps, self.confidence, each.ruling.checks
                ),
                failure_difference=failure_difference(
                    each.compared.fair, self.confidence, each.ruling.checks
                ),
                minimum_difference=milliseconds(least.get(each.plan.key)),
                verdict=verdict(each.ruling),
            )
            for each in paths
        )

    def _hotspot(self, found: Confirmed) -> Hotspot:
        selector, checks = found.suspect.part.selector, found.ruling.checks
        assert selector is not None
        ps = self.options.percentiles
        return Hotspot(
            field=selector.field,
            value=found.suspect.value,
            where=found.suspect.where,
            period_s=selector.period_us // 10**6 or None,
            share=finite(found.suspect.share) or 0,
            differences=differences(found.compared.fair, ps, self.confidence, checks),
            checks=checks,
            reason=reason(found.ruling),
        )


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
