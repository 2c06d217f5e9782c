"""JMeter's results as CSV (a .jtl file): a row for each request, in whole milliseconds."""

import re

from pqmeter_ingest.files.options import FileError
from pqmeter_ingest.formats.requests import (
    NO_TLS,
    REUSED,
    Cells,
    Connections,
    answer,
    failure,
    host_of,
    is_plain,
    status_in,
)
from pqmeter_ingest.tables.cells import FLAGS
from pqmeter_ingest.tables.sheet import Sheet

_OWN_COLUMNS = frozenset(
    [
        "timeStamp",
        "elapsed",
        "label",
        "responseCode",
        "responseMessage",
        "threadName",
        "dataType",
        "success",
        "failureMessage",
        "bytes",
        "sentBytes",
        "grpThreads",
        "allThreads",
        "URL",
        "Filename",
        "Latency",
        "Encoding",
        "SampleCount",
        "ErrorCount",
        "Hostname",
        "IdleTime",
        "Connect",
    ]
)
_ALIASES = {
    "Connect": "handshake",
    "Latency": "ttfb",
    "elapsed": "ttlb",
    "timeStamp": "ts",
    "success": "outcome",
    "label": "arm",
}
# These happen while a request waits for its answer, so with no connect time it reused a connection.
_WHILE_WAITING = re.compile(r"NoHttpResponse|Read timed out|Socket closed")


def recognises(sheet: Sheet) -> bool:
    return {"timeStamp", "elapsed", "label", "success"} <= {*sheet.respelled(_OWN_COLUMNS).names}


def has_connect_times(sheet: Sheet) -> bool:
    return "Connect" in sheet.respelled(_OWN_COLUMNS).names


def _timed(text: str) -> str | None:
    return f"{text} ms" if text[-1:].isdigit() else text or None


def _ending(row: dict[str, str]) -> Cells:
    code = status_in(row.get("responseCode", ""))
    succeeded = FLAGS.get(row["success"].lower())
    if succeeded is None:
        return {"outcome": row["success"] or "missing"}  # to be refused like any other bad cell
    if code.isdecimal() and (succeeded or int(code[:9]) >= 400):
        return answer(code)
    if succeeded:
        return {"outcome": "ok"}
    if code.isdecimal():  # an assertion failed
        return {"outcome": "http", "error": row.get("failureMessage", "")[:250]}
    message = re.sub(r"Non HTTP response \w+: ", "", f"{code}: {row.get('responseMessage', '')}")
    return failure(message, otherwise="protocol" if "SSL" in code else "other")


def _add(connections: Connections, line: int, row: dict[str, str]) -> None:
    ending = _ending(row)
    is_answered = ending["outcome"] in ("ok", "http")
    was_open = is_answered or _WHILE_WAITING.search(ending.get("error") or "")
    if is_plain(row.get("URL")):
        connections.leave_out(NO_TLS)
    elif was_open and re.fullmatch(r"0*[.,]?0*", row["Connect"]):
        connections.leave_out(REUSED)
    else:
        # JMeter writes the time until it failed in every column of a failure.
        timed = ("Connect", "Latency", "elapsed") if is_answered else ()
        cells = {
            "arm": row["label"],
            "ts": row["timeStamp"],
            "target": host_of(row.get("URL")),
            "vantage": row.get("Hostname"),
            **{name: cell for name, cell in row.items() if name not in _ALIASES},
            **{_ALIASES[name]: _timed(row.get(name, "")) for name in timed},
        }
        connections.add(line, {**cells, **ending})


def read(sheet: Sheet) -> Sheet:
    """A row for each connection. Its arm is the sampler's label."""
    sheet = sheet.respelled(_OWN_COLUMNS)
    if not (recognises(sheet) and has_connect_times(sheet)):
        raise FileError(
            "JMeter's results need their header and the column Connect; set "
            "jmeter.save.saveservice.print_field_names and jmeter.save.saveservice.connect_time"
        )
    result = sheet.blank()
    connections = Connections(result, "JMeter's results")
    last_labels: dict[str | None, str] = {}
    for chunk in sheet.chunks():
        for line, *cells in chunk.iter_rows():
            row = {
                name: (cell or "").strip() for name, cell in zip(sheet.names, cells, strict=True)
            }
            thread = row.get("threadName")
            # A redirect's first part repeats its parent, which is written just before it.
            is_part = row["label"] == f"{last_labels.get(thread)}-0"
            last_labels[thread] = row["label"]
            if is_part or "samples in transaction" in row.get("responseMessage", ""):
                connections.leave_out("repeating the times of another row")
            else:
                _add(connections, line, row)
    result.notes.append(
        "JMeter's Connect is the TCP connect and the TLS handshake together, so these handshake "
        "times are one round trip longer than a probe's."
    )
    return connections.finish(_ALIASES, _OWN_COLUMNS)
