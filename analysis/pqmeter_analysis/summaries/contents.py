"""What a selection of records holds, known before any duration is read."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property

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
    stray_arms: int = 0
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
        """False for the arm that only collects early failures."""
        return self.arms[arm].name != UNKNOWN_ARM

    @cached_property
    def failures_observed(self) -> bool:
        """A server never sees a dropped hello, and an import or a filter may have left them out."""
        every = [self.counts.get(WHOLE, {}), *self.set_aside.values()]
        counts = sum((each for arms in every for each in arms.values()), Counts())
        successes_only = "imported" in self.origins and counts.share(outcome="ok") == 1
        return not (
            self.side == "server" or successes_only or "filtered_failures" in self.set_aside
        )

    def sees_failures(self, key: SegmentKey) -> bool:
        return self.failures_observed and key[0] not in self._gathering_failures

    @cached_property
    def _gathering_failures(self) -> set[int]:
        """Failures lack fields such as `resumed`, so in a breakdown they can gather apart."""
        failures = sum(each.count(failed=True) for each in self.counts.get(WHOLE, {}).values())
        found = set()
        for (at, number), arms in self.counts.items():
            if at is None:
                continue
            breakdown, own = self.breakdowns[at], sum(arms.values(), Counts())
            may_gather = None in breakdown.segments[number] or "outcome" in breakdown.fields
            if may_gather and 0 < own.count(failed=True) in (own.count(), failures):
                found.add(at)
        return found

    @cached_property
    def segment_keys(self) -> tuple[SegmentKey, ...]:
        """The whole, and then the segments of each breakdown."""
        segments = (
            (at, number)
            for at, each in enumerate(self.breakdowns)
            for number in range(len(each.segments))
        )
        return (WHOLE, *segments)
