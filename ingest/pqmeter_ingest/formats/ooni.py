"""OONI's measurements: each has its TLS handshakes, in seconds since the measurement began."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from pqmeter_ingest.formats.json_tool import JsonTool, between, number
from pqmeter_ingest.formats.requests import Cells, failure, milliseconds
from pqmeter_ingest.tables.nesting import Row

_SHAKE = "test_keys.tls_handshakes."
_CERTIFICATE_FAILURES = ("ssl_invalid_hostname", "ssl_unknown_authority", "ssl_invalid_certificate")


def _connect_ms(row: Row) -> float | None:
    transaction = row.get(f"{_SHAKE}transaction_id")
    for connect in row.get("test_keys.tcp_connect") or ():
        if transaction and connect.get("transaction_id") == transaction:
            return between(connect, "t0", "t", scale=1000)
    return None


def _connection(row: Row) -> Iterator[Cells | str]:
    reason, handshake = row.get(f"{_SHAKE}failure"), between(row, f"{_SHAKE}t0", f"{_SHAKE}t")
    if reason == "interrupted" or handshake is None:
        yield "having no handshake with both a start and an end"
        return
    began = datetime.fromisoformat(row["measurement_start_time"])
    began += timedelta(seconds=number(row, f"{_SHAKE}t0") or 0)
    cells = {
        "ts": began.isoformat(),
        "connect": milliseconds(_connect_ms(row)),
        "target_address": (row.get(f"{_SHAKE}address") or "").rpartition(":")[0].strip("[]"),
    }
    if not reason:
        yield {**cells, "outcome": "ok", "handshake": milliseconds(handshake * 1000)}
    elif reason in _CERTIFICATE_FAILURES:
        yield {**cells, "outcome": "certificate", "error": reason}
    else:
        otherwise = "protocol" if reason.startswith("ssl_") else "other"
        yield {**cells, **failure(reason.replace("_", " "), otherwise=otherwise)}


TOOL = JsonTool(
    name="OONI's measurements",
    keys=("probe_asn", "probe_cc", "measurement_start_time", "test_keys"),
    arrays=("test_keys.tls_handshakes",),
    copied={
        "country": "probe_cc",
        "asn": "probe_asn",
        "os": "annotations.platform",
        "client": "report_id",
        "target": f"{_SHAKE}server_name",
        "tls_version": f"{_SHAKE}tls_version",
        "cipher": f"{_SHAKE}cipher_suite",
    },
    connections=_connection,
    timers={f"{_SHAKE}t": "handshake", f"{_SHAKE}failure": "error"},
)
