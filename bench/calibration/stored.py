"""Reports on simulated records, through an embedded store, as any user's are."""

import atexit
import itertools
import tempfile
from functools import cache

import numpy as np
import polars as pl

from pqmeter_analysis.model.options import ReportOptions
from pqmeter_analysis.model.report import Report
from pqmeter_ingest.generated import complete_records, time_ordered_ids
from pqmeter_reports.making import make_report
from pqmeter_store.store import Store, open_store

_numbers = itertools.count()
lent_store: Store | None = None
"""A process can hold only one embedded store, so a caller that has one puts it here."""


def report_of(records: pl.DataFrame, **given) -> Report:
    """Records may lack fields. Arm A is the baseline."""
    store, name = lent_store or _own_store(), f"calibration-{next(_numbers)}"
    # The ids decide what a first look holds, so they are seeded too.
    ids = time_ordered_ids(np.arange(records.height) * 1000, np.random.default_rng(0))
    store.insert(complete_records(records.with_columns(id=ids, experiment=pl.lit(name))))
    try:
        return make_report(store.engine, name, ReportOptions.of(**({"baseline": "A"} | given)))
    finally:
        for table in ("records", "samples") if not lent_store else ():
            store.engine.execute(f"TRUNCATE TABLE {table} SYNC")


@cache
def _own_store() -> Store:
    folder = tempfile.TemporaryDirectory(prefix="pqmeter-calibration-")
    atexit.register(folder.cleanup)
    store = open_store(folder.name)
    atexit.register(store.close)
    return store
