"""HAProxy's log and its error log, whose keys are named for HAProxy's fetches and timers."""

import polars as pl

from pqmeter_ingest.formats.log_lines import has_key, values_of
from pqmeter_ingest.formats.server_log import LogFormat

_KEYS = {
    "time": ("time", "ts", "timestamp", "Ts"),
    "address": ("src", "ci", "client_ip"),
    "port": ("src_port", "cp", "client_port"),
    "seen": ("reused",),
    "host": ("ssl_fc_sni", "sni"),
    "version": ("ssl_fc_protocol", "sslv"),
    "cipher": ("ssl_fc_cipher", "sslc"),
    "group": ("ssl_fc_curve",),
    "resumed": ("ssl_fc_is_resumed",),
    "handshake": ("Th",),
    "rtt": ("fc_rtt_us", "fc_rtt"),
    "protocol": ("HV",),
    "user_agent": ("user_agent",),
    "fault": ("fc_err_str",),
    "detail": ("ssl_fc_err_str",),
    "vantage": ("hostname",),
    "country": ("country",),
}


def _values(lines: pl.Series) -> pl.DataFrame:
    fault, detail = (
        pl.col(name).replace(["-", "", "Success"], None) for name in ("fault", "detail")
    )
    # The error log also has the faults that come after the handshake, which then succeeded.
    came_later = fault.str.contains(r"^SSL\sfatal\serror") | pl.col("protocol").str.starts_with(
        "HTTP/"
    )
    error = pl.when(fault.is_not_null() & ~came_later.fill_null(False)).then(
        pl.concat_str(fault, detail, separator=": ", ignore_nulls=True)
    )
    is_quic = pl.col("protocol").str.starts_with("HTTP/3").fill_null(False)
    has_tls = pl.any_horizontal(~pl.col("version", "cipher", "group").is_in(["-", ""]))
    # %Th is 0 for a later request, but also for a quick handshake, and always over HTTP/3.
    by_timer = pl.when(~is_quic).then((pl.col("handshake") == "0") & fault.is_null())
    later = pl.coalesce(pl.col("seen") == "1", by_timer)
    return values_of(lines, _KEYS).with_columns(
        error=error,
        unknown_group=fault,
        later=later.cast(pl.String),
        connection=pl.when(later.is_null()).then("port"),
        handshake=pl.when(has_tls & ~is_quic & (pl.col("handshake") != "-1")).then("handshake"),
    )


FORMAT = LogFormat(
    name="HAProxy's log",
    recognises=lambda head: (
        has_key(head, "ssl_fc_curve", "fc_err_str") and has_key(head, "Th", "src", "ci")
    ),
    values_of=_values,
    handshake_us=1000,
    note="Its handshake times are whole milliseconds.",
)
