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
