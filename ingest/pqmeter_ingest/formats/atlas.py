"""RIPE Atlas's `sslcert` results, whose times are milliseconds since the probe began to connect."""

from collections.abc import Iterator

from pqmeter_ingest.formats.json_tool import JsonTool, between, number
from pqmeter_ingest.formats.requests import Cells, failure, milliseconds
from pqmeter_ingest.outcomes import alert_named
from pqmeter_ingest.strict_json import shown
from pqmeter_ingest.tables.nesting import Row


def _connection(row: Row) -> Iterator[Cells | str]:
    if (kind := row.get("type") or "sslcert") != "sslcert":
        yield f"being of the type {shown(kind)}, where only sslcert times a handshake"
        return
    cells = {"connect": milliseconds(number(row, "ttc"))}
    if (code := number(row, "alert.description")) is not None:
        alert = alert_named(int(code))
        yield {**cells, "outcome": "alert", "alert": alert, "error": f"received the alert: {alert}"}
    elif row.get("dnserr"):
        yield {"outcome": "dns", "error": row["dnserr"][:250]}
    elif row.get("err") or row.get("rt") is None:
        yield {**cells, **failure(row.get("err") or "the probe gave no reason")}
    else:
        yield {
            **cells,
            "outcome": "ok",
            "handshake": milliseconds(between(row, "ttc", "rt")),
            "tls_version": row.get("ver") and f"{row.get('method') or 'TLS'}v{row['ver']}",
        }


TOOL = JsonTool(
    name="RIPE Atlas's results",
    keys=("prb_id", "msm_id", "ttc|dnserr|err"),
    copied={
        "ts": "timestamp",
        "client": "prb_id",
        "target": "dst_name",
        "target_address": "dst_addr",
        "ip_version": "af",
        "msm_id": "msm_id",
    },
    connections=_connection,
    timers={"rt": "handshake", "ttc": "connect", "err": "error"},
    note="A handshake's time is rt minus ttc. It ends at the server's certificate, where an Atlas "
    "probe stops, so it is shorter than a whole handshake.",
)
