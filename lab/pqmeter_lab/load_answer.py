"""A load test's answer in words: what each arm costs the server, against the baseline."""

from collections.abc import Iterator, Mapping, Sequence

from pqmeter_analysis.wording.figures import percent, rounded
from pqmeter_analysis.wording.names import joined, with_plain_arms
from pqmeter_lab.throughput import Throughput


def load_answer(loads: Sequence[Throughput], *, at: int | None) -> str:
    """`loads` has each arm under one condition, the baseline first."""
    working = [load for load in loads if load.failures.total() < load.connections]
    costs = {load.arm: cost for load in working if (cost := load.processor(1e3)[0])}
    sentences = [*_costs(working, costs, at), *_rates(working), *_failures(loads)]
    return with_plain_arms(" ".join(sentences), [load.arm for load in loads])


def _costs(
    loads: Sequence[Throughput], costs_ms: Mapping[str, float], at: int | None
) -> Iterator[str]:
    if not costs_ms:
        return
    if at:
        cores = [f"{rounded(ms * at / 1e3)} with {arm}" for arm, ms in costs_ms.items()]
        cores[0] = cores[0].replace(" with ", " cores with ", 1)
        yield f"For {at:,} handshakes a second, the server needs {joined(cores)}."
    first, *others = (load for load in loads if load.arm in costs_ms)
    usual = costs_ms[first.arm]
    whose = "its" if at else "the server's"
    yield f"With {first.arm}, a connection takes {rounded(usual)} ms of {whose} processor time."
    for load in others:
        cost = costs_ms[load.arm]
        change = f"{abs(cost / usual - 1):.0%} {'more' if cost > usual else 'less'}"
        yield f"With {load.arm} it takes {rounded(cost)} ms, which is {change}."
    if unsure := [load.arm for load in others if not _are_apart(first, load)]:
        yield f"The difference may be chance for {joined(unsure)}; more --bursts would tell."


def _are_apart(one: Throughput, other: Throughput) -> bool:
    """Whether both have an interval, and the two do not overlap."""
    (_, low, high), (_, other_low, other_high) = one.processor(1), other.processor(1)
    if low is None or high is None or other_low is None or other_high is None:
        return False
    return high < other_low or other_high < low


def _rates(loads: Sequence[Throughput]) -> Iterator[str]:
    if loads:
        first, *others = loads
        rates = [
            f"{rounded(first.rate)} connections a second with {first.arm}",
            *(f"{rounded(load.rate)} with {load.arm}" for load in others),
        ]
        yield f"In this test, the server completed {joined(rates)}."


def _failures(loads: Sequence[Throughput]) -> Iterator[str]:
    for load in loads:
        if load.failures:
            share = percent(load.failures.total() / load.connections, 2)
            yield f"With {load.arm}, {share} of the connections failed."
