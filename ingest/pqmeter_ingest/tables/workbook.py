"""Reads a workbook: Excel's formats, old and new, and OpenDocument's."""

import zipfile
from collections.abc import Iterator
from pathlib import Path

import fastexcel
import polars as pl

from pqmeter_ingest.files.options import FileError, TooLargeError

# A sheet is held in memory whole, at several times the size of its XML.
MAX_UNPACKED_BYTES = 1024**3


def _require_bounded(path: Path, max_bytes: int | None) -> None:
    limit = min(max_bytes or MAX_UNPACKED_BYTES, MAX_UNPACKED_BYTES)
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > limit:
                raise TooLargeError(
                    f"unpacked, it is over the limit of {limit} bytes; save the sheet as CSV"
                )


def sheets_as_text(
    path: Path, folder: Path, *, max_bytes: int | None
) -> Iterator[tuple[str, Path]]:
    """The name of each visible sheet, and a copy of it with tabs between its cells.

    Titles, headers and totals are then found as in any other table, and a line is a row's number.
    """
    try:
        _require_bounded(path, max_bytes)
        workbook = fastexcel.read_excel(path.read_bytes())
        for number, name in enumerate(workbook.sheet_names):
            sheet = workbook.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
            if sheet.visible == "visible" and sheet.height and sheet.width:
                cells = sheet.to_polars().select(pl.all().str.replace_all(r"[\r\n]+", " "))
                copy = folder / f"sheet-{number}"
                cells.write_csv(copy, separator="\t", include_header=False)
                yield name, copy
    except (fastexcel.FastExcelError, zipfile.BadZipFile) as error:
        raise FileError(
            "it is a ZIP archive or a document, but no workbook that can be opened; unpack it, "
            "or save the sheet as CSV"
        ) from error
