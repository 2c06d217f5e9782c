"""The plan of a report: what the store is to sum, and what the first look has settled."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Any, Literal, NamedTuple

from pqmeter_analysis.model.report import Resampling, Values
from pqmeter_analysis.statistics.arrays import Floats, Integers
from pqmeter_analysis.summaries.contents import SegmentKey
from pqmeter_analysis.summaries.look import Factor

ODDS_STEPS, MOST_LOG_ODDS = 8, 6
"""Log odds are cut into so many steps a unit, up to this far from 0, to sort them into strata."""

TICK_US = 100
"""Blocks of time begin on whole ticks."""


class Axis(NamedTuple):
    """A factor's levels from 1, merged `width` at a time."""

    factor: str
    width: int = 1


Axes = tuple[Axis, ...]
"""One axis, or two. A cell of two has the key `first << 16 | second`."""


@dataclass(frozen=True)
class ArmModel:
    """A connection's log odds of being in the arm: the intercept, plus a value from each table."""

    intercept: float = 0
    tables: Mapping[Axes, Mapping[int, float]] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Design:
    """How the arms were given out. `treatment` is what goes with the arm by design, and so must
    not be adjusted for. `labels` are those of it that only the data showed to be so. The
    `passing` labels belong to a connection and not to its client, so the arm may have set them.
    """

    assigned_by: Literal["lab", "probes", "operator", "clients"]
    clients_use_both: bool
    clients_keep_their_arm: bool
    treatment: frozenset[str]
    labels: tuple[str, ...]
    passing: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class ResamplingUnits:
    """What is resampled. For `time_blocks`, each of some paths' levels has the ticks at which
    its blocks begin, and their numbers. Level 0 stands for all other paths.
    """

    kind: Resampling
    blocks: Mapping[int, tuple[Integers, Integers]] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Strata:
    """A success's stratum is `table[classes[step of its log odds], level of its round trip]`.

    Stratum 0 is left out of the comparison.
    """

    classes: Integers
    table: Integers


@dataclass(frozen=True, kw_only=True)
class Overlap:
    """`alone` is the share of the arm's connections with no comparable ones in the baseline, and
    `failed_alone` the share that failed there, beyond the baseline's rate. `shared` is 1 where the
    arms have one mix, and 0 where they never meet.
    """

    alone: float = 0
    failed_alone: float = 0
    shared: float = 1


@dataclass(frozen=True, eq=False, kw_only=True)
class Slice:
    """The comparison on some of a segment's connections, or on all of them.

    `thresholds` and `shapes` are the baseline's and then the arm's. A shape has each stratum's
    weight between the thresholds, in the first look. A path or a suspect is one `level` of a
    `factor`, and `where` has the values of the fields that select it.
    """

    units: ResamplingUnits
    strata: Strata
    thresholds: tuple[Floats, Floats]
    shapes: tuple[Floats, Floats]
    crossover_thresholds: Floats
    overlap: Overlap
    step_ns: int
    fallback_rate: float
    recent_rate_per_s: float | None
    sees_failures: bool = True
    is_decisive: bool = False
    factor: str = ""
    level: int = 0
    where: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Imbalance:
    """The fields in which the arms differ beyond chance.

    `adjusted` are in the model, and `unadjusted` were left out by --match. They are
    `withholding` a pass unless it is `none`. Then `one_sided` are those in which one arm reaches
    far beyond the other. On the arm's mix, the baseline's
    failure rate may be its own times any of `mix_ratios`, for the fields that failures lack.
    """

    adjusted: tuple[str, ...] = ()
    seen_in_failures: tuple[str, ...] = ()
    unadjusted: tuple[str, ...] = ()
    withholding: tuple[str, ...] = ()
    one_sided: tuple[str, ...] = ()
    mix_ratios: tuple[float, float] = (1, 1)


@dataclass(frozen=True)
class Window:
    """The levels of time that are compared, and the share of the arm's connections in them."""

    first: int
    last: int
    share: float = 1
    times: tuple[datetime, datetime] | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class ComparisonPlan:
    """An arm against the baseline, in one segment. Either may be absent from it.

    `times` is the model for successes, and `outcomes` that for the failure rate. A connection
    belongs to the first of the `suspects` that holds it, or else to the `rest`.
    """

    segment: SegmentKey
    arm: int
    whole: Slice
    design: Design | None = None
    times: ArmModel = ArmModel()
    outcomes: ArmModel = ArmModel()
    window: Window | None = None
    imbalance: Imbalance = Imbalance()
    paths: Sequence[Slice] = ()
    lists_paths: bool = False
    path_count: int = 0
    thin_share: float = 1
    suspects: Sequence[Slice] = ()
    rest: Slice | None = None
    searched: int = 0

    @property
    def slices(self) -> list[Slice]:
        """In the order of the suspects. A lone path is the whole, and is not summed again."""
        paths = self.paths if self.path_count > 1 else ()
        return [self.whole, *paths, *self.suspects, *filter(None, [self.rest])]


@dataclass(frozen=True)
class Medians:
    kem_ns: Mapping[str, float] = field(default_factory=dict)
    round_trips: float | None = None


@dataclass(frozen=True, kw_only=True)
class Plan:
    """A duration's cell is its first `precision` binary digits after the leading one."""

    baseline: int
    comparisons: Sequence[ComparisonPlan]
    factors: Mapping[str, Factor]
    precision: int
    medians: Mapping[tuple[SegmentKey, int], Medians]
    observational: bool
    has_round_trips: bool
    smoothed_round_trips: bool
    timed: bool
    names_every_client: bool
    largest_client_share: float
    setting: Mapping[str, Values]

    def find(self, segment: SegmentKey, arm: int) -> ComparisonPlan | None:
        return self._by_place.get((segment, arm))

    @property
    def draws_chain_sizes(self) -> bool:
        """`pqmeter-server --extra-chain` marks its records with the label `assigned=server`."""
        return "assigned" in self.factors and self.factors["assigned"].keys[0] == "server"

    @cached_property
    def _by_place(self) -> dict[tuple[SegmentKey, int], ComparisonPlan]:
        return {(each.segment, each.arm): each for each in self.comparisons}

    def slices(self) -> Iterator[tuple[int, int, Slice]]:
        """Each with its number from 1, and its comparison's place."""
        every = ((at, each) for at, own in enumerate(self.comparisons) for each in own.slices)
        return ((number, at, each) for number, (at, each) in enumerate(every, 1))
