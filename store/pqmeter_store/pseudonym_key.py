"""The secret with which a store's clients are hashed. It is made on first use."""

import os
import secrets
from pathlib import Path

from pqmeter_store.embedded import EmbeddedEngine
from pqmeter_store.engine import Engine, StoreError

KEY_VARIABLE = "PQMETER_PSEUDONYM_KEY"
KEY_FILE = "pseudonym.key"


def _from_file(path: Path) -> str:
    """An embedded store has one owner, so nobody else makes the file meanwhile."""
    try:
        if not (path.exists() and path.stat().st_size):
            path.touch(mode=0o600)
            with path.open("w", encoding="ascii") as file:
                file.write(secrets.token_hex(32))
                file.flush()
                os.fsync(file.fileno())
        return path.read_text(encoding="ascii").strip()
    except OSError as error:
        raise StoreError(
            f"cannot use the store's key {path} ({error.strerror}); run this as the store's owner"
        ) from error


def _from_table(engine: Engine) -> str:
    select = "SELECT value FROM secrets WHERE name = 'pseudonyms'"
    if (found := engine.query(select)).is_empty():
        # ClickHouse's logs leave out the data after VALUES.
        engine.execute(
            "INSERT INTO secrets SETTINGS insert_deduplication_token = 'pseudonyms' "
            f"VALUES ('pseudonyms', '{secrets.token_hex(32)}', 0)"
        )
        found = engine.query(select)
    return str(found["value"].min())


def own_key(engine: Engine) -> bytes:
    """The same for every process that uses this store."""
    if isinstance(engine, EmbeddedEngine):
        return _from_file(engine.directory / KEY_FILE).encode()
    return _from_table(engine).encode()
