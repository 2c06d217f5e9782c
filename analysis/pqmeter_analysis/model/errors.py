"""Questions that the data cannot answer."""

from collections.abc import Iterable

_MOST_LISTED = 100


class ReportError(ValueError):
    """The options do not fit the data. The message says what would."""


class UnknownExperimentError(ReportError):
    """No record names the experiment."""


def listing(names: Iterable[str]) -> str:
    """Valid choices, for a message.

    >>> listing(["b", "a"])
    'a, b'
    """
    ordered = sorted(names)
    more = len(ordered) - _MOST_LISTED
    return (", ".join(ordered[:_MOST_LISTED]) or "none") + (f" and {more} more" if more > 0 else "")
