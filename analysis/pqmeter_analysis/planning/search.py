"""Searches a comparison for hotspots, and names them one at a time against everyone else."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri, stdtrit

from pqmeter_analysis.model.budget import Budget
from pqmeter_analysis.model.terms import CLIENT, PATH, PERIOD, SEARCHED_FIELDS, TIME
from pqmeter_analysis.planning.slices import MIN_BLOCKS
from pqmeter_analysis.planning.weighing import Weighing
from pqmeter_analysis.statistics.arrays import Flags, Floats, Integers
from pqmeter_analysis.statistics.confidence import Confidence
from pqmeter_analysis.statistics.excess import Groups, clustered_variance
from pqmeter_analysis.statistics.percentile import count_needed

ENOUGH_ROWS = 20
"""A value needs so many connections in each arm to be searched."""

_MOST_SUSPECTS = 200
_MOST_ROUNDS = 12
_LEAST_BUCKETS = 10


@dataclass(frozen=True)
class _Candidate:
    factor: str
    level: int
    score: float


class Search:
    """`searched` counts the values, among which the chance of a false hotspot is shared."""

    def __init__(
        self,
        weighing: Weighing,
        budget: Budget,
        confidence: Confidence,
        *,
        by_clients: bool,
        step_ns: int,
    ) -> None:
        rows = weighing.rows
        self._weighing, self._weight, self._budget = weighing, weighing.weight, budget
        self._by_clients, self._step_ns = by_clients, step_ns
        labels = [name for name, each in rows.factors.items() if each.is_label]
        names = [*SEARCHED_FIELDS[:2], CLIENT, PATH, *SEARCHED_FIELDS[2:], *labels]
        names += [] if TIME in weighing.design.treatment else [PERIOD]
        self._groups: dict[str, Groups] = {}
        self._lacked = {n for n in names if n in rows.factors and rows.failures_lack(n)}
        self.searched = 0
        for name in (each for each in names if each in rows.factors):
            # Failures gather under the null of a field that they lack, and time has no null.
            unfit = rows.is_missing(TIME if name == PERIOD else name) & (
                name in {*self._lacked, PERIOD}
            )
            groups = self._grouped(rows.levels(name) * ~unfit)
            count = int((groups.sums(np.ones(len(rows))).min(axis=1)[1:] >= ENOUGH_ROWS).sum())
            is_new = not any(
                np.array_equal(groups.cell, each.cell) for each in self._groups.values()
            )
            if count and np.ptp(groups.group) and is_new:
                self._groups[name], self.searched = groups, self.searched + count
        self._tail = confidence.shared_among(
            self.searched * (len(budget.time) + 1)
        ).tail_of_one_look

    def suspects(self) -> list[tuple[str, int]]:
        """Factors and levels. The rows of each are taken out before the next is chosen."""
        found: list[tuple[str, int]] = []
        left = np.ones(len(self._weight), dtype=bool)
        for _ in range(_MOST_ROUNDS):
            candidates = [
                _Candidate(name, level, score)
                for name, groups in self._groups.items()
                for level, score in self._scores(
                    groups, left, with_failures=name not in self._lacked
                ).items()
            ]
            if not candidates or len(found) >= _MOST_SUSPECTS:
                break
            candidates.sort(key=lambda each: -round(each.score, 6))
            for each in self._named(candidates, left):
                found.append((each.factor, each.level))
                left &= ~self._rows(each)
        return found[:_MOST_SUSPECTS]

    def _named(self, candidates: list[_Candidate], left: Flags) -> list[_Candidate]:
        """The best, unless it only holds smaller ones, as a country may hold two bad probes.

        Values of one field share no rows, so others of the best one's field come along, down to
        the first rival. That saves a round for each.
        """
        best = candidates[0]
        within = self._rows(best) & left
        for name in (each for each in self._groups if each != best.factor):
            groups = self._groups[name]
            inside = groups.sums(within).sum(axis=1) > 0.9 * groups.sums(left).sum(axis=1)
            parts = [each for each in candidates if each.factor == name and inside[each.level]]
            others = within & ~np.isin(groups.group, [each.level for each in parts])
            if parts and others.sum() > 0.2 * within.sum():
                tests = self._tests(
                    self._grouped(others), left & (others | ~within), with_failures=True
                )
                if all(excess[1] <= 0 for _, _, excess, _ in tests):
                    return parts
        rivals = (each.score for each in candidates if self._is_rival(each, best, candidates, left))
        least = next(rivals, 0)
        return [each for each in candidates if each.factor == best.factor and each.score >= least]

    def _is_rival(
        self, other: _Candidate, best: _Candidate, candidates: list[_Candidate], left: Flags
    ) -> bool:
        """A value of another field that shares no rows with the better values of the best one."""
        if other.factor == best.factor:
            return False
        better = [
            c.level for c in candidates if c.factor == best.factor and c.score >= other.score - 1e-6
        ]
        return not np.isin(self._groups[best.factor].group[self._rows(other) & left], better).any()

    def _scores(self, groups: Groups, left: Flags, *, with_failures: bool) -> dict[int, float]:
        counts, scores = groups.sums(left), dict[int, float]()
        rows, least_t = self._weighing.rows, -float(ndtri(self._tail))
        for events, weight, excess, variance in self._tests(
            groups, left, with_failures=with_failures
        ):
            rest = 1 - groups.sums(weight).sum(axis=1) / weight.sum()
            passes = (
                (excess > least_t * np.sqrt(variance))
                & (counts.min(axis=1) >= ENOUGH_ROWS)
                & (rest > 1e-9)
            )
            for level in np.flatnonzero(passes[1:])[: 4 * _MOST_SUSPECTS] + 1:
                own = np.flatnonzero((groups.group == level) & (weight > 0))
                bucket = rows["bucket"][own]
                if not self._by_clients or np.ptp(rows["client_key"][own]) == 0:
                    order = np.lexsort((rows["shuffle"][own], rows["time_us"][own]))
                    bucket = np.argsort(order) * MIN_BLOCKS // len(own)
                clustered, filled = clustered_variance(
                    events[own], weight[own], self._weighing.in_arm[own], bucket
                )
                error = np.sqrt(max(clustered, variance[level]))
                if (
                    filled >= _LEAST_BUCKETS
                    and excess[level] > -stdtrit(filled - 1, self._tail) * error
                ):
                    score = excess[level] * np.sqrt(counts[level].prod() / counts[level].sum())
                    scores[int(level)] = max(float(score), scores.get(int(level), 0))
        return scores

    def _tests(
        self, groups: Groups, left: Flags, *, with_failures: bool
    ) -> Iterator[tuple[Flags, Floats, Floats, Floats]]:
        """For each term of the budget: the events, their weights, and each group's excess over
        its bar, with its variance. The bar is the group's own budget. If all the rest is over
        budget too, it is the rest's cost and half the least allowance more.
        """
        weight, limits = self._weight * left, self._budget.time
        if weight.any():
            ps, counts = [limit.p for limit in limits], groups.sums(weight > 0).min(axis=1)
            own, rest = groups.percentiles(weight, ps), groups.percentiles_of_the_rest(weight, ps)
            costs = [each[:, 1] - each[:, 0] for each in rest]
            allowed = [
                np.maximum(limit.share * each[:, 0], limit.allowed_ns(0))
                for limit, each in zip(limits, rest, strict=True)
            ]
            is_over = np.any(np.greater(costs, allowed), axis=0)
            shares = np.where(is_over, 1 - groups.sums(weight).sum(axis=1) / weight.sum(), 1)
            for at, limit in enumerate(limits):
                raised = np.max(costs[: at + 1], axis=0) + (limit.allowed_ns(0) or allowed[at]) / 2
                bar = np.maximum(limit.share * own[at][:, 0], limit.allowed_ns(0))
                late = groups.late(own[at], np.maximum(bar, raised * is_over) + self._step_ns)
                rates, variance = groups.rates(late, weight)
                excess = np.where(counts >= count_needed(limit.p), rates[:, 1] - rates[:, 0], 0)
                yield late, weight, excess, variance / np.maximum(shares, 1e-9)
        failed, weight = self._weighing.rows.failed, self._weighing.outcome_weight * left
        if with_failures and (failed & left).any():
            rates, variance = groups.rates(failed, weight)
            hits, total = groups.sums(weight * failed), groups.sums(weight)
            others = (hits.sum(axis=0) - hits) / np.maximum(total.sum(axis=0) - total, 1e-9)
            more, most = others[:, 1] - others[:, 0], self._budget.failure_rate
            shares = np.where(more > most, 1 - total.sum(axis=1) / total.sum(), 1)
            excess = rates[:, 1] - rates[:, 0] - np.where(more > most, more + most / 2, most)
            yield failed, weight, np.nan_to_num(excess), variance / np.maximum(shares, 1e-9)

    def _grouped(self, levels: Integers | Flags) -> Groups:
        cell = 2 * levels.astype(np.int64) + self._weighing.in_arm
        return Groups(cell, max(int(levels.max()), 1) + 1, self._weighing.rows["duration_ns"])

    def _rows(self, candidate: _Candidate) -> Flags:
        return np.asarray(self._groups[candidate.factor].group == candidate.level)
