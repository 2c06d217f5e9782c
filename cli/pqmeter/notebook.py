"""Reports in Python."""

import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import polars as pl

from pqmeter.backend import connect, default_store
from pqmeter_analysis.model.errors import listing
from pqmeter_analysis.model.options import ReportOptions
from pqmeter_analysis.model.report import Report
from pqmeter_ingest.files.options import FileError, ImportOptions, Unit
from pqmeter_reports.render.frames import TABLES, frame

__all__ = ["Report", "report", "table"]

_FRAME = "frame"


def report(
    data: str | pl.DataFrame,
    /,
    *,
    store: str | Path | None = None,
    server: str | None = None,
    columns: Mapping[str, str] | None = None,
    unit: Unit | None = None,
    **options: Any,
) -> Report:
    """The report on a stored experiment, given its name, or on a frame of timings.

    A frame is read as `pqmeter import` reads a file, and is not stored. `columns` says which
    column holds which field, and `unit` is that of its durations. The other options are those of
    `pqmeter report`; `where` may be a mapping. Raises ValueError where they do not fit the data.
    """
    if isinstance(where := options.get("where"), Mapping):
        options["where"] = [f"{name}={_spelled(value)}" for name, value in where.items()]
    asked = ReportOptions.of(**options)
    if isinstance(data, str):
        with connect(str(store or default_store()), server) as backend:
            return backend.report(data, asked)
    mapping = tuple(f"{field}={column}" for field, column in (columns or {}).items())
    with tempfile.TemporaryDirectory() as folder, connect(str(Path(folder, "store"))) as backend:
        data.write_parquet(file := Path(folder, "frame.parquet"))
        try:
            reading = ImportOptions(experiment=_FRAME, map=mapping, unit=unit)
            read = backend.import_file(file, reading, source=_FRAME, progress=lambda *_: None)
        except FileError as error:
            raise ValueError(
                f"{error} (in Python, --map is columns= and --unit is unit=)"
            ) from None
        if read.receipt.rejected:
            raise ValueError(f"{read.receipt.refusals[0]}; mend or drop such rows")
        return backend.report(_FRAME, asked)


def table(report: Report, name: str, /) -> pl.DataFrame:
    """One of a report's tables, such as `percentiles`, `differences` or `verdicts`."""
    if name not in TABLES:
        raise ValueError(f'no table is named "{name}"; the tables are: {listing(TABLES)}')
    return frame(report, name)


def _spelled(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return "null" if value is None else str(value)
