"""Numbers as the report holds them, and as its sentences write them."""

import math

_NS_PER_MS = 1e6


def finite(value: float | None) -> float | None:
    """None for what is unbounded or undefined. Rounding hides the order of a float sum."""
    return float(f"{value:.10g}") + 0.0 if value is not None and math.isfinite(value) else None


def milliseconds(nanoseconds: float | None) -> float | None:
    return None if nanoseconds is None else finite(nanoseconds / _NS_PER_MS)


def nanoseconds(milliseconds: float) -> float:
    return milliseconds * _NS_PER_MS


def decimals_for(value: float, low: float | None = None, high: float | None = None) -> int:
    """Enough decimals for three digits of the value, and for its limits to differ.

    >>> decimals_for(0.4321), decimals_for(200.1, 200.05, 200.15)
    (3, 2)
    """
    wanted = 2 - math.floor(math.log10(abs(value))) if value else 0
    if low is not None and high is not None and high > low:
        wanted = max(wanted, -math.floor(math.log10(high - low) - 0.3))
    return min(max(wanted, 0), 4)


def number(value: float | None, decimals: int | None = None) -> str:
    if value is None:
        return "unbounded"
    decimals = decimals_for(value) if decimals is None else decimals
    return f"{round(value, decimals) + 0.0:,.{decimals}f}"


def percent(rate: float) -> str:
    """
    >>> percent(0.0123), percent(1), percent(0.99999)
    ('1.23%', '100%', '99.999%')
    """
    digits = 3 if rate <= 0.999 else 7
    return f"{float(f'{100 * rate:.{digits}g}'):f}".rstrip("0").rstrip(".") + "%"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")
