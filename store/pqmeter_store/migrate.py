"""Brings a store's tables up to date from the numbered SQL files."""

import sys
from collections.abc import Callable

from pqmeter_store.engine import Engine, StoreError
from pqmeter_store.installed import installed_folder

_FILES = installed_folder("migrations")


def _tell(step: str) -> None:
    """Any command may be the one that opens an old store, and a large one takes minutes."""
    print(step, file=sys.stderr, flush=True)


def migrate(engine: Engine, *, progress: Callable[[str], None] = _tell) -> list[str]:
    """Applies the migrations that the store lacks, and returns their names.

    A crash may fall between a statement and its entry, so every statement is safe to run twice.
    """
    # Asking first lets a user who may only read open a store that is up to date.
    if not engine.query("EXISTS TABLE migrations").item():
        engine.execute(
            "CREATE TABLE IF NOT EXISTS migrations (name String) "
            "ENGINE = ReplacingMergeTree ORDER BY name"
        )
    applied = set(engine.query("SELECT name FROM migrations")["name"])
    known = {path.stem: path for path in sorted(_FILES.glob("*.sql"))}
    if unknown := applied - known.keys():
        raise StoreError(
            f"the store is newer than this program (it has migration {max(unknown)}); "
            "upgrade pqmeter"
        )
    pending = [name for name in known if name not in applied]
    for name in pending:
        statements = [each for each in known[name].read_text("utf-8").split(";\n") if each.strip()]
        for number, statement in enumerate(statements, 1):
            if applied:  # A new store is empty, and takes no time.
                progress(f"upgrading the store: {name}, step {number} of {len(statements)}")
            engine.execute(statement)
        engine.execute("INSERT INTO migrations SELECT {name:String}", {"name": name})
    return pending
