"""Turns counts of connections, by group, into shares."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TypeVar

from pqmeter_analysis.model.adoption import GroupShare, Holdout, Kind, PeriodShare, SegmentShare
from pqmeter_analysis.model.groups import canonical_group, is_classical, is_post_quantum

NO_GROUP = "none (TLS 1.2 or older)"
"""Stands for the group of a resumed or RSA handshake before TLS 1.3."""

_MOST_PERIODS = 40
_PERIODS_S = (60, 600, 3600, 6 * 3600, 86_400, 7 * 86_400, 28 * 86_400, 364 * 86_400)
_MOST_HOLDOUTS = 12
_ROUNDING = 1e-6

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


@dataclass(frozen=True)
class ValueCount:
    """The completed handshakes that have one value of a field."""

    field: str
    value: str
    completed: float
    classical: float
    post_quantum: float


def kind_of(group: str) -> Kind:
    """
    >>> kind_of("0x11ec"), kind_of("prime256v1"), kind_of("0x1234")
    ('post_quantum', 'classical', 'unknown')
    """
    if is_post_quantum(group):
        return "post_quantum"
    return "classical" if group == NO_GROUP or is_classical(group) else "unknown"


def period_for(span_s: float) -> int:
    """The shortest period, in seconds, that cuts this span into a readable number of parts."""
    return next((each for each in _PERIODS_S if span_s < each * _MOST_PERIODS), _PERIODS_S[-1])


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


def _segment(names: Sequence[str], counts: Sequence[GroupCount]) -> SegmentShare:
    kinds = {group: kind_of(group) for group in {count.group for count in counts}}
    spellings = {group: canonical_group(group) for group in kinds}
    answered = [count for count in counts if count.completed]
    groups = (
        GroupShare(
            group=group or None,
            kind=kind_of(group),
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
    return SegmentShare(
        segment=dict(zip(names, counts[0].segment, strict=True)),
        connections=round(_completed(answered)),
        post_quantum_share=_post_quantum_share(answered, kinds),
        failures=round(sum(count.failed for count in counts)),
        groups=tuple(sorted(groups, key=lambda each: (-each.share, each.group or ""))),
        periods=tuple(sorted(periods, key=lambda each: each.start)),
    )


def segments_of(names: Sequence[str], counts: Iterable[GroupCount]) -> list[SegmentShare]:
    """Each segment's shares, the largest segment first. `names` are the fields that make them."""
    segments = (_segment(names, part) for part in _split(counts, lambda c: c.segment).values())
    return sorted(segments, key=lambda each: (-each.connections, str(each.segment)))


def holdouts_of(counts: Iterable[ValueCount], whole: SegmentShare) -> tuple[Holdout, ...]:
    """The values with the most classical connections, among those that lag behind the whole."""
    classical = sum(each.connections for each in whole.groups if each.kind == "classical")
    holdouts = [
        Holdout(
            field=count.field,
            value=count.value,
            connections=round(count.completed),
            post_quantum_share=share,
            classical=round(count.classical),
            share_of_classical=min(_share(count.classical, classical) or 0, 1),
        )
        for count in counts
        if (share := _share(count.post_quantum, count.post_quantum + count.classical)) is not None
        if share < (whole.post_quantum_share or 0) - _ROUNDING
    ]
    holdouts.sort(key=lambda each: (-each.classical, each.field, each.value))
    return tuple(holdouts[:_MOST_HOLDOUTS])
