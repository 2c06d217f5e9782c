"""k6's `--out csv` and `--out json`: a line for each metric of each request, in milliseconds."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from urllib.parse import parse_qsl

import polars as pl

from pqmeter_ingest.files.options import FileError
from pqmeter_ingest.formats.requests import (
    NO_TLS,
    REUSED,
    Connections,
    answer,
    failure,
    host_of,
    is_plain,
    milliseconds,
    status_in,
)
from pqmeter_ingest.strict_json import shown
from pqmeter_ingest.tables.sheet import Sheet

# In the order in which k6 writes them.
_METRICS = [
    f"http_req_{phase}"
    for phase in ("connecting", "tls_handshaking", "sending", "waiting", "receiving")
]
_CSV_COLUMNS = ("metric_name", "timestamp", "metric_value")
_JSON_TAG = "data.tags."
_JSON_COLUMNS = ("metric", "data.time", "data.value")
# k6's own tags. Any other is the user's, and becomes a field or a label.
_OWN_TAGS = frozenset(
    [
        "check",
        "error_code",
        "expected_response",
        "group",
        "ip",
        "iter",
        "method",
        "name",
        "ocsp_status",
        "proto",
        "scenario",
        "service",
        "status",
        "subproto",
        "url",
        "vu",
        "metadata",
    ]
)


@dataclass
class _Request:
    line: int
    time: str | None
    tag_cells: tuple[str | None, ...]
    values: list[float | None] = field(default_factory=lambda: [None] * len(_METRICS))


def recognises(sheet: Sheet) -> bool:
    names = {name.casefold() for name in sheet.names}
    return names >= {*_CSV_COLUMNS} or names >= {*_JSON_COLUMNS, "type"}


def _tag_columns(sheet: Sheet) -> list[str]:
    if "metric_name" in sheet.names:
        return [name for name in sheet.names if name not in _CSV_COLUMNS]
    return [name for name in sheet.names if name.startswith(_JSON_TAG)]


def _number(text: str) -> float | None:
    try:
        value = float(text.replace(",", "."))
    except ValueError:
        return None
    return value if math.isfinite(value) and value >= 0 else None


def _requests(sheet: Sheet, result: Sheet) -> Iterator[_Request]:
    names = (
        *(_CSV_COLUMNS if "metric_name" in sheet.names else _JSON_COLUMNS),
        *_tag_columns(sheet),
    )
    cells = [sheet.column(name).str.strip_chars().alias(f"k{n}") for n, name in enumerate(names)]
    # Requests that run side by side could be written in turns, so their tags tell them apart.
    open_requests: dict[tuple[str | None, ...], _Request] = {}
    for chunk in sheet.chunks():
        rows = chunk.select("line", *cells).filter(pl.col("k0").is_in(_METRICS), pl.col("k2") != "")
        for line, metric, time, text, *others in rows.iter_rows():
            tags, phase = tuple(others), _METRICS.index(metric)
            if (value := _number(text)) is None:
                result.refuse(
                    f"{metric} {text}", line=line, reason=f"{shown(text)} is not a duration"
                )
                continue
            if tags in open_requests and open_requests[tags].values[phase] is not None:
                yield open_requests.pop(tags)
            request = open_requests.setdefault(tags, _Request(line, time, tags))
            request.values[phase] = value
            if None not in request.values:
                yield open_requests.pop(tags)
    yield from open_requests.values()


def _tags_of(request: _Request, columns: list[str]) -> dict[str, str]:
    cells = zip(columns, request.tag_cells, strict=True)
    tags = {name.removeprefix(_JSON_TAG): cell for name, cell in cells if cell}
    extra = tags.pop("extra_tags", "")
    return tags | dict(parse_qsl(extra.replace("+", "%2B")))


def _add(connections: Connections, request: _Request, tags: dict[str, str]) -> None:
    connect, handshake, sending, waiting, receiving = request.values
    error, status = tags.pop("error", None), status_in(tags.get("status", ""))
    has_failed = status == "0" or (error is not None and not status)
    if handshake is None:
        return None
    if is_plain(tags.get("url")):
        return connections.leave_out(NO_TLS)
    # Only a connection that is open already can take a request without connecting.
    if not handshake and (not has_failed or (not connect and sending)):
        return connections.leave_out(REUSED)
    first_byte = (connect, handshake, sending, waiting)
    cells = {
        "arm": tags.get("scenario"),
        **tags,
        "ts": request.time,
        "target": host_of(tags.get("url")),
        "tls_version": tags.get("tls_version", "").replace("tls", "TLSv"),
        "connect": milliseconds(connect or None),
        "handshake": milliseconds(handshake or None),
        "ttfb": None if has_failed else milliseconds(*first_byte),
        "ttlb": None if has_failed else milliseconds(*first_byte, receiving),
        **(failure(error or "the request failed") if has_failed else answer(status)),
    }
    return connections.add(request.line, cells)


def read(sheet: Sheet) -> Sheet:
    """A row for each connection. Its arm is the tag `arm`, or else the scenario."""
    if not recognises(sheet):
        raise FileError("it is not k6's output; run k6 with --out csv=FILE or --out json=FILE")
    sheet = sheet.respelled(n.casefold() for n in sheet.names if not n.startswith(_JSON_TAG))
    result, columns = sheet.blank(), _tag_columns(sheet)
    connections = Connections(result, "k6's metrics")
    is_timed = False
    for request in _requests(sheet, result):
        is_timed |= request.values[1] is not None
        _add(connections, request, _tags_of(request, columns))
    if not is_timed:
        raise FileError(f"it is k6's output, but lacks the metric {_METRICS[1]}")
    aliases = dict.fromkeys(("metric_value", "data.value", _METRICS[1]), "handshake")
    aliases |= dict.fromkeys(("timestamp", "data.time"), "ts") | {"extra_tags": "arm"}
    aliases |= {f"data.tags.{name}": name for name in result.names}
    return connections.finish(aliases, _OWN_TAGS)
