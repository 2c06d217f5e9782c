"""What the store needs from ClickHouse, embedded or on a server."""

import re
from collections.abc import Mapping
from typing import Protocol

import polars as pl
import pyarrow as pa

MAX_QUERY_BYTES = 100_000_000
"""A report's queries carry its thresholds. A server takes this setting only ahead of a query."""

NO_COMPILING = {"compile_expressions": 0, "compile_aggregate_expressions": 0}
"""Settings. Compiling a query to machine code takes longer than most of ours do."""

Parameters = Mapping[str, str | int | float]
"""Values for the `{name:Type}` placeholders of a statement."""

# A thread needs memory for its stack.
_NO_MEMORY = re.compile(
    "MEMORY_LIMIT_EXCEEDED|CANNOT_ALLOCATE_MEMORY|bad_alloc|Could not allocate"
    "|CANNOT_SCHEDULE_TASK|can't start new thread"
)


class StoreError(Exception):
    """The store cannot do what was asked. The message says why, and what to do."""


class OutOfMemoryError(StoreError):
    def __init__(self) -> None:
        super().__init__(
            "there is not enough memory for this; ask for less, as with --at-most or --since, or "
            "give pqmeter or its ClickHouse server more memory"
        )


def is_out_of_memory(error: Exception) -> bool:
    return isinstance(error, MemoryError) or bool(_NO_MEMORY.search(str(error)))


def read_arrow(stream: bytes | memoryview) -> pl.DataFrame:
    """Polars cannot itself read the dictionaries that ClickHouse extends from block to block."""
    return pl.DataFrame(pa.ipc.open_stream(stream).read_all().unify_dictionaries())


class Engine(Protocol):
    """Runs one statement at a time for each caller. Any thread may call it."""

    def query(self, sql: str, parameters: Parameters | None = None) -> pl.DataFrame:
        """Runs a SELECT and returns all of its rows."""

    def execute(self, sql: str, parameters: Parameters | None = None) -> None:
        """Runs a statement that returns nothing."""

    def insert(
        self, table: str, frame: pl.DataFrame, columns: Mapping[str, str], *, collapse: bool = True
    ) -> None:
        """Durably fills each of the table's `columns` from an SQL expression over the frame.

        Without `collapse`, copies of a row stay in the new part until it is merged. FINAL counts
        them once all the same, but must then do that work in every query.
        """

    def close(self) -> None: ...
