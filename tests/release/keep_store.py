"""Writes a small store of this version to stores/, for every later release to open."""

import json
import tarfile
import tempfile
from importlib.metadata import version
from pathlib import Path

from pqmeter.backend_local import LocalBackend
from pqmeter_analysis.model.options import ReportOptions
from pqmeter_lab.simulated_fleet import Fleet
from pqmeter_store.store import open_store

# Intervals rest on NumPy's random streams, which may change, and sentences may be reworded.
_ESTIMATES = {"__all__": {"p", "value", "status"}}
FIGURES = {
    "segment": True,
    "resampling": True,
    "arms": {
        "__all__": {
            **dict.fromkeys(("arm", "connections", "failures", "clients", "bytes", "kem"), True),
            "percentiles": _ESTIMATES,
        }
    },
}


def estimates(report):
    """Each figure, with its interval."""
    for segment in report.segments:
        yield from (
            (each.value, each.bootstrap) for arm in segment.arms for each in arm.percentiles
        )
        for own in segment.comparisons:
            yield from ((each.value, each) for each in (*own.differences, own.failure_difference))


def _anonymous(member):
    return member.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with open_store(folder / "store") as store:
            fleet = Fleet(connections=600, clients=60, experiment="kept", failure_rate=0.01)
            store.insert(next(fleet.batches()))
            backend = LocalBackend(store)
            backend.store_lines(b"oops\n", source="kept")
            (folder / "records.jsonl").write_bytes(b"".join(backend.export("kept", "jsonl")))
            report = backend.report("kept", ReportOptions(by=("ip_version",)))
        figures = [each.model_dump(mode="json", include=FIGURES) for each in report.segments]
        (folder / "figures.json").write_text(json.dumps(figures))
        archive = Path(__file__).parent / "stores" / f"{version('pqmeter')}.tar.gz"
        kept = archive.with_name(f"{version('pqmeter')}-intervals.json")
        kept.write_text(f"{json.dumps([[each.low, each.high] for _, each in estimates(report)])}\n")
        with tarfile.open(archive, "x:gz") as packed:
            packed.add(folder, ".", filter=_anonymous)
