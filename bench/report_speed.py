"""Reports and publishing on a simulated fleet, against peers in the same run.

Run it on an idle machine: python bench/report_speed.py [--keep FOLDER] [ROWS...]
Storing 100 million rows takes many minutes and 8 GB of disk, so --keep leaves the stores for the
next run. Each measurement has a process of its own, so that its memory is its alone.
"""

import argparse
import os
import tempfile
import time
from datetime import timedelta
from pathlib import Path

import numpy as np
import polars as pl
from fastapi.testclient import TestClient
from measuring import in_own_process, peak_bytes
from scipy import stats

from pqmeter_analysis.model.budget import DEFAULT_BUDGET
from pqmeter_analysis.model.options import ReportOptions
from pqmeter_analysis.statistics.bootstrap import REPLICATES
from pqmeter_api.app import create_app
from pqmeter_lab.simulated_fleet import CLASSICAL, LARGE_AND_FAST, Fleet
from pqmeter_reports.making import make_report
from pqmeter_reports.publish.publisher import Publisher
from pqmeter_store.store import open_store

ARMS = (CLASSICAL, LARGE_AND_FAST)
PERCENTILES = np.array(ReportOptions().percentiles)
# The least that an analyst would ask of ClickHouse: percentiles alone, with no intervals.
PLAIN_QUERY = """
    SELECT os, arm, quantilesExact(0.5, 0.75, 0.9, 0.95, 0.99)(handshake_us)
    FROM records FINAL GROUP BY ALL
"""
ONE_HOUR = {"since": "2026-01-05T12:00:00Z", "until": "2026-01-05T13:00:00Z"}
SMALL_EXPERIMENTS = 200


def timed(work, clock=time.perf_counter):
    start = clock()
    result = work()
    return clock() - start, result


def fill(directory: Path, rows: int, clients: int, targets: int = 1) -> None:
    """With several targets, each client uses them all, and so has that many paths."""
    if (directory / "filled").exists():
        return
    fleet = Fleet(connections=rows, clients=clients, arms=ARMS, span=timedelta(days=10))
    target = pl.format("target-{}", pl.col("id").hash() % targets)
    with open_store(directory) as store:
        store.engine.execute("SYSTEM STOP MERGES")
        for batch in fleet.batches():
            store.insert(batch.with_columns(target=target) if targets > 1 else batch)
    (directory / "filled").touch()


def measure(directory: Path, options: dict | None, runs: int = 2):
    """The quickest run, the peak memory and the report. Without options, of the plain query."""
    with open_store(directory) as store:
        store.engine.execute("SYSTEM STOP MERGES")  # Merging would take the cores meanwhile.

        def work():
            if options is None:
                return store.engine.query(PLAIN_QUERY).height
            return make_report(store.engine, Fleet.experiment, ReportOptions.of(**options))

        seconds, report = min((timed(work) for _ in range(runs)), key=lambda each: each[0])
        return seconds, peak_bytes(), report


def intervals_that_hold(sampled, exact) -> str:
    def figures(report):
        for segment in report.segments:
            yield from ((e.value, e.bootstrap) for arm in segment.arms for e in arm.percentiles)
            yield from ((e.value, e) for own in segment.comparisons for e in own.differences)

    held = [
        (interval.low or -np.inf) <= value <= (interval.high or np.inf)
        for (_, interval), (value, _) in zip(figures(sampled), figures(exact), strict=True)
    ]
    return f"{sum(held)} of {len(held)}"


def publish(directory: Path) -> float:
    with open_store(directory) as store:
        store.engine.execute("SYSTEM STOP MERGES")
        store.engine.execute("TRUNCATE TABLE results")
        return timed(Publisher(store.engine, budget=DEFAULT_BUDGET).publish)[0]


def publish_small_ones(directory: Path) -> float:
    """CPU seconds for each, after a first one has loaded what publishing needs."""
    with open_store(directory) as store:
        publisher = Publisher(store.engine, budget=DEFAULT_BUDGET)
        for seeds in ([SMALL_EXPERIMENTS], range(SMALL_EXPERIMENTS)):
            fleets = (
                Fleet(connections=200, clients=20, arms=ARMS, experiment=f"e{seed}", seed=seed)
                for seed in seeds
            )
            store.insert(pl.concat(next(each.batches()) for each in fleets))
            seconds, _ = timed(publisher.publish, time.process_time)
        return seconds / SMALL_EXPERIMENTS


def against_scipy(directory: Path) -> str:
    """SciPy makes one interval for each percentile of the same million durations."""

    def percentiles(sample, axis=-1):
        return np.percentile(sample, PERCENTILES, axis=axis, method="inverted_cdf")

    with open_store(directory) as store:
        store.engine.execute("SYSTEM STOP MERGES")
        client = TestClient(create_app(store))
        route = f"/v1/experiments/{Fleet.experiment}/report"
        ours = min(timed(lambda: client.get(route).raise_for_status())[0] for _ in range(4))
        arm = client.get(route).json()["segments"][0]["arms"][0]
        rows = store.engine.query(
            "SELECT arm, ifNull(toFloat64(handshake_us) / 1000, inf) AS ms FROM records FINAL"
        )
    # Its time is linear in the replicates, so a tenth of them is timed.
    tenth = {"n_resamples": REPLICATES // 10, "batch": 10, "method": "percentile", "rng": 0}
    theirs = 10 * timed(lambda: stats.bootstrap((rows["ms"].to_numpy(),), percentiles, **tenth))[0]
    exact = percentiles(rows.filter(arm=arm["arm"])["ms"].to_numpy())
    gap = np.abs([each["value"] for each in arm["percentiles"]] / exact - 1).max()
    return (
        f"A REST report on a million records from 20,000 clients takes {ours:.2f} s, and "
        f"scipy.stats.bootstrap {theirs:.0f} s: {theirs / ours:.0f} times as long. "
        f"Its percentiles are within {gap:.4%} of NumPy's."
    )


def main(folder: Path, sizes: list[int]) -> None:
    print(f"Simulated records over ten days, 100 a client, on {os.cpu_count()} cores.\n")
    print("| Rows | Plain, s | By OS, s | Ratio | Peak MB | One hour, s | At most 2M, s | Hold |")
    print("| ---: |" + " ---: |" * 7)
    for rows in sizes:
        store = folder / str(rows)
        in_own_process(fill, store, rows, rows // 100)
        plain = in_own_process(measure, store, None)[0]
        runs = 2 if rows <= 10_000_000 else 1
        seconds, peak, exact = in_own_process(measure, store, {"by": "os"}, runs)
        hour = in_own_process(measure, store, {"by": "os", **ONE_HOUR})[0]
        quick, _, sampled = in_own_process(measure, store, {"by": "os", "at_most": 2_000_000})
        print(
            f"| {rows:,} | {plain:.2f} | {seconds:.1f} | {seconds / plain:.1f} | {peak / 1e6:,.0f} "
            f"| {hour:.1f} | {quick:.1f} | {intervals_that_hold(sampled, exact)} |",
            flush=True,
        )
    seconds = in_own_process(publish, folder / str(sizes[0]))
    print(f"\nPublishing {sizes[0]:,} records: {seconds:.1f} s.")
    with tempfile.TemporaryDirectory() as small:
        each = in_own_process(publish_small_ones, Path(small))
    print(f"Publishing {SMALL_EXPERIMENTS} experiments of 200 records: {each:.2f} s of CPU each.")
    in_own_process(fill, folder / "paths", sizes[0], 49, 31)
    seconds = in_own_process(measure, folder / "paths", {}, 1)[0]
    print(f"A report on {sizes[0]:,} records over 1,519 paths: {seconds:.1f} s.")
    in_own_process(fill, folder / "million", 1_000_000, 20_000)
    print(in_own_process(against_scipy, folder / "million"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", type=int, nargs="*", default=[10_000_000, 100_000_000])
    parser.add_argument("--keep", type=Path)
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main(asked.keep or Path(scratch), asked.rows)
