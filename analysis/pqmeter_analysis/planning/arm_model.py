"""Learns each connection's chance of being in the arm from what was settled before it began.

A connection then weighs |arm − chance|, which gives both arms one mix: the overlap weights of Li,
Morgan and Zaslavsky (2018). Terms join the model one at a time, while the arms differ in any.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Self

import numpy as np
from scipy.special import expit

from pqmeter_analysis.model.terms import CLIENT, PATH, ROUND_TRIP
from pqmeter_analysis.statistics.arrays import Flags, Floats, Integers, numbered, summed
from pqmeter_analysis.statistics.logistic import Logistic, score_test
from pqmeter_analysis.summaries.look import BAND_BITS, Look
from pqmeter_analysis.summaries.plan import ArmModel, Axes, Axis
from pqmeter_analysis.summaries.sums import Residuals

# A needless term costs little, so the model takes one on mild evidence. Saying that the arms
# differ, or taking a term among hundreds, needs strong evidence.
_MILD, _STRONG = 0.01, 0.0001
_MOST_TERMS = 10
_MOST_CELLS = 1024
_LEAST_ROWS = 4  # Rarer values are taken together.
_ROWS_A_BLOCK = 25
_BLOCKS = (4, 16, 64, 256)
_DRIFT = 0.3


@dataclass(frozen=True, eq=False)
class Term:
    """Each of the `keys` of its axes has a category. The time and the round trip are cut into
    `blocks`, and otherwise each key is a category of its own.
    """

    axes: Axes
    blocks: int = 0

    @property
    def fields(self) -> tuple[str, ...]:
        return tuple(axis.factor for axis in self.axes)

    def keys(self, rows: Look) -> Integers:
        keys = np.zeros(len(rows), dtype=np.int64)
        for axis in self.axes:
            keys = keys << 16 | -(-rows.levels(axis.factor) // axis.width)
        return keys

    def categories(self, rows: Look) -> tuple[Integers, Integers, Integers]:
        """Each row's category, and also the keys that have one, with theirs."""
        keys = self.keys(rows)
        if self.blocks:
            sizes = summed(keys, keys > 0, len(rows.factors[self.fields[0]].keys) + 1)
            middles = (np.cumsum(sizes) - sizes / 2) / (sizes.sum() + 1)
            own = np.append(0, numbered((middles[1:] * self.blocks).astype(np.int64))[1] + 1)
            return own[keys], np.arange(len(own)), np.minimum(own, own[keys].max())
        distinct, places = numbered(keys)
        common = (summed(places, None) >= _LEAST_ROWS) & (distinct > 0)
        own = np.where(common, np.cumsum(common), 0)
        return own[places], distinct, own


@dataclass(frozen=True, eq=False, kw_only=True)
class Fit:
    """`differing` are the fields of the terms with strong evidence. `scale` turns weights into
    counts of independent rows.
    """

    rows: Look
    in_arm: Flags
    scale: float
    clustering: float
    terms: tuple[Term, ...] = ()
    differing: tuple[str, ...] = ()
    logistic: Logistic | None = None

    @classmethod
    def flat(cls, rows: Look, in_arm: Flags, *, by_client: bool) -> Self:
        """Where clients keep their arm, all of a client's rows tell no more than one."""
        weight, clustering = rows.weight, 1.0
        if by_client and 0 < in_arm.sum() < len(rows):
            residuals = weight * (in_arm - np.average(in_arm, weights=weight))
            who = np.where(rows["client_key"] != 0, rows["client_key"], rows["shuffle"])
            together = summed(numbered(who)[1], residuals)
            clustering = max(float((together**2).sum() / (residuals**2).sum()), 1)
        scale = float(weight.sum() / max((weight**2).sum(), 1e-9)) / clustering
        return cls(rows=rows, in_arm=in_arm, scale=scale, clustering=clustering)

    def log_odds(self, rows: Look) -> Floats:
        model = self.model()
        total = np.full(len(rows), model.intercept)
        for axes, table in model.tables.items():
            keys, places = numbered(Term(axes).keys(rows))
            total += np.array([table.get(key, 0.0) for key in keys.tolist()])[places]
        return total

    def with_terms(self, terms: Sequence[Term], *, differing: bool) -> "Fit":
        terms = [self._finest(each) if each.blocks else each for each in terms]
        if not terms or not 0 < self.in_arm.sum() < len(self.rows):
            return self
        every = tuple({each.axes: each for each in (*self.terms, *terms)}.values())
        categories = [each.categories(self.rows)[0] for each in every]
        named = [name for each in terms for name in each.fields if differing]
        return replace(
            self,
            terms=every,
            differing=tuple(dict.fromkeys([*self.differing, *named])),
            logistic=Logistic.of(categories, self.in_arm, self.rows.weight * self.scale),
        )

    def completed(self, fields: Sequence[str], *, inherited: Sequence[Term] = ()) -> "Fit":
        """With the terms on these fields in which the arms differ, and with those `inherited`."""
        fit = self
        while len(fit.terms) < _MOST_TERMS and (found := fit.next_term(fields)):
            fit = fit.with_terms([found[0]], differing=found[1])
        own = {each.axes for each in fit.terms}
        wanted = [t for t in inherited if t.axes not in own and set(t.fields) <= set(fields)]
        return fit.with_terms(wanted, differing=False)

    def next_term(self, fields: Sequence[str]) -> tuple[Term, bool] | None:
        """The term that would help most, and whether its evidence is strong."""
        in_arm, weight = self.in_arm, self.rows.weight
        if not 0 < in_arm.sum() < len(in_arm):
            return None
        chance = (
            expit(self.logistic.log_odds) if self.logistic else np.average(in_arm, weights=weight)
        )
        # A row's variance depends on both arms' weights, which differ where one was sampled.
        theirs, ours = (np.average(weight[own], weights=weight[own]) for own in (~in_arm, in_arm))
        mixed = ((1 - chance) * ours + chance * theirs) / np.where(in_arm, ours, theirs)
        variances = weight**2 * chance * (1 - chance) * mixed * self.clustering
        residuals, unit = weight * (in_arm - chance), float(np.mean(weight**2))
        fitted = {each.axes: each.blocks for each in self.terms}
        for candidates in _candidates(self.rows, fields):
            found = []
            for term, cells, level in candidates:
                is_ready = term.blocks < _BLOCKS[-1] or self._drifts(term)
                if is_ready and fitted.get(term.axes, -1) < term.blocks:
                    chance_of_it, gain = score_test(cells, residuals, variances, unit=unit)
                    found += [(gain, term, chance_of_it < _STRONG)] * (chance_of_it < level)
            if found:
                return max(found, key=lambda each: round(each[0], 6))[1:]
        return None

    def _finest(self, term: Term) -> Term:
        """In as many blocks as the rows can fill. The round trip's tail needs more than time."""
        most = _BLOCKS[-1 if term.fields == (ROUND_TRIP,) else -2]
        filled = int(len(self.rows) / self.clustering) // _ROWS_A_BLOCK
        return replace(term, blocks=max(term.blocks, min(most, filled)))

    def _drifts(self, term: Term) -> bool:
        """Whether the arm's share differs widely between coarse blocks. Probes in lockstep fill
        the finest blocks with one arm each, and that alone does no harm.
        """
        blocks = replace(term, blocks=_BLOCKS[1]).categories(self.rows)[0]
        sizes = summed(blocks, self.rows.weight)
        shares = summed(blocks, self.rows.weight * self.in_arm)[sizes > 0] / sizes[sizes > 0]
        return bool(np.ptp(shares) > _DRIFT * min(shares.max(), 1 - shares.min()))

    def model(self, residuals: Residuals | None = None, place: int = 0, name: str = "") -> ArmModel:
        """`residuals` of all the rows bring the first look's noise out of the coefficients."""
        if not self.logistic:
            ours, theirs = (self.rows.weight[own].sum() for own in (self.in_arm, ~self.in_arm))
            return ArmModel(float(np.log(ours / theirs)) if ours and theirs else 0)
        coefficients, offsets = self.logistic.coefficients, self.logistic.offsets
        columns = []
        for at, term in enumerate(self.terms):
            _, keys, own = term.categories(self.rows)
            numbers = own[own > 0] + offsets[at] - 1
            columns.append(dict(zip(keys[own > 0].tolist(), numbers.tolist(), strict=True)))
        if residuals:
            gradient = np.zeros(len(coefficients))
            for term, column in zip(self.terms, columns, strict=True):
                sums = residuals[place, term.axes]
                places = [column.get(key, 0) for key in sums["key"].tolist()]
                gradient += summed(np.array(places), sums[name], len(gradient))
                gradient[0] = sums[name].sum()
            coefficients = self.logistic.stepped(gradient * self.scale)
        tables = {
            term.axes: {key: float(coefficients[at]) for key, at in column.items()}
            for term, column in zip(self.terms, columns, strict=True)
        }
        return ArmModel(float(coefficients[0]), tables)


def main_term(rows: Look, name: str) -> Term:
    return Term((Axis(name),), _BLOCKS[0] if rows.factors[name].is_ordered else 0)


def _candidates(
    rows: Look, fields: Sequence[str]
) -> Iterator[Iterator[tuple[Term, Integers, float]]]:
    """Single fields, and then pairs. Each comes with its cells and the evidence that it needs."""
    fields = [name for name in fields if np.ptp(rows.levels(name)) > 0]

    def singles() -> Iterator[tuple[Term, Integers, float]]:
        for name in fields:
            if not rows.factors[name].is_ordered:
                yield (
                    main_term(rows, name),
                    rows.levels(name),
                    _STRONG if name in (CLIENT, PATH) else _MILD,
                )
                continue
            for term in (Term((Axis(name),), blocks) for blocks in _BLOCKS):
                yield term, term.categories(rows)[0], _MILD / len(_BLOCKS)

    def pairs() -> Iterator[tuple[Term, Integers, float]]:
        coarse = []
        for name in fields:
            factor = rows.factors[name]
            # Round trips in bands of 40%, and the time in 16 blocks.
            width = 2 ** (BAND_BITS - 1) if name == ROUND_TRIP else -(-len(factor.keys) // 16)
            axis = Axis(name, width if factor.is_ordered else 1)
            levels = Term((axis,)).keys(rows)
            coarse.append((axis, levels, int(levels.max()) + 1))
        for (one, first, size), (other, second, count) in combinations(coarse, 2):
            if (size - 1) * (count - 1) <= _MOST_CELLS:
                yield Term((one, other)), first * count + second, _STRONG

    yield singles()
    yield pairs()
