"""Tells summaries of timings, such as percentiles and means, from the timings themselves."""

import re
from collections.abc import Sequence

from pqmeter_ingest.files.options import FileError
from pqmeter_ingest.strict_json import shown

# No percentile has three digits like P-256, except these two.
_PERCENTILE = (
    r"(p|q|pct|pctl)[ _]?(\d{1,2}([._]\d+)?|100|9{3,4})|(percent(ile)?|perc|quantile)[ _]?[\d.]+"
    r"|\d{1,2}(\.\d+)? ?(th|st|nd|rd|%ile)|percentiles?"
)
_STATISTIC = r"mean|median|avg|average|min(imum)?|max(imum)?|std ?_?(dev)?|stdev|variance"
_SUMMARY = re.compile(rf"(?<![a-z0-9])({_PERCENTILE}|{_STATISTIC})(?![a-z0-9])", re.IGNORECASE)
_PERCENT = re.compile(r"(25|50|75|9\d(\.\d+)?) ?%")


def names_a_summary(name: str) -> bool:
    """
    >>> [names_a_summary(name) for name in ("p95_ms", "Mean (s)", "p256_mlkem768", "P-384")]
    [True, True, False, False]
    """
    return bool(_SUMMARY.search(name[:200]) or _PERCENT.fullmatch(name.strip()))


def refuse_summaries(names: Sequence[str], *, line: int | None = None) -> None:
    """Raise if these headings, above what would be read as samples, mostly name summaries."""
    found = [name for name in names if names_a_summary(name)]
    if found and 2 * len(found) >= sum(1 for name in names if name.strip()):
        raise FileError(
            f"the header{f' on line {line}' if line else ''} names percentiles or other summaries "
            f"({', '.join(map(shown, found[:4]))}), and those are not connections; import the "
            "timings that they were computed from"
        )
