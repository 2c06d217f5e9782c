"""One segment of the report: its arms, and their comparisons with the baseline."""

import math

import numpy as np

from pqmeter_analysis.assembly.arms import bar_edges, describe_arm
from pqmeter_analysis.assembly.comparison import ComparisonBuilder, without_rows
from pqmeter_analysis.assembly.figures import percentile
from pqmeter_analysis.decisions.judging import case_of, confidence_for, evidence_of
from pqmeter_analysis.model.note import note
from pqmeter_analysis.model.report import Arm, Comparison, Resampling, Segment
from pqmeter_analysis.statistics.arrays import Floats
from pqmeter_analysis.statistics.estimates import Estimates
from pqmeter_analysis.summaries.clients import Clients
from pqmeter_analysis.summaries.contents import WHOLE, SegmentKey
from pqmeter_analysis.summaries.counts import Counts
from pqmeter_analysis.summaries.plan import Medians
from pqmeter_analysis.summaries.summaries import Summaries


class SegmentBuilder:
    """`comparisons` counts those of the whole report, over which false crossovers are held."""

    def __init__(self, summaries: Summaries, key: SegmentKey, *, comparisons: int) -> None:
        self._all, self._key, self._comparisons = summaries, key, comparisons
        self._counts = summaries.contents.counts.get(key, {})
        self._clients = summaries.clients.get(key, Clients())
        plans = filter(None, (summaries.plan.find(key, arm) for arm in self._counts))
        # The largest comparison gives the baseline's own figures, and says what was resampled.
        largest_last = sorted(
            plans, key=lambda p: (bool(p.design), self._counts[p.arm].count(), p.arm)
        )
        self._evidence = {
            each.arm: evidence_of(summaries, each, each.whole) for each in largest_last
        }
        self._estimates: dict[int, Estimates] = {}
        self._resampling: Resampling = "connections"
        for arm, evidence in self._evidence.items():
            measured = zip((summaries.plan.baseline, arm), evidence.measured, strict=True)
            self._estimates |= {number: own for number, own in measured if own}
            self._resampling = evidence.plan.units.kind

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
        if self._resampling == "time_blocks":
            sums = list(self._evidence.values())[-1].sums
            return len(np.unique(np.concatenate([each.weights["unit"] for each in sums])))
        if self._resampling == "clients":
            return self._clients.total
        return sum(each.distribution.count for each in self._estimates.values())

    def _arm(self, arm: int, edges: Floats) -> Arm:
        estimates, clients = self._estimates.get(arm), self._clients.by_arm[arm]
        confidence = confidence_for(self._all, estimates.distribution.count if estimates else 0)
        drawn = clients if self._resampling == "clients" and clients else math.inf
        return describe_arm(
            self._all.contents.arms[arm],
            self._counts.get(arm, Counts()),
            estimates.distribution if estimates else None,
            sizes=self._all.sizes.get(self._key, {}).get(arm, Counts()),
            medians=self._all.plan.medians.get((self._key, arm), Medians()),
            clients=clients,
            percentiles=tuple(
                percentile(estimates, p, confidence, clients=drawn)
                for p in self._all.options.percentiles
            ),
            edges=edges,
        )

    def _compare(self, arm: int) -> Comparison:
        arms, plan = self._all.contents.arms, self._all.plan.find(self._key, arm)
        names = arms[arm].name, arms[self._all.plan.baseline].name
        if not (plan and plan.design and self._evidence[arm].pooled):
            why = note("not_sampled" if arm in self._counts else "set_aside")
            return without_rows(names, self._all.options.percentiles, why)
        case = case_of(self._all, plan, self._evidence[arm])
        return ComparisonBuilder(self._all, case, names, self._comparisons).build()
