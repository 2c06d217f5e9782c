"""Stops the queries of work that nobody waits for any more."""

import contextlib
import threading
import uuid
from collections.abc import Mapping

import polars as pl

from pqmeter_store.engine import Engine, Parameters, StoreError


class CancelledError(Exception):
    """The work was given up."""


class CancellableEngine:
    """An `Engine` whose `cancel` may be called from any thread."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._mark = f"/* {uuid.uuid4().hex} */"
        self._cancelled = threading.Event()

    def cancel(self) -> None:
        self._cancelled.set()
        # A user who may not kill queries still stops after the one that is running.
        with contextlib.suppress(StoreError):
            self._engine.execute(f"KILL QUERY WHERE position(query, '{self._mark}') > 0 ASYNC")

    def checkpoint(self) -> None:
        if self._cancelled.is_set():
            raise CancelledError

    def query(self, sql: str, parameters: Parameters | None = None) -> pl.DataFrame:
        self.checkpoint()
        try:
            return self._engine.query(f"{self._mark} {sql}", parameters)
        except StoreError:
            self.checkpoint()
            raise

    def execute(self, sql: str, parameters: Parameters | None = None) -> None:
        self.checkpoint()
        self._engine.execute(sql, parameters)

    def insert(self, table: str, frame: pl.DataFrame, columns: Mapping[str, str]) -> None:
        self.checkpoint()
        self._engine.insert(table, frame, columns)

    def close(self) -> None:
        """The engine within belongs to others too, and stays open."""
