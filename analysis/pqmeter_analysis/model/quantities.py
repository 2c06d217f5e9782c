"""Times, rates, sizes and shares as people write them.

probes/program/quantity.c has the same grammar in C, and a test holds the two equal. Each function
raises a ValueError whose words complete "NAME is TEXT, but ...".
"""

import math
import re
from collections.abc import Mapping

_QUANTITY = re.compile(r" *([0-9]+\.?[0-9]*|\.[0-9]+) *([^ ]*) *")
_TOO_LARGE = 1e18
_NANOSECONDS = {
    "": 1e9,
    "us": 1e3,
    "µs": 1e3,
    "ms": 1e6,
    "s": 1e9,
    "m": 60e9,
    "h": 3600e9,
    "d": 86400e9,
}
_BITS_PER_S = {
    f"{prefix}{unit}": 1000.0**power
    for power, prefix in enumerate(["", "k", "m", "g"])
    for unit in ("bit", "bit/s", "bps")
}
_BYTES = {"": 1, "b": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9, "kib": 2**10, "mib": 2**20, "gib": 2**30}


def _measure(text: str, units: Mapping[str, float], example: str) -> float:
    if match := _QUANTITY.fullmatch(text):
        number, unit = float(match[1]), match[2].encode(errors="replace").lower().decode()
        if unit in units and number * units[unit] < _TOO_LARGE:
            return number * units[unit]
        if not unit and number == 0:
            return 0.0
    raise ValueError(f"must be {example}")


def seconds(text: str) -> float:
    """A bare number is seconds.

    >>> seconds("250ms"), seconds("5m"), seconds("2")
    (0.25, 300.0, 2.0)
    """
    return _measure(text, _NANOSECONDS, "a time such as 200ms, 1.5s or 5m") / 1e9


def seconds_with_unit(text: str) -> float:
    """For a time such as a round trip, where a bare 20 would more likely mean milliseconds."""
    return _nanoseconds_with_unit(text) / 1e9


def milliseconds(text: str) -> float:
    """The text must have its unit."""
    return _nanoseconds_with_unit(text) / 1e6


def _nanoseconds_with_unit(text: str) -> float:
    named = {unit: factor for unit, factor in _NANOSECONDS.items() if unit}
    return _measure(text, named, "a time with its unit, such as 200ms or 1.5s")


def bits_per_second(text: str) -> float:
    example = "a rate in bits with its unit, such as 500kbit, 1mbit or 1gbit"
    if re.search("B[Pp][Ss]", text) and not text.isupper():  # MBps means bytes to many.
        raise ValueError(f"must be {example}")
    return _measure(text, _BITS_PER_S, example)


def size_bytes(text: str) -> int:
    """To the nearest byte. "1.500" is refused: it is 1,500 to many, and must not become 2."""
    example = "a size such as 700, 16kB (16,000 bytes) or 200KiB"
    size = _measure(text, _BYTES, example)
    if size % 1 and not re.search("[kmg]", text, re.IGNORECASE):
        raise ValueError(f"must be {example}")
    return math.floor(size) + (size % 1 >= 0.5)


def share(text: str) -> float:
    return _measure(text, {"%": 0.01}, "a percentage with its sign, such as 3%")


def whole_number(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,18}", text):
        raise ValueError("must be a whole number")
    return int(text)


def number(text: str) -> float:
    return _measure(text, {"": 1}, "a number such as 3 or 0.25")
