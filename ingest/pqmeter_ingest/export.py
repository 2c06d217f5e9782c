"""Writes an experiment's records in the formats that `import` reads back unchanged."""

import io
from collections.abc import Iterable, Iterator
from typing import Literal

import polars as pl
import pyarrow.parquet as pq

from pqmeter_ingest.control_characters import harmless_json, written_cells
from pqmeter_ingest.rules import TIME_FORMAT
from pqmeter_store.record import FIELDS, SCHEMA

ExportFormat = Literal["jsonl", "csv", "parquet"]

_TIME = pl.col("ts").dt.to_string(TIME_FORMAT)
_TEXT_FIELDS = [field.name for field in FIELDS if field.kind == "text"]


def _jsonl(pages: Iterable[pl.DataFrame]) -> Iterator[bytes]:
    for page in pages:
        others = pl.struct(pl.exclude("labels")).struct.json_encode().str.strip_suffix("}")
        labels = pl.col("labels").fill_null("{}")
        lines = pl.concat_str(others, pl.lit(',"labels":'), labels, pl.lit("}\n"))
        yield page.with_columns(_TIME).select(harmless_json(lines).str.join("")).item().encode()


def _csv(pages: Iterable[pl.DataFrame]) -> Iterator[bytes]:
    yield SCHEMA.to_frame().write_csv().encode()
    for page in pages:
        cells = page.with_columns(
            _TIME,
            harmless_json(pl.col("labels")),
            *(written_cells(page[name]) for name in _TEXT_FIELDS),
        )
        yield cells.write_csv(include_header=False).encode()


def _parquet(pages: Iterable[pl.DataFrame]) -> Iterator[bytes]:
    buffer = io.BytesIO()

    def drained() -> bytes:
        data = buffer.getvalue()
        buffer.seek(0)
        buffer.truncate()
        return data

    # The writer counts its own position, so the buffer may be emptied under it.
    schema = SCHEMA.to_frame().to_arrow().schema
    with pq.ParquetWriter(buffer, schema, compression="zstd") as writer:
        for page in pages:
            writer.write_table(page.to_arrow())
            yield drained()
    yield drained()


def encode_records(pages: Iterable[pl.DataFrame], export_format: ExportFormat) -> Iterator[bytes]:
    """The pages of records as one file, in pieces."""
    return {"jsonl": _jsonl, "csv": _csv, "parquet": _parquet}[export_format](pages)
