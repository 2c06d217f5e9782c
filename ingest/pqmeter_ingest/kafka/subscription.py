"""Which Kafka topic to read, and how to reach it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

DEFAULT_TOPIC = "pqmeter.records"
DEFAULT_GROUP = "pqmeter"

_ADDRESS = re.compile(r"(?:kafka://)?(?P<brokers>[^/\s]+)(?:/(?P<topic>[A-Za-z0-9._-]{1,249}))?")


class ConsumerError(Exception):
    """The consumer cannot start or go on. The message says what to do."""


def _read_properties(path: Path) -> dict[str, str]:
    properties = {}
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    for number, line in enumerate(map(str.strip, text.splitlines()), start=1):
        if line and not line.startswith("#"):
            name, equals, value = line.partition("=")
            if not equals:
                raise ConsumerError(f"{path}, line {number}: write each setting as NAME=VALUE")
            properties[name.strip()] = value.strip()
    return properties


@dataclass(frozen=True)
class Subscription:
    """`properties` are librdkafka's, such as those for TLS and SASL."""

    brokers: str
    topic: str = DEFAULT_TOPIC
    group: str = DEFAULT_GROUP
    properties: Mapping[str, str] = field(default_factory=dict, repr=False)

    @classmethod
    def parse(cls, address: str, *, group: str, properties_file: Path | None) -> Self:
        """From `BROKERS[/TOPIC]`, with or without the probe's `kafka://` before it."""
        parts = _ADDRESS.fullmatch(address)
        if parts is None:
            raise ConsumerError(f"--kafka {address!r} must look like HOST:PORT[,HOST:PORT][/TOPIC]")
        properties = _read_properties(properties_file) if properties_file else {}
        return cls(parts["brokers"], parts["topic"] or DEFAULT_TOPIC, group, properties)
