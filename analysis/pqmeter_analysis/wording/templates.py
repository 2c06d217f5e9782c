"""Fills a sentence with a note's values. Users' text only ever goes in as a value."""

from collections.abc import Callable, Iterable, Mapping
from string import Formatter
from typing import Any

from pqmeter_analysis.model.terms import PATH, ROUND_TRIP, TIME
from pqmeter_analysis.wording.figures import counted, number, percent, rounded
from pqmeter_analysis.wording.names import field_words, joined, segment_words

_FORMATS: dict[str, Callable[[Any], str]] = {
    "percent": percent,
    "ms": lambda value: f"{rounded(value)} ms",
    "tenths": lambda value: number(value, 1),
    "field": field_words,
    "fields": lambda names: joined([field_words(each) for each in names]),
    "by": lambda name: "" if name in (TIME, ROUND_TRIP, PATH) else f", or use --by {name}",
    "flag": ",".join,
    "tally": lambda counts: ", ".join(f"{name}: {rows:,}" for name, rows in counts.items()),
    "segments": lambda each: first_few(map(segment_words, each)),
}
_MOST_NAMED = 5


class _Filler(Formatter):
    def format_field(self, value: Any, format_spec: str) -> str:
        if format_spec.startswith("count "):
            return counted(value, format_spec.removeprefix("count "))
        special = _FORMATS.get(format_spec)
        return special(value) if special else format(value, format_spec)


def filled(template: str, values: Mapping[str, object]) -> str:
    """
    >>> filled("{rows:count fault} ({share:percent})", {"rows": 1200, "share": 0.25})
    '1,200 faults (25%)'
    """
    return _Filler().vformat(template, (), values)


def first_few(names: Iterable[str]) -> str:
    listed = list(names)
    more = len(listed) - _MOST_NAMED
    return "; ".join(listed[:_MOST_NAMED]) + (f"; and {more:,} more" if more > 0 else "")
