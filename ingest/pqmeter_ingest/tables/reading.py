"""Reads a file's cells into a sheet, with the reader that suits the file."""

import re
from collections.abc import Iterator

from pqmeter_ingest.files.job import Job
from pqmeter_ingest.files.options import FileError, assignments
from pqmeter_ingest.files.refusals import nothing_read
from pqmeter_ingest.files.unpack import Unpacked, head_of
from pqmeter_ingest.strict_json import shown
from pqmeter_ingest.tables.delimited import read_columns, read_series
from pqmeter_ingest.tables.fields_header import has_fields_header, read_fields_log
from pqmeter_ingest.tables.json_objects import objects_in, read_json
from pqmeter_ingest.tables.names import field_of_column, folded, split_unit
from pqmeter_ingest.tables.parquet import read_parquet
from pqmeter_ingest.tables.sheet import Sheet
from pqmeter_ingest.tables.workbook import sheets_as_text

_JSON_START = re.compile(rb'^(\xef\xbb\xbf)?[\s\[]{0,100}\{\s*"', re.MULTILINE)
_HEAD_BYTES = 4096


def is_json(head: bytes) -> bool:
    """Whether one of a file's first lines begins an object. A title may come before it."""
    return bool(_JSON_START.search(head[:_HEAD_BYTES]))


def new_sheet(job: Job) -> Sheet:
    return Sheet(source=job.source, scratch=job.scratch, progress=job.progress)


def mapped_columns(job: Job) -> set[str]:
    """The folded names of the columns that `--map` names."""
    texts = assignments(job.options.map, flag="--map").values()
    return {folded(name) for text in texts for name in (text, *text.split(","))}


def _read_delimited(job: Job, file: Unpacked, sheet: Sheet) -> None:
    mapped = mapped_columns(job)

    def is_known(name: str) -> bool:
        return bool(folded(name) in mapped or field_of_column(name) or split_unit(name)[1])

    if job.options.layout == "rows":
        read_series(file, sheet)
    else:
        read_columns(file, sheet, is_known=is_known)


def _tables_in_workbook(job: Job) -> Iterator[tuple[str, Sheet]]:
    """Sheets of notes, without a row of numbers, are passed over."""
    for name, path in sheets_as_text(job.file.path, job.scratch, max_bytes=job.max_bytes):
        if job.options.sheet in (None, name):
            try:
                _read_delimited(job, Unpacked(path, "text"), sheet := new_sheet(job))
            except FileError:
                if job.options.sheet or re.search(rb"\t\d", head_of(path, _HEAD_BYTES)):
                    raise
            else:
                yield name, sheet


def _read_workbook(job: Job) -> Sheet:
    tables = dict(_tables_in_workbook(job))
    if not tables:
        named = f" named {shown(job.options.sheet)}" if job.options.sheet else " with numbers in it"
        raise FileError(f"the workbook has no visible sheet{named}")
    if len(tables) > 1:
        names = ", ".join(map(shown, list(tables)[:20]))
        raise FileError(f"the sheets {names} each hold a table; choose one with --sheet NAME")
    [(name, sheet)] = tables.items()
    sheet.format = f"the workbook's sheet {shown(name)}"
    return sheet


def _read_file(job: Job) -> Sheet:
    sheet, file, head = new_sheet(job), job.file, head_of(job.file.path, _HEAD_BYTES)
    if job.options.layout == "rows" and (file.kind == "parquet" or is_json(head)):
        raise FileError("--layout rows is for CSV, TSV and workbooks; drop it for this file")
    if file.kind == "parquet":
        read_parquet(file.path, sheet, max_bytes=job.max_bytes)
    elif is_json(head):
        read_json(objects_in(file, sheet), sheet, mapped=mapped_columns(job))
    elif job.options.layout != "rows" and has_fields_header(head):
        read_fields_log(file, sheet)
    else:
        _read_delimited(job, file, sheet)
    return sheet


def read_sheet(job: Job) -> Sheet:
    sheet = _read_workbook(job) if job.file.kind == "workbook" else _read_file(job)
    if sheet.height == 0:
        raise nothing_read(sheet.refused, [])
    return sheet
