"""The published results: what they are made from, and replacing an experiment's whole."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

import polars as pl

from pqmeter_store.engine import Engine
from pqmeter_store.marks import PARTITION


@dataclass(frozen=True)
class Holdings:
    """An experiment's records, in brief. It changes whenever one arrives or is deleted."""

    records: int
    newest_us: int


@dataclass(frozen=True, kw_only=True)
class Results:
    """One refresh. `tables` has the rows of each `result_NAME`; one left out is empty."""

    experiment: str
    refreshed_at: datetime
    fingerprint: str
    simulated: bool
    records: int
    budget: str
    problems: int
    tables: Mapping[str, pl.DataFrame]


_HOLDINGS = "count(), toUnixTimestamp64Micro(max(stored_at))"


def rough_holdings(engine: Engine, partition: int) -> dict[str, Holdings]:
    """For each experiment in it. Quick, since copies that are not yet merged all count."""
    rows = engine.query(
        f"SELECT experiment, {_HOLDINGS} FROM records WHERE {PARTITION} = {partition} "
        "GROUP BY experiment"
    )
    return {name: Holdings(*rest) for name, *rest in rows.iter_rows()}


def holdings(engine: Engine, experiment: str) -> Holdings:
    """Exact: a record that is delivered again changes nothing."""
    sql = f"SELECT {_HOLDINGS} FROM records FINAL WHERE experiment = {{name:String}}"
    return Holdings(*engine.query(sql, {"name": experiment}).row(0))


def fingerprints(engine: Engine) -> dict[str, str]:
    """What each published experiment's results were made from."""
    return dict(engine.query("SELECT experiment, fingerprint FROM results FINAL").iter_rows())


def store_time(engine: Engine) -> datetime:
    """The one clock that all publishers share."""
    now: datetime = engine.query("SELECT now64(6, 'UTC')").item()
    return now


def replace_results(engine: Engine, results: Results) -> None:
    """Replaces an experiment's results in one step, unless a later refresh already has."""
    types = dict(engine.query("DESCRIBE TABLE results")["name", "type"].iter_rows())
    heading = {name: value for name, value in vars(results).items() if name != "tables"}
    tables = {name: rows.write_json() for name, rows in results.tables.items()}
    columns = {name: name for name in heading}
    for name in tables:
        kind = " ".join(types[name].split()).replace("'", "''")
        columns[name] = f"JSONExtract(assumeNotNull({name}), '{kind}')"
    row = pl.DataFrame([heading | tables]).cast({"refreshed_at": pl.Datetime("us", "UTC")})
    engine.insert("results", row, columns)
