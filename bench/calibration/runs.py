"""Reports on many simulated runs, through the real store.

Runs are stored side by side and reported as segments, which shares the cost of the queries. Each
is judged as if it were a report of its own.
"""

import uuid
from collections.abc import Callable, Iterator

import numpy as np
import polars as pl

from pqmeter_analysis.model.options import ReportOptions
from pqmeter_analysis.model.report import Segment
from pqmeter_analysis.segments import SegmentBuilder
from pqmeter_analysis.summaries import summarise
from pqmeter_store.source import StoreSource
from pqmeter_store.store import Store

Model = Callable[[np.random.Generator], pl.DataFrame]
"""Makes one run: `arm`, `ms` (infinite for a failure), and perhaps `client` and `second`."""


def segments(
    store: Store, model: Model, *, runs: int, seed: int, side_by_side: int = 50
) -> Iterator[Segment]:
    options = ReportOptions(baseline="A", by=("group_id",))
    for first in range(0, runs, side_by_side):
        numbers = range(first, min(first + side_by_side, runs))
        frames = [
            model(np.random.default_rng([seed, run])).with_columns(run=run) for run in numbers
        ]
        experiment = uuid.uuid4().hex
        _insert(store, experiment, pl.concat(frames).with_row_index("place"))
        summaries = summarise(StoreSource(store.engine, experiment, options), options)
        for number in range(1, len(summaries.segments)):
            yield SegmentBuilder(summaries, number, failures_observed=True, comparisons=1).build()
        store.engine.execute("TRUNCATE TABLE records")


def _insert(store: Store, experiment: str, rows: pl.DataFrame) -> None:
    columns = {
        "v": "1",
        "id": "reinterpretAsUUID(sipHash128(run, place))",
        "experiment": f"'{experiment}'",
        "side": "'client'",
        "origin": "'simulated'",
        "sample_rate": "1",
        "group_id": "run",
        "arm": "arm",
        "outcome": "if(isFinite(ms), 'ok', 'timeout')",
        "handshake_us": "if(isFinite(ms), toDecimal64(1000 * ifNotFinite(ms, 0), 3), NULL)",
    }
    if "client" in rows:
        columns["client"] = "concat(toString(run), '-', toString(client))"
    if "second" in rows:
        columns["ts"] = "fromUnixTimestamp64Milli(toInt64(1000 * (second + 1e9)))"
    store.engine.insert("records", rows, columns)
