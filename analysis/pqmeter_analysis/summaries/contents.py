"""What a selection of records holds, known before any duration is read."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from pqmeter_analysis.model.options import Side
from pqmeter_analysis.model.report import Value
from pqmeter_analysis.model.terms import UNKNOWN_ARM
from pqmeter_analysis.summaries.counts import Counts

SegmentKey = tuple[int | None, int]
"""A breakdown and a segment within it. Everything together is WHOLE."""

WHOLE: SegmentKey = (None, 0)


@dataclass(frozen=True)
class ArmFacts:
    name: str
    offered_groups: tuple[str, ...] = ()
    kem_paths: tuple[str, ...] = ()
    transports: tuple[str, ...] = ()


@dataclass(frozen=True)
class Breakdown:
    """One way to segment the connections, with the fields' values in each segment."""

    fields: tuple[str, ...]
    segments: tuple[tuple[Value, ...], ...]


@dataclass(frozen=True)
class Cause:
    """Why some connections failed. Those in an outage were set aside."""

    arm: int
    outcome: str
    error: str | None
    in_outage: bool


@dataclass(frozen=True, kw_only=True)
class Contents:
    """Arms are numbered by their place in `arms`.

    `counts` is by segment and arm, and `set_aside` by a field of `Exclusions` and arm.
    """

    experiment: str
    side: Side
    arms: tuple[ArmFacts, ...]
    counts: Mapping[SegmentKey, Mapping[int, Counts]]
    breakdowns: Sequence[Breakdown] = ()
    set_aside: Mapping[str, Mapping[int, Counts]] = field(default_factory=dict)
    causes: Counter[Cause] = field(default_factory=Counter)
    named_baselines: tuple[str, ...] = ()
    origins: tuple[str, ...] = ()
    first: datetime | None = None
    last: datetime | None = None

    @property
    def rows(self) -> int:
        return sum(each.count() for each in self.counts.get(WHOLE, {}).values())

    @property
    def in_lab(self) -> bool:
        """The lab sets its own network, so the time of a connection there says nothing."""
        return bool({"emulated", "relay"} & set(self.origins))

    def is_assigned(self, arm: int) -> bool:
        """False for the arm that only collects a server's early failures."""
        return self.side != "server" or self.arms[arm].name != UNKNOWN_ARM
