"""Stops the queries of work that nobody waits for any more."""

import contextlib
import threading
import time
import uuid
from collections.abc import Mapping

import polars as pl

from pqmeter_store.engine import Engine, Parameters, StoreError

_KILLS = 50
_BETWEEN_KILLS_S = 0.2


class CancelledError(Exception):
    """The work was given up."""


class CancellableEngine:
    """An `Engine` whose `cancel` may be called from any thread."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._mark = f"/* {uuid.uuid4().hex} */"
        self._cancelled = threading.Event()
        self._querying_threads: set[int] = set()

    def cancel(self) -> None:
        """Kills again while a query is left, since one may still be on its way to ClickHouse."""
        self._cancelled.set()
        for _ in range(_KILLS):
            if not self._querying_threads:
                return
            # It fails if it finds nothing yet, and for a user who may not kill queries. That
            # user still stops after the query that is running.
            with contextlib.suppress(StoreError):
                self._engine.execute(f"KILL QUERY WHERE position(query, '{self._mark}') > 0 ASYNC")
            time.sleep(_BETWEEN_KILLS_S)

    def checkpoint(self) -> None:
        if self._cancelled.is_set():
            raise CancelledError

    def query(self, sql: str, parameters: Parameters | None = None) -> pl.DataFrame:
        self._querying_threads.add(threading.get_ident())
        try:
            self.checkpoint()
            return self._engine.query(f"{self._mark} {sql}", parameters)
        except StoreError:
            self.checkpoint()
            raise
        finally:
            self._querying_threads.remove(threading.get_ident())

    def execute(self, sql: str, parameters: Parameters | None = None) -> None:
        self.checkpoint()
        self._engine.execute(sql, parameters)

    def insert(
        self, table: str, frame: pl.DataFrame, columns: Mapping[str, str], *, collapse: bool = True
    ) -> None:
        self.checkpoint()
        self._engine.insert(table, frame, columns, collapse=collapse)

    def close(self) -> None:
        """The engine within belongs to others too, and stays open."""
