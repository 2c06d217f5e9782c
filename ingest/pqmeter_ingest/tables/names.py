"""What a column's name says: which field it is, and in which unit."""

import re

from pqmeter_ingest.files.options import Unit
from pqmeter_store.record import FIELD_BY_NAME, FIELDS, Field

UNITS: dict[str, Unit] = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), "s"),
    **dict.fromkeys(("ms", "msec", "msecs", "millis", "millisecond", "milliseconds"), "ms"),
    **dict.fromkeys(("us", "µs", "μs", "usec", "usecs", "micros", "microseconds"), "us"),
    **dict.fromkeys(("ns", "nsec", "nsecs", "nanos", "nanosecond", "nanoseconds"), "ns"),
}
DURATIONS = {field.name.removesuffix("_us"): field for field in FIELDS if field.kind == "duration"}

# A slash is left out on purpose: "handshakes/s" is a rate.
_UNIT_SUFFIX = re.compile(
    rf"(?:^|(?<!per)(?:[ _.,-]+in)?[ _.,-]*[ _.,(\[\uff08-]|(?-i:(?<=[a-z])(?=[A-Z][a-z])))"
    rf"({'|'.join(UNITS)})[)\]\uff09]?$",
    re.IGNORECASE,
)


def split_unit(name: str) -> tuple[str, Unit | None]:
    """A name without its unit, and the unit.

    >>> split_unit("X25519 (ms)"), split_unit("handshakes")
    (('X25519', 'ms'), ('handshakes', None))
    """
    match = _UNIT_SUFFIX.search(name[-100:])
    if match is None:
        return name, None
    return name[: -len(match[0])], UNITS.get(match[1].lower())


def folded(name: str) -> str:
    """A name with letter case, spaces and punctuation evened out."""
    return "_".join(re.findall(r"[^\W_]+", name.casefold())) or name


def spellings(name: str) -> set[str]:
    """The folded names that reach a nested value: its whole dotted name, or any ending of it.

    >>> sorted(spellings("result.timings.tls"))
    ['result_timings_tls', 'timings_tls', 'tls']
    """
    parts = name.split(".")
    return {folded(".".join(parts[first:])) for first in range(len(parts))}


def field_named(name: str) -> Field | None:
    """The field that `--map` and `--set` call by this name."""
    return DURATIONS.get(name) or FIELD_BY_NAME.get(name)


def field_of_column(name: str) -> Field | None:
    """The field that a column of this name holds, if the name leaves no doubt."""
    stem = re.sub(r"^tls_|_?(time|duration|latency)$", "", folded(split_unit(name)[0]))
    plain = folded(name)
    return DURATIONS.get(stem) or FIELD_BY_NAME.get("ts" if plain == "timestamp" else plain)
