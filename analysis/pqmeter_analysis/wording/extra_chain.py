"""The paragraph on cost and failures against the size of the chain."""

from pqmeter_analysis.model.report import ChainMark, ExtraChain, SizeRange
from pqmeter_analysis.wording.figures import kilobytes, rounded


def against_size(found: ExtraChain) -> str:
    largest = found.sizes[-1]
    most = f"up to {kilobytes(largest.extra_bytes)} larger"
    if found.step:
        time = f"Handshakes take one more round trip once the chain grows by {_range(found.step)}"
    elif any(each.extra_round_trips is None for each in found.sizes):
        time = "The round trips are too short, or not recorded, to show a step in time"
    else:
        time = f"No extra round trip shows with a chain that is {most}"
    if found.failures_rise:
        failures = f"Failures rise at {_range(found.failures_rise)}."
    else:
        high = rounded(1000 * max(largest.failure_difference.high or 1, 0))
        failures = f"No rise in failures shows, though up to {high} more in 1,000 could hide."
    marks = ", and ".join(
        f"{each.signature} {'would add ' * (not at)}about {kilobytes(each.extra_bytes)}, "
        + _place(each, found)
        for at, each in enumerate(found.marks)
    )
    return f"{time}. {failures} With one intermediate, a chain of {marks}."


def _range(own: SizeRange) -> str:
    low, high = rounded(own.above_bytes / 1000), kilobytes(own.up_to_bytes)
    return f"somewhere between {low} and {high}"


def _place(mark: ChainMark, found: ExtraChain) -> str:
    for name, own in (("the rise in failures", found.failures_rise), ("the step", found.step)):
        if own and mark.extra_bytes >= own.up_to_bytes:
            return f"past {name}"
        if own and mark.extra_bytes > own.above_bytes:
            return f"which may be past {name}"
    if mark.extra_bytes > found.sizes[-1].extra_bytes:
        return "beyond the sizes tried"
    return "before the step" if found.step else "within the sizes tried"
