"""How long the store keeps what it is given. By default, for ever."""

import re

from pqmeter_store.engine import Engine

MAX_RETENTION_DAYS = 20_000

_TABLES = ("records", "samples", "dead_letters")


def _days_of(engine: Engine, table: str) -> int | None:
    definition = engine.query(
        "SELECT engine_full FROM system.tables "
        "WHERE database = currentDatabase() AND name = {table:String}",
        {"table": table},
    )
    found = re.search(r" TTL .*toIntervalDay\((\d+)\)", definition.item())
    return int(found[1]) if found else None


def retention_days(engine: Engine) -> int | None:
    """After how many days a record is deleted, or None if never."""
    return _days_of(engine, "records")


def set_retention(engine: Engine, *, days: int | None) -> None:
    """Delete rows this many days after their arrival: a probe's own clock may be years off."""
    for table in _TABLES:
        if _days_of(engine, table) != days:
            ttl = f"MODIFY TTL toDateTime(stored_at) + toIntervalDay({days})"
            engine.execute(f"ALTER TABLE {table} {ttl if days else 'REMOVE TTL'}")
