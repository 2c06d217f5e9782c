"""The records that a report covers, and the SQL terms that all its queries share."""

import json
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime

from pqmeter_analysis.model.options import Filter, Metric, ReportOptions, Side
from pqmeter_analysis.model.terms import ABSENT, FAILED
from pqmeter_analysis.summaries.outages import Outage
from pqmeter_store.engine import Engine
from pqmeter_store.queries.dimensions import Dimension, find_dimension
from pqmeter_store.queries.packed_flags import packed_flag
from pqmeter_store.queries.sql import (
    among,
    lookup,
    microseconds,
    moment,
    nanoseconds,
    numbers,
    text,
)
from pqmeter_store.sampling import HashRange

EXCLUSIONS = ("local", "missing_metric", "filtered_failures", "outage", "outweighing", "stray_arms")
TIME_US = f"ifNull(toUnixTimestamp64Micro(ts), {ABSENT})"
# Weights are whole numbers, so that their sums do not depend on the order of the rows.
WEIGHT = "round(65536 / sample_rate)"
ID_BITS = "bitXor(reinterpretAsUInt64(id), toUInt64(toUInt128(id)))"


@dataclass(frozen=True, kw_only=True)
class Selection:
    """The properties are SQL expressions.

    `newest_us` is the latest arrival that counts. `usual_paths` moves failed lookups, which have
    no IP version, to the path that their client and target use most. Unless `places_have_clients`,
    an outage is looked for among all clients of a target together.

    Records with a `sample_rate` up to `outweighing_rate` are set aside, and so are those of any
    arm but the `main_arms`, if these are given.

    `is_plain` spares work once the count has shown that nothing is set aside, that there is one
    side, and that a record has failed just if it lacks the metric.
    """

    experiment: str
    metric: Metric
    since: datetime | None = None
    until: datetime | None = None
    filters: tuple[tuple[Dimension, Filter], ...] = ()
    side: Side | None = None
    newest_us: int | None = None
    usual_paths: Mapping[int, int] = field(default_factory=dict)
    places_have_clients: bool = True
    outages: tuple[Outage, ...] = ()
    outweighing_rate: float = 0
    main_arms: tuple[str, ...] = ()
    hashes: HashRange = field(default_factory=HashRange)
    table: str = "records"
    is_plain: bool = False

    @property
    def unfiltered(self) -> str:
        """What follows FROM: the records of one side, time window and sample."""
        conditions = [f"experiment = {text(self.experiment)}", self.hashes.condition]
        for bound, comparison in ((self.since, ">="), (self.until, "<")):
            if bound:
                conditions.append(f"ts {comparison} {moment(microseconds(bound))}")
        if self.side and not self.is_plain:
            conditions.append(f"side = '{self.side}'")
        if self.newest_us is not None:
            conditions.append(f"stored_at <= {moment(self.newest_us)}")
        # FINAL makes a record count once before ClickHouse has merged its copies away.
        return f"{self.table} FINAL WHERE {' AND '.join(conditions)}"

    @property
    def selected(self) -> str:
        """What follows FROM: those that the filters keep, and the failures that they would hide."""
        if not self.filters:
            return self.unfiltered
        could_match = [
            f"({_passes(dimension, own)} OR isNull({dimension.value}))"
            for dimension, own in self.filters
            if dimension.name not in ("outcome", "error", "alert")
        ]
        hidden = " AND ".join([self.failed, *could_match])
        return f"{self.unfiltered} AND ({self.matches} OR ({hidden}))"

    @property
    def kept(self) -> str:
        """What follows FROM: those that the report is about."""
        return self.selected if self.is_plain else f"{self.selected} AND {self.exclusion} = 0"

    @property
    def matches(self) -> str:
        return f"({' AND '.join(_passes(*each) for each in self.filters) or 1})"

    @property
    def exclusion(self) -> str:
        """0, or a place in EXCLUSIONS counted from 1."""
        return (
            f"toUInt8(multiIf({self.is_stray}, 6, {self.outweighs}, 5, outcome = 'local', 1, "
            f"NOT {self.failed} AND {self.untimed}, 2, {self.in_outage}, 4, "
            f"3 * (NOT {self.matches})))"
        )

    @property
    def is_stray(self) -> str:
        return f"(NOT {among('arm', self.main_arms)})" if self.main_arms else "0"

    @property
    def outweighs(self) -> str:
        return f"(sample_rate <= {self.outweighing_rate!r})" if self.outweighing_rate else "0"

    @property
    def untimed(self) -> str:
        return packed_flag(f"no_{self.metric}")

    @property
    def failed(self) -> str:
        """A failure after the metric's phase leaves its time standing. An error page's does not."""
        if self.is_plain:
            return self.untimed
        early = {"ttfb": f"({self.untimed} OR outcome = 'http')", "ttlb": "1"}
        return f"(outcome != 'ok' AND {early.get(self.metric, self.untimed)})"

    @property
    def duration(self) -> str:
        return f"if({self.failed}, toInt64({FAILED}), {nanoseconds(f'{self.metric}_us')})"

    @property
    def path(self) -> str:
        if not self.usual_paths:
            return "path_key"
        strays, usual = numbers(self.usual_paths), numbers(self.usual_paths.values())
        return f"transform(path_key, {strays}, {usual}, path_key)"

    @property
    def place(self) -> str:
        """Where an outage may be."""
        own = self.path if self.places_have_clients else "ifNull(cityHash64(target), 0)"
        return f"bitXor({own}, ifNull(cityHash64(run), 0))"

    @property
    def in_outage(self) -> str:
        if not self.outages:
            return "0"
        spans: dict[int, list[int]] = defaultdict(list)
        for each in self.outages:
            spans[each.place] += [each.first_us, each.last_us + 1]
        at = lookup(self.place, {place: at for at, place in enumerate(spans, 1)}, 0, "UInt32")
        edges = f"CAST('{json.dumps(list(spans.values()))}' AS Array(Array(Int64)))"
        # A time within a span has an odd number of the place's edges before it.
        return f"(arrayCount(edge -> edge <= {TIME_US}, {edges}[{at} * {self.failed}]) % 2 = 1)"


def selection_of(engine: Engine, experiment: str, options: ReportOptions) -> Selection:
    filters = ((find_dimension(engine, experiment, each.field), each) for each in options.filters)
    return Selection(
        experiment=experiment,
        metric=options.metric,
        since=options.since,
        until=options.until,
        filters=tuple(filters),
        side=options.side,
    )


def _passes(dimension: Dimension, own: Filter) -> str:
    matches = " OR ".join(dimension.equals(value) for value in own.values)
    return f"(NOT ({matches}))" if own.leaves_out else f"({matches})"
