"""Numbers as the report holds them."""

import math

_NS_PER_MS = 1e6


def finite(value: float | None) -> float | None:
    """None for what is unbounded or undefined. Rounding hides the order of a float sum."""
    return float(f"{value:.10g}") + 0.0 if value is not None and math.isfinite(value) else None


def milliseconds(nanoseconds: float | None) -> float | None:
    return None if nanoseconds is None else finite(nanoseconds / _NS_PER_MS)


def nanoseconds(milliseconds: float) -> float:
    return milliseconds * _NS_PER_MS


def rounded_up(count: float) -> int:
    """To two digits, for advice.

    >>> rounded_up(765), rounded_up(12_340)
    (770, 13000)
    """
    step: int = 10 ** max(math.floor(math.log10(max(count, 1))) - 1, 0)
    return math.ceil(count / step) * step
