"""Removes an experiment, or one of its runs, from every table on every node."""

from collections.abc import Sequence
from dataclasses import dataclass

from pqmeter_analysis.model.errors import UnknownExperimentError, listing
from pqmeter_store.engine import Engine
from pqmeter_store.nodes import every_node
from pqmeter_store.runs import Run, list_runs
from pqmeter_store.tables import read_tables


@dataclass(frozen=True)
class Deleted:
    """How many records were removed. `run` is null where that was the whole experiment."""

    experiment: str
    run: str | None
    records: int


def records_to_delete(runs: Sequence[Run], experiment: str, run: str | None) -> int:
    """How many records the experiment, or this run of it, has. An unknown run is refused."""
    chosen = [each for each in runs if run in (None, each.run)]
    if not chosen:
        known = listing(each.run for each in runs if each.run is not None) or "none with a name"
        raise UnknownExperimentError(f'{experiment} has no run "{run}"; it has: {known}')
    return sum(each.records for each in chosen)


def delete_records(engine: Engine, experiment: str, *, run: str | None = None) -> Deleted:
    """Also removes their samples, and the experiment's results until they are published again."""
    count = records_to_delete(list_runs(engine, experiment), experiment, run)
    with every_node(engine) as nodes:
        # The records go last: while any is left, a deletion that was cut short can be repeated.
        _delete(nodes, "results", experiment, None)
        _delete(nodes, "samples", experiment, run)
        _delete(nodes, "records", experiment, run)
        # A refresh may have ended meanwhile.
        _delete(nodes, "results", experiment, None)
    return Deleted(experiment, run, count)


def drop_results(engine: Engine, experiment: str) -> None:
    with every_node(engine) as nodes:
        _delete(nodes, "results", experiment, None)


def _delete(nodes: Sequence[Engine], table: str, experiment: str, run: str | None) -> None:
    of_run = "" if run is None else " AND ifNull(run = {run:String}, 0)"
    for node in nodes:
        # A mutation takes the rows off the disk, where DELETE FROM would only hide them.
        node.execute(
            f"ALTER TABLE {read_tables(node).holding(table)} "
            f"DELETE WHERE experiment = {{name:String}}{of_run} SETTINGS mutations_sync = 2",
            {"name": experiment, "run": run or ""},
        )
