"""What the store costs when little is asked of it, and its memory when much is.

    python bench/store_speed.py [ROWS]

Times are the processor's, on simulated records. The peer is the plain query of `report_speed.py`.
"""

import os
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from pathlib import Path

import httpx
from measuring import in_own_process
from report_speed import ARMS, PLAIN_QUERY

sys.path.insert(0, str(Path(__file__).parents[1]))

from pqmeter_deploy.kafka import free_port
from pqmeter_lab.simulated_fleet import Fleet
from pqmeter_store.experiments import list_experiments
from pqmeter_store.store import open_store
from tests.fleet.services import Service, eventually, metric, pqmeter

IDLE_S = 40
CLIENTS = 20


def seconds_of(work, clock=time.process_time) -> float:
    start = clock()
    work()
    return clock() - start


def listing(store: Path) -> list[float]:
    """The plain query, the listing, and the listing with fields. It also adds a live experiment."""
    with open_store(store) as opened:
        engine = opened.engine
        works = (
            lambda: engine.query(PLAIN_QUERY),
            lambda: list_experiments(engine, with_fields=False),
            lambda: list_experiments(engine),
        )
        times = [min(seconds_of(work) for _ in range(3)) for work in works]
        recent = {"start": datetime.now(UTC) - timedelta(hours=1), "span": timedelta(hours=1)}
        fleet = Fleet(connections=10_000, clients=100, arms=ARMS, experiment="live", **recent)
        opened.insert(next(fleet.batches()))
        return times


def processor_s(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def peak_mb(pid: int) -> float:
    return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1000


def main(store: Path, rows: int) -> None:
    command = ("simulate", "--connections", rows, "--store", store)
    seconds = seconds_of(lambda: pqmeter(*command, check=True), time.perf_counter)
    print(f"pqmeter simulate: {rows / seconds:,.0f} records/s by the clock, its start included.")
    plain, brief, whole = in_own_process(listing, store)
    print(
        f"The plain query: {plain:.2f} s. pqmeter experiments: {brief / plain:.2f} times that, "
        f"and {whole / plain:.2f} times with --format json."
    )
    with Service("serve", "--port", port := free_port(), "--store", store) as server:
        pid = server.process.pid
        eventually(lambda: metric(port, "pqmeter_published_timestamp_seconds"), timeout_s=3600)
        before = processor_s(pid)
        time.sleep(IDLE_S)
        print(f"A server with nothing new: {(processor_s(pid) - before) / IDLE_S:.2%} of a core.")
        url = f"http://127.0.0.1:{port}/v1/experiments/{Fleet.experiment}/report?by=os"

        def ask(seed: int) -> None:
            httpx.get(f"{url}&seed={seed}", timeout=3600).raise_for_status()

        for name, seeds in (("1", [0]), (f"{CLIENTS} equal", [0] * CLIENTS), ("4 other", range(4))):
            with ThreadPoolExecutor(CLIENTS) as clients:
                began = time.perf_counter()
                list(clients.map(ask, seeds))
            print(
                f"{name} report requests at once: {time.perf_counter() - began:.1f} s by the "
                f"clock, and at most {peak_mb(pid):,.0f} MB so far."
            )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch, "store"), int(sys.argv[1]) if sys.argv[1:] else 2_000_000)
