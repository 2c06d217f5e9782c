"""What has been measured lately, and by whom. Every answer is of bounded size."""

from dataclasses import dataclass
from datetime import datetime

import polars as pl

from pqmeter_analysis.model.options import ReportOptions
from pqmeter_analysis.summaries.adoption import outweighing
from pqmeter_store.adoption import COMPLETED, GROUP, AdoptionCounts
from pqmeter_store.engine import Engine
from pqmeter_store.queries.sql import microseconds, moment
from pqmeter_store.record import METRICS
from pqmeter_store.vantages import IS_HEARD

_GROUPS_AN_ARM = 100


@dataclass(frozen=True)
class Window:
    since: datetime
    until: datetime

    @property
    def condition(self) -> str:
        since, until = moment(microseconds(self.since)), moment(microseconds(self.until))
        return f"ts >= {since} AND ts < {until}"


@dataclass(frozen=True)
class LiveSide:
    """`metric` is the first duration that its records have, if they have any."""

    experiment: str
    side: str
    simulated: bool
    metric: str | None


def live_sides(engine: Engine, window: Window, *, most: int) -> tuple[list[LiveSide], int]:
    """The busiest sides of experiments with connections in the window, and how many there are."""
    metric = ", ".join(f"count({name}_us) > 0, '{name}'" for name in METRICS)
    rows = engine.query(f"""
        SELECT experiment, side, toBool(countIf(origin = 'simulated') > 0) AS simulated,
            multiIf({metric}, countIf(outcome = 'ok') = 0, 'handshake', NULL) AS metric,
            count() OVER () AS sides
        FROM records WHERE {window.condition} GROUP BY experiment, side
        ORDER BY count() DESC, experiment, side LIMIT {most}""")
    total = rows["sides"][0] if rows.height else 0
    return [LiveSide(*row) for row in rows.drop("sides").iter_rows()], total


def live_groups(engine: Engine, live: LiveSide, window: Window, *, most_arms: int) -> pl.DataFrame:
    """For the busiest arms: each `arm`, `group_name`, and the weight that `completed` on it."""
    options = ReportOptions.of(side=live.side, **vars(window))
    rates = AdoptionCounts(engine, live.experiment, options, "groups").records_by_rate()
    least_rate = max(outweighing(rates), default=0) if rates else 0
    return engine.query(
        f"""
        SELECT arm, ending.2 AS group_name, ending.1 AS completed FROM (
            SELECT arm, arraySlice(
                arrayReverseSort(groupArray((weight, name))), 1, {_GROUPS_AN_ARM}) AS endings
            FROM (
                SELECT arm, {GROUP} AS name, sum({COMPLETED} / sample_rate) AS weight,
                    count() AS own
                FROM records FINAL WHERE experiment = {{name:String}} AND side = {{side:String}}
                    AND {window.condition} AND outcome != 'local' AND sample_rate > {least_rate!r}
                GROUP BY arm, name)
            GROUP BY arm ORDER BY sum(own) DESC, arm LIMIT {most_arms}
        ) ARRAY JOIN endings AS ending""",
        {"name": live.experiment, "side": live.side},
    )


def last_seen(engine: Engine, *, most: int) -> tuple[dict[str, datetime], int]:
    """When the vantages that were heard last were heard, and how many vantages there are."""
    rows = engine.query(
        "SELECT vantage, max(stored_at) AS seen, count() OVER () AS vantages "
        f"FROM records WHERE {IS_HEARD} GROUP BY vantage ORDER BY seen DESC, vantage LIMIT {most}"
    )
    return dict(rows["vantage", "seen"].iter_rows()), rows["vantages"][0] if rows.height else 0
