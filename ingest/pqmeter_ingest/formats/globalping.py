"""A Globalping HTTP measurement: each probe's phases, in whole milliseconds."""

from collections.abc import Iterator

from pqmeter_ingest.formats.json_tool import JsonTool, number, text
from pqmeter_ingest.formats.requests import NO_TLS, Cells, answer, failure, milliseconds
from pqmeter_ingest.tables.nesting import Row

_PROBE, _RESULT = "results.probe.", "results.result."
_TIMERS = {"dns": "dns", "tcp": "connect", "tls": "handshake", "firstByte": "ttfb", "total": "ttlb"}


def _connection(row: Row) -> Iterator[Cells | str]:
    status = row.get(f"{_RESULT}status")
    dns, tcp, tls, wait, download = (
        number(row, f"{_RESULT}timings.{name}")
        for name in ("dns", "tcp", "tls", "firstByte", "download")
    )
    # A probe has no name. Its network and its place are what tells it from the others.
    client = " ".join(text(row.get(_PROBE + part)) for part in ("asn", "latitude", "longitude"))
    if status not in ("finished", "failed"):
        yield "coming from a probe that was offline or had not finished"
    elif row.get("type") != "http" or row.get("measurementOptions.protocol") == "HTTP":
        yield NO_TLS
    elif status == "failed":
        reason = row.get(f"{_RESULT}rawOutput") or "the probe gave no reason"
        yield {"client": client, **failure(reason.strip())}
    elif tls is None:
        yield NO_TLS
    else:
        yield {
            "client": client,
            "dns": milliseconds(dns),
            "connect": milliseconds(tcp),
            "handshake": milliseconds(tls),
            "ttfb": milliseconds(tcp, tls, wait),
            "ttlb": milliseconds(tcp, tls, wait, download),
            **answer(f"{number(row, f'{_RESULT}statusCode') or 0:.0f}"),
        }


TOOL = JsonTool(
    name="a Globalping measurement",
    keys=("probesCount", "probe", "result"),
    arrays=("results",),
    copied={
        "ts": "createdAt",
        "target": "target",
        "target_address": f"{_RESULT}resolvedAddress",
        "tls_version": f"{_RESULT}tls.protocol",
        "cipher": f"{_RESULT}tls.cipherName",
        **{name: _PROBE + name for name in ("country", "asn", "continent", "city", "network")},
    },
    connections=_connection,
    timers={f"{_RESULT}timings.{timer}": name for timer, name in _TIMERS.items()}
    | {f"{_RESULT}status": "outcome"},
)
