"""Batches of records for tests."""

import random
import uuid

import polars as pl

from pqmeter_ingest.generated import complete_records

ID_SOURCE = random.Random()
"""Ids decide what a sample holds and how it is resampled, so each test seeds them anew."""


def new_id():
    return str(uuid.UUID(int=ID_SOURCE.getrandbits(128), version=4))


def batch(**columns):
    """Records from sequences and single values. Fields that are left out get defaults."""
    defaults = {"experiment": "test", "arm": "A", "outcome": "ok"}
    frame = pl.DataFrame(defaults | columns, nan_to_null=True)
    if "id" not in columns:
        frame = frame.with_columns(id=pl.Series([new_id() for _ in range(frame.height)]))
    return complete_records(frame)
