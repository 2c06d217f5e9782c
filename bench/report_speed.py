"""Reports and publishing on a simulated fleet, against peers in the same run.

Run it on an idle machine: python bench/report_speed.py [--keep FOLDER] [--tidy] [ROWS...]
Storing 100 million rows takes many minutes and 8 GB of disk, so --keep leaves the stores for the
next run, and --tidy leaves out the uneven ones. Each measurement has a process of its own, so that
its memory is its alone. Times are processor time.
"""

import argparse
import os
import sys
import tempfile
import time
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from measuring import in_own_process, peak_bytes
from scipy import stats

from pqmeter_analysis.model.budget import DEFAULT_BUDGET
from pqmeter_analysis.model.options import ReportOptions
from pqmeter_analysis.model.report import Report
from pqmeter_analysis.statistics.bootstrap import REPLICATES
from pqmeter_lab.simulated_fleet import CLASSICAL, LARGE_AND_FAST, Fleet
from pqmeter_reports.making import make_report
from pqmeter_reports.publish.publisher import Publisher
from pqmeter_store.store import open_store

sys.path.append(str(Path(__file__).parents[1]))
from tests.fleet.clickhouse import CLUSTER, servers
from tests.fleet.services import pqmeter

ARMS = (CLASSICAL, LARGE_AND_FAST)
PERCENTILES = np.array(ReportOptions().percentiles)
# The least that an analyst would ask of ClickHouse: percentiles alone, with no intervals.
PLAIN_QUERY = """
    SELECT os, arm, quantilesExact(0.5, 0.75, 0.9, 0.95, 0.99)(handshake_us)
    FROM records FINAL GROUP BY ALL
"""
BY_OS = {"by": "os"}
SMALL_EXPERIMENTS = 30


class Measured(NamedTuple):
    seconds: float
    wall_seconds: float
    peak: int
    bytes_out: int
    report: Report | None


class Counting:
    """An engine that adds up the size of its answers."""

    def __init__(self, engine):
        self.engine, self.bytes_out = engine, 0

    def query(self, sql, parameters=None):
        frame = self.engine.query(sql, parameters)
        self.bytes_out += frame.estimated_size()
        return frame


def timed(work):
    start = time.process_time()
    result = work()
    return time.process_time() - start, result


def batches(rows: int, *, uneven: bool = False) -> Iterator[pl.DataFrame]:
    """Uneven, the hybrid is rarer on Android, in half the countries, when resumed, and early on."""
    fleet = Fleet(connections=rows, clients=rows // 100, arms=ARMS, span=timedelta(days=10))
    rarer = (
        (pl.col("os") == "android").cast(pl.Int8)
        + pl.col("country").hash() % 2
        + pl.col("resumed").fill_null(False).cast(pl.Int8)
        + (pl.col("ts") < fleet.start + fleet.span / 2).cast(pl.Int8)
    )
    is_moved = pl.col("id").hash() % 100 < 15 * rarer
    for batch in fleet.batches():
        yield batch.filter(~is_moved | (pl.col("arm") == CLASSICAL.name)) if uneven else batch


def fill(directory: Path, rows: int, uneven: bool = False) -> None:
    if not (directory / "filled").exists():
        with open_store(directory) as store:
            store.engine.execute("SYSTEM STOP MERGES")
            for batch in batches(rows, uneven=uneven):
                store.insert(batch)
        (directory / "filled").touch()


def measure(location: Path | str, options: dict | None, runs: int = 2) -> Measured:
    """The quickest run. Without options, of the plain query."""

    def once():
        engine, start = Counting(store.engine), time.perf_counter()
        if options is None:
            seconds, report = timed(lambda: engine.query(PLAIN_QUERY))[0], None
        else:
            asked = ReportOptions.of(**options)
            seconds, report = timed(lambda: make_report(engine, Fleet.experiment, asked))
        return Measured(
            seconds, time.perf_counter() - start, peak_bytes(), engine.bytes_out, report
        )

    with open_store(location) as store:
        store.engine.execute("SYSTEM STOP MERGES")  # Merging would take the cores meanwhile.
        return min((once() for _ in range(runs)), key=lambda each: each.seconds)


def on_shards(folder: Path, rows: int) -> list[float]:
    """The processor time of the process that makes the report, and of each of two nodes."""

    def spent(node) -> float:
        fields = Path(f"/proc/{node.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    with servers(folder, 2) as nodes:
        urls = [node.new_database("fleet") for node in nodes]
        for url in urls:
            pqmeter("migrate", "--store", url, "--cluster", CLUSTER, check=True)
        for url in urls:
            with open_store(url) as store:
                store.engine.execute("SYSTEM STOP MERGES")
        with open_store(urls[0]) as store:
            for batch in batches(rows):
                store.insert(batch)
        before = [spent(node) for node in nodes]
        own = measure(urls[0], BY_OS, 1).seconds
        return [own, *(spent(node) - then for node, then in zip(nodes, before, strict=True))]


def publish_small_ones(directory: Path) -> float:
    """For each, after a first one has loaded what publishing needs."""
    with open_store(directory) as store:
        publisher = Publisher(store.engine, budget=DEFAULT_BUDGET)
        for seeds in ([SMALL_EXPERIMENTS], range(SMALL_EXPERIMENTS)):
            fleets = (
                Fleet(connections=200, clients=20, arms=ARMS, experiment=f"e{seed}", seed=seed)
                for seed in seeds
            )
            store.insert(pl.concat(next(each.batches()) for each in fleets))
            seconds, _ = timed(publisher.publish)
        return seconds / SMALL_EXPERIMENTS


def against_scipy(directory: Path) -> str:
    """SciPy makes one interval for each percentile of the same million durations."""

    def percentiles(sample, axis=-1):
        return np.percentile(sample, PERCENTILES, axis=axis, method="inverted_cdf")

    ours = measure(directory, {})
    with open_store(directory) as store:
        rows = store.engine.query(
            "SELECT arm, ifNull(toFloat64(handshake_us) / 1000, inf) AS ms FROM records FINAL"
        )
    # Its time is linear in the replicates, so a tenth of them is timed.
    tenth = {"n_resamples": REPLICATES // 10, "batch": 10, "method": "percentile", "rng": 0}
    theirs = 10 * timed(lambda: stats.bootstrap((rows["ms"].to_numpy(),), percentiles, **tenth))[0]
    arm = ours.report.segments[0].arms[0]
    exact = percentiles(rows.filter(arm=arm.arm)["ms"].to_numpy())
    gap = np.abs([each.value for each in arm.percentiles] / exact - 1).max()
    return (
        f"A report on a million records takes {ours.seconds:.2f} s, and scipy.stats.bootstrap "
        f"{theirs:.0f} s. Its percentiles are within {gap:.4%} of NumPy's."
    )


def row(folder: Path, rows: int, uneven: bool) -> Measured:
    store, runs = folder / f"{rows}{'-uneven' * uneven}", 2 if rows <= 10_000_000 else 1
    in_own_process(fill, store, rows, uneven)
    plain = in_own_process(measure, store, None).seconds
    exact = in_own_process(measure, store, BY_OS, runs)
    quick = in_own_process(measure, store, BY_OS | {"at_most": 2_000_000}, runs).seconds
    whole = exact.report.segments[0]
    print(
        f"| {sum(arm.connections for arm in whole.arms):,} | {'uneven' if uneven else 'tidy'} "
        f"| {plain:.2f} | {exact.seconds:.1f} | {exact.seconds / plain:.1f} "
        f"| {exact.wall_seconds:.1f} | {exact.peak / 1e9:.2f} | {exact.bytes_out / 1e6:.0f} "
        f"| {len(whole.comparisons[0].hotspots)} | {quick:.1f} |",
        flush=True,
    )
    return exact


def main(folder: Path, sizes: list[int], *, tidy: bool) -> None:
    print(f"Simulated records over ten days, 100 a client, on {os.cpu_count()} cores.\n")
    print("| Rows | Arms | Plain, s | By OS, s | Ratio | Elapsed, s | Peak GB | MB out ", end="")
    print("| Hotspots | At most 2M, s |\n|" + " ---: |" * 10)
    kinds = (False,) if tidy else (False, True)
    embedded, *_ = [row(folder, rows, uneven).seconds for rows in sizes for uneven in kinds]
    with tempfile.TemporaryDirectory() as scratch:
        shares = [f"{s / embedded:.0%}" for s in in_own_process(on_shards, Path(scratch), sizes[0])]
        print(f"\nOn two shards, the API and the nodes take {', '.join(shares)} of that.")
        each = in_own_process(publish_small_ones, Path(scratch) / "small")
    print(f"Publishing an experiment of 200 records: {each:.2f} s.")
    in_own_process(fill, folder / "million", 1_000_000)
    print(in_own_process(against_scipy, folder / "million"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", type=int, nargs="*", default=[10_000_000, 100_000_000])
    parser.add_argument("--keep", type=Path)
    parser.add_argument("--tidy", action="store_true")
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory() as stores:
        main(asked.keep or Path(stores), asked.rows, tidy=asked.tidy)
