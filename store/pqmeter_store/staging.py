"""Collects an import beside the real tables, so that it appears at once or not at all."""

import contextlib
import itertools
import uuid
from collections.abc import Iterator, Sequence

import polars as pl

from pqmeter_store.dead_letters import DeadLetter, store_dead_letters
from pqmeter_store.engine import Engine, StoreError
from pqmeter_store.sampling import IS_KEPT
from pqmeter_store.store import Store
from pqmeter_store.tables import read_tables

_TABLES = ("dead_letters", "records")
_NAME_PATTERN = "^staging_(records|dead_letters)_[0-9a-f]{32}$"


class Staging:
    """Private copies of the tables. Nothing in them is visible until `commit`."""

    def __init__(self, store: Store) -> None:
        self._store = store
        suffix = uuid.uuid4().hex
        self.tables = {table: f"staging_{table}_{suffix}" for table in _TABLES}
        # A report covers what was stored up to some moment. An import's batches are stamped a
        # microsecond apart, so that no such moment divides it, and its first copies still win.
        began = store.engine.query("SELECT toUnixTimestamp64Micro(now64(6))").item()
        self._stamps = itertools.count(began)

    def add(self, records: pl.DataFrame, refused: Sequence[DeadLetter]) -> None:
        self._store.insert(records, table=self.tables["records"], stored_at_us=next(self._stamps))
        store_dead_letters(self._store.engine, refused, table=self.tables["dead_letters"])

    def commit(self) -> tuple[int, int]:
        """Publish it all. Returns how many records its experiments held before, and hold now."""
        engine = self._store.engine
        count = (
            "SELECT count() FROM records FINAL WHERE experiment GLOBAL IN "
            f"(SELECT DISTINCT experiment FROM {self.tables['records']})"
        )
        before = engine.query(count).item()
        for table, copy in self.tables.items():
            if _is_plain(engine, table):
                if table == "records":  # Attaching parts fires no view.
                    engine.execute(f"INSERT INTO samples SELECT * FROM {copy} WHERE {IS_KEPT}")
                # Links the parts that are already on disk, so no size makes this slow.
                engine.execute(f"ALTER TABLE {table} ATTACH PARTITION ALL FROM {copy}")
            else:
                engine.execute(f"INSERT INTO {table} SELECT * FROM {copy}")
        return before, engine.query(count).item()


def _is_plain(engine: Engine, table: str) -> bool:
    return read_tables(engine).engines.get(table, "").startswith("ReplacingMergeTree(")


def drop_abandoned_staging(engine: Engine, *, older_than_s: int) -> None:
    """Drop what a killed import left behind."""
    abandoned = engine.query(
        "SELECT name FROM system.tables WHERE database = currentDatabase() "
        "AND match(name, {pattern:String}) AND metadata_modification_time <= now() - {age:UInt32}",
        {"pattern": _NAME_PATTERN, "age": older_than_s},
    )
    for name in abandoned["name"]:
        engine.execute(f"DROP TABLE IF EXISTS {name} SYNC")


@contextlib.contextmanager
def staged(store: Store) -> Iterator[Staging]:
    """Staging tables that are dropped on the way out, committed or not."""
    engine, staging = store.engine, Staging(store)
    drop_abandoned_staging(engine, older_than_s=24 * 3600)
    try:
        for table, copy in staging.tables.items():
            # A copy of a Distributed table would write straight through to the real shards.
            local = "" if _is_plain(engine, table) else " ENGINE = MergeTree ORDER BY tuple()"
            engine.execute(f"CREATE TABLE {copy} AS {table}{local}")
        yield staging
    finally:
        for copy in staging.tables.values():
            with contextlib.suppress(StoreError):
                engine.execute(f"DROP TABLE IF EXISTS {copy} SYNC")
