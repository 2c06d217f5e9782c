"""Which experiments a store holds."""

import polars as pl

from pqmeter_analysis.model.errors import UnknownExperimentError, listing
from pqmeter_analysis.model.experiment import ArmCount, Experiment
from pqmeter_store.engine import Engine
from pqmeter_store.record import FIELD_BY_NAME, FIELDS

_DIMENSIONS = [field.name for field in FIELDS if field.kind in ("text", "count", "flag")]


def list_experiments(engine: Engine, name: str | None = None) -> list[Experiment]:
    """All experiments, or the one that is named."""
    present = ", ".join(f"if(count({field}) > 0, '{field}', '')" for field in _DIMENSIONS)
    arms = engine.query(
        f"""
        SELECT experiment, arm, count() AS records, countIf(outcome != 'ok') AS failures,
            groupUniqArray(side) AS sides, groupUniqArray(origin) AS origins,
            min(ts) AS first, max(ts) AS last, [{present}] AS fields,
            groupUniqArrayArray(1000)(labels.keys) AS label_names
        FROM records FINAL {"" if name is None else "WHERE experiment = {name:String}"}
        GROUP BY experiment, arm ORDER BY experiment, arm
        """,
        {"name": name or ""},
    )
    if name is not None and arms.is_empty():
        raise unknown_experiment(engine, name)
    return [_experiment(rows) for rows in arms.partition_by("experiment")]


def unknown_experiment(engine: Engine, name: str) -> UnknownExperimentError:
    known = engine.query("SELECT DISTINCT experiment FROM records")["experiment"]
    return UnknownExperimentError(
        f'no experiment is named "{name}"; the store has: {listing(known)}'
    )


def _experiment(arms: pl.DataFrame) -> Experiment:
    def union(column: str) -> set[str]:
        return {item for items in arms[column].to_list() for item in items}

    labels = {f"labels.{name}" if name in FIELD_BY_NAME else name for name in union("label_names")}
    return Experiment(
        name=arms["experiment"][0],
        records=sum(arms["records"]),
        arms=tuple(ArmCount(**row) for row in arms["arm", "records", "failures"].to_dicts()),
        sides=tuple(sorted(union("sides"))),
        origins=tuple(sorted(union("origins"))),
        fields=tuple(sorted((union("fields") | labels) - {"", "v", "experiment"})),
        first=min(arms["first"].drop_nulls(), default=None),
        last=max(arms["last"].drop_nulls(), default=None),
    )
