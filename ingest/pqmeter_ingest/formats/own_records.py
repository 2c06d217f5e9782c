"""pqmeter's own records, as JSON lines."""

from collections.abc import Iterator

import polars as pl

from pqmeter_ingest.files.job import Job
from pqmeter_ingest.files.lines import line_blocks
from pqmeter_ingest.parse import Parsed, parse_lines
from pqmeter_ingest.strict_json import Invalid, read_object


def _is_record(line: bytes) -> bool:
    try:
        members = read_object(line)
    except Invalid:
        return False
    return {"v", "id"} <= members.keys()


def recognises(head: bytes) -> bool:
    return not head.lstrip().startswith(b"[\n") and any(map(_is_record, head.split(b"\n")[:100]))


def read(job: Job) -> Iterator[Parsed]:
    job.notes.append("Read JSON lines: pqmeter records.")
    for line, data in line_blocks(job.file.path):
        parsed = parse_lines(data, source=job.source, first_line=line)
        if experiment := job.options.experiment:
            renamed = parsed.records.with_columns(experiment=pl.lit(experiment))
            parsed = Parsed(renamed, parsed.refused)
        yield parsed
