"""An open store."""

from pathlib import Path
from types import TracebackType
from typing import Self

import polars as pl

from pqmeter_store.embedded import EmbeddedEngine
from pqmeter_store.engine import Engine
from pqmeter_store.migrate import migrate
from pqmeter_store.record import FIELDS, Field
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


# A probe of the first release names an alert only in its words.
_ALERT_IN_ERROR = "extract(ifNull(error, ''), '^(?:received|sent) the alert: ([^(]*[^( ])')"
_COLUMNS = {field.name: _to_column(field) for field in FIELDS} | {
    "alert": f"coalesce(alert, nullIf({_ALERT_IN_ERROR}, ''))"
}
# Looking for copies takes a third of an insert's time, and a merge will look again.
_SMALL_PART = 50_000


class Store:
    """Records in ClickHouse. A record counts once, however often it is inserted."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine

    def insert(
        self, records: pl.DataFrame, *, table: str = "records", stored_at_us: int | None = None
    ) -> None:
        """Stores a batch in `record.SCHEMA`. It is durable when this returns."""
        stamp = {"stored_at": f"fromUnixTimestamp64Micro({stored_at_us})"} if stored_at_us else {}
        if records.height:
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
    """Opens the store in a directory or at a URL, creating or migrating its tables as needed."""
    engine = open_engine(location)
    try:
        migrate(engine)
    except BaseException:
        engine.close()
        raise
    return Store(engine)
