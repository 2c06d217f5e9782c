"""Tells summaries of timings, such as percentiles and means, from the timings themselves."""

import re
from collections.abc import Sequence

from pqmeter_ingest.files.options import FileError
from pqmeter_ingest.strict_json import shown
from pqmeter_ingest.tables.sheet import Sheet

# No percentile has three digits like P-256, except these two.
_PERCENTILE = (
    r"(p|q|pct|pctl)[ _]?(\d{1,2}([._]\d+)?|100|9{3,4})|(percent(ile)?|perc|quantile)[ _]?[\d.]+"
    r"|\d{1,2}(\.\d+)? ?(th|st|nd|rd|%ile)|percentiles?"
)
_STATISTIC = r"mean|median|avg|average|min(imum)?|max(imum)?|std ?_?(dev)?|stdev|variance"
_SUMMARY = re.compile(rf"(?<![a-z0-9])({_PERCENTILE}|{_STATISTIC})(?![a-z0-9])", re.IGNORECASE)
_PERCENT = re.compile(r"(25|50|75|9\d(\.\d+)?) ?%")
_RANKS = re.compile(r"(percentiles?|quantiles?|pctl|%ile)( ?\(%\))?|percent(age)?[ _]served", re.I)
_USUAL_SUMMARY = re.compile(r"p(50|9[059])|9[059] ?(th|%)|median|mean|avg|average", re.IGNORECASE)


def names_a_summary(name: str) -> bool:
    """
    >>> [names_a_summary(name) for name in ("p95_ms", "Mean (s)", "p256_mlkem768", "P-384")]
    [True, True, False, False]
    """
    return bool(_SUMMARY.search(name[:200]) or _PERCENT.fullmatch(name.strip()))


def _not_connections(what: str) -> FileError:
    return FileError(
        f"{what}, and those are not connections; import the timings that they were computed from"
    )


def refuse_summaries(names: Sequence[str], *, line: int | None = None) -> None:
    """Raise if these headings, above what would be read as samples, mostly name summaries."""
    found = [name for name in names if names_a_summary(name)]
    if found and 2 * len(found) >= sum(1 for name in names if name.strip()):
        raise _not_connections(
            f"the header{f' on line {line}' if line else ''} names percentiles or other summaries "
            f"({', '.join(map(shown, found[:4]))})"
        )


def refuse_ranks(names: Sequence[str]) -> None:
    """Raise if a heading says that each row is a percentile, as in ab's, wrk2's and vegeta's."""
    for name in names:
        if _RANKS.fullmatch(name.strip()):
            raise _not_connections(f"the column {shown(name)} names percentiles")


def refuse_rows_of_summaries(sheet: Sheet) -> None:
    """Raise if some column gives each row a percentile, by its heading or by cells like p95."""
    refuse_ranks(sheet.names)
    for cells in next(sheet.chunks()).head(200).drop("line"):
        words = [word for word in cells.str.strip_chars().drop_nulls().unique() if word]
        # Probes may be called p1 and p2, and a condition may be a loss of 50%.
        is_telling = any(_USUAL_SUMMARY.fullmatch(word) for word in words)
        if (
            is_telling
            and 1 < len(words) <= 20
            and 2 * sum(map(names_a_summary, words)) > len(words)
        ):
            listed = ", ".join(map(shown, sorted(words)[:4]))
            raise _not_connections(f"its rows are percentiles or other summaries ({listed})")
