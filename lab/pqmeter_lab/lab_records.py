"""What the lab knows of a record that the programs do not: its arm, its client and its link."""

from collections.abc import Mapping
from typing import Any

from pqmeter_lab.link import BEYOND_A_RELAY
from pqmeter_lab.plan import Block

Record = dict[str, Any]

_TARGET = "lab"
_OF_LOOPBACK = (
    "rtt_us",
    "mss",
    "segments_sent",
    "segments_received",
    "retransmits",
    "out_of_order",
)


def alias(number: int) -> str:
    """An arm's name among the programs. Its own may hold commas, or be too long for the marker."""
    return f"lab-arm-{number:03}"


def finish_record(
    record: Record, block: Block, *, relayed: bool, labels: Mapping[str, str], is_ours: bool
) -> Record:
    client = block.client
    names = {alias(number): arm.name for number, arm in enumerate(block.arms)}
    record = record | {
        "arm": names.get(record["arm"], record["arm"]),
        "baseline": client.baseline,
        "vantage": client.name,
        "client": client.name,
        "subnet": None,
        "target": _TARGET if is_ours else record["target"],
        "labels": {**record["labels"], **client.labels, **labels},
    }
    if relayed:
        _correct_for_relay(record, client.link.rtt)
    # With no body, the last byte is the handshake's own.
    no_body = client.traffic.body == 0 and not client.traffic.requests
    if no_body and record["side"] == "client" and record["handshake_us"] is not None:
        record["ttlb_us"] = round((record["connect_us"] or 0) + record["handshake_us"], 3)
    return record


def _correct_for_relay(record: Record, rtt_s: float) -> None:
    """A relay cannot delay TCP's own handshake, and its sockets know of loopback only."""
    for name in ("connect_us", "ttfb_us", "ttlb_us"):
        if record.get(name) is not None:
            record[name] = round(record[name] + 1e6 * rtt_s, 3)
    record.update(dict.fromkeys(_OF_LOOPBACK))
    for name in record["labels"].keys() & BEYOND_A_RELAY:
        record["labels"][name] = not_emulated(record["labels"][name])


def not_emulated(value: str) -> str:
    return f"{value} (not emulated)"
