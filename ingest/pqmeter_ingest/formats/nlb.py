"""The access log of an AWS Network Load Balancer's TLS listener: a line for each connection."""

import re

import polars as pl

from pqmeter_ingest.formats.server_log import LogFormat, mapped
from pqmeter_ingest.outcomes import alert_named

_START = r"tls \d\.\d \d{4}-\S+ net/"
# AWS adds new fields at the end. `time` is when the connection began, and `ended` when it closed.
_PLACES = {"ended": 2, "client": 5, "lasted": 7, "handshake": 8, "received": 9, "sent": 10}
_PLACES |= {"alert": 11, "cipher": 14, "version": 15, "group": 16, "host": 17, "time": 21}
_CLOSE_NOTIFY = 0


def _error(alert: str) -> str | None:
    code = int(alert, 16 if alert.startswith("0x") else 10)
    return None if code == _CLOSE_NOTIFY else f"received the alert: {alert_named(code)}"


def _values(lines: pl.Series) -> pl.DataFrame:
    parts = lines.str.splitn(" ", max(_PLACES.values()) + 2).struct.unnest()
    fits = lines.str.contains(f"^{_START}") & parts[:, _PLACES["host"]].is_not_null()
    rows = pl.select(pl.when(fits).then(parts[:, at]).alias(name) for name, at in _PLACES.items())
    alerts = mapped(rows["alert"].str.extract(r"^(0x[0-9a-fA-F]{1,2}|[0-9]{1,3})$"), _error)
    return rows.with_columns(
        time=pl.coalesce(pl.col("time").str.extract(r"^(\d{4}-.+)"), "ended"),
        address=pl.col("client").str.replace(r":[0-9]+$", ""),
        port=pl.col("client").str.extract(r":([0-9]+)$"),
        # Its times are whole seconds, in which two clients may use the same port.
        connection=pl.concat_str("lasted", "received", "sent", separator=" "),
        version=pl.col("version").str.replace(r"^tlsv1([0-3])$", "TLSv1.${1}"),
        later=pl.lit("false"),
        error=pl.when(pl.col("handshake") == "-").then(
            alerts.fill_null("no handshake was completed")
        ),
        unreadable=pl.when(~fits).then(pl.lit("it is not a line of a network balancer's log")),
    )


FORMAT = LogFormat(
    name="a network load balancer's log",
    recognises=lambda head: bool(re.search(f"(?m)^\ufeff?{_START}", head.decode(errors="replace"))),
    values_of=_values,
    handshake_us=1000,
    note="Its handshake times are whole milliseconds, and it has no round trips.",
)
