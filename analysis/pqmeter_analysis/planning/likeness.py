"""Finds the fields on which two arms differ, and chooses those to match them on."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pqmeter_analysis.model.terms import ABSENT, PATH, PLACE_FIELDS, ROUND_TRIP, TIME
from pqmeter_analysis.planning import design
from pqmeter_analysis.planning.binning import fit_bins, sketch
from pqmeter_analysis.planning.resampling import count_clients
from pqmeter_analysis.planning.stratifying import Crossing, cross, time_cuts
from pqmeter_analysis.planning.study import Study
from pqmeter_analysis.statistics.arrays import Flags, Floats, Integers, numbered
from pqmeter_analysis.statistics.balance import Assignment, Imbalance
from pqmeter_analysis.summaries.plan import Likeness, Matching
from pqmeter_analysis.summaries.rows import Rows
from pqmeter_analysis.summaries.strata import (
    ENOUGH_A_STRATUM,
    Strata,
    StratumCounts,
    round_trip_bands,
)

SETTLED_BEFORE = (*PLACE_FIELDS, "transport", "tls_version", "resumed", TIME, ROUND_TRIP, PATH)
"""What is settled before the key exchange begins, and so may be matched.

The version is among them since a client of TLS 1.2 is always classical, and a round trip slower.
"""

# A chance of 0.001 over all fields. The time and the round trip are each tested twice, and
# the tests of places over time count as one.
_BY_CHANCE = 0.001 / (len(SETTLED_BEFORE) + 3)
_BROAD_RANGES = 8
# A field that the others already balance is still matched, where that loses no more than this.
_SHARE_LOST, _INFORMATION_LOST = 0.01, 0.1
_SAME_FIGURE = 0.2  # Of what the budget allows.
_MOST = 0.5


def find_likeness(
    pair: Rows, arm: int, study: Study, *, by_clients: bool, inherited: tuple[str, ...] = ()
) -> Likeness:
    """`pair` holds an arm and the baseline. `inherited` is what a larger whole was matched on."""
    mixes = _Mixes(pair, arm)
    keeps_to_one = not design.clients_use_both(pair, mixes.in_arm)
    sizes = np.bincount(mixes.in_arm[: len(pair.successes)], minlength=2)
    if sizes.min() < 1 or min(map(len, pair.by_arm.values())) < ENOUGH_A_STRATUM // 2:
        return Likeness(keeps_to_one_arm=keeps_to_one)
    if by_clients and not keeps_to_one and mixes.differ(PATH):
        keeps_to_one = design.clients_moved_over(pair, mixes.in_arm)
    fields = [name for name in SETTLED_BEFORE if name in (TIME, ROUND_TRIP) or pair.has(name)]
    if by_clients and keeps_to_one:
        # The client is what was drawn and what is resampled, so its connections count as one.
        mixes = replace(mixes, clusters=design.client_clusters(pair))
        fields.remove(PATH)
    differing = sorted(filter(mixes.differ, fields), key=lambda name: -mixes.test(name).strength)
    asked = study.options.matched_fields
    if not (differing or inherited or asked or any(map(mixes.differ_over_time, fields))):
        return Likeness(keeps_to_one_arm=keeps_to_one)
    exempt = design.part_of_the_arm(pair, mixes.in_arm, study)
    likely = [name for name in dict.fromkeys([*differing, *inherited]) if name in fields]
    order = [name for name in dict.fromkeys([*likely, *fields]) if name not in exempt]
    crossing = None
    if asked is None and set(likely) - exempt:
        crossing = _choose(mixes, order, likely)
    elif asked:
        crossing = cross(pair, arm, asked)
    left = mixes.within(crossing.strata) if crossing else mixes
    unmatched = [] if asked is None else list(filter(left.differ, order))
    for field in order if TIME in order and not unmatched else ():
        matched = crossing.strata.fields if crossing else ()
        missing = [name for name in (field, TIME) if name not in matched]
        if missing and left.differ_over_time(field):
            if asked is not None:
                unmatched = missing
                break
            wider = cross(pair, arm, (*matched, *missing))
            if not _only_loses_connections(mixes, crossing or cross(pair, arm, ()), wider, study):
                crossing, left = wider, mixes.within(wider.strata)
    return Likeness(
        matching=_matching(mixes, crossing, study) if crossing else None,
        unmatched=tuple(unmatched),
        exempt=tuple(name for name in differing if name in exempt),
        keeps_to_one_arm=keeps_to_one,
    )


def like_for_like_weight(pair: Rows, arm: int, strata: Strata) -> Floats:
    """Each connection's weight once the arms have one mix. Failures keep their share of an arm."""
    successes, side = pair.successes, (pair.arm == arm).astype(np.int64)
    weights = StratumCounts.of(successes, strata, arm=arm).weights()
    own = side[: len(successes)]
    matched = successes.weight * weights.factors[weights.places(strata.keys(successes)), own]
    scale = np.bincount(own, matched, 2) / np.maximum(np.bincount(own, successes.weight, 2), 1)
    return np.concatenate([matched, (pair.weight * scale[side])[len(successes) :]])


@dataclass(frozen=True)
class _Mixes:
    """The mixes of an arm and the baseline, within `strata` if there are any."""

    pair: Rows
    arm: int
    clusters: Integers | None = None
    strata: Strata | None = None

    def within(self, strata: Strata) -> "_Mixes":
        return replace(self, strata=strata)

    def differ(self, field: str) -> bool:
        return self.test(field).chance < _BY_CHANCE

    def differ_over_time(self, field: str) -> bool:
        """Places that take turns with the arm may leave both the places and the times balanced."""
        if field not in PLACE_FIELDS:
            return False
        codes = self.pair.coded(field).codes
        if codes.min() == codes.max() or not self._times:
            return False
        crossed = codes.astype(np.int64) * _BROAD_RANGES + np.maximum(self._times[-1], 0)
        return self._test(field, [crossed]).chance < _BY_CHANCE / len(PLACE_FIELDS)

    def test(self, field: str) -> Imbalance:
        if field not in self._tested:
            codings = self._times if field == TIME else self._codings(field)
            self._tested[field] = self._test(field, codings)
        return self._tested[field]

    @cached_property
    def in_arm(self) -> Flags:
        return np.asarray(self.pair.arm == self.arm)

    @cached_property
    def _times(self) -> list[Integers]:
        return self._codings(TIME)

    @cached_property
    def _tested(self) -> dict[str, Imbalance]:
        return {}

    @cached_property
    def _assignments(self) -> dict[int, Assignment]:
        return {}

    def _test(self, field: str, codings: list[Integers]) -> Imbalance:
        if not codings:
            return Imbalance()
        # Failures come last, so leaving them out keeps the first rows.
        matched = self.strata.fields if self.strata else ()
        without = any(design.failures_lack(self.pair, each) for each in (field, *matched))
        count = len(self.pair.successes if without else self.pair)
        if count not in self._assignments:
            self._assignments[count] = Assignment(
                in_arm=self.in_arm[:count],
                weight=self.pair.weight[:count],
                strata=numbered(self.strata.keys(self.pair)[:count])[1] if self.strata else None,
                clusters=None if self.clusters is None else self.clusters[:count],
            )
        tests = [self._assignments[count].imbalance(codes[:count]) for codes in codings]
        return Imbalance(min(t.chance for t in tests), max(t.strength for t in tests))

    def _codings(self, field: str) -> list[Integers]:
        """A trend shows best in a few broad ranges, and a brief change in many narrow ones."""
        if field not in (TIME, ROUND_TRIP):
            coded = self.pair.coded(field)
            return [coded.codes] if len(coded.keys) > 1 else []
        if (self.pair.time_us if field == TIME else self.pair.rtt_ns).max() == ABSENT:
            return []
        narrow: Integers
        if field == TIME:
            narrow = np.searchsorted(time_cuts(self.pair), self.pair.time_us, side="right")
        else:
            narrow = round_trip_bands(self.pair)
        counts = np.bincount(narrow)
        broad = (np.cumsum(counts) - counts // 2 - 1) * _BROAD_RANGES // len(narrow)
        return [narrow, broad[narrow]]


def _choose(mixes: _Mixes, order: list[str], likely: list[str]) -> Crossing | None:
    """Adds each field that is still unbalanced, and then the `likely` ones that cost little."""
    chosen, left = cross(mixes.pair, mixes.arm, ()), mixes

    def with_field(field: str) -> Crossing:
        return cross(mixes.pair, mixes.arm, (*chosen.strata.fields, field))

    for field in order:
        if left.differ(field):
            chosen = with_field(field)
            left = mixes.within(chosen.strata)
    needed = chosen
    for field in order:
        if field in likely and field not in chosen.strata.fields:
            wider = with_field(field)
            if (
                wider.share >= needed.share - _SHARE_LOST
                and wider.information >= (1 - _INFORMATION_LOST) * needed.information
                and len(wider.counts.keys) > (len(chosen.counts.keys) if field == PATH else 1)
            ):
                chosen = wider
    return chosen if chosen.strata.fields else None


def _only_loses_connections(
    mixes: _Mixes, narrower: Crossing, wider: Crossing, study: Study
) -> bool:
    """Whether wider strata find fewer their like, and yet give the same figures.

    That is so for probes that alternate their arms by the hour, each at its own times.
    """
    if not _MOST < wider.share < narrower.share - _SHARE_LOST:
        return False
    successes, limits = mixes.pair.successes, study.budget.time
    in_arm, shares = mixes.in_arm[: len(successes)], [limit.p / 100 for limit in limits]

    def percentiles(crossing: Crossing) -> Iterator[Floats]:
        weight = like_for_like_weight(successes, mixes.arm, crossing.strata)
        for own in (~in_arm, in_arm):
            durations = successes.duration_ns[own]
            yield np.quantile(durations, shares, weights=weight[own], method="inverted_cdf")

    theirs, ours, theirs_wider, ours_wider = *percentiles(narrower), *percentiles(wider)
    allowed = np.array([limit.allowed_ns(at) for limit, at in zip(limits, theirs, strict=True)])
    moved = np.abs((ours_wider - theirs_wider) - (ours - theirs))
    return bool((moved < _SAME_FIGURE * allowed).all())


def _matching(mixes: _Mixes, crossing: Crossing, study: Study) -> Matching:
    pair, strata = mixes.pair, crossing.strata
    weight = like_for_like_weight(pair, mixes.arm, strata) if crossing.share else pair.weight
    sides = {study.baseline: ~mixes.in_arm, mixes.arm: mixes.in_arm}
    sketches = {
        arm: sketch(pair.duration_ns[own & (weight > 0)], weight[own & (weight > 0)])
        for arm, own in sides.items()
    }
    bins, shared = fit_bins(sketches, study, with_crossovers=True)
    rows_a_client = 1.0 if mixes.clusters is None else len(pair) / max(count_clients(pair), 1)
    return Matching(
        successes=strata,
        outcomes=strata.only(tuple(f for f in strata.fields if design.failures_have(pair, f))),
        pool_rows=ENOUGH_A_STRATUM * max(rows_a_client / 2, 1),
        bins=(bins[study.baseline], bins[mixes.arm]),
        crossover_thresholds=shared[mixes.arm],
    )
