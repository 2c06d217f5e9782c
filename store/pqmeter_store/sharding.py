"""Applies the migrations, which are written for one server, to a node of a cluster.

A statement that makes, alters or fills a table goes to the node's local table, and the Distributed
table over it is then made again, to have the same columns. Plain views read the Distributed ones.
"""

import re

from pqmeter_store.engine import Engine, StoreError
from pqmeter_store.nodes import distributed_engine, replica_place
from pqmeter_store.tables import SHARDING_KEYS, Tables, local_name, read_tables

_TABLE = re.compile(rf"\b(TABLE|EXISTS|INTO|TO|FROM|AS) ({'|'.join(SHARDING_KEYS)})\b")
_VIEW = re.compile(r"CREATE (OR REPLACE )?VIEW ")
_SHAPING = re.compile(r"(?:CREATE TABLE IF NOT EXISTS|ALTER TABLE) (\w+)(?: AS (\w+))?")
_ENGINE = re.compile(r"(?:Replicated)?ReplacingMergeTree\((?:'[^']*', )*(\w+)\)")


def on_local_tables(statement: str) -> str:
    """
    >>> on_local_tables("INSERT INTO samples SELECT * FROM records")
    'INSERT INTO samples_local SELECT * FROM records_local'
    """
    if _VIEW.match(statement):
        return statement
    return _TABLE.sub(lambda found: f"{found[1]} {local_name(found[2])}", statement)


def unsharded(tables: Tables) -> list[str]:
    """The tables that this node still has in the form for one server."""
    return [n for n in SHARDING_KEYS if n in tables.engines and not tables.is_distributed(n)]


def clear_unsharded(engine: Engine, tables: Tables) -> None:
    """Makes room for the Distributed tables, after which all migrations have to run again.

    Any command makes plain tables in an empty database, as a worker does that starts too early.
    """
    plain = unsharded(tables)
    originals = [name for name in plain if name in ("records", "dead_letters")]
    for name in originals:
        if engine.query(f"SELECT count() FROM {name}").item():
            raise StoreError(
                f"this database already holds {name.replace('_', ' ')} that are not sharded, and "
                "a copy sent to another shard would count twice; run `pqmeter migrate --cluster` "
                "on a new database, and move them there with `pqmeter export` and `pqmeter import`"
            )
    engine.execute("TRUNCATE TABLE migrations")
    engine.execute("DROP VIEW IF EXISTS sampling SYNC")
    for name in plain:
        engine.execute(f"DROP TABLE {'IF EMPTY ' if name in originals else ''}{name} SYNC")


class Node:
    """Runs the statements of migrations on one node."""

    def __init__(self, engine: Engine, cluster: str) -> None:
        self._engine = engine
        self._cluster = cluster
        self._place = replica_place(engine, cluster)

    def execute(self, statement: str) -> None:
        shaping = _SHAPING.match(statement)
        local = on_local_tables(statement)
        if shaping is None:
            self._engine.execute(local)
            return
        table, model = shaping.groups()
        if model:  # Left to itself, the copy would take its model's path in the Keeper.
            local += f" ENGINE = {read_tables(self._engine).engines[local_name(model)]}"
        self._engine.execute(_ENGINE.sub(lambda found: self._engine_of(table, found[1]), local))
        spread = distributed_engine(self._cluster, local_name(table), SHARDING_KEYS[table])
        self._engine.execute(
            f"CREATE OR REPLACE TABLE {table} AS {local_name(table)} ENGINE = {spread}"
        )

    def _engine_of(self, table: str, version: str) -> str:
        if self._place is None:
            return f"ReplacingMergeTree({version})"
        shard, replica = self._place
        path = f"/clickhouse/pqmeter/{{database}}/{shard}/{table}"
        return f"ReplicatedReplacingMergeTree('{path}', '{replica}', {version})"
