"""Reads JSON objects: one a line, in an array, or back to back as curl writes them."""

import re
from collections.abc import Callable, Collection, Iterator
from itertools import chain, islice
from typing import Any, TextIO

from pqmeter_ingest.files.options import FileError, TooLargeError
from pqmeter_ingest.files.unpack import Unpacked
from pqmeter_ingest.labels import label_text
from pqmeter_ingest.strict_json import Invalid, fault_at, is_cut_short, read_object, read_object_at
from pqmeter_ingest.tables.delimited import text_encoding
from pqmeter_ingest.tables.names import field_of_column, spellings
from pqmeter_ingest.tables.nesting import names_in, one_way, rows_in
from pqmeter_ingest.tables.sheet import Sheet
from pqmeter_store.record import PHASES

MAX_OBJECT_CHARACTERS = 256 * 1024 * 1024

Objects = Iterator[tuple[int, dict[str, Any]]]
"""Each with the number of the line on which it begins."""

_BLOCK_CHARACTERS = 2 << 20
_SAMPLE_OBJECTS = 100
_BETWEEN_OBJECTS = re.compile(r"[\s,\[\]\ufeff]*")


def _objects(file: TextIO, refuse: Callable[[str, int], None]) -> Objects:
    text, start, line = "", 0, 1
    while True:
        if len(text) - start < _BLOCK_CHARACTERS // 2 and (more := file.read(_BLOCK_CHARACTERS)):
            text, start = text[start:] + more, 0
        if start == len(text):
            return
        gap = _BETWEEN_OBJECTS.match(text, start)
        if gap and gap.end() > start:
            end = gap.end()
        elif found := read_object_at(text, start):
            members, end = found
            yield line, members
        elif is_cut_short(text, start) and (more := file.read(len(text) - start)):
            if len(text) - start > MAX_OBJECT_CHARACTERS:
                raise TooLargeError(
                    f"the object on line {line} is over the limit of {MAX_OBJECT_CHARACTERS} "
                    "characters; write one connection a line"
                )
            text, start, end = text[start:] + more, 0, 0
        else:
            # The inner objects of a document that is damaged or cut short would pass for rows.
            has_many_lines = text.startswith(("{\n", "{\r"), start)
            if has_many_lines and not is_cut_short(text, start):
                raise FileError(
                    f"the object that begins on line {line} {fault_at(text, start, line)}"
                )
            newline = -1 if has_many_lines else text.find("\n", start)
            end = len(text) if newline < 0 else newline
            refuse(text[start:end], line)
        line += text.count("\n", start, end)
        start = end


def objects_in(file: Unpacked, sheet: Sheet) -> Objects:
    """What is no object goes to the sheet's dead letters."""

    def refuse(text: str, line: int) -> None:
        reason = "not a JSON object"
        try:
            read_object(text.encode())
        except Invalid as error:
            reason = str(error)
        sheet.refuse(text, line=line, reason=reason)

    with file.path.open(encoding=text_encoding(file, sheet), errors="replace") as opened:
        yield from _objects(opened, refuse)


def _short_name(name: str, way: tuple[str, ...]) -> str:
    """A name as it is written inside its array's entries."""
    return next((name[len(each) + 1 :] for each in way[::-1] if name.startswith(f"{each}.")), name)


def _way_to_rows(names: dict[str, tuple[str, ...]], mapped: Collection[str]) -> tuple[str, ...]:
    """The arrays to open: those that --map reaches into, or else those that hold the timings."""
    outer = {each for name, way in names.items() if not way for each in spellings(name)}
    ways = {way for name, way in names.items() if way and spellings(name) & set(mapped) - outer}
    timed = {
        way
        for name, way in names.items()
        if (field := field_of_column(_short_name(name, way))) and field.name in PHASES
    }
    return one_way(ways or (set() if () in timed else timed))


def read_json(objects: Objects, sheet: Sheet, *, mapped: Collection[str]) -> None:
    """Fill the sheet. `mapped` has the folded names that `--map` asks for."""
    sheet.format = "JSON"
    sample = list(islice(objects, _SAMPLE_OBJECTS))
    names = {name: way for _, members in sample for name, way in names_in(members).items()}
    way = _way_to_rows(names, mapped)
    sheet.unopened = [name for name, own in names.items() if own != way[: len(own)]]
    short_names = [_short_name(name, way) for name in names]
    numbers: dict[str, int] = {}
    lines: list[int] = []
    rows: list[dict[int, str]] = []

    def add_column(name: str) -> None:
        short = _short_name(name, way)
        is_clear = short_names.count(short) <= 1 and short not in sheet.names
        numbers[name] = sheet.aliases[name] = sheet.add_column(short if is_clear else name)

    def flush() -> None:
        sheet.add_rows(lines, [[row.get(number) for number in numbers.values()] for row in rows])
        lines.clear()
        rows.clear()

    for line, members in chain(sample, objects):
        for values in rows_in(members, way):
            row = {}
            for name, value in values.items():
                if name not in numbers:
                    add_column(name)
                if value is not None:
                    row[numbers[name]] = label_text(value)
            lines.append(line)
            rows.append(row)
            if len(rows) >= sheet.chunk_rows:
                flush()
    flush()
