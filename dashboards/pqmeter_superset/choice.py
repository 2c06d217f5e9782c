"""Which results a dashboard shows, whatever its filters hold.

Superset's filters know nothing of each other's values: one can be empty, or keep a segment that
the next experiment lacks. Unfiltered charts would mix experiments, and the others be empty.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

WHOLE = "all connections"
COLUMNS = {
    "experiment": "experiment",
    "side": "side",
    "segment": "segment",
    "segments": "segment",
    "dimension": "dimension",
    "arm": "series",
}
"""The column that each filter narrows, by its name in `shared.yaml`."""

_DIMENSIONS = ("os", "vantage", "country", "ip_version", "resumed")

Values = Mapping[str, Sequence[str]]


class Published(NamedTuple):
    """A segment, and an arm that is compared in it. `series` is empty if there is none."""

    side: str
    dimension: str
    segment: str
    series: str


@dataclass(frozen=True)
class Choice:
    """Each filter's values, and a sentence for each wish that could not be met."""

    values: Values
    notices: tuple[str, ...]


def choose_experiment(wished: Sequence[str], last: str | None, known: Sequence[str]) -> str:
    """The one that was asked for, or else the one last shown, or else the first.

    >>> choose_experiment(["deleted"], "b", ["a", "b"])
    'b'
    """
    return next((name for name in (*wished, last) if name and name in known), known[0])


def choose(wishes: Values, experiment: str, published: Sequence[Published]) -> Choice:
    """The nearest to `wishes` that the experiment has results for.

    >>> whole = Published("server", "all", WHOLE, "B: hybrid")
    >>> choice = choose({"side": [], "segment": ["os=android"]}, "edge", [whole])
    >>> choice.values["side"], choice.values["segment"], choice.notices
    (['server'], ['all connections'], ('Nothing for os=android: showing all connections.',))
    """
    notices = []

    def pick(name: str, offered: Sequence[str], *, several: bool = False) -> list[str]:
        wished = wishes.get(name, ())
        picked = [value for value in wished if value in offered]
        if not several:
            picked = picked[:1] or list(offered[:1])
        if missing := [value for value in wished if value not in picked]:
            shown = ", ".join(picked) or "all that there is"
            notices.append(f"Nothing for {', '.join(missing)}: showing {shown}.")
        return picked

    values = {"experiment": pick("experiment", [experiment])}
    values["side"] = pick("side", sorted({row.side for row in published}))
    rows = [row for row in published if row.side in values["side"]]
    segments = [WHOLE, *(row.segment for row in rows)]
    values["segment"] = pick("segment", segments)
    values["segments"] = pick("segments", segments, several=True)
    if values["segments"]:
        rows = [row for row in rows if row.segment in values["segments"]]
    present = {row.dimension for row in rows}
    dimensions = [name for name in _DIMENSIONS if name in present]
    dimensions += sorted(present.difference(dimensions))
    # Segments that were picked by hand are all drawn, even if they are of several fields.
    values["dimension"] = pick("dimension", dimensions, several=bool(values["segments"]))
    values["arm"] = pick("arm", sorted({row.series for row in rows if row.series}))
    return Choice(values, tuple(notices))
