"""From a part's sums to estimates that can be judged."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from pqmeter_analysis.model.terms import FAILED
from pqmeter_analysis.statistics.arrays import Floats
from pqmeter_analysis.statistics.bootstrap import Replicates, draw_unit_counts
from pqmeter_analysis.statistics.distribution import Distribution
from pqmeter_analysis.statistics.estimates import Estimates, Pair
from pqmeter_analysis.statistics.reweighing import matched_replicates, reweighed
from pqmeter_analysis.statistics.thresholds import CURVE
from pqmeter_analysis.summaries.contents import SegmentKey
from pqmeter_analysis.summaries.histogram import Histogram
from pqmeter_analysis.summaries.plan import Likeness, Matching, Part
from pqmeter_analysis.summaries.summaries import Summaries
from pqmeter_analysis.summaries.summing import Stage
from pqmeter_analysis.summaries.tally import MatchedTally

_FINE_STEP_NS = 1000  # No budget is small enough for a microsecond to matter.


@dataclass(frozen=True, kw_only=True)
class Compared:
    """An arm beside the baseline, in one part.

    `fair` is the like-for-like pair where the arms were matched, and else the `pooled` one. It is
    None if no connection found its like. `share` is of the arm's, those that did.
    `unmatched_failure_rate` is the share of the arm that failed where there is no baseline,
    beyond the baseline's own rate. `mix_ratios` are those of `StratumCounts`.
    """

    part: Part
    likeness: Likeness
    pooled: Pair
    fair: Pair | None
    histograms: tuple[Histogram, Histogram] | None
    share: float = 1
    unmatched_failure_rate: float = 0
    mix_ratios: tuple[float, float] = (1, 1)


class Evidence:
    """The estimates of one segment, and of the parts within it."""

    def __init__(self, summaries: Summaries, key: SegmentKey) -> None:
        self._all = summaries
        self._key = key
        self._whole = summaries.plan.segments[key].part
        options = summaries.options
        self._ps = sorted({*options.percentiles, *(limit.p for limit in options.limits.time)})

    @cached_property
    def arms(self) -> dict[int, Estimates]:
        """Those of the whole segment."""
        return {arm: self._plain(self._whole, arm) for arm in self._whole.bins}

    def compare(self, part: Part, arm: int) -> Compared:
        baseline, likeness = self._all.plan.baseline, part.likeness[arm]
        step_ns = max(part.step_ns[arm], part.step_ns[baseline])
        step_ns = step_ns if step_ns > _FINE_STEP_NS else 0
        ours, theirs = (
            self.arms[each] if part is self._whole else self._plain(part, each)
            for each in (arm, baseline)
        )
        pooled = Pair(ours, theirs, step_ns)
        plain = self._all.tallies.plain
        histograms = plain[part, arm].histogram, plain[part, baseline].histogram
        found = Compared(
            part=part, likeness=likeness, pooled=pooled, fair=pooled, histograms=histograms
        )
        return self._like_for_like(found, arm, likeness.matching) if likeness.matching else found

    def _percentiles(self, part: Part) -> list[float]:
        return sorted({*self._ps, *CURVE}) if part is self._whole else self._ps

    def _plain(self, part: Part, arm: int) -> Estimates:
        tally, thresholds = self._all.tallies.plain[part, arm], part.bins[arm].thresholds
        distribution, seed = tally.histogram.distribution, self._all.options.seed

        def resample() -> Replicates:
            if tally.by_unit is None:
                rng = np.random.default_rng([seed, 2, arm])
                return Replicates.of_connections(
                    distribution, thresholds, tally.histogram.square, rng
                )
            return Replicates.of_units(
                distribution, thresholds, tally.by_unit, draw_unit_counts(seed)
            )

        failure_rate = distribution.failure_rate
        if self._all.sample and part is self._whole:
            failure_rate = self._all.contents.counts[self._key][arm].share(failed=True) or 0.0
        return Estimates(
            distribution=distribution,
            resample=resample,
            ps=self._percentiles(part),
            failure_rate=failure_rate,
            effective_rows=tally.histogram.effective_rows,
        )

    def _like_for_like(self, found: Compared, arm: int, matching: Matching) -> Compared:
        stages = Stage(found.part, arm, of_outcomes=False), Stage(found.part, arm, of_outcomes=True)
        sums = self._all.tallies.matched
        if any((stage, side) not in sums for stage in stages for side in (0, 1)):
            return replace(found, fair=None, histograms=None, share=0)
        times, outcomes = ([sums[stage, side] for side in (0, 1)] for stage in stages)
        theirs, ours = (
            self._matched(found.part, matching.bins[side].thresholds, times, outcomes, side)
            for side in (0, 1)
        )
        if self._all.sample and not matching.outcomes.fields:
            ours = replace(ours, failure_rate=found.pooled.arm.failure_rate)
            theirs = replace(theirs, failure_rate=found.pooled.baseline.failure_rate)
        counts = self._all.strata[stages[1]]
        alone = counts.weight[:, 0] == 0
        beyond = counts.failed[alone, 1].sum() - theirs.failure_rate * counts.weight[alone, 1].sum()
        return replace(
            found,
            fair=Pair(ours, theirs, found.pooled.step_ns),
            histograms=(times[1].histogram, times[0].histogram),
            share=self._all.strata[stages[0]].share_matched,
            unmatched_failure_rate=float(beyond / counts.weight[:, 1].sum()),
            mix_ratios=self._all.strata[stages[0]].mix_ratios,
        )

    def _matched(
        self,
        part: Part,
        thresholds: Floats,
        times: list[MatchedTally],
        outcomes: list[MatchedTally],
        side: int,
    ) -> Estimates:
        ended = outcomes[side].histogram
        failure_rate = ended.distribution.failure_rate
        failures = int(ended.rows[ended.low == FAILED].sum())
        distribution = _with_failures(times[side].histogram.distribution, failure_rate, failures)
        successes, by_outcome = (
            reweighed(
                both[side].by_unit, both[side].by_pool, both[side].held, both[0].pull + both[1].pull
            )
            for both in (times, outcomes)
        )
        sizes = times[side].by_unit.sum(axis=1)
        unit_counts = draw_unit_counts(self._all.options.seed)
        return Estimates(
            distribution=distribution,
            resample=partial(
                matched_replicates,
                distribution,
                thresholds,
                successes,
                by_outcome,
                sizes,
                unit_counts,
            ),
            ps=self._percentiles(part),
            failure_rate=failure_rate,
            effective_rows=ended.effective_rows,
        )


def _with_failures(successes: Distribution, rate: float, rows: int) -> Distribution:
    if not rate:
        return successes
    weight = np.ceil(successes.total * rate / max(1 - rate, 1e-9))
    return Distribution(
        np.append(successes.low, np.inf),
        np.append(successes.high, np.inf),
        np.append(successes.rows, rows),
        np.append(successes.weight, weight),
    )
