"""What to sum for a report, as chosen from a first look at the connections."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from pqmeter_analysis.model.report import Values
from pqmeter_analysis.model.terms import PERIOD, PLACE_FIELDS
from pqmeter_analysis.statistics.arrays import Floats
from pqmeter_analysis.summaries.contents import SegmentKey
from pqmeter_analysis.summaries.strata import Strata, columns_of
from pqmeter_analysis.summaries.tally import Bins
from pqmeter_analysis.summaries.units import Units


@dataclass(frozen=True)
class Selector:
    """The connections whose field has the value with this key.

    A period's key is its start, in microseconds. Where failures lack the field they are left
    out, since they would all gather under null.
    """

    field: str
    key: int
    period_us: int = 0
    with_failures: bool = True
    value: str | int | None = None


@dataclass(frozen=True, kw_only=True)
class Matching:
    """Times are matched on `successes`, and failure rates on `outcomes`."""

    successes: Strata
    outcomes: Strata
    pool_rows: float
    bins: tuple[Bins, Bins]
    crossover_thresholds: Floats


@dataclass(frozen=True, kw_only=True)
class Likeness:
    """How one arm compares with the baseline in everything but its time.

    `unmatched` names fields on which they differ, and which the options kept from being matched.
    `exempt` names those on which they differ by design.
    """

    matching: Matching | None = None
    unmatched: tuple[str, ...] = ()
    exempt: tuple[str, ...] = ()
    covers_other_times: bool = False
    keeps_to_one_arm: bool = False


@dataclass(frozen=True, kw_only=True, eq=False)
class Part:
    """Some connections that get estimates of their own. The mappings are by arm."""

    selector: Selector | None = None
    units: Units
    bins: Mapping[int, Bins]
    step_ns: Mapping[int, int]
    clients: Mapping[int, int]
    likeness: Mapping[int, Likeness]
    crossover_thresholds: Mapping[int, Floats] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class PathPlan:
    """`share` is of the connections of both arms, and `fallback_rate` is of the arm's."""

    key: int
    part: Part
    client: str | None
    target: str | None
    ip_version: int | None
    share: float
    fallback_rate: float


@dataclass(frozen=True, kw_only=True)
class Suspect:
    """A value that may be a hotspot.

    `explained_by` lists earlier suspects that, if they are hotspots, make this one no news.
    `own_share` is the part of `share` that lies in no earlier suspect of its rank. A `decisive`
    one is made of whole paths that are measured for their own sake, as a probe's are.
    """

    part: Part
    value: str
    where: tuple[str, ...]
    share: float
    own_share: float
    decisive: bool
    explained_by: tuple[int, ...]


@dataclass(frozen=True, kw_only=True)
class ComparisonPlan:
    """`paths` are judged one by one: all of them where `lists_paths`, and else the large ones.

    `path_count` counts all the paths, and `searched` all the values that were screened.
    """

    paths: tuple[PathPlan, ...] = ()
    lists_paths: bool = False
    path_count: int = 0
    suspects: tuple[Suspect, ...] = ()
    searched: int = 0
    thin_share: float = 0


@dataclass(frozen=True)
class Medians:
    """An arm's median time in each KEM operation, and its median number of round trips."""

    kem_ns: Mapping[str, float] = field(default_factory=dict)
    round_trips: float | None = None


@dataclass(frozen=True)
class SegmentPlan:
    part: Part
    comparisons: Mapping[int, ComparisonPlan]
    medians: Mapping[int, Medians]

    def parts(self) -> Iterator[Part]:
        yield self.part
        for each in self.comparisons.values():
            yield from (own.part for own in each.paths)
            yield from (own.part for own in each.suspects)


@dataclass(frozen=True, kw_only=True)
class Plan:
    """`observational` says that nobody assigned the arms, and `saw_all` that the first look held
    every connection.
    """

    baseline: int
    segments: Mapping[SegmentKey, SegmentPlan]
    observational: bool
    has_round_trips: bool
    smoothed_round_trips: bool
    timed: bool
    saw_all: bool
    setting: Mapping[str, Values]

    @property
    def matchings(self) -> list[Matching]:
        parts = (part for each in self.segments.values() for part in each.parts())
        return [own.matching for part in parts for own in part.likeness.values() if own.matching]

    @property
    def wanted(self) -> dict[str, dict[int, str | int | None]]:
        """For the fields of which summing needs only a few values: those values, by their keys."""
        matched = {name for each in self.matchings for name in each.successes.fields}
        found: dict[str, dict[int, str | int | None]] = {}
        for part in (part for each in self.segments.values() for part in each.parts()):
            if (own := part.selector) and own.field in PLACE_FIELDS and own.field not in matched:
                found.setdefault(own.field, {})[own.key] = own.value
        return found

    @property
    def columns(self) -> set[str]:
        """Those of `Rows` that summing needs."""
        names = {"arm", "duration_ns", "weight", "lossless"}
        names |= {f"segment_{at}" for at, _ in self.segments if at is not None}
        for part in (part for each in self.segments.values() for part in each.parts()):
            names |= part.units.columns
            if part.selector:
                name = part.selector.field
                names |= {"time_us"} if name == PERIOD else columns_of(name)
        for matching in self.matchings:
            names |= {"rtt_ns"}.union(*map(columns_of, matching.successes.fields))
        return names
