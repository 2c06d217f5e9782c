"""A whole report by OS on a simulated fleet, against peers in the same run.

Run it on an idle machine: python bench/report_speed.py [ROWS...]
Storing 100 million rows takes many minutes and 8 GB of disk. Each measurement has a process of
its own, so that its memory is its alone.
"""

import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
from measuring import in_own_process, peak_bytes
from pqmeter_analysis.build import build_report
from pqmeter_store.source import StoreSource
from scipy import stats

from pqmeter_analysis.model.options import ReportOptions
from pqmeter_analysis.statistics.bootstrap import REPLICATES
from pqmeter_lab.simulated_fleet import CLASSICAL, LARGE_AND_FAST, Fleet
from pqmeter_store.store import open_store

ROWS = (10_000_000, 100_000_000)
SCIPY_ROWS = 1_000_000
PERCENTILES = np.array(ReportOptions().percentiles)
# The least that an analyst would ask of ClickHouse: percentiles alone, with no intervals.
PLAIN_QUERY = """
    SELECT os, arm, quantilesExact(0.5, 0.75, 0.9, 0.95, 0.99)(handshake_us)
    FROM records FINAL GROUP BY ALL
"""


def timed(work):
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def report_on(store, **given):
    options = ReportOptions.of(**given)
    return build_report(StoreSource(store.engine, Fleet.experiment, options), options)


def fill(directory: Path, rows: int) -> None:
    fleet = Fleet(connections=rows, clients=rows // 100, arms=(CLASSICAL, LARGE_AND_FAST))
    with open_store(directory) as store:
        store.engine.execute("SYSTEM STOP MERGES")
        for batch in fleet.batches():
            store.insert(batch)


def on_unmerged_parts(directory: Path, work) -> tuple[float, int]:
    """The quicker of two runs, and the peak memory. Merging would take the cores meanwhile."""
    with open_store(directory) as store:
        store.engine.execute("SYSTEM STOP MERGES")
        return min(timed(lambda: work(store))[0] for _ in range(2)), peak_bytes()


def whole_report(store) -> None:
    report_on(store, by="os")


def plain_query(store) -> None:
    store.engine.query(PLAIN_QUERY)


def against_scipy(directory: Path) -> str:
    """One arm of independent connections, so that both sides estimate the same intervals."""

    def percentiles(sample, axis=-1):
        return np.percentile(sample, PERCENTILES, axis=axis, method="inverted_cdf")

    fleet = Fleet(connections=SCIPY_ROWS, clients=10_000, arms=(CLASSICAL,), failure_rate=0)
    records = pl.concat(fleet.batches()).with_columns(client=None, ts=None)
    ms = records["handshake_us"].to_numpy() / 1000
    with open_store(directory) as store:
        store.insert(records.cast({"client": pl.String, "ts": pl.Datetime("us", "UTC")}))
        ours, report = min((timed(lambda: report_on(store)) for _ in range(3)), key=lambda r: r[0])
    theirs, result = timed(
        lambda: stats.bootstrap(
            (ms,), percentiles, n_resamples=REPLICATES, batch=10, method="percentile", rng=0
        )
    )
    found = report.segments[0].arms[0].percentiles
    errors = [(each.maritz_jarrett.high - each.value) / stats.norm.ppf(0.975) for each in found]
    gaps = {
        "percentiles, from NumPy's": ([each.value for each in found], percentiles(ms)),
        "bootstrap limits, from SciPy's": (
            [[each.bootstrap.low for each in found], [each.bootstrap.high for each in found]],
            result.confidence_interval,
        ),
        "Maritz-Jarrett errors, from SciPy's": (errors, stats.mstats.mjci(ms, PERCENTILES / 100)),
    }
    lines = [
        f"On {SCIPY_ROWS:,} rows a whole report takes {ours:.2f} s, and scipy.stats.bootstrap "
        f"{theirs:.1f} s: {theirs / ours:.0f} times as long."
    ]
    for name, (own, reference) in gaps.items():
        lines.append(f"Largest gap of {name}: {np.abs(np.divide(own, reference) - 1).max():.4%}.")
    return "\n".join(lines)


def main() -> None:
    print(f"Simulated records, 100 a client, on {os.cpu_count()} cores.\n")
    print("| Rows | Report, s | Peak MB | Plain query, s | Its peak MB | Ratio |")
    print("| ---: | ---: | ---: | ---: | ---: | ---: |")
    for rows in map(int, sys.argv[1:] or ROWS):
        with tempfile.TemporaryDirectory() as folder:
            in_own_process(fill, Path(folder), rows)
            seconds, peak = in_own_process(on_unmerged_parts, Path(folder), whole_report)
            plain, plain_peak = in_own_process(on_unmerged_parts, Path(folder), plain_query)
        print(
            f"| {rows:,} | {seconds:.1f} | {peak / 1e6:,.0f} | {plain:.1f} "
            f"| {plain_peak / 1e6:,.0f} | {seconds / plain:.1f} |",
            flush=True,
        )
    with tempfile.TemporaryDirectory() as folder:
        print(f"\n{in_own_process(against_scipy, Path(folder))}")


if __name__ == "__main__":
    main()
