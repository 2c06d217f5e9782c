"""What arms, segments, fields, paths and hotspots are called in a sentence."""

import re
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime

from pqmeter_analysis.model.paths import path_name
from pqmeter_analysis.model.periods import PERIOD_NAMES
from pqmeter_analysis.model.report import Hotspot, Path, Segment, Value
from pqmeter_analysis.model.terms import PATH, PERIOD, ROUND_TRIP, TIME, UNKNOWN_ARM

_FIELDS = {
    TIME: "time of measuring",
    ROUND_TRIP: "round trip",
    "resumed": "resumption",
    "ip_version": "IP version",
    "tls_version": "TLS version",
    "os": "OS",
    "asn": "network (ASN)",
}
_PLACES = {
    "target": "at {}",
    "vantage": "from {}",
    "client": "for the client {}",
    PATH: "from {}",
    "os": "on {}",
    "device": "on the device {}",
    "country": "in {}",
    "asn": "in the network AS{}",
    "ip_version": "over IPv{}",
}
_ARM_WITH_OPTIONS = re.compile(r"[^,=]+(,[a-z-]+=[^,]*)+")


def with_plain_arms(text: str, arms: Sequence[str]) -> str:
    """An arm without a name of its own is named by its whole text, whose commas break a sentence.

    This puts its options in brackets, and keeps only those that tell the arms apart. A key goes
    with its certificate, so it tells nothing.

    >>> arms = ["A,pad=4", "B,pad=4,cert=b.pem,key=b.key"]
    >>> with_plain_arms("Against A,pad=4, B,pad=4,cert=b.pem,key=b.key adds 1 ms.", arms)
    'Against A, B (cert=b.pem) adds 1 ms.'
    """
    options = {arm: arm.split(",")[1:] for arm in arms if arm != UNKNOWN_ARM}

    def plain(found: re.Match[str]) -> str:
        group, *own = found[0].split(",")
        telling = [
            option
            for option in own
            if not option.startswith("key=") and any(option not in o for o in options.values())
        ]
        return f"{group} ({', '.join(telling)})" if telling else group

    # The longest first, since one name may begin with another.
    unnamed = sorted(filter(_ARM_WITH_OPTIONS.fullmatch, arms), key=len, reverse=True)
    return re.sub("|".join(map(re.escape, unnamed)), plain, text) if unnamed else text


def field_words(name: str) -> str:
    return _FIELDS.get(name, name)


def joined(words: Sequence[str]) -> str:
    """
    >>> joined(["a"]), joined(["a", "b", "c"])
    ('a', 'a, b and c')
    """
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def spelled(value: Value) -> str:
    """As a user would write it for --where."""
    return (
        "null" if value is None else str(value).lower() if isinstance(value, bool) else str(value)
    )


def segment_words(values: Mapping[str, Value]) -> str:
    named = (f"{name}={spelled(value)}" for name, value in values.items())
    return ", ".join(named) or "all connections"


def filter_words(conditions: Sequence[str]) -> str:
    """Several values of one field mean any of them.

    >>> filter_words(["os=android", "country!=US", "os=ios", "country!=DE"])
    'os=android or ios, and country!=US or DE'
    """
    values: dict[str, list[str]] = {}
    for name, _, value in (each.partition("=") for each in conditions):
        values.setdefault(name, []).append(value)
    return ", and ".join(f"{name}={' or '.join(own)}" for name, own in values.items())


def span_words(since: datetime | None, until: datetime | None) -> str:
    """
    >>> span_words(datetime(2026, 3, 1, 12, tzinfo=UTC), datetime(2026, 3, 1, 14, 30, tzinfo=UTC))
    'from 2026-03-01 12:00 to 14:30 UTC'
    """
    first, last = (each and f"{each.astimezone(UTC):%Y-%m-%d %H:%M}" for each in (since, until))
    if first and last:
        return f"from {first} to {last.removeprefix(first[:11])} UTC"
    return f"since {first} UTC" if first else f"before {last} UTC" if last else ""


def segment_name(segment: Segment) -> str:
    return segment_words(segment.segment)


def full_path_name(path: Path) -> str:
    return path_name(path.client, path.target, path.ip_version)


def short_path_names(paths: Sequence[Path]) -> list[str]:
    """With only the parts that it takes to tell these paths apart."""
    for parts in (("client",), ("target",), ("client", "target")):
        names = [[getattr(path, part) for part in parts] for path in paths]
        if len({tuple(each) for each in names}) == len(paths) and all(map(all, names)):
            return [" to ".join(each) for each in names]
    return [full_path_name(path) for path in paths]


def hotspot_name(hotspot: Hotspot) -> str:
    """For a table."""
    if hotspot.field != PERIOD:
        return f"{hotspot.field}: {hotspot.value}"
    start = datetime.fromisoformat(hotspot.value)
    return f"{PERIOD_NAMES[hotspot.period_s or 3600]} from {start:%Y-%m-%d %H:%M} UTC"


def hotspot_place(hotspot: Hotspot) -> str:
    """For a sentence, such as `on android`."""
    if hotspot.field == PERIOD:
        return f"in the {PERIOD_NAMES[hotspot.period_s or 3600]} from {hotspot.value}"
    if hotspot.value == "null":
        return f"where the {field_words(hotspot.field)} is not known"
    if hotspot.field not in _PLACES:
        return f"where {hotspot.field}={hotspot.value}"
    return _PLACES[hotspot.field].format(hotspot.value)
