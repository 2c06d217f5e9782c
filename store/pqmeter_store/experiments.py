"""Which experiments a store holds."""

from collections.abc import Iterable

import polars as pl

from pqmeter_analysis.model.errors import UnknownExperimentError, listing
from pqmeter_analysis.model.experiment import ArmCount, Experiment
from pqmeter_store.engine import Engine, Parameters
from pqmeter_store.record import FIELD_BY_NAME, FIELDS

_DIMENSIONS = [
    field.name
    for field in FIELDS
    if field.kind in ("text", "count", "flag") and field.name not in ("v", "experiment")
]


def list_experiments(
    engine: Engine, name: str | None = None, *, with_fields: bool = True
) -> list[Experiment]:
    """All experiments, or the one that is named. Finding their fields reads most columns."""
    where = "" if name is None else "WHERE experiment = {name:String}"
    given = {"name": name or ""}
    # The column `setup` holds the side, the arm and the origin, and is quicker to group by.
    parts = engine.query(
        f"""
        SELECT * EXCEPT setup, JSONExtractString(setup, 1) AS side,
            JSONExtractString(setup, 2) AS arm, nullIf(JSONExtractString(setup, 4), '') AS origin
        FROM (
            SELECT experiment, setup, count() AS records, countIf(outcome != 'ok') AS failures,
                min(ts) AS first, max(ts) AS last
            FROM records FINAL {where} GROUP BY ALL
        ) ORDER BY experiment, arm
        """,
        given,
    )
    if name is not None and parts.is_empty():
        raise unknown_experiment(engine, name)
    fields = _fields(engine, where, given) if with_fields else {}
    return [
        _experiment(rows, fields.get(rows["experiment"][0], ()))
        for rows in parts.partition_by("experiment")
    ]


def label_name(key: str) -> str:
    """What `--by` and `--where` call a label."""
    return f"labels.{key}" if key in FIELD_BY_NAME or key.startswith("labels.") else key


def require_experiment(engine: Engine, name: str) -> None:
    found = "SELECT 1 FROM records WHERE experiment = {name:String} LIMIT 1"
    if engine.query(found, {"name": name}).is_empty():
        raise unknown_experiment(engine, name)


def unknown_experiment(engine: Engine, name: str) -> UnknownExperimentError:
    known = engine.query("SELECT DISTINCT experiment FROM records")["experiment"]
    return UnknownExperimentError(
        f'no experiment is named "{name}"; the store has: {listing(known)}'
    )


def _fields(engine: Engine, where: str, given: Parameters) -> dict[str, set[str]]:
    """Copies of a record have the same fields, so this needs no FINAL."""
    present = ", ".join(f"if(count({field}) > 0, '{field}', '')" for field in _DIMENSIONS)
    rows = engine.query(
        f"SELECT experiment, [{present}], groupUniqArrayArray(1000)(labels.keys) "
        f"FROM records {where} GROUP BY experiment",
        given,
    )
    return {name: {*fields, *map(label_name, keys)} - {""} for name, fields, keys in rows.rows()}


def _experiment(parts: pl.DataFrame, fields: Iterable[str]) -> Experiment:
    arms = parts.group_by("arm", maintain_order=True).agg(pl.sum("records", "failures"))
    return Experiment(
        name=parts["experiment"][0],
        records=sum(arms["records"]),
        arms=tuple(ArmCount(**row) for row in arms.to_dicts()),
        sides=tuple(sorted({*parts["side"]})),
        origins=tuple(sorted({*parts["origin"].drop_nulls()})),
        fields=tuple(sorted(fields)),
        first=min(parts["first"].drop_nulls(), default=None),
        last=max(parts["last"].drop_nulls(), default=None),
    )
