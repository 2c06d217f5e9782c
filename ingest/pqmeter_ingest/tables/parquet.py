"""Reads Parquet into a sheet."""

from pathlib import Path

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from pqmeter_ingest.files.options import FileError, TooLargeError
from pqmeter_ingest.tables.sheet import Sheet, key


def _as_text(column: pl.Series) -> pl.Series:
    if column.dtype == pl.Duration:
        return column.dt.total_nanoseconds().cast(pl.String) + " ns"
    if column.dtype == pl.Datetime:
        return column.dt.to_string("iso:strict")
    if column.dtype.is_nested():
        wrapped = column.alias("v").to_frame().to_struct().struct.json_encode()
        return wrapped.str.strip_prefix('{"v":').str.strip_suffix("}").replace("null", None)
    return column.cast(pl.String)


def read_parquet(path: Path, sheet: Sheet, *, max_bytes: int | None) -> None:
    """Fill the sheet from a Parquet file. A row's number stands in for its line."""
    sheet.format = "Parquet"
    size = 0
    try:
        with pq.ParquetFile(path) as file:
            for name in file.schema_arrow.names:
                sheet.add_column(name)
            for batch in file.iter_batches(sheet.chunk_rows):
                size += batch.nbytes
                if max_bytes is not None and size > max_bytes:
                    raise TooLargeError(
                        f"unpacked, it is over the limit of {max_bytes} bytes; send it in parts"
                    )
                columns = [
                    _as_text(pl.Series(cells)).alias(key(number))
                    for number, cells in enumerate(batch.columns)
                ]
                first = sheet.height + 1
                lines = pl.int_range(first, first + batch.num_rows, eager=True).alias("line")
                sheet.add_chunk(pl.DataFrame([lines, *columns]))
    except (pa.ArrowException, OSError, UnicodeError, pl.exceptions.PolarsError) as error:
        raise FileError(f"the Parquet file is damaged or cut short ({error})") from error
