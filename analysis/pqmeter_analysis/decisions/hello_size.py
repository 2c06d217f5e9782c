"""What the size of a ClientHello says about failures.

Some firewalls and servers break on a ClientHello that spans two packets, whatever it holds.
"""

from collections.abc import Iterator

from pqmeter_analysis.model.note import Note, note
from pqmeter_analysis.model.report import Comparison, Segment
from pqmeter_analysis.planning.baseline import is_classical
from pqmeter_analysis.summaries.contents import WHOLE, ArmFacts
from pqmeter_analysis.summaries.counts import FIRST_HELLO, Counts
from pqmeter_analysis.summaries.summaries import Summaries

_SAME_SIZE = 0.1
# An Ethernet packet of TCP over IPv4 with timestamps, less the TLS record's header.
_ONE_PACKET_BYTES = 1448 - 5
# A browser's ClientHello spans two packets with a key share of ML-KEM-768's size.
_LARGE_HELLO_BYTES = 1200


def hello_size(summaries: Summaries, whole: Segment, comparison: Comparison) -> Iterator[Note]:
    facts = _facts(summaries, comparison.arm)
    if is_classical(facts):
        return
    if comparison.verdict.failures == "over_budget":
        yield from _size_or_algorithm(summaries, whole, comparison)
    elif (
        comparison.verdict.failures == "within_budget"
        and "measured" in summaries.contents.origins
        and "quic" not in facts.transports
        and _LARGE_HELLO_BYTES < _bytes(summaries, comparison.arm) <= _ONE_PACKET_BYTES
    ):
        yield note("hello_fits_one_packet", arm=comparison.arm)


def _facts(summaries: Summaries, name: str) -> ArmFacts:
    return next(arm for arm in summaries.contents.arms if arm.name == name)


def _bytes(summaries: Summaries, name: str) -> float:
    arm = summaries.contents.arms.index(_facts(summaries, name))
    return summaries.sizes.get(WHOLE, {}).get(arm, Counts()).mean_bytes(FIRST_HELLO) or 0


def _size_or_algorithm(summaries: Summaries, whole: Segment, failing: Comparison) -> Iterator[Note]:
    """A classical arm padded to the failing arm's size tells which of the two is at fault."""
    size = _bytes(summaries, failing.arm)
    for control in whole.comparisons:
        alike = abs(_bytes(summaries, control.arm) - size) < _SAME_SIZE * size
        if not alike or not is_classical(_facts(summaries, control.arm)):
            continue
        high, low = control.failure_difference.high, failing.failure_difference.low
        if control.verdict.failures == "over_budget":
            yield note("size_is_the_cause", arm=failing.arm, control=control.arm)
        elif high is not None and low is not None and high < low:
            yield note("algorithm_is_the_cause", arm=failing.arm, control=control.arm)
        return
    if (1 - _SAME_SIZE) * size > (smaller := _bytes(summaries, failing.baseline)) > 0:
        yield note("size_or_algorithm", arm=failing.arm, pad=round(size - smaller))
