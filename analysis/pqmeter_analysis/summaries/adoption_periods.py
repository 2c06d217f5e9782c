"""Cuts the time that most of the records cover into calendar periods."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from pqmeter_analysis.model.periods import DAY_S, MONTH_S, YEAR_S, period_for

_MOST_PERIODS = 40
# Unix time began on a Thursday, and a week begins on a Monday.
_MONDAY_S = 4 * DAY_S
# No experiment pauses for this long, and a clock that was never set is off by more.
_WRONG_CLOCK_GAP_S = 2 * YEAR_S
# A period is full when the records reach this far into it, as a day's log that ends at 23:10 does.
_FULL = 0.95


@dataclass(frozen=True)
class Day:
    """The first and the last second of one day's records."""

    first_s: int
    last_s: int
    records: int


@dataclass(frozen=True, kw_only=True)
class Periods:
    """`edges` has each period's start, and the last one's end. It is empty without any times.

    `strays` is the number of records whose times are far from all the others'.
    """

    length_s: int
    edges: tuple[int, ...]
    full_until_s: int = 0
    strays: int = 0


def _bulk(days: Sequence[Day], now_s: float) -> list[Day]:
    runs: list[list[Day]] = []
    for day in days:
        last_s = runs[-1][-1].last_s if runs else None
        if (
            last_s is None
            or day.first_s - last_s > _WRONG_CLOCK_GAP_S
            or (last_s <= now_s + DAY_S < day.first_s - DAY_S)
        ):
            runs.append([])
        runs[-1].append(day)
    return max(runs, key=lambda run: sum(day.records for day in run))


def _edges(first_s: int, last_s: int, length_s: int) -> list[int]:
    if length_s < MONTH_S:
        start = first_s - (first_s - _MONDAY_S) % length_s
        return list(range(start, last_s + length_s + 1, length_s))
    step = 1 if length_s == MONTH_S else 12
    first, last = (datetime.fromtimestamp(each, UTC) for each in (first_s, last_s))
    start, end = (12 * each.year + each.month - 1 for each in (first, last))
    return [
        int(datetime(month // 12, month % 12 + 1, 1, tzinfo=UTC).timestamp())
        for month in range(start - start % step, end + step + 1, step)
    ]


def periods_for(days: Sequence[Day], *, now_s: float) -> Periods:
    """The shortest periods that give a readable number of them. `days` are in order.

    >>> periods_for([Day(0, 5, 1), Day(10**9, 10**9 + 90, 9)], now_s=2e9)
    Periods(length_s=60, edges=(999999960, 1000000020, 1000000080, 1000000140), \
full_until_s=1000000080, strays=1)
    """
    if not days:
        return Periods(length_s=period_for(0, most=_MOST_PERIODS), edges=())
    bulk = _bulk(days, now_s)
    first_s, last_s = bulk[0].first_s, bulk[-1].last_s
    length_s = period_for(last_s - first_s, most=_MOST_PERIODS)
    edges = _edges(first_s, last_s, length_s)
    is_last_full = last_s >= edges[-2] + _FULL * (edges[-1] - edges[-2])
    return Periods(
        length_s=length_s,
        edges=tuple(edges),
        full_until_s=edges[-1 if is_last_full else -2],
        strays=sum(day.records for day in days) - sum(day.records for day in bulk),
    )
