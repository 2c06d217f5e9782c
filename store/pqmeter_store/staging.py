"""Collects an import beside the real tables, so that it appears at once or not at all."""

import itertools
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

import polars as pl

from pqmeter_store import journal
from pqmeter_store.dead_letters import DeadLetter, store_dead_letters
from pqmeter_store.embedded import EmbeddedEngine
from pqmeter_store.engine import Engine, StoreError
from pqmeter_store.nodes import every_node
from pqmeter_store.sampling import IS_KEPT
from pqmeter_store.scratch import is_in_use, scratch_folder, token_of
from pqmeter_store.tables import read_tables

if TYPE_CHECKING:
    from pqmeter_store.store import Store

_TABLES = ("dead_letters", "records")
_NAME_PATTERN = "^staging_(records|dead_letters|rewritten)_[0-9a-f]{32}$"
# Whether an importer on another machine still lives cannot be asked. No import takes this long.
_ABANDONED_AFTER_S = 24 * 3600


def _copy_of(table: str, token: str) -> str:
    return f"staging_{table}_{token}"


class Staging:
    """Private copies of the tables. Nothing in them is visible until `commit`."""

    def __init__(self, store: "Store", token: str) -> None:
        self._store, self._token = store, token
        self.engine = store.engine
        self.records = _copy_of("records", token)
        self.is_half_committed = False
        # A report covers what was stored up to some moment. An import's batches are stamped a
        # microsecond apart, so that no such moment divides it, and its first copies still win.
        began = store.engine.query("SELECT toUnixTimestamp64Micro(now64(6))").item()
        self._stamps = itertools.count(began)

    def add(self, records: pl.DataFrame, refused: Sequence[DeadLetter]) -> None:
        self._store.insert(records, table=self.records, stored_at_us=next(self._stamps))
        store_dead_letters(self.engine, refused, table=_copy_of("dead_letters", self._token))

    def rewrite(self, *, where: str, new_id: str = "id") -> None:
        """Keeps only the records that meet an SQL condition, under the ids that `new_id` gives."""
        rewritten = _copy_of("rewritten", self._token)
        _create(self.engine, rewritten, like="records")
        self.engine.execute(
            f"INSERT INTO {rewritten} SELECT * REPLACE ({new_id} AS id) "
            f"FROM (SELECT * FROM {self.records} WHERE {where})"
        )
        self.engine.execute(f"DROP TABLE {self.records} SYNC")
        self.engine.execute(f"RENAME TABLE {rewritten} TO {self.records}")

    def commit(self) -> None:
        self.is_half_committed = True
        work = {"kind": "import", "token": self._token}
        journal.commit(self.engine, work, lambda: _publish(self.engine, self._token))
        self.is_half_committed = False


def _is_plain(engine: Engine, table: str) -> bool:
    return read_tables(engine).engines.get(table, "").startswith("ReplacingMergeTree(")


def _create(engine: Engine, copy: str, *, like: str) -> None:
    # A copy of a Distributed table would write straight through to the real shards.
    local = "" if _is_plain(engine, like) else " ENGINE = MergeTree ORDER BY tuple()"
    engine.execute(f"CREATE TABLE {copy} AS {like}{local}")


def _publish(engine: Engine, token: str) -> None:
    """Rows that a repetition copies again collapse with their first copies."""
    for table in _TABLES:
        copy = _copy_of(table, token)
        if not _is_plain(engine, table):
            engine.execute(f"INSERT INTO {table} SELECT * FROM {copy}")
            continue
        if table == "records":  # Attaching parts fires no view.
            engine.execute(f"INSERT INTO samples SELECT * FROM {copy} WHERE {IS_KEPT}")
        # Links the parts that are already on disk, so no size makes this slow.
        engine.execute(f"ALTER TABLE {table} ATTACH PARTITION ALL FROM {copy}")


def _drop(engine: Engine, token: str) -> None:
    for table in ("records", "rewritten", "dead_letters"):
        engine.execute(f"DROP TABLE IF EXISTS {_copy_of(table, token)} SYNC")


def carry_out_import(engine: Engine, work: journal.Work) -> None:
    """Publishes another process's import, from whichever node it is staged on."""

    def publish_from(node: Engine) -> bool:
        if is_here := _copy_of("records", work["token"]) in read_tables(node).engines:
            _publish(node, work["token"])
        return is_here

    if not publish_from(engine):
        with every_node(engine) as nodes:
            any(map(publish_from, nodes))


def drop_abandoned_staging(engine: Engine, *, ended: Collection[str]) -> None:
    """Drops what killed imports left. `ended` has the tokens of some that are known to be dead."""
    is_only_owner = isinstance(engine, EmbeddedEngine)
    tables = engine.query(
        f"SELECT DISTINCT right(name, 32), metadata_modification_time < now() - "
        f"{_ABANDONED_AFTER_S} FROM system.tables "
        "WHERE database = currentDatabase() AND match(name, {pattern:String})",
        {"pattern": _NAME_PATTERN},
    )
    for token, is_old in tables.iter_rows():
        if not is_in_use(token) and (is_only_owner or is_old or token in ended):
            with suppress(StoreError):  # A user who may only read leaves it to the next.
                _drop(engine, token)


@contextmanager
def staged(store: "Store") -> Iterator[Staging]:
    """Staging tables that are dropped on the way out, unless the journal still needs them."""
    # The folder's lock shows other processes that this import lives.
    with scratch_folder() as folder:
        staging = Staging(store, token := token_of(folder))
        try:
            for table in _TABLES:
                _create(store.engine, _copy_of(table, token), like=table)
            yield staging
        finally:
            if not staging.is_half_committed:
                with suppress(StoreError):
                    _drop(store.engine, token)
