"""An open store."""

import os
import threading
import time
from pathlib import Path
from types import TracebackType
from typing import Self

import polars as pl

from pqmeter_store.embedded import EmbeddedEngine
from pqmeter_store.engine import Engine
from pqmeter_store.migrate import migrate
from pqmeter_store.placement import pin_shards
from pqmeter_store.pseudonym_key import KEY_VARIABLE, own_key
from pqmeter_store.record import FIELDS, Field
from pqmeter_store.recovery import recover
from pqmeter_store.server import ServerEngine, is_url


def _to_column(field: Field) -> str:
    match field.kind:
        case "labels":
            return "JSONExtract(ifNull(labels, '{}'), 'Map(String, String)')"
        case "duration":
            # A direct cast truncates, and in floats 1.001 is just under 1.001.
            return f"toDecimal64(toInt64(round({field.name} * 1000)), 3) / 1000"
        case _:
            return field.name


_COLUMNS = {field.name: _to_column(field) for field in FIELDS}
# Looking for copies takes a third of an insert's time, and a merge will look again.
_SMALL_PART = 50_000
# A cluster can be made or changed under a running worker, which asks again this often.
_RECHECK_S = 10


class Store:
    """Records in ClickHouse. A record counts once, however often it is inserted."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self._lock = threading.Lock()
        self._key = b""
        self._recheck_at = 0.0

    def prepare_to_write(self) -> None:
        """Raises `StoreError` unless records may be written. A reader never needs this."""
        with self._lock:
            if time.monotonic() >= self._recheck_at:
                pin_shards(self.engine)
                self._key = own_key(self.engine)
                self._recheck_at = time.monotonic() + _RECHECK_S

    def pseudonym_key(self) -> bytes:
        """The user's key if there is one, and otherwise the store's own."""
        self.prepare_to_write()
        return os.environ.get(KEY_VARIABLE, "").encode() or self._key

    def insert(
        self, records: pl.DataFrame, *, table: str = "records", stored_at_us: int | None = None
    ) -> None:
        """Stores a batch in `record.SCHEMA`. It is durable when this returns."""
        stamp = {"stored_at": f"fromUnixTimestamp64Micro({stored_at_us})"} if stored_at_us else {}
        if records.height:
            self.prepare_to_write()
            is_merged_soon = table == "records" and records.height <= _SMALL_PART
            self.engine.insert(table, records, _COLUMNS | stamp, collapse=not is_merged_soon)

    def check(self) -> None:
        """Raises `StoreError` unless the records can be read."""
        self.engine.query("SELECT v FROM records LIMIT 0")

    def close(self) -> None:
        self.engine.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self.close()


def open_engine(location: str | Path) -> Engine:
    """Connects to a directory or to a ClickHouse URL, and leaves its tables as they are."""
    if is_url(location):
        return ServerEngine(str(location))
    return EmbeddedEngine(Path(location).expanduser().absolute())


def open_store(location: str | Path) -> Store:
    """Opens the store in a directory or at a URL, and makes, migrates or mends it as needed."""
    engine = open_engine(location)
    try:
        migrate(engine)
        recover(engine)
    except BaseException:
        engine.close()
        raise
    return Store(engine)
