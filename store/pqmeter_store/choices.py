"""What a report on an experiment can be asked: its arms, metrics, and the values of its fields."""

from collections.abc import Mapping
from dataclasses import dataclass

from pqmeter_analysis.model.terms import MAX_SEGMENTS
from pqmeter_store.engine import Engine
from pqmeter_store.experiments import label_name, unknown_experiment
from pqmeter_store.record import METRICS

MOST_VALUES = 200

# Who connected to what comes first, and then how.
_FIELDS = """
    os device country asn vantage target target_address client run ip_version transport
    tls_version resumed hello_retry negotiated_group signature cipher arch kem_path body_bytes
"""
# A larger experiment is read from its sample, which then has thousands of records.
_MOST_READ = 100_000


@dataclass(frozen=True, kw_only=True)
class Choices:
    """`values` has the commonest of each field or label that has several, the missing one as
    `null`. `splits` names those that are few enough to segment by.
    """

    experiment: str
    is_simulated: bool
    sides: tuple[str, ...]
    arms: tuple[str, ...]
    metrics: tuple[str, ...]
    values: Mapping[str, tuple[str, ...]]
    splits: tuple[str, ...]


def read_choices(engine: Engine, experiment: str, *, side: str | None = None) -> Choices:
    """Of one side, or else of the client's where there are both."""
    own, given = "experiment = {name:String}", {"name": experiment}
    sides = dict(
        engine.query(
            f"SELECT side, count() FROM records WHERE {own} GROUP BY side ORDER BY side", given
        ).iter_rows()
    )
    if not sides:
        raise unknown_experiment(engine, experiment)
    side = side if side in sides else next(iter(sides))
    table = "samples" if sides[side] > _MOST_READ else "records"
    source = f"{table} WHERE {own} AND side = '{side}'"
    fields = {name: name for name in _FIELDS.split()} | {"transport": "ifNull(transport, 'tcp')"}
    columns = [
        f"CAST((topK({MOST_VALUES})({value}), uniq({value}), count({value})), "
        f"'Tuple(top Array(String), distinct UInt64, present UInt64)') AS of_{name}"
        for name, value in fields.items()
    ]
    columns += [f"count({metric}_us) AS has_{metric}" for metric in METRICS]
    found = engine.query(
        f"SELECT count() AS size, countIf(origin = 'simulated') AS simulated, "
        f"topK({MOST_VALUES})(arm) AS arms, {', '.join(columns)} FROM {source}",
        given,
    ).row(0, named=True)
    labels = engine.query(
        f"SELECT name, topK({MOST_VALUES})(text) AS top, uniq(text) AS distinct, "
        f"count() AS present FROM (SELECT labels FROM {source}) "
        "ARRAY JOIN labels.keys AS name, labels.values AS text "
        f"GROUP BY name ORDER BY present DESC, name LIMIT {MOST_VALUES}",
        given,
    )
    counts = {name: found[f"of_{name}"] for name in fields}
    counts |= {label_name(row["name"]): row for row in labels.iter_rows(named=True)}
    values, splits = {}, []
    for name, each in counts.items():
        missing = ["null"] * (each["present"] < found["size"])
        if (distinct := each["distinct"] + len(missing)) > 1:
            values[name] = (*sorted(each["top"], key=_in_natural_order), *missing)
            splits += [name] * (distinct <= MAX_SEGMENTS)
    return Choices(
        experiment=experiment,
        is_simulated=bool(found["simulated"]),
        sides=tuple(sides),
        arms=tuple(sorted(found["arms"])),
        metrics=tuple(metric for metric in METRICS if found[f"has_{metric}"]),
        values=values,
        splits=tuple(splits),
    )


def _in_natural_order(value: str) -> tuple[int, str]:
    return (len(value) if value.isdigit() else 0), value.lower()
