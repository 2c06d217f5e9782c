"""The read-only ClickHouse interface, through which Superset reads an embedded store."""

import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn
from starlette.applications import Starlette

from pqmeter_deploy.clickhouse_http import Statement, create_clickhouse_app
from pqmeter_store.embedded import EmbeddedEngine
from pqmeter_store.read_only import ReadOnlySql, RefusedError

USER = "dashboards"
PASSWORD_VARIABLE = "PQMETER_DASHBOARD_PASSWORD"

_SHUTDOWN_S = 5


def create_read_only_app(engine: EmbeddedEngine, *, password: str) -> Starlette:
    """Settings in a request's URL are ignored."""
    guarded = ReadOnlySql(engine)

    def execute(statement: Statement) -> bytes:
        if statement.data:
            raise RefusedError("sending data")
        if statement.parameters:
            raise RefusedError("query parameters")
        return guarded.run(statement.sql, output_format=statement.format)

    return create_clickhouse_app(execute, user=USER, password=password)


@contextmanager
def serving_sql(engine: EmbeddedEngine, listener: socket.socket, password: str) -> Iterator[None]:
    """Answers from a thread of its own, so that dashboards and REST do not wait for each other."""
    config = uvicorn.Config(
        create_read_only_app(engine, password=password),
        log_level="warning",
        access_log=False,
        timeout_graceful_shutdown=_SHUTDOWN_S,
    )
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=([listener],), name="sql")
    thread.start()
    try:
        yield
    finally:
        server.should_exit = True
        thread.join()
