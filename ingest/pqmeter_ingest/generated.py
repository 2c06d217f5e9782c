"""Batches that this program makes itself, and so need not parse."""

from binascii import hexlify
from hashlib import sha256

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from pqmeter_store.record import FIELDS, SCHEMA, VERSION


def complete_records(frame: pl.DataFrame) -> pl.DataFrame:
    """A batch in the record's schema: missing fields get their defaults, other columns go."""
    defaults = {field.name: field.default for field in FIELDS} | {"v": VERSION}
    missing = [pl.lit(value).alias(name) for name, value in defaults.items() if name not in frame]
    return frame.with_columns(missing).select(SCHEMA.names()).cast(SCHEMA)


def time_ordered_ids(microseconds: NDArray[np.int64], rng: np.random.Generator) -> pl.Series:
    """Version 7 UUIDs (RFC 9562), as text."""
    words = rng.integers(2**62, size=(len(microseconds), 2), dtype=np.uint64)
    return _version_7(microseconds, words)


def ids_from_content(microseconds: NDArray[np.int64], contents: pl.Series) -> pl.Series:
    """Version 7 UUIDs that are the same whenever the time and the text are.

    Stores hold ids that were made this way, so a change would make a file count twice.
    """
    digests = b"".join([sha256(text).digest() for text in contents.cast(pl.Binary).to_list()])
    words = np.frombuffer(digests, dtype=">u8").reshape(-1, 4)[:, :2]
    return _version_7(microseconds, words.astype(np.uint64) >> np.uint64(2))


def _version_7(microseconds: NDArray[np.int64], words: NDArray[np.uint64]) -> pl.Series:
    words[:, 0] = (microseconds.astype(np.uint64) // 1000) << 16 | 0x7000 | words[:, 0] & 0xFFF
    words[:, 1] |= np.uint64(1 << 63)
    # Two characters a byte, and then room for the dashes: 8-4-4-4-12.
    digits = np.frombuffer(hexlify(words.astype(">u8").tobytes()), np.uint8).reshape(-1, 32)
    texts = np.insert(digits, [8, 12, 16, 20], ord("-"), axis=1)
    buffers = [None, pa.py_buffer(texts.tobytes())]
    return pl.Series(pa.Array.from_buffers(pa.binary(36), len(words), buffers)).cast(pl.String)
