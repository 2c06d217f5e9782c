"""Brings a store's tables up to date from the numbered SQL files."""

import re
import sys
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from pqmeter_store.embedded import EmbeddedEngine
from pqmeter_store.engine import Engine, StoreError
from pqmeter_store.installed import installed_folder
from pqmeter_store.nodes import other_nodes, require_cluster
from pqmeter_store.placement import require_unchanged_cluster, require_unchanged_node
from pqmeter_store.recovery import finish_changes
from pqmeter_store.retention import days_in, set_node_retention
from pqmeter_store.sharding import Node, clear_unsharded, unsharded
from pqmeter_store.tables import read_tables

_FILES = installed_folder("migrations")
_JOURNAL = "0009_bookkeeping"

Progress = Callable[[str], None]


def _tell(step: str) -> None:
    """Any command may be the one that opens an old store, and a large one takes minutes."""
    print(step, file=sys.stderr, flush=True)


def migrate(engine: Engine, *, progress: Progress = _tell) -> list[str]:
    """Applies the migrations that the store lacks, on all its nodes, and returns their names.

    A crash may fall between a statement and its entry, so every statement is safe to run twice.
    """
    # Asking first lets a user who may only read open a store that is up to date.
    applied = _applied(engine)
    if applied == _known().keys():
        return []
    if _JOURNAL in applied:  # What is staged has the columns that the tables have now.
        finish_changes(engine)
    if cluster := read_tables(engine).cluster:
        # This node goes last, so that it is not up to date until they all are.
        with other_nodes(engine, cluster) as others:
            for node in others:
                _migrate_node(node, cluster, progress)
        return _migrate_node(engine, cluster, progress)
    return _apply(engine, engine.execute, applied, progress)


def migrate_cluster(engine: Engine, cluster: str, *, progress: Progress = _tell) -> list[str]:
    """Makes or upgrades the local and Distributed tables: here, and on the nodes within reach."""
    require_cluster(engine, cluster)
    with ExitStack() as connections:
        try:
            nodes = [engine, *connections.enter_context(other_nodes(engine, cluster))]
            reaches_all = True
        except StoreError as error:
            progress(f"only this node is migrated; run the same against each other one ({error})")
            nodes, reaches_all = [engine], False
        for node in nodes:
            require_unchanged_node(node, cluster)
        applied = [name for node in nodes for name in _migrate_node(node, cluster, progress)]
        if reaches_all and _JOURNAL in _applied(engine):
            require_unchanged_cluster(engine, cluster)
    return sorted(set(applied))


def _migrate_node(engine: Engine, cluster: str, progress: Progress) -> list[str]:
    applied, tables = _applied(engine), read_tables(engine)
    if tables.cluster not in (None, cluster) and not str(tables.cluster).startswith("{"):
        raise StoreError(
            f'the store is spread over the cluster "{tables.cluster}", not "{cluster}"; '
            "to move it, export its experiments and import them into a new database"
        )
    node = Node(engine, cluster)
    if unsharded(tables):
        clear_unsharded(engine, tables)
        applied = set()
    pending = _apply(engine, node.execute, applied, progress)
    if pending and (days := days_in(tables, "records")):
        set_node_retention(engine, days=days)
    return pending


def _known() -> dict[str, Path]:
    return {path.stem: path for path in sorted(_FILES.glob("*.sql"))}


def _applied(engine: Engine) -> set[str]:
    if not engine.query("EXISTS TABLE migrations").item():
        engine.execute(
            "CREATE TABLE IF NOT EXISTS migrations (name String) "
            "ENGINE = ReplacingMergeTree ORDER BY name"
        )
    applied = set(engine.query("SELECT name FROM migrations")["name"])
    if unknown := applied - _known().keys():
        raise StoreError(
            f"the store is newer than this program (it has migration {max(unknown)}); "
            "upgrade pqmeter"
        )
    # The first release took a file in the working directory for a table, and so never made it.
    if isinstance(engine, EmbeddedEngine):
        for table in ("records", "dead_letters", "results"):
            if not engine.query(f"EXISTS TABLE {table}").item():
                return set()
    return applied


def _statements(path: Path) -> list[str]:
    text = re.sub(r"(?m)^--.*\n", "", path.read_text("utf-8"))
    return [each.strip() for each in text.split(";\n") if each.strip()]


def _apply(
    engine: Engine, execute: Callable[[str], None], applied: set[str], progress: Progress
) -> list[str]:
    pending = {name: path for name, path in _known().items() if name not in applied}
    if pending and isinstance(engine, EmbeddedEngine):
        for table in read_tables(engine).engines:
            if table.startswith("_tmp_replace_"):  # from a CREATE OR REPLACE that was killed
                engine.execute(f"DROP TABLE `{table}` SYNC")
    for name, path in pending.items():
        statements = _statements(path)
        for number, statement in enumerate(statements, 1):
            if applied:  # A new store is empty, and takes no time.
                progress(f"upgrading the store: {name}, step {number} of {len(statements)}")
            execute(statement)
        engine.execute("INSERT INTO migrations SELECT {name:String}", {"name": name})
    return list(pending)
