"""Why an arm is slower or fails, where the data shows it."""

import math

from pqmeter_analysis.decisions.cautions import EXTRA_ROUND_TRIP
from pqmeter_analysis.model.report import Arm, Check
from pqmeter_analysis.summaries.chains import LARGER_BYTES
from pqmeter_analysis.wording.figures import kilobytes, percent, rounded
from pqmeter_analysis.wording.subject import Subject

# A server's first window is ten segments (RFC 6928). A smaller flight never waits a round trip.
_FIRST_WINDOW_BYTES = 12_000
# Until it knows the client's address, a QUIC server sends at most three times what it has
# received, and the client's datagrams hold 1,200 bytes or more (RFC 9000, sections 8.1 and 14.1).
_AMPLIFICATION, _DATAGRAM_BYTES = 3, 1200
# A record holds one side's computing, and the other side may do as much again.
_NOTABLE_COMPUTING = 0.25


def likely_cause(subject: Subject, check: Check, *, least_added: float | None) -> str | None:
    """`least_added` is between the arms' minima. Only a lab's server is known to be quick."""
    if check.p is None or check.value is None:
        return _limit_on_size(subject)
    if check.value <= 0:
        return None
    comparison, (ours, theirs) = subject.comparison, subject.arms
    if (ours.hello_retry_rate or 0) - (theirs.hello_retry_rate or 0) > 1 - check.p / 100:
        retries = percent(ours.hello_retry_rate or 0)
        return (
            f"The server asked for a second hello in {retries} of them, which costs a round trip."
        )
    computing = sum(ours.kem.values()) - sum(theirs.kem.values())
    if computing > _NOTABLE_COMPUTING * check.value:
        return f"Its computing takes {rounded(computing)} ms of that, on this side alone."
    is_of_all = check in comparison.verdict.checks
    waits = is_of_all and (comparison.extra_round_trips or 0) >= EXTRA_ROUND_TRIP
    flights = [_flights(arm) for arm in subject.arms]
    more = sum(flights[0]) - sum(flights[1]) if all(map(sum, flights)) else 0
    if (chain := subject.growth.chain) and chain[1] > more / 2:
        wait = _wait(subject) if waits else ""
        return f"The likely cause is its {chain[0]}, which is {kilobytes(chain[1])} larger{wait}."
    clean = next((each.value for each in comparison.without_loss if each.p == check.p), None)
    if is_of_all and ours.loss_rate and clean is not None and clean < check.value / 2:
        return "Most of that goes when connections that lost a packet are left out."
    if more <= LARGER_BYTES:
        return None
    extra = f"{kilobytes(more)} of extra data"
    if waits and max(flights[0]) > _FIRST_WINDOW_BYTES:
        return f"That is about one more round trip, most likely for its {extra}."
    if not ours.kem or (least_added or 0) <= check.value / 2:
        return None
    if subject.in_lab:
        return f"The likely cause is the time to send its {extra}."
    return f"The cause may be the time to send its {extra}, or the other side's computing."


def _flights(arm: Arm) -> list[float]:
    return [arm.bytes.get(f"handshake_{way}", 0) for way in ("sent", "received")]


def _wait(subject: Subject) -> str:
    """What a larger chain has to wait for."""

    def is_held_back(arm: Arm) -> bool:
        datagrams = math.ceil(arm.bytes.get("client_hello", 1) / _DATAGRAM_BYTES)
        flight = _flights(arm)[not subject.growth.is_at_server]
        return flight > _AMPLIFICATION * datagrams * _DATAGRAM_BYTES

    ours, theirs = subject.arms
    if subject.growth.is_quic and is_held_back(ours) and not is_held_back(theirs):
        return " and waits a round trip at QUIC's amplification limit"
    if max(_flights(ours)) > _FIRST_WINDOW_BYTES:
        return " and takes one more round trip, past the congestion window"
    return ""


def _limit_on_size(subject: Subject) -> str | None:
    if not (chain := subject.growth.chain):
        return None
    larger = f"{chain[0]}, which is {kilobytes(chain[1])} larger"
    if subject.growth.hello > LARGER_BYTES:
        return f"The cause may be a limit on the size of its hello, or of its {larger}."
    return f"The likely cause is a limit on the size of its {larger}."
