"""Counts of an experiment's records, by side and segment, for the Fleet dashboard."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from pqmeter_analysis.model.options import ReportOptions
from pqmeter_analysis.summaries.adoption import outweighing
from pqmeter_analysis.summaries.adoption_periods import periods_for
from pqmeter_store.adoption import AdoptionCounts, start_of_period
from pqmeter_store.engine import Engine

EVERYTHING = "all"
"""The dimension whose one segment holds every connection."""

TRAFFIC_MINUTES = 1440
MOST_VALUES = 100
"""A dimension with more is not published: every value adds its curves to one stored row."""

_COUNTED_MINUTES = 7 * 1440
_MOST_ARMS = 16
_OWN = "experiment = {name:String}"
_MINUTE = "intDiv(toUnixTimestamp64Second(ts), 60) * 60"
# The result tables hold times in 32 bits. A clock that is off by more is left out.
_DATED = "toUnixTimestamp64Second(ts) BETWEEN 0 AND 4294967295"


@dataclass(frozen=True, kw_only=True)
class Extent:
    """What the records of one side hold.

    `present` names the durations and the dimensions that some record has, and `body_bytes`.
    `values` counts each dimension's, null included, up to MOST_VALUES + 1.
    """

    present: set[str]
    values: dict[str, int]
    is_simulated: bool


def extents(engine: Engine, experiment: str, dimensions: Sequence[str]) -> dict[str, Extent]:
    fields = ("handshake_us", "connect_us", "ttfb_us", "ttlb_us", "body_bytes", *dimensions)
    counts = [f"count({name}) AS has_{name}" for name in fields]
    counts += [
        f"uniqUpTo({MOST_VALUES})({name}) + (has_{name} < count()) AS _{name}"
        for name in dimensions
    ]
    rows = engine.query(
        f"SELECT side, countIf(origin = 'simulated') AS simulated, {', '.join(counts)} "
        f"FROM records FINAL WHERE {_OWN} GROUP BY side ORDER BY side",
        {"name": experiment},
    )
    return {
        row["side"]: Extent(
            present={name for name in fields if row[f"has_{name}"]},
            values={name: row[f"_{name}"] for name in dimensions},
            is_simulated=bool(row["simulated"]),
        )
        for row in rows.to_dicts()
    }


def largest_segments(engine: Engine, experiment: str, dimensions: Sequence[str]) -> dict[str, int]:
    """How many records each dimension's commonest value has."""
    sizes = (f"arrayMax(sumMap([ifNull(toString({n}), '')], [1]).2) AS _{n}" for n in dimensions)
    found = engine.query(
        f"SELECT {', '.join(sizes)} FROM records FINAL WHERE {_OWN}", {"name": experiment}
    )
    return dict(zip(dimensions, found.row(0), strict=True))


class Rollups:
    """Each has `side`, `dimension` and `segment`, named as in a report. Times are Unix seconds.

    `dimensions` are fields of the record, never a user's text.
    """

    def __init__(self, engine: Engine, experiment: str, dimensions: Sequence[str]) -> None:
        self._engine = engine
        self._experiment = experiment
        self._dimensions = dimensions

    @cached_property
    def _latest_minutes(self) -> list[int]:
        """Those that have any record, the latest first."""
        return self._query(f"""
            SELECT DISTINCT {_MINUTE} AS minute FROM records WHERE {_OWN} AND {_DATED}
            ORDER BY minute DESC LIMIT {_COUNTED_MINUTES}
        """)["minute"].to_list() or [0]

    def traffic(self) -> pl.DataFrame:
        """Records in each of the latest minutes that have any, by the time of the connection."""
        first = self._latest_minutes[:TRAFFIC_MINUTES][-1]
        return self._count({"minute": _MINUTE}, where=f"{_DATED} AND minute >= {first}")

    def connections(self) -> pl.DataFrame:
        """Every record once, by `side`, `arm` and `minute`. Older ones go by the hour."""
        first = self._latest_minutes[-1] // 3600 * 3600
        start = f"if({_MINUTE} >= {first}, {_MINUTE}, intDiv({_MINUTE}, 3600) * 3600)"
        main_arms = (
            f"SELECT arm FROM records WHERE {_OWN} GROUP BY arm "
            f"ORDER BY count() DESC, arm LIMIT {_MOST_ARMS}"
        )
        return self._query(f"""
            SELECT side, if(arm GLOBAL IN ({main_arms}), arm, '') AS name,
                if({_DATED}, {start}, NULL) AS minute,
                count() AS records, countIf(outcome != 'ok') AS failures
            FROM records FINAL WHERE {_OWN} GROUP BY ALL
        """).rename({"name": "arm"})

    def adoption(self) -> pl.DataFrame:
        """Each negotiated group's share of the handshakes that agreed on one, in each period.

        It sets aside the wrong clocks and sample rates that `pqmeter adoption` does.
        """
        counts = AdoptionCounts(self._engine, self._experiment, ReportOptions.of(), "groups")
        rates = counts.records_by_rate()
        least_rate = max(outweighing(rates), default=0) if rates else 0
        periods = periods_for(counts.days(), now_s=time.time())
        rows = self._count(
            {"period": start_of_period(periods), "negotiated_group": ""},
            where=f"{_DATED} AND period IS NOT NULL AND negotiated_group IS NOT NULL "
            f"AND sample_rate > {least_rate!r}",
        )
        total = pl.sum("weight").over("side", "segment", "period")
        return rows.with_columns(share=pl.col("weight") / total)

    def vantages(self) -> pl.DataFrame:
        """`last_seen` is when the store received the vantage's latest record."""
        return self._count({"vantage": ""})

    def code_paths(self) -> pl.DataFrame:
        return self._count(dict.fromkeys(("offered_group", "kem_path", "arch"), ""))

    def _count(self, keys: dict[str, str], *, where: str = "1") -> pl.DataFrame:
        """`keys` gives each column's expression, which is empty for a field of the record."""
        computed = [f"{sql} AS {name}" if sql else name for name, sql in keys.items()]
        fields = [name for name in self._dimensions if name not in keys]
        segments = [f"('{EVERYTHING}', 'all connections')"] + [
            f"('{name}', concat('{name}=', ifNull(toString({name}), 'null')))"
            for name in self._dimensions
        ]
        # FINAL makes a record count once before ClickHouse has merged its copies away.
        return self._query(f"""
            SELECT side, part.1 AS dimension, part.2 AS segment, {", ".join(keys)},
                sum(own_rows) AS records, sum(own_weight) AS weight,
                toUnixTimestamp64Second(max(newest)) AS last_seen
            FROM (
                SELECT {", ".join(["side", *computed, *fields])}, count() AS own_rows,
                    sum(1 / sample_rate) AS own_weight, max(stored_at) AS newest
                FROM records FINAL WHERE {_OWN} AND {where} GROUP BY ALL
            ) ARRAY JOIN [{", ".join(segments)}] AS part
            GROUP BY ALL
        """)

    def _query(self, sql: str) -> pl.DataFrame:
        return self._engine.query(sql, {"name": self._experiment})
