"""One segment of the report: its arms, and their comparisons with the baseline."""

import math

import numpy as np

from pqmeter_analysis.assembly.arms import bar_edges, describe_arm
from pqmeter_analysis.assembly.comparison import ComparisonBuilder, without_rows
from pqmeter_analysis.assembly.figures import percentile
from pqmeter_analysis.decisions.checks import Terms
from pqmeter_analysis.decisions.evidence import Evidence
from pqmeter_analysis.decisions.fairness import Fairness
from pqmeter_analysis.decisions.verdict import Judge
from pqmeter_analysis.model.note import note
from pqmeter_analysis.model.report import Arm, Comparison, Resampling, Segment
from pqmeter_analysis.statistics.arrays import Floats
from pqmeter_analysis.statistics.confidence import Confidence
from pqmeter_analysis.summaries.clients import Clients
from pqmeter_analysis.summaries.contents import WHOLE, SegmentKey
from pqmeter_analysis.summaries.counts import Counts
from pqmeter_analysis.summaries.plan import Medians
from pqmeter_analysis.summaries.summaries import Summaries


class SegmentBuilder:
    """`comparisons` counts those of the whole report, over which false crossovers are held."""

    def __init__(
        self, summaries: Summaries, key: SegmentKey, *, failures_observed: bool, comparisons: int
    ) -> None:
        self._all, self._key = summaries, key
        self._failures_observed, self._comparisons = failures_observed, comparisons
        self._counts = summaries.contents.counts.get(key, {})
        self._clients = summaries.clients.get(key, Clients())
        self._plan = summaries.plan.segments.get(key)
        self._evidence = Evidence(summaries, key) if self._plan else None
        self._estimates = self._evidence.arms if self._evidence else {}
        self._resampling: Resampling = self._plan.part.units.kind if self._plan else "connections"

    def build(self) -> Segment:
        contents, baseline = self._all.contents, self._all.plan.baseline
        # Among all connections, an arm whose rows were all set aside must not vanish.
        shown = self._counts if self._key != WHOLE and self._counts else range(len(contents.arms))
        edges = bar_edges([each.distribution for each in self._estimates.values()])
        breakdown = None if self._key[0] is None else contents.breakdowns[self._key[0]]
        return Segment(
            segment=dict(zip(breakdown.fields, breakdown.segments[self._key[1]], strict=True))
            if breakdown
            else {},
            resampling=self._resampling,
            units=self._units(),
            arms=tuple(
                self._arm(arm, edges) for arm in sorted(shown, key=lambda a: (a != baseline, a))
            ),
            comparisons=tuple(
                self._compare(arm)
                for arm in sorted(shown)
                if arm != baseline and baseline in self._counts and contents.is_assigned(arm)
            ),
        )

    def _units(self) -> int:
        if not self._plan:
            return 0
        tallies = [self._all.tallies.plain[self._plan.part, arm] for arm in self._estimates]
        if self._resampling == "time_blocks":
            weights = [each.by_unit.sum(axis=1) for each in tallies if each.by_unit is not None]
            return int(np.count_nonzero(np.sum(weights, axis=0)))
        if self._resampling == "clients":
            return self._clients.total
        return sum(each.histogram.distribution.count for each in tallies)

    def _confidence(self, rows: int) -> Confidence:
        tightest = self._all.options.sequential
        return Confidence(progress=rows / tightest if tightest and rows else None)

    def _medians(self, arm: int) -> Medians:
        return self._plan.medians.get(arm, Medians()) if self._plan else Medians()

    def _arm(self, arm: int, edges: Floats) -> Arm:
        estimates, clients = self._estimates.get(arm), self._clients.by_arm[arm]
        confidence = self._confidence(estimates.distribution.count if estimates else 0)
        drawn = clients if self._resampling == "clients" and clients else math.inf
        return describe_arm(
            self._all.contents.arms[arm],
            self._counts.get(arm, Counts()),
            estimates.distribution if estimates else None,
            sizes=self._all.sizes.get(self._key, {}).get(arm, Counts()),
            medians=self._medians(arm),
            clients=clients,
            percentiles=tuple(
                percentile(estimates, p, confidence, clients=drawn)
                for p in self._all.options.percentiles
            ),
            edges=edges,
        )

    def _compare(self, arm: int) -> Comparison:
        options, arms, baseline = (
            self._all.options,
            self._all.contents.arms,
            self._all.plan.baseline,
        )
        names = arms[arm].name, arms[baseline].name
        if not (self._plan and self._evidence and arm in self._plan.comparisons):
            why = note("not_sampled" if arm in self._counts else "set_aside")
            return without_rows(names, options.percentiles, why)
        compared = self._evidence.compare(self._plan.part, arm)
        confidence = self._confidence(compared.pooled.rows)
        judge = Judge(
            evidence=self._evidence,
            fairness=Fairness(self._all, self._counts, self._clients),
            plan=self._plan.comparisons[arm],
            arm=arm,
            terms=Terms(
                budget=options.limits,
                failures_observed=self._failures_observed,
                confidence=confidence,
            ),
        )
        builder = ComparisonBuilder(
            arm=arm,
            names=names,
            options=options,
            confidence=confidence,
            plan=judge.plan,
            minima=self._clients.minima.get(arm),
            round_trips=(self._medians(arm).round_trips, self._medians(baseline).round_trips),
            comparisons=self._comparisons,
        )
        return builder.build(judge.decide(compared))
