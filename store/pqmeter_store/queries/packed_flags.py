"""Reads the flags of the `traits` column, which the first migration packs from nine others.

One column is quicker to read than nine. The column's other bits, for the outcome, the system and
the vantage, are codes that can collide, and nothing reads them.
"""

# The first bit, and how many. A flag of two bits is 2 where it is unknown.
_PLACES = {
    "no_connect": (5, 1),
    "no_handshake": (6, 1),
    "no_ttfb": (7, 1),
    "no_ttlb": (8, 1),
    "hello_retry": (11, 2),
    "resumed": (13, 2),
    "lossy": (15, 2),
    "ip_version": (17, 3),
}

ALL_FLAGS = f"bitAnd(traits, {sum((2**count - 1) << first for first, count in _PLACES.values())})"


def packed_flag(name: str) -> str:
    first, count = _PLACES[name]
    return f"bitAnd(toUInt8(bitShiftRight(traits, {first})), {2**count - 1})"


def flag(name: str) -> str:
    """True, false or NULL."""
    return f"toBool(nullIf({packed_flag(name)}, 2))"
