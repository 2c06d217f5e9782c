"""What the size of a ClientHello says about failures.

Some firewalls and servers break on a ClientHello that spans two packets, whatever it holds.
"""

from collections.abc import Iterator

import polars as pl

from pqmeter_analysis.baseline import is_classical
from pqmeter_analysis.model.report import Comparison, Segment
from pqmeter_analysis.source import ArmFacts
from pqmeter_analysis.summaries import Summaries

_SAME_SIZE = 0.1
# An Ethernet packet of TCP over IPv4 with timestamps, less the TLS record's header.
_ONE_PACKET_BYTES = 1448 - 5
# A browser's ClientHello spans two packets with a key share of ML-KEM-768's size.
_LARGE_HELLO_BYTES = 1200


def hello_size(summaries: Summaries, whole: Segment, comparison: Comparison) -> Iterator[str]:
    size = _bytes(summaries, comparison.arm)
    if is_classical(_facts(summaries, comparison.arm)):
        return
    if comparison.verdict.failures == "over_budget":
        yield from _size_or_algorithm(summaries, whole, comparison)
    elif (
        comparison.verdict.failures == "within_budget"
        and "measured" in summaries.survey.origins
        and _LARGE_HELLO_BYTES < size <= _ONE_PACKET_BYTES
    ):
        yield (
            f"The ClientHello of {comparison.arm} fits in one packet, and a browser's does not. "
            "To find what breaks on two packets, add pad=400 to every arm."
        )


def _facts(summaries: Summaries, name: str) -> ArmFacts:
    return next(arm for arm in summaries.survey.arms if arm.name == name)


def _bytes(summaries: Summaries, name: str) -> float:
    arm = summaries.survey.arms.index(_facts(summaries, name))
    first_hellos = pl.col("hello_retry").fill_null(False).not_()
    census = summaries.segments[0].census.where(first_hellos, arm=arm)
    return census.mean_bytes().get("client_hello", 0)


def _size_or_algorithm(summaries: Summaries, whole: Segment, failing: Comparison) -> Iterator[str]:
    """A classical arm padded to the failing arm's size tells which of the two is at fault."""
    size = _bytes(summaries, failing.arm)
    for control in whole.comparisons:
        alike = abs(_bytes(summaries, control.arm) - size) < _SAME_SIZE * size
        if not alike or not is_classical(_facts(summaries, control.arm)):
            continue
        lead = f"{control.arm} is classical with a ClientHello of the same size as {failing.arm}'s,"
        high, low = control.failure_difference.high, failing.failure_difference.low
        if control.verdict.failures == "over_budget":
            yield f"{lead} and fails too: the cause is the size, not the algorithm."
        elif high is not None and low is not None and high < low:
            yield f"{lead} and fails less: the cause is the algorithm, not the size."
        return
    if size > (smaller := _bytes(summaries, failing.baseline)) > 0:
        yield (
            f"To tell whether {failing.arm} fails for its size or for its algorithm, add a "
            f"classical arm with pad={round(size - smaller)}."
        )
