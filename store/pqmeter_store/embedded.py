"""ClickHouse inside this process, through chDB."""

import fcntl
import os
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import polars as pl

from pqmeter_store.engine import (
    MAX_QUERY_BYTES,
    NO_COMPILING,
    OutOfMemoryError,
    Parameters,
    StoreError,
    is_out_of_memory,
    read_arrow,
)
from pqmeter_store.scratch import scratch_folder

# chDB reads a bound value as a TSV cell, so it would misread these.
_ESCAPES = str.maketrans({"\\": "\\\\", "\t": "\\t", "\n": "\\n", "\r": "\\r", "\0": "\\0"})
_CONFIG = urlencode({"config-file": Path(__file__).with_name("embedded.xml")})
_SETTINGS = {
    "max_query_size": MAX_QUERY_BYTES,
    **NO_COMPILING,
    # Results stay in this process, so compressing them would only cost time.
    "output_format_arrow_compression_method": "'none'",
}


def is_owned(directory: Path) -> bool:
    """Whether a process holds the directory. Finding out by opening it makes chDB print errors."""
    try:
        with (directory / "status").open("rb") as status:
            fcntl.flock(status, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


@contextmanager
def _in_empty_directory() -> Iterator[None]:
    """As it starts, chDB reads any config.xml in the working directory, and from then on takes
    the files there for tables. No setting turns that off."""
    before = os.open(".", getattr(os, "O_PATH", os.O_RDONLY))
    try:
        with scratch_folder() as empty:
            os.chdir(empty)
            try:
                yield
            finally:
                os.fchdir(before)
    finally:
        os.close(before)


class EmbeddedEngine:
    """One connection runs its queries in turn, so each concurrent caller gets its own."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory.absolute()
        self._lock = threading.Lock()
        with _in_empty_directory():
            # Takes up to a second, which most commands need not pay. Importing starts it once.
            import chdb

            self._chdb = chdb
            self._idle = [self._connect()]

    def query(self, sql: str, parameters: Parameters | None = None) -> pl.DataFrame:
        return read_arrow(self.run(sql, parameters, output_format="ArrowStream"))

    def execute(self, sql: str, parameters: Parameters | None = None) -> None:
        self.run(sql, parameters, output_format="Null")

    def run(self, sql: str, parameters: Parameters | None, *, output_format: str) -> bytes:
        """The statement's result in one of ClickHouse's output formats."""
        bound = {name: str(value).translate(_ESCAPES) for name, value in (parameters or {}).items()}
        with self._connection() as connection:
            return bytes(connection.query(sql, output_format, params=bound).bytes())

    def insert(
        self, table: str, frame: pl.DataFrame, columns: Mapping[str, str], *, collapse: bool = True
    ) -> None:
        # chDB finds `frame` by name among the caller's variables.
        with self._connection() as connection:
            connection.query(
                f"INSERT INTO {table} ({', '.join(columns)}) "
                f"SELECT {', '.join(columns.values())} FROM Python(frame) "
                f"SETTINGS optimize_on_insert = {collapse:d}"
            )

    def warm_up(self) -> None:
        """Has chDB load the libraries that it reads frames with, or the first insert would wait."""
        frame = pl.DataFrame({"number": [1]})  # noqa: F841
        with self._connection() as connection:
            connection.query("SELECT number FROM Python(frame)")

    def close(self) -> None:
        with self._lock:
            while self._idle:
                self._idle.pop().close()

    @contextmanager
    def _connection(self) -> Iterator[Any]:
        with self._lock:
            connection = self._idle.pop() if self._idle else self._connect()
        try:
            yield connection
        except (RuntimeError, MemoryError) as error:
            # A result that does not fit in this process cancels the buffer that it goes to.
            if is_out_of_memory(error) or "AFTER_BUFFER_CANCELED" in str(error):
                raise OutOfMemoryError from error
            raise StoreError(f"ClickHouse in {self.directory}: {error}") from error
        finally:
            with self._lock:
                self._idle.append(connection)

    def _connect(self) -> Any:
        try:
            self.directory.mkdir(parents=True, exist_ok=True)
            connection = self._chdb.connect(f"{self.directory}?{_CONFIG}")
            connection.query(f"SET {', '.join(f'{n} = {v}' for n, v in _SETTINGS.items())}")
            return connection
        except (OSError, RuntimeError) as error:
            if "Cannot lock file" in str(error):
                raise StoreError(
                    f"another process is using the store {self.directory}; "
                    "wait for it to end, or name another store with --store"
                ) from error
            raise StoreError(f"cannot open the store {self.directory}: {error}") from error
