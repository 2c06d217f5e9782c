"""Chooses the reader for a file: a known tool's, or else the one for anyone's table."""

from collections.abc import Iterable
from dataclasses import replace

from pqmeter_ingest.files.job import Job
from pqmeter_ingest.files.options import FileError, ImportOptions, Tool
from pqmeter_ingest.files.unpack import head_of
from pqmeter_ingest.formats import (
    alb,
    atlas,
    curl,
    envoy,
    globalping,
    haproxy,
    har,
    hyperfine,
    jmeter,
    k6,
    nginx,
    nlb,
    ooni,
    own_records,
    pcap,
)
from pqmeter_ingest.formats.json_tool import JsonTool, read_tool
from pqmeter_ingest.formats.server_log import LogFormat, read_log
from pqmeter_ingest.parse import Parsed
from pqmeter_ingest.tables.arrays import spread_arrays
from pqmeter_ingest.tables.reading import is_json, read_sheet
from pqmeter_ingest.tables.records import records_of
from pqmeter_ingest.tables.sheet import Sheet

_HEAD_BYTES = 256 * 1024
_BALANCERS: dict[Tool, LogFormat] = {"alb": alb.FORMAT, "nlb": nlb.FORMAT}
_LOGS: dict[Tool, LogFormat] = {
    **_BALANCERS,
    "haproxy": haproxy.FORMAT,
    "envoy": envoy.FORMAT,
    "nginx": nginx.FORMAT,
}
_JSON_TOOLS: dict[Tool, JsonTool] = {
    "hyperfine": hyperfine.TOOL,
    "globalping": globalping.TOOL,
    "ooni": ooni.TOOL,
    "atlas": atlas.TOOL,
}


def _tool_by_head(options: ImportOptions, head: bytes) -> Tool | None:
    # With --map, someone's own log is a table. A load balancer's would lose its failures there.
    for name, log in (_BALANCERS if options.map else _LOGS).items():
        if log.recognises(head):
            return name
    if har.recognises(head):
        return "har"
    if not options.map and (advice := nginx.advice_on_stock_log(head)):
        raise FileError(advice)
    tools = _JSON_TOOLS if is_json(head) else {}
    return next((name for name, tool in tools.items() if tool.recognises(head)), None)


def _tool_by_columns(options: ImportOptions, sheet: Sheet) -> Tool | None:
    if curl.recognises(sheet):
        return "curl"
    if options.layout != "long":
        return None
    if jmeter.recognises(sheet) and (jmeter.has_connect_times(sheet) or not options.map):
        return "jmeter"
    return "k6" if k6.recognises(sheet) else None


def _table(job: Job, tool: Tool | None) -> tuple[Sheet, ImportOptions]:
    options = job.options
    if tool == "har":
        return har.read(job), options
    if tool in _JSON_TOOLS:
        return read_tool(job, _JSON_TOOLS[tool]), options
    cells = read_sheet(job)
    match tool or _tool_by_columns(options, cells):
        case "curl":
            return curl.read(cells, options), options
        case "k6":
            return k6.read(cells), options
        case "jmeter":
            return jmeter.read(cells), options
    curl.refuse_lone_timer(options)
    sheet, added = spread_arrays(cells, options)
    return sheet, replace(options, map=options.map + added)


def read_file(job: Job) -> Iterable[Parsed]:
    """The file's records and dead letters."""
    options, kind, tool = job.options, job.file.kind, job.options.tool
    if tool and (kind == "capture") != (tool == "pcap"):
        what = "a packet capture" if kind == "capture" else "not a capture in pcap or pcapng format"
        raise FileError(f"it is {what}; drop --from {tool}")
    if options.sheet and kind != "workbook":
        raise FileError("it is not a workbook; drop --sheet")
    if kind == "capture":
        return pcap.read(job)
    if kind == "text" and options.layout == "long" and not tool:
        head = head_of(job.file.path, _HEAD_BYTES)
        if not (options.map or options.set) and own_records.recognises(head):
            return own_records.read(job)
        tool = _tool_by_head(options, head)
    if tool in _LOGS:
        return read_log(job, _LOGS[tool])
    records = records_of(*_table(job, tool))
    job.notes.extend(records.notes)
    return records
