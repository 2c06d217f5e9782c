"""Numbers as the report's sentences and tables write them."""

import math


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


def percent(rate: float, digits: int = 3) -> str:
    """
    >>> percent(0.0123), percent(1), percent(0.99999)
    ('1.23%', '100%', '99.999%')
    """
    digits = 7 if rate > 0.999 else 3 if rate > 0.99 else digits
    return f"{float(f'{100 * rate:.{digits}g}'):f}".rstrip("0").rstrip(".") + "%"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def rounded(value: float, *, apart_from: float | None = None) -> str:
    """Two digits, or whole numbers, and more only where it would look equal to another figure.

    >>> rounded(46.68), rounded(237.2), rounded(0.308), rounded(3.03), rounded(5.04, apart_from=5)
    ('47', '237', '0.31', '3', '5.04')
    """
    decimals = min(max(1 - math.floor(math.log10(abs(value))), 0), 4) if value else 0
    while decimals < 4 and apart_from not in (None, value):
        if round(value, decimals) != round(apart_from or 0, decimals):
            break
        decimals += 1
    text = number(value, decimals)
    return text.rstrip("0").rstrip(".") if decimals else text


def kilobytes(size: float) -> str:
    return f"{rounded(size / 1000)} kB"


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def duration(seconds: float) -> str:
    """
    >>> duration(45), duration(4000), duration(200_000)
    ('45 seconds', '67 minutes', '3 days')
    """
    units = (("day", 86400), ("hour", 3600), ("minute", 60), ("second", 1))
    name, length = next((each for each in units if seconds >= 2 * each[1]), units[-1])
    return counted(math.ceil(seconds / length), name)
