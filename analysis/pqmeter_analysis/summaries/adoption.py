"""Turns counts of connections, by group or by signature, into shares."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TypeVar

from pqmeter_analysis.model.adoption import (
    Counted,
    GroupShare,
    Holdout,
    Kind,
    PeriodShare,
    SegmentShare,
)
from pqmeter_analysis.model.groups import canonical_group, is_classical, is_post_quantum
from pqmeter_analysis.model.signatures import (
    canonical_signature,
    is_classical_signature,
    is_post_quantum_signature,
)

NO_GROUP = "none (TLS 1.2 or older)"
"""Stands for the group of a resumed or RSA handshake before TLS 1.3."""

_MOST_HOLDOUTS = 12
# A laggard is behind the others by this much, and by more standard errors than chance gives any of
# a few hundred values.
_LEAST_LAG = 0.05
_LEAST_STANDARD_ERRORS = 4
# A record outweighs the rest if it is this much of the whole, and this many times the usual one.
_MOST_SHARE_OF_WEIGHT = 0.05
_MOST_TIMES_THE_USUAL = 100

_Key = TypeVar("_Key", bound=Hashable)


@dataclass(frozen=True)
class GroupCount:
    """The connections of one segment and period that ended on one group, each weighed by the
    inverse of its sample rate. `group` is empty where it is not known."""

    segment: tuple[str | None, ...]
    period_start: int | None
    group: str
    completed: float
    failed: float
    records: int


@dataclass(frozen=True)
class ValueCount:
    """The completed handshakes that have one value of a field.

    `expected` is `post_quantum` as it would be with each period's own share. `squares` sums the
    squared weights of those whose kind is known. `recent` is from the last full period on.
    """

    field: str
    value: str
    completed: float
    classical: float
    post_quantum: float
    expected: float
    squares: float
    recent_classical: float
    recent_post_quantum: float


def kind_of(name: str, of: Counted = "groups") -> Kind:
    """
    >>> kind_of("0x11ec"), kind_of("prime256v1"), kind_of("0x1234")
    ('post_quantum', 'classical', 'unknown')
    """
    if of != "groups":
        known: Kind = "classical" if is_classical_signature(name) else "unknown"
        return "post_quantum" if is_post_quantum_signature(name) else known
    if is_post_quantum(name):
        return "post_quantum"
    return "classical" if name == NO_GROUP or is_classical(name) else "unknown"


def outweighing(records_by_rate: Mapping[float, int]) -> dict[float, int]:
    """The sample rates at which a single record would outweigh the rest, and their records.

    >>> outweighing({1: 100_000, 0.001: 500, 1e-6: 1})
    {1e-06: 1}
    """
    rates = sorted(records_by_rate)
    half, seen = sum(records_by_rate.values()) / 2, 0
    usual = next(rate for rate in rates if (seen := seen + records_by_rate[rate]) > half)
    total = sum(count / rate for rate, count in records_by_rate.items())
    found = {}
    for rate in rates:
        if 1 / rate < max(_MOST_SHARE_OF_WEIGHT * total, _MOST_TIMES_THE_USUAL / usual):
            break
        found[rate] = records_by_rate[rate]
        total -= found[rate] / rate
    return found


def _split(
    counts: Iterable[GroupCount], key: Callable[[GroupCount], _Key]
) -> dict[_Key, list[GroupCount]]:
    parts = defaultdict(list)
    for count in counts:
        parts[key(count)].append(count)
    return parts


def _completed(counts: Iterable[GroupCount]) -> float:
    return sum(count.completed for count in counts)


def _share(part: float, whole: float) -> float | None:
    return round(part / whole, 10) if whole else None


def _post_quantum_share(counts: Sequence[GroupCount], kinds: dict[str, Kind]) -> float | None:
    known = [count for count in counts if kinds[count.group] != "unknown"]
    post_quantum = (count for count in known if kinds[count.group] == "post_quantum")
    return _share(_completed(post_quantum), _completed(known))


def _segment(
    names: Sequence[str], counts: Sequence[GroupCount], of: Counted, latest_s: int | None
) -> SegmentShare:
    kinds = {group: kind_of(group, of) for group in {count.group for count in counts}}
    canonical = canonical_group if of == "groups" else canonical_signature
    spellings = {group: canonical(group) for group in kinds}
    answered = [count for count in counts if count.completed]
    groups = (
        GroupShare(
            group=group or None,
            kind=kind_of(group, of),
            connections=round(_completed(part)),
            share=_share(_completed(part), _completed(answered)) or 0,
        )
        for group, part in _split(answered, lambda count: spellings[count.group]).items()
    )
    periods = (
        PeriodShare(
            start=datetime.fromtimestamp(start, UTC),
            connections=round(_completed(part)),
            post_quantum_share=_post_quantum_share(part, kinds),
        )
        for start, part in _split(answered, lambda count: count.period_start).items()
        if start is not None
    )
    latest = [each for each in answered if latest_s is not None and each.period_start == latest_s]
    return SegmentShare(
        segment=dict(zip(names, counts[0].segment, strict=True)),
        connections=round(_completed(answered)),
        post_quantum_share=_post_quantum_share(answered, kinds),
        failures=round(sum(count.failed for count in counts)),
        latest=_post_quantum_share(latest, kinds),
        groups=tuple(sorted(groups, key=lambda each: (-each.share, each.group or ""))),
        periods=tuple(sorted(periods, key=lambda each: each.start)),
    )


def segments_of(
    names: Sequence[str], counts: Iterable[GroupCount], *, of: Counted, latest_s: int | None
) -> list[SegmentShare]:
    """Each segment's shares, the largest segment first. `names` are the fields that make them."""
    segments = (
        _segment(names, part, of, latest_s) for part in _split(counts, lambda c: c.segment).values()
    )
    return sorted(segments, key=lambda each: (-each.connections, str(each.segment)))


def _lags(count: ValueCount, everyone: float, recent_share: float) -> bool:
    """Whether it is clearly behind the other connections of the same periods, and still is."""
    known = count.classical + count.post_quantum
    others = 1 - known / everyone
    recent = _share(count.recent_post_quantum, count.recent_post_quantum + count.recent_classical)
    if others <= 0 or recent is None or recent >= recent_share:
        return False
    missing, usual = count.expected - count.post_quantum, min(count.expected / known, 1)
    standard_error = math.sqrt(count.squares * usual * (1 - usual) * others)
    return missing > max(_LEAST_LAG * known * others, _LEAST_STANDARD_ERRORS * standard_error)


def holdouts_of(
    counts: Iterable[ValueCount], whole: SegmentShare, *, recent_share: float
) -> tuple[Holdout, ...]:
    """The values with the most classical connections, among those that clearly lag."""
    classical = sum(each.connections for each in whole.groups if each.kind == "classical")
    known = sum(each.connections for each in whole.groups if each.kind != "unknown")
    holdouts = [
        Holdout(
            field=count.field,
            value=count.value,
            connections=round(count.completed),
            post_quantum_share=_share(count.post_quantum, count.post_quantum + count.classical),
            classical=round(count.classical),
            share_of_classical=min(_share(count.classical, classical) or 0, 1),
        )
        for count in counts
        if _lags(count, known, recent_share)
    ]
    holdouts.sort(key=lambda each: (-each.classical, each.field, each.value))
    return tuple(holdouts[:_MOST_HOLDOUTS])


def share_since(counts: Sequence[GroupCount], of: Counted, start_s: int | None) -> float:
    """The post-quantum share from a period on, or of all if there is none."""
    kinds = {group: kind_of(group, of) for group in {count.group for count in counts}}
    kept = [each for each in counts if start_s is None or (each.period_start or 0) >= start_s]
    return _post_quantum_share(kept, kinds) or 0
