"""For many groups of connections at once: does the arm cost a group more than some bar?

A connection is late if, with the bar taken off the arm's durations, it lies above the midpoint of
the two arms' percentiles. The excess is the arm's share of late connections minus the baseline's.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pqmeter_analysis.statistics.arrays import Flags, Floats, Integers, stable_order, summed, table

_BINS = 512
_LARGE = 0.02  # Leaving out a smaller group hardly moves the rest.


@dataclass(frozen=True, eq=False)
class Groups:
    """Rows in the order of their durations. `cell` is twice a row's group, plus 1 in the arm.

    Arrays that it returns have a row for each group, and the baseline's column before the arm's.
    """

    cell: Integers
    count: int
    durations: Integers

    @cached_property
    def group(self) -> Integers:
        return self.cell >> 1

    def sums(self, values: Floats | Flags) -> Floats:
        return summed(self.cell, values, 2 * self.count).reshape(-1, 2)

    def percentiles(self, weight: Floats, ps: list[float]) -> list[Floats]:
        cumulative, totals = np.cumsum(weight[self._order]), self.sums(weight).ravel()
        before = np.cumsum(totals) - totals
        ranks = (np.searchsorted(cumulative, before + totals * p / 100) for p in ps)
        places = (self._order[np.minimum(each, len(weight) - 1)] for each in ranks)
        return [self.durations[each].astype(np.float64).reshape(-1, 2) for each in places]

    def percentiles_of_the_rest(self, weight: Floats, ps: list[float]) -> list[Floats]:
        """For each group, those of all the others, to within a 512th of the ranks."""
        sizes = self.sums(weight).sum(axis=1)
        large = np.flatnonzero(sizes > _LARGE * sizes.sum())
        number = np.zeros(self.count, dtype=np.int64)
        number[large] = np.arange(1, len(large) + 1)
        timed = int(np.flatnonzero(weight).max(initial=0)) + 1
        bins = np.minimum(np.arange(len(weight)) * _BINS // timed, _BINS - 1)
        edges = self.durations[np.arange(_BINS + 1) * (timed - 1) // _BINS]
        own = table(
            2 * number[self.group] + (self.cell & 1), bins, weight, (2 * len(large) + 2, _BINS)
        )
        own = own.reshape(-1, 2, _BINS)
        rest = own.sum(axis=0) - own * (np.arange(len(own)) > 0)[:, None, None]
        curves = np.cumsum(rest.reshape(-1, _BINS), axis=1)
        found = np.array(
            [np.interp(np.array(ps) / 100 * c[-1], np.append(0, c), edges) for c in curves]
        )
        return [found[:, at].reshape(-1, 2)[number] for at in range(len(ps))]

    def late(self, percentiles: Floats, bar: Floats) -> Flags:
        middle = (percentiles.sum(axis=1) - bar) / 2
        return np.asarray(
            self.durations > np.stack([middle, middle + bar], axis=1).ravel()[self.cell]
        )

    def rates(self, events: Flags, weight: Floats) -> tuple[Floats, Floats]:
        """The weighted rates, and the variance of their difference among independent rows.

        It is the larger of those at the arms' own rates and at their mean rate, since either
        alone is far too small when events are few.
        """
        total, hits = self.sums(weight), self.sums(weight * events)
        squares, hit_squares = self.sums(weight**2), self.sums(weight**2 * events)
        with np.errstate(invalid="ignore", divide="ignore"):
            rates, usual = hits / total, squares / total
            of_a_hit = np.where(hits > 0, hit_squares / hits, usual)
            of_a_miss = np.where(rates < 1 - 1e-9, (squares - hit_squares) / (total - hits), usual)

            def variance(rate: Floats) -> Floats:
                each = rate * (1 - rate) * ((1 - rate) * of_a_hit + rate * of_a_miss) / total
                return np.asarray(each.sum(axis=1))

            return rates, np.fmax(variance(rates), variance(rates.mean(axis=1, keepdims=True)))

    @cached_property
    def _order(self) -> Integers:
        return stable_order(self.cell)


def clustered_variance(
    events: Flags, weight: Floats, in_arm: Flags, bucket: Integers
) -> tuple[float, int]:
    """The variance of one group's difference in rates, from its buckets, and how many buckets the
    thinner arm fills.
    """
    pull, filled = np.zeros(len(events)), []
    for sign, own in ((1, in_arm), (-1, ~in_arm)):
        shares = weight[own] / weight[own].sum()
        pull[own] = sign * shares * (events[own] - shares @ events[own])
        filled.append(int(np.count_nonzero(summed(bucket[own], shares))))
    fewest = min(filled)
    return float((summed(bucket, pull) ** 2).sum()) * fewest / max(fewest - 1, 1), fewest
