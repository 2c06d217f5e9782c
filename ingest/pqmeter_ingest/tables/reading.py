"""Reads a file's cells into a sheet, with the reader that suits the file."""

import re

from pqmeter_ingest.files.job import Job
from pqmeter_ingest.files.options import FileError, assignments
from pqmeter_ingest.files.refusals import nothing_read
from pqmeter_ingest.files.unpack import head_of
from pqmeter_ingest.tables.delimited import read_columns, read_series
from pqmeter_ingest.tables.fields_header import has_fields_header, read_fields_log
from pqmeter_ingest.tables.json_objects import read_json
from pqmeter_ingest.tables.names import field_of_column, folded, split_unit
from pqmeter_ingest.tables.parquet import read_parquet
from pqmeter_ingest.tables.sheet import Sheet

_JSON_START = re.compile(rb'^(\xef\xbb\xbf)?[\s\[]{0,100}\{\s*"', re.MULTILINE)
_HEAD_BYTES = 4096


def new_sheet(job: Job) -> Sheet:
    return Sheet(source=job.source, scratch=job.scratch, progress=job.progress)


def mapped_columns(job: Job) -> set[str]:
    """The folded names of the columns that `--map` names."""
    texts = assignments(job.options.map, flag="--map").values()
    return {folded(name) for text in texts for name in (text, *text.split(","))}


def is_fields_log(job: Job) -> bool:
    return job.options.layout != "rows" and has_fields_header(head_of(job.file.path, _HEAD_BYTES))


def read_sheet(job: Job, *, knows_fields_logs: bool = True) -> Sheet:
    sheet, path, mapped = new_sheet(job), job.file.path, mapped_columns(job)

    def is_known(name: str) -> bool:
        return bool(folded(name) in mapped or field_of_column(name) or split_unit(name)[1])

    is_json = _JSON_START.search(head_of(path, _HEAD_BYTES))
    if job.options.layout == "rows":
        if job.file.kind == "parquet" or is_json:
            raise FileError("--layout rows is for CSV and TSV; drop it for this file")
        read_series(path, sheet)
    elif job.file.kind == "parquet":
        read_parquet(path, sheet, max_bytes=job.max_bytes)
    elif is_json:
        read_json(path, sheet)
    elif knows_fields_logs and is_fields_log(job):
        read_fields_log(path, sheet)
    else:
        read_columns(path, sheet, is_known=is_known)
    if sheet.height == 0:
        raise nothing_read(sheet.refused, [])
    return sheet
