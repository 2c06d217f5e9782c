"""Among the values that look over budget, finds the simplest causes.

One slow target also puts its fifty paths over budget, and every probe that visits it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from pqmeter_analysis.planning.screening import Screen
from pqmeter_analysis.statistics.arrays import Floats, Integers

_ENOUGH_LEFT = 0.1
_INSIDE = 0.8
_MUCH_WORSE = 1.5
_ROWS_TO_JUDGE = 20_000


@dataclass(frozen=True, eq=False)
class Candidate:
    """A value that looks over budget. The whole is one with no field."""

    field: str
    key: int
    places: Integers
    share: float
    z: float
    harm: float
    added: Floats
    least_added: Floats

    def is_worse_than(self, added: Floats) -> bool:
        """Surely, in some term of the budget."""
        return bool((self.least_added > added)[added > -np.inf].any())


def explain(
    candidates: Sequence[Candidate], screen: Screen, lots: Integers
) -> dict[Candidate, tuple[list[Candidate], float]]:
    """For each candidate, those that explain it, and the share that is in no earlier cause.

    A cause has none that explain it. `candidates` has the largest first.
    """
    owners: dict[str, Integers] = {}
    for at, each in enumerate(candidates):
        if each.field:
            owners.setdefault(each.field, np.full(len(lots), -1, dtype=np.int16))[each.places] = at
    diluted = {}
    for each in candidates:
        if explainers := _diluted_by(each, owners, screen, lots):
            diluted[each] = [candidates[at] for at in explainers]
            if each.field:
                owners[each.field][each.places] = -1
    found: dict[Candidate, tuple[list[Candidate], float]] = {}
    harms = np.array([*(each.harm for each in candidates), -np.inf])
    cause = np.full(len(lots), -1, dtype=np.int16)
    for at, each in enumerate(candidates):
        if each in diluted:
            continue
        earlier = cause[each.places]
        held = np.bincount(earlier + 1)[1:]
        around = [candidates[n] for n in np.flatnonzero(held > held.max(initial=0) / 10).tolist()]
        outside = float(np.mean(earlier < 0))
        if outside > 1 - _INSIDE or _is_much_worse(each, around):
            # A connection belongs to the worst cause that holds it.
            cause[each.places[harms[earlier] < each.harm]] = at
            # The whole is no hotspot, so it takes no share from those that are.
            is_new = np.isin(earlier, [-1] if candidates[0].field else [-1, 0])
            found[each] = ([], each.share * float(is_new.mean()))
        else:
            found[each] = (around, each.share)
    return found | {each: (explainers, each.share) for each, explainers in diluted.items()}


def _is_much_worse(candidate: Candidate, others: Sequence[Candidate]) -> bool:
    return candidate.is_worse_than(_MUCH_WORSE * np.max([each.added for each in others], axis=0))


def _diluted_by(
    candidate: Candidate, owners: Mapping[str, Integers], screen: Screen, lots: Integers
) -> list[int]:
    """The candidates of some other field without whose connections this one is not over."""
    places = candidate.places
    if len(places) > _ROWS_TO_JUDGE:
        own = lots[places]
        places = places[own <= np.quantile(own, _ROWS_TO_JUDGE / len(places))]
    for field, owner in owners.items():
        inside = owner[places]
        if field == candidate.field or not _ENOUGH_LEFT <= np.mean(inside < 0) < 1:
            continue
        rest = screen.take(places[inside < 0]).whole()
        if -np.inf < rest.z[0] < 1 and rest.harm[0] < max(candidate.harm / 2, 1):
            return [int(at) for at in np.unique(inside[inside >= 0])]
    return []
