"""Removes an experiment, or one of its runs or imports, from every table on every node."""

from collections.abc import Sequence
from dataclasses import dataclass

from pqmeter_analysis.model.errors import UnknownExperimentError, listing
from pqmeter_store import journal
from pqmeter_store.engine import Engine, Parameters
from pqmeter_store.imports import IMPORT_NAME, IS_FROM_A_TABLE
from pqmeter_store.nodes import every_node
from pqmeter_store.runs import Run, list_runs
from pqmeter_store.tables import read_tables

_OF_EXPERIMENT = "experiment = {experiment:String}"


@dataclass(frozen=True)
class Deleted:
    """How many records were removed. `run` is null unless they were one run's."""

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


def _condition(work: journal.Work) -> str:
    conditions = [_OF_EXPERIMENT]
    if "run" in work:
        conditions.append("ifNull(run = {run:String}, 0)")
    if "imported" in work:
        conditions.append(f"{IS_FROM_A_TABLE} AND {IMPORT_NAME} = {{imported:String}}")
    return " AND ".join(conditions)


def delete_records(
    engine: Engine, experiment: str, *, run: str | None = None, imported: str | None = None
) -> Deleted:
    """Also removes their samples, and the experiment's results until they are published again."""
    records_to_delete(list_runs(engine, experiment), experiment, run)
    named = {"kind": "deletion", "experiment": experiment, "run": run, "imported": imported}
    work: dict[str, str | int] = {name: text for name, text in named.items() if text is not None}
    chosen = f"WHERE {_condition(work)}"
    count = engine.query(f"SELECT count() FROM records FINAL {chosen}", work).item()
    if not count:
        raise UnknownExperimentError(f'{experiment} has no import "{imported}"')
    # Whoever repeats this late must not take the records that have come since.
    newest = f"SELECT toUnixTimestamp64Micro(max(stored_at)) FROM records {chosen}"
    work["newest_us"] = engine.query(newest, work).item()
    with every_node(engine) as nodes:
        # This deletes nothing. It fails for a user who may not delete, before that is promised.
        _delete(nodes, "results", _OF_EXPERIMENT, {"experiment": ""})
        journal.commit(engine, work, lambda: _delete_everywhere(nodes, work))
    return Deleted(experiment, run, count)


def carry_out_deletion(engine: Engine, work: journal.Work) -> None:
    with every_node(engine) as nodes:
        _delete_everywhere(nodes, work)


def drop_results(engine: Engine, experiment: str) -> None:
    with every_node(engine) as nodes:
        _delete(nodes, "results", _OF_EXPERIMENT, {"experiment": experiment})


def _delete_everywhere(nodes: Sequence[Engine], work: journal.Work) -> None:
    chosen = f"{_condition(work)} AND toUnixTimestamp64Micro(stored_at) <= {{newest_us:Int64}}"
    _delete(nodes, "records", chosen, work)
    _delete(nodes, "samples", chosen, work)
    _delete(nodes, "results", _OF_EXPERIMENT, work)


def _delete(nodes: Sequence[Engine], table: str, condition: str, values: Parameters) -> None:
    for node in nodes:
        # A mutation takes the rows off the disk, where DELETE FROM would only hide them.
        node.execute(
            f"ALTER TABLE {read_tables(node).holding(table)} "
            f"DELETE WHERE {condition} SETTINGS mutations_sync = 2",
            values,
        )
