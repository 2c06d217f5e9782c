"""How long the store keeps what it is given. By default, for ever."""

import re
from contextlib import suppress

from pqmeter_store.engine import Engine, StoreError
from pqmeter_store.nodes import every_node
from pqmeter_store.tables import Tables, read_tables

MAX_RETENTION_DAYS = 20_000

_TABLES = ("records", "samples", "dead_letters")


def days_in(tables: Tables, table: str) -> int | None:
    definition = tables.engines.get(tables.holding(table), "")
    found = re.search(r" TTL .*toIntervalDay\((\d+)\)", definition)
    return int(found[1]) if found else None


def retention_days(engine: Engine) -> int | None:
    """After how many days a record is deleted, or None if never."""
    return days_in(read_tables(engine), "records")


def set_retention(engine: Engine, *, days: int | None) -> None:
    """Delete rows this many days after their arrival: a probe's own clock may be years off."""
    with every_node(engine) as nodes:
        for node in nodes:
            set_node_retention(node, days=days)


def set_node_retention(engine: Engine, *, days: int | None) -> None:
    """The same, on one server only."""
    tables = read_tables(engine)
    ttl = f"MODIFY TTL toDateTime(stored_at) + toIntervalDay({days})" if days else "REMOVE TTL"
    for table in _TABLES:
        holding = tables.holding(table)
        if not days:
            _forget_expiring(engine, holding)
        if days_in(tables, table) != days:
            engine.execute(f"ALTER TABLE {holding} {ttl} SETTINGS mutations_sync = 2")


def _forget_expiring(engine: Engine, table: str) -> None:
    """Work on an earlier retention fails for ever once there is none, and blocks every deletion.

    Finished work goes too: a crash can bring back a dropped part, on which it would run again.
    """
    with suppress(StoreError):  # It is an error if there is nothing to kill.
        engine.execute(
            "KILL MUTATION WHERE database = currentDatabase() "
            f"AND table = '{table}' AND command LIKE '%MATERIALIZE TTL%'"
        )
