"""Chooses the reader for a file: a known tool's, or else the one for anyone's table."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from pqmeter_ingest.files.job import Job
from pqmeter_ingest.files.options import FileError, Tool
from pqmeter_ingest.files.unpack import head_of
from pqmeter_ingest.formats import (
    alb,
    curl,
    envoy,
    haproxy,
    har,
    jmeter,
    k6,
    nginx,
    own_records,
    pcap,
)
from pqmeter_ingest.formats.server_log import LogFormat, read_log
from pqmeter_ingest.parse import Parsed
from pqmeter_ingest.tables.arrays import spread_arrays
from pqmeter_ingest.tables.reading import is_fields_log, mapped_columns, read_sheet
from pqmeter_ingest.tables.records import records_of
from pqmeter_ingest.tables.sheet import Sheet
from pqmeter_store.engine import Engine
from pqmeter_store.presence import holds

_HEAD_BYTES = 256 * 1024
_LOGS: dict[Tool, LogFormat] = {
    "alb": alb.FORMAT,
    "haproxy": haproxy.FORMAT,
    "envoy": envoy.FORMAT,
    "nginx": nginx.FORMAT,
}
_READ_BEFORE = (
    "An earlier release imported this file into this experiment, so nothing was added. That "
    "release read the file differently; to have it read as it is now, use another --experiment."
)


def _log_format(job: Job, head: bytes) -> LogFormat | None:
    if job.options.tool:
        return _LOGS.get(job.options.tool)
    # With --map, someone's own log is a table. A load balancer's would lose its failures there.
    formats = [alb.FORMAT] if job.options.map else _LOGS.values()
    return next((each for each in formats if each.recognises(head)), None)


def _tool_of(job: Job, sheet: Sheet) -> Tool | None:
    if job.options.tool or job.options.layout != "long":
        return job.options.tool
    if curl.recognises(sheet):
        return None if any(name.startswith("time_") for name in mapped_columns(job)) else "curl"
    if jmeter.recognises(sheet) and (jmeter.has_connect_times(sheet) or not job.options.map):
        return "jmeter"
    return "k6" if k6.recognises(sheet) else None


def _was_read_before(job: Job, engine: Engine, first_reading: Callable[[], Sheet]) -> bool:
    """Whether release 0.1.0, which read such a file in another way, has stored it here."""
    if job.options.experiment and not holds(engine, job.options.experiment):
        return False
    try:
        then = records_of(first_reading(), job.options)
    except FileError:
        return False
    return holds(engine, then.experiment, then.first_release_id)


def _read_table(job: Job, engine: Engine) -> Iterable[Parsed]:
    cells, options = read_sheet(job), job.options
    tool = _tool_of(job, cells)
    if tool == "curl":
        sheet = curl.read(cells, unit=options.unit)
    elif tool:
        sheet = (k6.read if tool == "k6" else jmeter.read)(cells)
    else:
        sheet, added = spread_arrays(cells, options)
        options = replace(options, map=options.map + added)
    records = records_of(sheet, options)

    def first_reading() -> Sheet:
        if tool == "curl":
            return curl.read_as_first_released(cells, unit=options.unit)
        return read_sheet(job, knows_fields_logs=False) if is_fields_log(job) else cells

    if records.fingerprint and not holds(engine, records.experiment, records.fingerprint.first_id):
        is_read_anew = sheet is not cells or is_fields_log(job)
        if holds(engine, records.experiment, records.first_release_id) or (
            is_read_anew and _was_read_before(job, engine, first_reading)
        ):
            job.notes.append(_READ_BEFORE)
            return []
    job.notes.extend(records.notes)
    return records


def read_file(job: Job, engine: Engine) -> Iterable[Parsed]:
    """The file's records and dead letters. The store is only asked what it holds already."""
    options, kind = job.options, job.file.kind
    if options.tool and (kind == "capture") != (options.tool == "pcap"):
        what = "a packet capture" if kind == "capture" else "not a capture in pcap or pcapng format"
        raise FileError(f"it is {what}; drop --from {options.tool}")
    if kind == "capture":
        return pcap.read(job)
    head = head_of(job.file.path, _HEAD_BYTES) if kind == "text" else b""
    if options.layout != "long":
        return _read_table(job, engine)
    if not (options.tool or options.map or options.set) and own_records.recognises(head):
        return own_records.read(job)
    if log_format := _log_format(job, head):
        if options.map and _was_read_before(job, engine, lambda: read_sheet(job)):
            job.notes.append(_READ_BEFORE)
            return []
        return read_log(job, log_format)
    if options.tool == "har" or (not options.tool and har.recognises(head)):
        records = records_of(har.read(job), options)
        job.notes.extend(records.notes)
        return records
    if not (options.tool or options.map) and (advice := nginx.advice_on_stock_log(head)):
        raise FileError(advice)
    return _read_table(job, engine)
