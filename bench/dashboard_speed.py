"""How long each dashboard takes to load in Chromium, on a simulated fleet.

Run it on an idle machine: python bench/dashboard_speed.py [--pictures FOLDER] [ROWS]
The browser, Superset and the store share the machine. A load runs from asking for the page until
every chart is drawn, in a window tall enough for all of them. The manual's pictures come from
`--pictures docs/images`.
"""

import argparse
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

from measuring import in_own_process

from pqmeter_analysis.model.budget import DEFAULT_BUDGET
from pqmeter_lab.simulated_fleet import CLASSICAL, LARGE_AND_FAST, Fleet
from pqmeter_reports.publish.publisher import Publisher
from pqmeter_store.dead_letters import DeadLetter, store_dead_letters
from pqmeter_store.store import open_store

# The tests' own browser and stack, so that both open the dashboards in the same way.
sys.path.append(str(Path(__file__).parents[1]))
from tests.dashboards.browser import DASHBOARDS, logged_in
from tests.dashboards.simulated import with_downloads
from tests.dashboards.stack import LocalSuperset

ROWS = 10_000_000
REPEATS = 3
# When the last reply with a chart's data had come.
DATA_TIMES = """() => {
    const replies = performance.getEntriesByType('resource')
        .filter(each => each.name.includes('/api/v1/chart/data'));
    return Math.max(...replies.map(each => each.responseEnd)) / 1000;
}"""


def fill_and_publish(directory: Path, rows: int) -> float:
    """Returns how long the refresh took."""
    fleet = Fleet(connections=rows, clients=rows // 100, arms=(CLASSICAL, LARGE_AND_FAST))
    with open_store(directory) as store:
        for batch in fleet.batches():
            store.insert(with_downloads(batch))
        store_dead_letters(store.engine, [DeadLetter("simulated", 1, "simulated", b"")])
        # Merging would otherwise take the cores while the dashboards load.
        store.engine.execute("OPTIMIZE TABLE records FINAL")
        start = time.perf_counter()
        Publisher(store.engine, budget=DEFAULT_BUDGET).publish()
        return time.perf_counter() - start


def load(analyst, slug: str) -> tuple[float, float, int]:
    """Seconds until all is drawn, seconds until all data has come, and the number of charts."""
    analyst.page.goto("about:blank")
    start = time.perf_counter()
    states = analyst.open(slug)
    seconds = time.perf_counter() - start
    if set(states.values()) != {"drawn"}:
        sys.exit(f"{slug} did not draw every chart: {states}")
    return seconds, analyst.page.evaluate(DATA_TIMES), len(states)


def save_picture(analyst, slug: str, folder: Path) -> None:
    page = analyst.page
    page.wait_for_timeout(1500)  # The charts' animations end.
    grid = page.locator(".grid-content").bounding_box()
    clip = {"x": 0, "y": 0, "width": page.viewport_size["width"]}
    clip["height"] = grid["y"] + grid["height"] + 24
    page.screenshot(path=folder / f"dashboard-{slug}.png", clip=clip)


def main(rows: int, pictures: Path | None) -> None:
    with tempfile.TemporaryDirectory() as folder:
        store = Path(folder) / "store"
        refresh_s = in_own_process(fill_and_publish, store, rows)
        with LocalSuperset(store) as superset:
            superset.wait()
            with logged_in(superset.url, superset.password) as analyst:
                print(
                    f"{rows:,} simulated records, on {os.cpu_count()} cores. A refresh of the "
                    f"results took {refresh_s:.0f} s. Later loads are the median of {REPEATS}.\n"
                )
                print("| Dashboard | Charts | First load, s | Later loads, s | Data there by, s |")
                print("| --- | ---: | ---: | ---: | ---: |")
                for slug in DASHBOARDS:
                    first, _, charts = load(analyst, slug)
                    later = [load(analyst, slug) for _ in range(REPEATS)]
                    drawn, data, _ = map(statistics.median, zip(*later, strict=True))
                    print(
                        f"| {slug} | {charts} | {first:.1f} | {drawn:.1f} | {data:.1f} |",
                        flush=True,
                    )
                    if pictures:
                        save_picture(analyst, slug, pictures)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", type=int, nargs="?", default=ROWS)
    parser.add_argument("--pictures", type=Path)
    main(**vars(parser.parse_args()))
