"""ClickHouse on a server, through clickhouse-connect."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from urllib.parse import unquote, urlsplit, urlunsplit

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

PASSWORD_VARIABLE = "PQMETER_STORE_PASSWORD"

_SECURE = {"http": False, "clickhouse": False, "https": True, "clickhouses": True}
_TYPES: dict[pl.DataType, str] = {
    pl.String(): "String",
    pl.Boolean(): "Bool",
    pl.UInt8(): "UInt8",
    pl.UInt32(): "UInt32",
    pl.UInt64(): "UInt64",
    pl.Int32(): "Int32",
    pl.Int64(): "Int64",
    pl.Float64(): "Float64",
    pl.Datetime("us", "UTC"): "DateTime64(6)",
}
_SETTINGS = {
    "max_query_size": MAX_QUERY_BYTES,
    **NO_COMPILING,
    # An error then comes as an HTTP status, and never in the middle of a result.
    "wait_end_of_query": 1,
    # An insert must be on disk when it is acknowledged, whatever the server's defaults are.
    "async_insert": 0,
    "distributed_foreground_insert": 1,
    # An answer from some of the shards would look like one from all of them.
    "skip_unavailable_shards": 0,
    # A report must see the import before it, also on another replica or in ClickHouse Cloud.
    "select_sequential_consistency": 1,
    # Where a shard has replicas, an acknowledged insert must survive the loss of one.
    "insert_quorum": "auto",
}
_SHARD_IS_AWAY = ("ALL_CONNECTION_TRIES_FAILED", "All connection tries failed")


def is_url(location: object) -> bool:
    """Whether a store's location names a server rather than a directory."""
    return isinstance(location, str) and "://" in location


def _used(sql: str, parameters: Parameters | None) -> dict[str, str | int | float]:
    # Given parameters but no placeholder, the driver would treat each % in the SQL as one.
    return {name: value for name, value in (parameters or {}).items() if f"{{{name}:" in sql}


class ServerEngine:
    """A server at `http[s]://[USER[:PASSWORD]@]HOST[:PORT][/DATABASE]`."""

    def __init__(self, url: str) -> None:
        import clickhouse_connect  # Slow to load, and most commands do not need it.

        try:
            parts = urlsplit(url)
            secure = _SECURE[parts.scheme]
            port = parts.port or (8443 if secure else 8123)
            if not parts.hostname or parts.query or parts.fragment:
                raise ValueError
        except (KeyError, ValueError):
            raise StoreError(
                "the store's URL must look like http[s]://USER@HOST:8123/DATABASE, "
                f"with any password in {PASSWORD_VARIABLE}"
            ) from None
        self._parts = parts
        self.scheme = "https" if secure else "http"
        self.address = f"{parts.hostname}:{port}"
        with self._errors():
            self._client = clickhouse_connect.get_client(
                interface=self.scheme,
                host=f"[{parts.hostname}]" if ":" in parts.hostname else parts.hostname,
                port=port,
                username=unquote(parts.username or "default"),
                password=unquote(parts.password or "") or os.environ.get(PASSWORD_VARIABLE, ""),
                database=unquote(parts.path.strip("/")) or "default",
                settings=_SETTINGS,
                # A session runs one query at a time.
                autogenerate_session_id=False,
                send_receive_timeout=3600,
            )

    def at(self, host: str, port: int) -> "ServerEngine":
        """Another node of the same cluster, with the same user and database."""
        login, at, _ = self._parts.netloc.rpartition("@")
        place = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
        return ServerEngine(urlunsplit(self._parts._replace(netloc=login + at + place)))

    def query(self, sql: str, parameters: Parameters | None = None) -> pl.DataFrame:
        with self._errors():
            result = self._client.raw_query(sql, _used(sql, parameters), fmt="ArrowStream")
        return read_arrow(result)

    def execute(self, sql: str, parameters: Parameters | None = None) -> None:
        with self._errors():
            self._client.command(sql, _used(sql, parameters))

    def insert(
        self, table: str, frame: pl.DataFrame, columns: Mapping[str, str], *, collapse: bool = True
    ) -> None:
        structure = ", ".join(
            f"{name} Nullable({_TYPES[dtype]})" for name, dtype in frame.schema.items()
        )
        sql = (
            f"INSERT INTO {table} ({', '.join(columns)}) SELECT {', '.join(columns.values())} "
            f"FROM input('{structure}') FORMAT ArrowStream"
        )
        data = frame.write_ipc_stream(None, compression="lz4", compat_level=pl.CompatLevel.oldest())
        with self._errors():
            self._client.command(
                sql, data=data.getvalue(), settings={"optimize_on_insert": int(collapse)}
            )

    def close(self) -> None:
        self._client.close()

    @contextmanager
    def _errors(self) -> Iterator[None]:
        from clickhouse_connect.driver.exceptions import ClickHouseError
        from urllib3.exceptions import HTTPError

        try:
            yield
        except (ClickHouseError, HTTPError, OSError) as error:
            if is_out_of_memory(error):
                raise OutOfMemoryError from error
            # The driver quotes the whole URL, which holds the statement and all its settings.
            cause = re.sub(r"with url: \S+ ", "", str(error))
            if any(words in cause for words in _SHARD_IS_AWAY):
                cause = f"a shard does not answer; bring it back, and try again. {cause}"
            raise StoreError(f"ClickHouse at {self.address}: {cause}") from error
