"""Reads the nested JSON of a known tool, from a short declaration of where its values are."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

from pqmeter_ingest.files.job import Job
from pqmeter_ingest.formats.log_lines import has_key
from pqmeter_ingest.formats.requests import Cells, Connections
from pqmeter_ingest.labels import label_text
from pqmeter_ingest.tables.json_objects import objects_in
from pqmeter_ingest.tables.names import spellings
from pqmeter_ingest.tables.nesting import Row, rows_in
from pqmeter_ingest.tables.reading import mapped_columns, new_sheet
from pqmeter_ingest.tables.sheet import Sheet


@dataclass(frozen=True, kw_only=True)
class JsonTool:
    name: str
    keys: tuple[str, ...]
    """Patterns of the keys that tell this tool's file from others."""
    arrays: tuple[str, ...] = ()
    """The arrays whose entries are the rows, the outermost first."""
    copied: Mapping[str, str]
    """The dotted name of each field or label that is taken as it is."""
    connections: Callable[[Row], Iterable[Cells | str]]
    """For each connection in a row: its timings and outcome, or why it is left out."""
    timers: Mapping[str, str] = field(default_factory=dict)
    """The field that each of the tool's timers fills, for someone who names it in `--map`."""
    note: str = ""

    def recognises(self, head: bytes) -> bool:
        return all(has_key(head, key) for key in self.keys)


def number(row: Row, name: str) -> float | None:
    """Raises ValueError unless the value is missing or is a number."""
    return None if row.get(name) in (None, "") else float(row[name])


def text(value: object) -> str:
    """
    >>> text(64496.0), text(53.1), text("DE")
    ('64496', '53.1', 'DE')
    """
    return label_text(int(value) if isinstance(value, float) and value.is_integer() else value)


def between(row: Row, start: str, end: str, *, scale: float = 1) -> float | None:
    first, last = number(row, start), number(row, end)
    return None if first is None or last is None else (last - first) * scale


def _add(
    connections: Connections, sheet: Sheet, tool: JsonTool, line: int, row: Row, asked: set[str]
) -> None:
    known = {*tool.timers, *tool.copied.values()}
    # Only what --map names is kept, since the rest has addresses, headers and certificates.
    others = {name: name for name in row if asked & spellings(name) and name not in known}
    copied = {
        name: text(value)
        for name, path in {**others, **tool.copied}.items()
        if (value := row.get(path)) is not None
    }
    try:
        found = list(tool.connections(row))
    except (AttributeError, OverflowError, TypeError, ValueError) as error:
        # The entry itself may hold a client's name or address, so it is not kept.
        sheet.refuse("", line=line, reason=f"this is no entry of {tool.name} ({error})")
        return
    for each in found:
        if isinstance(each, str):
            connections.leave_out(each)
        else:
            connections.add(line, {**copied, **each})


def read_tool(job: Job, tool: JsonTool) -> Sheet:
    """A row for each connection. The tool's other values are there for `--map` to name."""
    sheet = new_sheet(job)
    connections = Connections(sheet, tool.name)
    asked = mapped_columns(job)
    for line, members in objects_in(job.file, sheet):
        row = None
        for row in rows_in(members, tool.arrays):
            _add(connections, sheet, tool, line, row, asked)
        if row is None:
            connections.leave_out(f"having nothing in {tool.arrays[-1]}")
    if tool.note:
        sheet.notes.append(tool.note)
    aliases = {path: name for name, path in tool.copied.items()} | dict(tool.timers)
    return connections.finish(aliases)
