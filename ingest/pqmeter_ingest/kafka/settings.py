"""librdkafka's settings: our defaults, the user's properties over them, and what must hold."""

from collections.abc import Mapping
from typing import Any

from pqmeter_ingest.kafka.subscription import Subscription

_FETCH_BYTES = 4 * 1024 * 1024
_PROTOCOL_BYTES = 512
_SESSION_MS = 10_000


def _number(given: Mapping[str, str], name: str, default: int) -> int:
    """librdkafka itself refuses a value that is no number, and names it."""
    return int(given[name]) if given.get(name, "").isdecimal() else default


def connection_settings(subscription: Subscription) -> dict[str, Any]:
    given = subscription.properties
    return {
        "reconnect.backoff.max.ms": max(2000, _number(given, "reconnect.backoff.ms", 0)),
        **given,
        "bootstrap.servers": subscription.brokers,
        # The broker would create the topic with its own defaults, which are often one partition.
        "allow.auto.create.topics": False,
    }


def consumer_settings(subscription: Subscription) -> dict[str, Any]:
    """librdkafka checks settings against each other, so a default of ours yields to the user's."""
    given = subscription.properties
    fetch_bytes = min(
        _FETCH_BYTES, _number(given, "receive.message.max.bytes", 2**31) - _PROTOCOL_BYTES
    )
    defaults = {
        "auto.offset.reset": "earliest",
        # By default a full prefetch queue stops fetching for a whole second.
        "fetch.queue.backoff.ms": 10,
        "queued.max.messages.kbytes": 32768,
        "fetch.max.bytes": max(fetch_bytes, _number(given, "message.max.bytes", 0)),
        "max.partition.fetch.bytes": 262144,
        "topic.metadata.refresh.interval.ms": 10000,
    }
    # How long the partitions of a worker that died stay idle. In the newer protocol (KIP-848)
    # the broker decides that.
    if given.get("group.protocol", "").lower() != "consumer":
        session_ms = max(_SESSION_MS, 3 * _number(given, "heartbeat.interval.ms", 0))
        longest_ms = _number(given, "max.poll.interval.ms", 300_000)
        defaults["session.timeout.ms"] = min(session_ms, longest_ms)
    fixed = {"group.id": subscription.group, "enable.auto.commit": False}
    return defaults | connection_settings(subscription) | fixed
