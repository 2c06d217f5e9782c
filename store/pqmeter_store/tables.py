"""Which tables a store has on one server, and of what kind they are."""

import re
from dataclasses import dataclass

from pqmeter_store.engine import Engine

SHARDING_KEYS = {
    "records": "cityHash64(id)",
    "samples": "cityHash64(id)",
    "dead_letters": "cityHash64(id)",
    "results": "cityHash64(experiment)",
    "journal": "cityHash64(id)",
    "secrets": "cityHash64(name)",
    "shards": "slot",
}
"""Copies of a row collapse only within a shard, so a key comes from the row's identity alone."""


def local_name(table: str) -> str:
    """On a cluster, `table` is a Distributed table over this one."""
    return f"{table}_local"


@dataclass(frozen=True)
class Tables:
    """`engines` has each table's ENGINE clause, with its keys, retention and settings."""

    engines: dict[str, str]

    @property
    def cluster(self) -> str | None:
        """The name of the cluster that the records are spread over, if they are."""
        found = re.match(r"Distributed\('((?:[^'\\]|\\.)*)'", self.engines.get("records", ""))
        return found[1] if found else None

    def is_distributed(self, table: str) -> bool:
        return self.engines.get(table, "").startswith("Distributed(")

    def holding(self, table: str) -> str:
        """The table in which this server keeps its own rows of `table`."""
        return local_name(table) if self.is_distributed(table) else table


def read_tables(engine: Engine) -> Tables:
    rows = engine.query(
        "SELECT name, engine_full FROM system.tables WHERE database = currentDatabase()"
    )
    return Tables(dict(rows.iter_rows()))
