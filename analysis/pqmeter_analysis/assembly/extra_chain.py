"""Cost and failures against size, where a server drew a larger chain for each connection."""

from collections.abc import Sequence
from itertools import pairwise

from pqmeter_analysis.model.report import (
    ChainMark,
    ChainSize,
    Comparison,
    ExtraChain,
    Segment,
    SizeRange,
)
from pqmeter_analysis.model.signatures import added_by_ml_dsa
from pqmeter_analysis.summaries.chains import Growth
from pqmeter_analysis.summaries.summaries import Summaries

_MARKED = ("ML-DSA-44", "ML-DSA-65")
_CERTIFICATES = 2  # The leaf and one intermediate.
_STEP_TRIPS = 0.5


def extra_chain(summaries: Summaries, whole: Segment) -> ExtraChain | None:
    if not summaries.plan.draws_chain_sizes:
        return None
    every = (_size(round(Growth.of(summaries, c.arm).server_chain), c) for c in whole.comparisons)
    sizes = tuple(sorted((e for e in every if e.extra_bytes > 0), key=lambda e: e.extra_bytes))
    if not sizes:
        return None
    ranges = [
        SizeRange(above_bytes=low, up_to_bytes=high)
        for low, high in pairwise([0, *(each.extra_bytes for each in sizes)])
    ]
    fail = [(each.failure_difference.low or 0) > 0 for each in sizes]
    return ExtraChain(
        sizes=sizes,
        step=_step(ranges, sizes),
        failures_rise=ranges[fail.index(True)] if any(fail) else None,
        marks=tuple(
            ChainMark(signature=name, extra_bytes=added_by_ml_dsa(name, certificates=_CERTIFICATES))
            for name in _MARKED
        ),
    )


def _size(extra_bytes: int, comparison: Comparison) -> ChainSize:
    return ChainSize(
        arm=comparison.arm,
        extra_bytes=extra_bytes,
        added=min(comparison.differences, key=lambda each: abs(each.p - 50)),
        extra_round_trips=comparison.extra_round_trips,
        failure_difference=comparison.failure_difference,
    )


def _step(ranges: list[SizeRange], sizes: Sequence[ChainSize]) -> SizeRange | None:
    """The first range that costs half a round trip more than its bytes cost in the cheapest other
    range. On a slow link every byte takes time, and that is no step.
    """
    trips = [each.extra_round_trips for each in sizes]
    if None in trips:
        return None
    jumps = [after - before for before, after in pairwise([0, *(each or 0 for each in trips)])]
    widths = [max(each.up_to_bytes - each.above_bytes, 1) for each in ranges]
    rates = [max(jump, 0) / width for jump, width in zip(jumps, widths, strict=True)]
    for at, own in enumerate(ranges):
        usual = min(rates[:at] + rates[at + 1 :], default=0)
        is_sure = (sizes[at].added.low or 0) > 0
        if is_sure and jumps[at] - usual * widths[at] >= _STEP_TRIPS:
            return own
    return None
