"""A quick look at every value of a field, as if all connections were independent."""

from dataclasses import dataclass

import numpy as np

from pqmeter_analysis.model.budget import Budget
from pqmeter_analysis.model.terms import FAILED
from pqmeter_analysis.model.units import nanoseconds
from pqmeter_analysis.statistics.arrays import Flags, Floats, Integers, stable_order, summed
from pqmeter_analysis.statistics.percentile import count_needed
from pqmeter_analysis.summaries.strata import ENOUGH_A_STRATUM

_REACH = 2.5  # Standard errors. A gap in the data counts as noise if it lies this near.
_TINY = 1e-9


@dataclass(frozen=True)
class Screened:
    """For each value: by how many standard errors it is over the budget, in its worst term, and
    how many times the budget it costs there. A value with too few connections has a `z` of minus
    infinity. For each term, `added` is an upper limit of its cost, or else what is allowed, and
    `least_added` is a lower limit of a cost that is over.
    """

    z: Floats
    harm: Floats
    added: Floats
    least_added: Floats


@dataclass(frozen=True)
class Screen:
    """An arm and the baseline, in the order of their durations."""

    durations: Integers
    weight: Floats
    in_arm: Flags
    budget: Budget

    def take(self, places: Integers) -> "Screen":
        return Screen(self.durations[places], self.weight[places], self.in_arm[places], self.budget)

    def whole(self) -> Screened:
        return self.by(np.zeros(len(self.durations), dtype=np.int64), 1)

    def by(self, codes: Integers, size: int) -> Screened:
        cells = 2 * codes.astype(np.intp) + self.in_arm
        counts = summed(cells, self.weight > 0, 2 * size).reshape(size, 2)
        judged = np.flatnonzero(counts.min(axis=1) >= ENOUGH_A_STRATUM)
        z, harm = np.full((2, size), -np.inf)
        most, least = np.full((2, size, len(self.budget.time) + 1), -np.inf)
        if len(judged):
            terms = self._terms(cells, size, judged, counts[judged].min(axis=1))
            added, error, allowed = (np.array(each).T for each in zip(*terms, strict=True))
            z[judged] = ((added - allowed) / np.maximum(error, _TINY)).max(axis=1)
            harm[judged] = (added / np.maximum(allowed, _TINY)).max(axis=1)
            least[judged] = np.where(added > allowed, added - _REACH * error, -np.inf)
            most[judged] = np.maximum(added + _REACH * error, allowed)
        return Screened(z, harm, most, least)

    def _terms(
        self, cells: Integers, size: int, judged: Integers, fewest: Floats
    ) -> list[tuple[Floats, Floats, Floats]]:
        """What each value adds, its standard error and what is allowed, for each budget term."""
        order = stable_order(cells)
        cumulative = np.cumsum(self.weight[order])
        weight = summed(cells, self.weight, 2 * size)
        before = (np.cumsum(weight) - weight).reshape(size, 2)[judged]
        weight = weight.reshape(size, 2)[judged]
        squares = summed(cells, self.weight**2, 2 * size).reshape(size, 2)[judged]
        rows = weight**2 / squares

        def quantiles(shares: Floats | float) -> Floats:
            at = np.searchsorted(cumulative, before + np.clip(shares, 1e-6, 1 - 1e-6) * weight)
            return np.asarray(self.durations[order[np.minimum(at, len(order) - 1)]], np.float64)

        terms = []
        for limit in self.budget.time:
            p = limit.p / 100
            inwards = _REACH * np.sqrt(p * (1 - p) / rows) * np.array([1, -1])
            values = quantiles(p)
            error = np.hypot(*(quantiles(p + inwards) - values).T) / _REACH
            # Failures are judged by their own term, whose scale means more than an infinite time.
            has_none = (values.max(axis=1) == FAILED) | (fewest < count_needed(limit.p))
            allowed = np.maximum(limit.share * values[:, 0], nanoseconds(limit.milliseconds))
            terms.append((np.where(has_none, -np.inf, values[:, 1] - values[:, 0]), error, allowed))
        first = np.searchsorted(self.durations, FAILED)
        failed, failed_squares = (
            summed(cells[first:], self.weight[first:] ** power, 2 * size).reshape(size, 2)[judged]
            for power in (1, 2)
        )
        rate = failed / weight
        spread = failed_squares * (1 - rate) ** 2 + (squares - failed_squares) * rate**2
        error = np.sqrt((spread / weight**2).sum(axis=1))
        allowed = np.full(len(judged), self.budget.failure_rate)
        return [*terms, (np.diff(rate)[:, 0], error, allowed)]
