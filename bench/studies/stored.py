"""A study's stored records. Each part is read from its latest run, so parts can be repeated."""

import argparse
import json
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import pqmeter
from pqmeter.backend import connect, default_store
from pqmeter_analysis.model.report import Arm, Comparison, Difference, Percentile, Report, Segment


@dataclass(frozen=True)
class StoredPart:
    store: str
    experiment: str
    name: str
    records: list[dict]

    def report(self, *by: str, where: Mapping[str, object] | None = None, **options) -> Report:
        filters = {"run": self.records[0]["run"], "part": self.name, **(where or {})}
        return pqmeter.report(self.experiment, store=self.store, by=by, where=filters, **options)


def regenerate(description: str, writers: Mapping[tuple[str, ...], Callable[..., None]]) -> None:
    """Calls each writer with the parts that its key names, as EXPERIMENT/PART, if stored."""
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--store", default=default_store(), help="as for pqmeter")
    store = parser.parse_args().store
    parts = _latest_parts(store, {name.split("/")[0] for names in writers for name in names})
    if not parts:
        sys.exit(f"{store} holds nothing of this study; run its `pqmeter lab` command first")
    for names, write in writers.items():
        if missing := [name for name in names if name not in parts]:
            print(f"{write.__name__}: left as it is, for want of {', '.join(missing)}")
        else:
            write(*(parts[name] for name in names))
            print(f"{write.__name__}: written")


def _latest_parts(store: str, experiments: set[str]) -> dict[str, StoredPart]:
    parts = {}
    with connect(store) as backend:
        for experiment in experiments & {each.name for each in backend.experiments()}:
            lines = b"".join(backend.export(experiment, "jsonl")).splitlines()
            records = sorted(map(json.loads, lines), key=lambda record: record["ts"])
            for name, run in {r["labels"]["part"]: r["run"] for r in records}.items():
                own = [r for r in records if (r["labels"]["part"], r["run"]) == (name, run)]
                parts[f"{experiment}/{name}"] = StoredPart(store, experiment, name, own)
    return parts


def segment(report: Report, *values: object) -> Segment:
    """The segment with these values of the fields that it is by. With none, everything."""
    wanted = dict(zip(report.method.by, map(str, values), strict=False))
    return next(each for each in report.segments if each.segment == wanted)


def arm_of(where: Segment, arm: str) -> Arm:
    return next(each for each in where.arms if each.arm == arm)


def comparison_of(where: Segment, arm: str) -> Comparison:
    return next(each for each in where.comparisons if each.arm == arm)


def percentile(where: Segment, arm: str, p: float = 50) -> Percentile:
    return next(each for each in arm_of(where, arm).percentiles if each.p == p)


def difference(where: Segment, arm: str, p: float = 50) -> Difference:
    return next(each for each in comparison_of(where, arm).differences if each.p == p)


def in_percent(report: Report, where: Segment, arm: str, p: float = 50) -> list[float]:
    """A difference and its limits, as percentages of the baseline's value."""
    added, base = difference(where, arm, p), percentile(where, report.baseline, p).value
    return [100 * value / base for value in (added.value, added.low, added.high)]
