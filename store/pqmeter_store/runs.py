"""The runs of an experiment."""

from dataclasses import dataclass
from datetime import datetime

from pqmeter_analysis.model.experiment import ArmCount
from pqmeter_store.engine import Engine
from pqmeter_store.experiments import unknown_experiment


@dataclass(frozen=True)
class Run:
    """`run` is null for the records that name none. The times are those of its connections."""

    run: str | None
    first: datetime | None
    last: datetime | None
    records: int
    failures: int
    arms: tuple[ArmCount, ...]


def list_runs(engine: Engine, experiment: str) -> list[Run]:
    """Every run, the earliest first."""
    rows = engine.query(
        """
        SELECT run, min(earliest) AS first, max(latest) AS last, sum(own) AS records,
            sum(failed) AS failures,
            arraySort(groupArray(CAST((arm, own, failed),
                'Tuple(arm String, records UInt64, failures UInt64)'))) AS arms
        FROM (
            SELECT run, arm, min(ts) AS earliest, max(ts) AS latest, count() AS own,
                countIf(outcome != 'ok') AS failed
            FROM records FINAL WHERE experiment = {name:String} GROUP BY run, arm
        )
        GROUP BY run ORDER BY first, run
        """,
        {"name": experiment},
    )
    if rows.is_empty():
        raise unknown_experiment(engine, experiment)
    return [
        Run(run, first, last, records, failures, tuple(ArmCount(**arm) for arm in arms))
        for run, first, last, records, failures, arms in rows.iter_rows()
    ]
