"""Envoy's access log, whose keys are named for Envoy's command operators."""

import polars as pl

from pqmeter_ingest.formats.log_lines import has_key, values_of
from pqmeter_ingest.formats.server_log import LogFormat

_OPERATORS = {
    "time": ("start_time",),
    "address": ("downstream_remote_address", "downstream_remote_address_without_port"),
    "port": ("downstream_remote_port",),
    "connection": ("connection_id",),
    "host": ("requested_server_name",),
    "version": ("downstream_tls_version",),
    "cipher": ("downstream_tls_cipher",),
    "group": ("downstream_tls_group",),
    "handshake": ("downstream_handshake_duration",),
    "protocol": ("protocol",),
    "user_agent": ("user_agent",),
    "error": ("downstream_transport_failure_reason",),
    "vantage": ("hostname",),
    "country": ("country",),
}
_KEYS = {value: (*names, *map(str.upper, names)) for value, names in _OPERATORS.items()}


def _values(lines: pl.Series) -> pl.DataFrame:
    port = pl.col("address").str.extract(r"[\].][0-9]*:([0-9]+)$")
    is_timed = pl.col("handshake").fill_null("-") != "-"
    # A connection that was given up during its handshake has a version, but no time and no reason.
    began = pl.any_horizontal(pl.col("version", "cipher", "group").fill_null("-") != "-")
    could_be_timed = lines.str.contains(f"(?i){_OPERATORS['handshake'][0]}")
    was_abandoned = began & could_be_timed & (pl.col("protocol").fill_null("-") == "-")
    # Envoy writes underscores for the spaces in a reason.
    reason = pl.col("error").replace(["-", ""], None).str.replace_all("_", " ", literal=True)
    abandoned = pl.when(was_abandoned).then(pl.lit("closed during the handshake"))
    return values_of(lines, _KEYS).with_columns(
        port=pl.coalesce("port", port),
        error=pl.when(~is_timed).then(pl.coalesce(reason, abandoned)),
        # The log of an HTTP filter has a line for each request, and numbers none of them.
        connection=pl.coalesce("connection", "port", port),
    )


FORMAT = LogFormat(
    name="Envoy's log",
    recognises=lambda head: has_key(head, *_KEYS["group"]) and has_key(head, *_KEYS["time"]),
    values_of=_values,
    handshake_us=1000,
    note="Its handshake times are whole milliseconds, and it has no round trips.",
)
