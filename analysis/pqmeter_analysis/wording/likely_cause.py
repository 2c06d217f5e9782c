"""Why an arm is slower, where the data shows it."""

from pqmeter_analysis.decisions.cautions import EXTRA_ROUND_TRIP
from pqmeter_analysis.model.report import Arm, Check, Comparison
from pqmeter_analysis.wording.figures import percent, rounded

_LARGER_BYTES = 500
# A server's first window is ten segments (RFC 6928). A smaller flight never waits a round trip.
_FIRST_WINDOW_BYTES = 12_000
# A record holds one side's computing, and the other side may do as much again.
_NOTABLE_COMPUTING = 0.25


def likely_cause(
    check: Check,
    comparison: Comparison,
    arms: tuple[Arm, Arm],
    *,
    least_added: float | None,
    in_lab: bool,
) -> str | None:
    """`least_added` is between the arms' minima. Only a lab's server is known to be quick."""
    if check.p is None or not check.value or check.value < 0:
        return None
    ours, theirs = arms
    if (ours.hello_retry_rate or 0) - (theirs.hello_retry_rate or 0) > 1 - check.p / 100:
        retries = percent(ours.hello_retry_rate or 0)
        return (
            f"The server asked for a second hello in {retries} of them, which costs a round trip."
        )
    computing = sum(ours.kem.values()) - sum(theirs.kem.values())
    if computing > _NOTABLE_COMPUTING * check.value:
        return f"Its computing takes {rounded(computing)} ms of that, on this side alone."
    clean = next((each.value for each in comparison.without_loss if each.p == check.p), None)
    is_of_all = check in comparison.verdict.checks
    if is_of_all and ours.loss_rate and clean is not None and clean < check.value / 2:
        return "Most of that goes when connections that lost a packet are left out."
    flights = [
        [arm.bytes.get(f"handshake_{way}", 0) for way in ("sent", "received")] for arm in arms
    ]
    sizes = [sum(each) for each in flights]
    if not all(sizes) or sizes[0] - sizes[1] <= _LARGER_BYTES:
        return None
    extra = f"{rounded((sizes[0] - sizes[1]) / 1000)} kB of extra data"
    waits = (comparison.extra_round_trips or 0) >= EXTRA_ROUND_TRIP
    if is_of_all and waits and max(flights[0]) > _FIRST_WINDOW_BYTES:
        return f"That is about one more round trip, most likely for its {extra}."
    if not ours.kem or (least_added or 0) <= check.value / 2:
        return None
    if in_lab:
        return f"The likely cause is the time to send its {extra}."
    return f"The cause may be the time to send its {extra}, or the other side's computing."
