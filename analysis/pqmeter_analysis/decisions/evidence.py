"""From a slice's sums to estimates that can be judged."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from pqmeter_analysis.model.terms import UNITS
from pqmeter_analysis.statistics.arrays import Floats, table
from pqmeter_analysis.statistics.bootstrap import Replicates, draw_unit_counts
from pqmeter_analysis.statistics.distribution import Distribution
from pqmeter_analysis.statistics.estimates import Estimates, Pair, effective_rows
from pqmeter_analysis.statistics.reweighing import matched_replicates, reweighed
from pqmeter_analysis.summaries.plan import Slice
from pqmeter_analysis.summaries.sums import SideSums


@dataclass(frozen=True, kw_only=True)
class Evidence:
    """`measured` has the baseline and the arm as they are, and `fair` has them like for like.

    `exact_failure_rates` are those of all the records, where the sums are of a sample.
    """

    plan: Slice
    sums: tuple[SideSums, SideSums]
    measured: tuple[Estimates | None, Estimates | None]
    pooled: Pair | None
    fair: Pair | None

    @classmethod
    def of(
        cls,
        plan: Slice,
        sums: tuple[SideSums, SideSums],
        ps: Sequence[float],
        *,
        seed: int,
        exact_failure_rates: Sequence[float] = (),
    ) -> "Evidence":
        counts = draw_unit_counts(seed)
        theirs, ours = (
            _measured(own, plan.thresholds[side], ps, counts) for side, own in enumerate(sums)
        )
        pooled = fair = None
        if theirs and ours:
            pooled = fair = Pair(ours, theirs, plan.step_ns)
            if all(each.successes("fair") for each in sums):
                fair = Pair(
                    _fair(plan, sums, 1, ps, counts), _fair(plan, sums, 0, ps, counts), plan.step_ns
                )
            elif all(each.successes("plain") for each in sums):
                fair = None
        if fair and exact_failure_rates:
            rates = exact_failure_rates
            fair = Pair(
                replace(fair.arm, failure_rate=rates[1]),
                replace(fair.baseline, failure_rate=rates[0]),
                plan.step_ns,
            )
        return cls(plan=plan, sums=sums, measured=(theirs, ours), pooled=pooled, fair=fair)

    @property
    def weight(self) -> float:
        return sum(float(each.weights["plain"].sum()) for each in self.sums)


def _measured(
    sums: SideSums, thresholds: Floats, ps: Sequence[float], unit_counts: Floats
) -> Estimates | None:
    if not len(sums.weights["rows"]):
        return None
    outcomes = sums.outcomes("plain")
    distribution = sums.with_failures("plain", outcomes)
    by_unit = sums.by_unit("plain", thresholds)
    by_unit[:, -1] = outcomes[:, 1]
    return Estimates(
        distribution=distribution,
        resample=lambda: Replicates.of_units(distribution, thresholds, by_unit, unit_counts),
        ps=ps,
        failure_rate=distribution.failure_rate,
        effective_rows=effective_rows(
            outcomes.sum(axis=0), sums.outcomes("plain_square").sum(axis=0)
        ),
    )


def _fair(
    plan: Slice,
    sums: tuple[SideSums, SideSums],
    side: int,
    ps: Sequence[float],
    unit_counts: Floats,
) -> Estimates:
    own, thresholds, outcomes = sums[side], plan.thresholds[side], sums[side].outcomes("outcome")
    distribution: Distribution = own.with_failures("fair", outcomes)

    def resample() -> Replicates:
        shape = UNITS, len(plan.shapes[side])
        held = [
            table(e.weights["unit"], e.weights["stratum"], e.weights["fair"], shape) for e in sums
        ]
        for each in held:
            each[:, 0] = 0
        by_unit = own.by_unit("fair", thresholds)
        successes = reweighed(by_unit, plan.shapes[side], held[side], held[1 - side])
        sizes = by_unit.sum(axis=1)
        return matched_replicates(distribution, thresholds, successes, outcomes, sizes, unit_counts)

    return Estimates(
        distribution=distribution,
        resample=resample,
        ps=ps,
        failure_rate=distribution.failure_rate,
        effective_rows=effective_rows(
            outcomes.sum(axis=0), own.outcomes("outcome_square").sum(axis=0)
        ),
    )
