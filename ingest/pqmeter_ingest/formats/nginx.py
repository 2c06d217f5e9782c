"""nginx's access log, whose keys are named for nginx's variables."""

import re

import polars as pl

from pqmeter_ingest.formats.log_lines import has_key, values_of
from pqmeter_ingest.formats.server_log import DOCS, LogFormat

_KEYS = {
    "time": ("msec", "time_iso8601", "time", "timestamp", "@timestamp", "ts", "time_local"),
    "address": ("remote_addr",),
    "port": ("remote_port",),
    "connection": ("connection",),
    "request": ("connection_requests",),
    "host": ("ssl_server_name", "host", "server_name"),
    "version": ("ssl_protocol",),
    "cipher": ("ssl_cipher",),
    "group": ("ssl_curve",),
    "signature": ("ssl_sigalg",),
    "resumed": ("ssl_session_reused",),
    "rtt": ("tcpinfo_rtt",),
    "protocol": ("server_protocol",),
    "user_agent": ("http_user_agent", "user_agent"),
    "vantage": ("hostname",),
    "country": ("country",),
}
_COMBINED = re.compile(rb'\S+ \S+ \S+ \[\d\d/\w{3}/\d{4}:[\d:]{8} [-+]\d{4}\] "')


def _recognises(head: bytes) -> bool:
    is_a_table = has_key(head, r"handshake\w*")
    has_nginx_keys = has_key(head, "connection", "connection_requests", "remote_addr", "msec")
    return has_key(head, "ssl_curve") and has_nginx_keys and not is_a_table


def _values(lines: pl.Series) -> pl.DataFrame:
    is_later = pl.col("request").cast(pl.Int64, strict=False) > 1
    return values_of(lines, _KEYS).with_columns(later=is_later.cast(pl.String))


def advice_on_stock_log(head: bytes) -> str | None:
    """What to do with a log in the format that a web server has by default, if this is one."""
    if _COMBINED.match(head):
        return f"it is a web server's log in a format whose TLS details cannot be read; {DOCS}"
    return None


FORMAT = LogFormat(
    name="nginx's log",
    recognises=_recognises,
    values_of=_values,
    note="It has neither handshake times nor failures, so it serves `pqmeter adoption` but not a "
    "report. pqmeter-tap records both.",
)
