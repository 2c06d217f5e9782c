"""Reads what it takes to find outages, and to put failed lookups on their usual paths."""

from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from pqmeter_analysis.model.terms import UNKNOWN_ARM
from pqmeter_analysis.summaries.outages import MIN_FAILURES, find_outages, suspect_places
from pqmeter_store.engine import Engine
from pqmeter_store.queries.packed_flags import packed_flag
from pqmeter_store.queries.selection import TIME_US, Selection
from pqmeter_store.queries.sql import numbers, select

_VERSIONLESS = f"({packed_flag('ip_version')} = 0)"
_MOST_MOVED_PATHS = 100_000
_SUCCESSES_AT_ONCE = 10_000_000


def with_usual_paths(engine: Engine, selection: Selection, failures_in: str) -> Selection:
    """A failed lookup has no IP version. Apart, it would make a path that always fails, and that
    no success ever clears of an outage. `failures_in` is the smallest table with all failures.
    """
    ends = "cityHash64(ifNull(client, ''), ifNull(target, ''))"
    failures = f"{replace(selection, table=failures_in).unfiltered} AND {selection.failed}"
    strays = select(
        engine,
        f"SELECT DISTINCT client_key FROM {failures} AND {_VERSIONLESS} "
        f"ORDER BY client_key LIMIT {_MOST_MOVED_PATHS}",
    )
    moves = select(
        engine,
        f"""
        SELECT anyIf(path_key, versionless) AS stray,
            argMaxIf(path_key, (rows, path_key), NOT versionless) AS usual
        FROM (
            SELECT {ends} AS ends, path_key, {_VERSIONLESS} AS versionless, count() AS rows,
                countIf({selection.failed}) AS failures
            FROM {selection.unfiltered} AND has({numbers(strays["client_key"])}, client_key)
            GROUP BY ALL HAVING failures > 0 OR NOT versionless
        )
        GROUP BY ends HAVING max(versionless) AND count() > 1
        ORDER BY stray LIMIT {_MOST_MOVED_PATHS}
        """,
    )
    return replace(selection, usual_paths=dict(moves.iter_rows()))


def may_have_outages(selection: Selection, cells: pl.DataFrame) -> bool:
    failures = cells.filter("failed").group_by("arm").agg(pl.sum("rows"))["rows"]
    return bool(len(failures) if selection.filters else (failures >= MIN_FAILURES).sum() > 1)


def with_outages(
    engine: Engine, selection: Selection, cells: pl.DataFrame, failures_in: str
) -> Selection:
    """It looks at the records before any filter, which could otherwise join or break spells."""
    failures = _failures(engine, selection, failures_in)
    # A server knows no client for a handshake that failed early.
    if not failures["named"].all() and _successes_are_named(engine, selection):
        selection = replace(selection, places_have_clients=False)
        failures = _failures(engine, selection, failures_in)
    places = suspect_places(failures)
    if not places:
        return selection
    rows, failed = int(cells["rows"].sum()), int(cells.filter("failed")["rows"].sum())
    is_sampled = bool((cells.filter(~pl.col("failed"))["least_rate"] < 1).any())

    def successes() -> Iterator[pl.DataFrame]:
        pages = rows // _SUCCESSES_AT_ONCE + 1
        for page in range(pages):
            own = f"has({numbers(places[page::pages])}, {selection.place})"
            yield _rows(engine, selection, f"NOT {selection.failed} AND {own}")

    outages = find_outages(
        failures.filter(pl.col("place").is_in(pl.Series(places, dtype=pl.UInt64).implode())),
        successes(),
        sampled_failure_share=failed / rows if is_sampled else 0,
    )
    return replace(selection, outages=tuple(outages))


def _failures(engine: Engine, selection: Selection, table: str) -> pl.DataFrame:
    return _rows(engine, replace(selection, table=table), selection.failed)


def _successes_are_named(engine: Engine, selection: Selection) -> bool:
    if selection.side != "server":
        return False
    named = f"SELECT 1 FROM {selection.unfiltered} AND client_key != 0 LIMIT 1"
    return bool(select(engine, named).height)


def _rows(engine: Engine, selection: Selection, condition: str) -> pl.DataFrame:
    return select(
        engine,
        f"""
        SELECT {selection.place} AS place, {TIME_US} AS time_us, arm_code AS arm,
            assigned, toBool(client_key != 0) AS named
        FROM (
            SELECT *, path_key, client_key, cityHash64(arm) AS arm_code,
                toBool(side != 'server' OR arm != '{UNKNOWN_ARM}') AS assigned
            FROM {selection.unfiltered} AND outcome != 'local' AND isNotNull(ts) AND {condition}
        )
        """,
    )
