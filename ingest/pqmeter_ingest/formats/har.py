"""A browser's HTTP Archive. Its times are milliseconds, and -1 for a phase that did not happen."""

import re

import msgspec

from pqmeter_ingest.files.job import Job
from pqmeter_ingest.files.options import FileError, TooLargeError
from pqmeter_ingest.formats.requests import (
    NO_TLS,
    REUSED,
    Cells,
    Connections,
    answer,
    failure,
    host_of,
    is_plain,
    milliseconds,
)
from pqmeter_ingest.outcomes import outcome_of
from pqmeter_ingest.tables.delimited import text_encoding
from pqmeter_ingest.tables.reading import new_sheet
from pqmeter_ingest.tables.sheet import Sheet

MAX_BYTES = 1024**3

_START = re.compile(rb'(\xef\xbb\xbf)?\s*\{\s*"log"\s*:\s*\{')
_PARTS = re.compile(rb'"(entries|creator|pages)"\s*:')


class _Timings(msgspec.Struct):
    dns: float | None = None
    connect: float | None = None
    ssl: float | None = None
    send: float | None = None
    wait: float | None = None
    receive: float | None = None


class _Request(msgspec.Struct):
    url: str | None = None


class _Response(msgspec.Struct):
    status: int | None = None
    version: str | None = msgspec.field(name="httpVersion", default=None)
    error: str | None = msgspec.field(name="_error", default=None)


class _Entry(msgspec.Struct):
    request: _Request = msgspec.field(default_factory=_Request)
    response: _Response = msgspec.field(default_factory=_Response)
    timings: _Timings = msgspec.field(default_factory=_Timings)
    started: str | None = msgspec.field(name="startedDateTime", default=None)
    address: str | None = msgspec.field(name="serverIPAddress", default=None)


class _Creator(msgspec.Struct):
    name: str | None = None


class _Log(msgspec.Struct):
    entries: list[msgspec.Raw]
    creator: _Creator | None = None


class _Archive(msgspec.Struct):
    log: _Log


def recognises(head: bytes) -> bool:
    return bool(_START.match(head) and _PARTS.search(head))


def _taken(time: float | None) -> float | None:
    return None if time is None or time < 0 else time


def _tcp_connect(timings: _Timings, ssl: float, writer: str) -> float | None:
    """HAR 1.2 counts `ssl` in `connect`. Firefox leaves it out, and Chrome counts `dns` in too."""
    whole = _taken(timings.connect)
    if whole is None or re.search("Firefox|Firebug|Tor Browser|LibreWolf", writer):
        return whole
    lookup = (_taken(timings.dns) or 0) if writer == "WebInspector" else 0
    # A writer that counts less than we expect gives itself away by a shorter time.
    return next(whole - held for held in (ssl + lookup, ssl, 0) if whole >= held)


def _phases(entry: _Entry, ssl: float, writer: str) -> Cells:
    timings = entry.timings
    connect = _tcp_connect(timings, ssl, writer)
    is_quic = bool(re.match(r"h3|http/3|quic", entry.response.version or "", re.IGNORECASE))
    first_byte = (connect, ssl, _taken(timings.send), _taken(timings.wait))
    is_answered = (entry.response.status or 0) > 0
    return {
        "dns": milliseconds(_taken(timings.dns)),
        "connect": None if is_quic else milliseconds(connect),
        "handshake": milliseconds(ssl),
        "ttfb": milliseconds(*first_byte) if is_answered else None,
        "ttlb": milliseconds(*first_byte, _taken(timings.receive)) if is_answered else None,
        "transport": "quic" if is_quic else None,
    }


def _add(connections: Connections, number: int, entry: _Entry, writer: str) -> None:
    ssl, error = _taken(entry.timings.ssl), entry.response.error or ""
    # A request that the page cancelled, or that an extension blocked, says nothing of the network.
    has_failed = outcome_of(error) != "other" or bool(re.search("SSL|QUIC|CONNECTION", error))
    cells = {
        "ts": entry.started,
        "target": host_of(entry.request.url),
        "target_address": (entry.address or "").strip("[]"),
    }
    if is_plain(entry.request.url):
        connections.leave_out(NO_TLS)
    elif ssl:
        ending = failure(error) if has_failed else answer(str(entry.response.status))
        connections.add(number, {**cells, **_phases(entry, ssl, writer), **ending})
    elif has_failed and (entry.response.status or 0) <= 0:
        connections.add(number, {**cells, **failure(error)})
    else:
        connections.leave_out(REUSED)


def read(job: Job) -> Sheet:
    """A row for each connection. An entry's number stands in for its line."""
    path, sheet = job.file.path, new_sheet(job)
    if path.stat().st_size > MAX_BYTES:
        raise TooLargeError("a HAR file may have 1 GiB; save it without the responses' content")
    try:
        text = path.read_text(encoding=text_encoding(job.file, sheet), errors="replace")
        log = msgspec.json.decode(text, type=_Archive).log
    except (msgspec.DecodeError, RecursionError) as error:
        raise FileError(f"it is not a whole HAR file ({error}); save it again") from error
    connections = Connections(sheet, "a HAR file")
    writer = (log.creator and log.creator.name) or ""
    for number, raw in enumerate(log.entries, start=1):
        try:
            _add(connections, number, msgspec.json.decode(raw, type=_Entry, strict=False), writer)
        except msgspec.DecodeError as error:
            # The entry itself may hold cookies and passwords, so it is not kept.
            sheet.refuse("", line=number, reason=f"the entry cannot be read ({error})")
    if not any(text.startswith("arm=") for text in (*job.options.set, *job.options.map)):
        raise FileError("a HAR file does not say which group was used; add --set arm=NAME")
    aliases = {"ssl": "handshake", "timings.ssl": "handshake", "startedDateTime": "ts"}
    return connections.finish(aliases)
