"""The connection log of an AWS Application Load Balancer, with spaces between its fields or as
JSON. AWS adds new fields at the end."""

import re

import polars as pl

from pqmeter_ingest.files.options import FileError
from pqmeter_ingest.formats.log_lines import has_key, values_of
from pqmeter_ingest.formats.server_log import LogFormat

_KEYS = {
    "time": ("timestamp", "time"),
    "address": ("client_ip",),
    "port": ("client_port",),
    "version": ("tls_protocol",),
    "cipher": ("tls_cipher",),
    "handshake": ("tls_handshake_latency",),
    "status": ("tls_verify_status",),
    "connection": ("conn_trace_id",),
    "group": ("tls_keyexchange",),
    "host": ("elb",),
    "listener": ("listener_port",),
}
# Time, address, port, listener, version, cipher and latency; then a client certificate's subject,
# which is quoted and may hold spaces; then its validity and serial number, and the rest.
_START = r'^\S+ \S+ \d+ \d+ \S+ \S+ \S+ "'
_SUBJECT = r' "(?:[^"\\]|\\.)*" '
_PLACES = {"time": 0, "address": 1, "port": 2, "listener": 3, "version": 4, "cipher": 5}
_PLACES |= {"handshake": 6, "status": 10, "connection": 11, "group": 12, "host": 13}
_CONNECTION_LINE = re.compile(rb"^(\xef\xbb\xbf)?\d{4}-\d\d-\d\dT" + _START[1:].encode(), re.M)
_ACCESS_LINE = r"^(https?|h2|grpcs|wss?) \d{4}-\S+ app/"
_HTTPS_PORT = "443"


def _recognises(head: bytes) -> bool:
    is_access_log = re.match(_ACCESS_LINE.encode(), head)
    is_json = has_key(head, "tls_handshake_latency") and has_key(head, "tls_verify_status")
    return bool(_CONNECTION_LINE.search(head, 0, 4096) or is_json or is_access_log)


def _spaced(lines: pl.Series) -> pl.DataFrame:
    if lines.head(1).str.contains(_ACCESS_LINE).any():
        raise FileError(
            "it is a load balancer's access log, which has neither groups nor handshake times; "
            "turn on its connection logs, and import those"
        )
    fields = pl.col("line").str.replace(_SUBJECT, " - ").str.splitn(" ", max(_PLACES.values()) + 2)
    rows = lines.to_frame("line").select(
        fields.alias("all"), fits=pl.col("line").str.contains(_START)
    )
    fits = pl.col("fits") & pl.col("all").struct[_PLACES["status"]].is_not_null()
    return rows.select(
        *(pl.when(fits).then(pl.col("all").struct[at]).alias(name) for name, at in _PLACES.items()),
        unreadable=pl.when(~fits).then(pl.lit("it is not a line of a connection log")),
    )


def _values(lines: pl.Series) -> pl.DataFrame:
    is_json = lines.head(100).str.contains("tls_verify_status", literal=True).any()
    values = values_of(lines, _KEYS) if is_json else _spaced(lines)
    status, latency, version = (
        pl.col(n).fill_null("-") for n in ("status", "handshake", "version")
    )
    shows_tls = (version != "-") | (latency != "-") | status.str.contains("^Success|Cert")
    has_tls = shows_tls.any().over("host", "listener") | (pl.col("listener") == _HTTPS_PORT)
    gave_up = pl.when((status != "Success") & (latency == "-"))
    error = pl.coalesce(
        pl.when(status.str.starts_with("Failed")).then(status),
        gave_up.then(pl.lit("no handshake was completed")),
    )
    is_plain = ~has_tls & pl.col("listener").is_not_null()
    return values.with_columns(later=pl.lit("false"), error=pl.when(~is_plain).then(error))


FORMAT = LogFormat(
    name="a load balancer's connection log",
    recognises=_recognises,
    values_of=_values,
    handshake_us=1e6,
    note="Its handshake times are whole milliseconds, and it has no round trips.",
)
