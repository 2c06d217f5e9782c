"""Logistic regression on categories, and the score test for adding one more."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve
from scipy.special import chdtrc, expit

from pqmeter_analysis.statistics.arrays import Flags, Floats, Integers, numbered, summed

# Just enough to keep a category that holds one arm finite. Such a category keeps the weight of
# about RIDGE × 5 rows, so a larger penalty lets hundreds of them bias the comparison.
RIDGE = 0.02

_STEPS = 30
_SETTLED = 1e-3
_LONGEST_STEP = 2.0
_LEAST_VARIANCE = 0.7  # In rows. A thinner category is far from normal, and is not tested.


@dataclass(frozen=True, eq=False)
class Logistic:
    """Each term sorts the rows into categories from 1. Category 0 has no coefficient.

    The first coefficient is the intercept, and a term's own begin at its place in `offsets`.

    >>> chosen, weight = np.array([True, False, True, False]), np.array([30.0, 10, 10, 30])
    >>> fit = Logistic.of([np.array([1, 1, 2, 2])], chosen, weight)
    >>> expit(fit.log_odds).round(2).tolist()
    [0.75, 0.75, 0.25, 0.25]
    """

    coefficients: Floats
    offsets: Integers
    log_odds: Floats
    information: sparse.csc_array

    @classmethod
    def of(cls, terms: Sequence[Integers], chosen: Flags, weight: Floats) -> Self:
        """By Newton's method, on the distinct combinations of categories."""
        cell = np.zeros(len(chosen), dtype=np.int64)
        for term in terms:
            cell = numbered(cell * (int(term.max()) + 1) + term)[1].astype(np.int64)
        example = np.empty(int(cell.max()) + 1, dtype=np.int64)
        example[cell] = np.arange(len(cell))
        total, hits = summed(cell, weight), summed(cell, weight * chosen)
        offsets = np.cumsum([1, *(int(term.max()) for term in terms)])
        design = _one_hot([term[example] for term in terms], offsets, len(example))
        penalty = np.append(1e-9, np.full(offsets[-1] - 1, RIDGE))
        coefficients = np.zeros(offsets[-1])
        for _ in range(_STEPS):
            chance = expit(design @ coefficients)
            spread = sparse.diags_array(total * chance * (1 - chance))
            information = (design.T @ spread @ design + sparse.diags_array(penalty)).tocsc()
            step = _solved(information, design.T @ (hits - total * chance) - penalty * coefficients)
            largest = float(np.abs(design @ step).max())
            coefficients += step / max(largest / _LONGEST_STEP, 1)
            if largest < _SETTLED:
                break
        return cls(coefficients, offsets, (design @ coefficients)[cell], information)

    def stepped(self, gradient: Floats) -> Floats:
        """The coefficients after one Newton step along the gradient of more data.

        The added unit keeps the step short for categories of which little was seen.
        """
        damped = self.information + sparse.eye_array(len(gradient))
        return self.coefficients + _solved(damped.tocsc(), gradient)


def score_test(
    cells: Integers, residuals: Floats, variances: Floats, *, unit: float
) -> tuple[float, float]:
    """Whether the residuals differ by cell: the chance of so large a difference, and what fitting
    it would gain by Akaike's criterion. `unit` is the variance that one row's weight stands for.
    """
    variance = summed(cells, variances)
    tested = variance >= _LEAST_VARIANCE * unit
    if (freedom := int(tested.sum()) - 1) < 1:
        return 1.0, 0.0
    statistic = float((summed(cells, residuals)[tested] ** 2 / variance[tested]).sum())
    return float(chdtrc(freedom, statistic)), statistic - 2 * freedom


def _one_hot(terms: Sequence[Integers], offsets: Integers, rows: int) -> sparse.csr_array:
    places = [np.arange(rows), *(np.flatnonzero(term) for term in terms)]
    columns = [np.zeros(rows, dtype=np.int64)]
    columns += [term[term > 0] + offsets[at] - 1 for at, term in enumerate(terms)]
    where = np.concatenate(places), np.concatenate(columns)
    return sparse.csr_array((np.ones(len(where[0])), where), shape=(rows, int(offsets[-1])))


def _solved(matrix: sparse.csc_array, vector: Floats) -> Floats:
    return np.atleast_1d(spsolve(matrix, vector, permc_spec="MMD_AT_PLUS_A"))
