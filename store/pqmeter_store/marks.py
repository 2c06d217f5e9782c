"""Tells whether any record has come or gone, without reading one."""

from pqmeter_store.engine import Engine
from pqmeter_store.nodes import on_each_shard
from pqmeter_store.tables import read_tables

PARTITION = "cityHash64(experiment) % 16"


def partition_marks(engine: Engine) -> dict[int, int]:
    """For each partition of `records`, a number that any insert, merge or deletion changes."""
    tables = read_tables(engine)
    parts = on_each_shard("system.parts", tables.cluster)
    rows = engine.query(
        "SELECT toUInt8(partition), sum(cityHash64(name, hash_of_all_files, modification_time)) "
        f"FROM {parts} WHERE active AND database = currentDatabase() "
        f"AND table = '{tables.holding('records')}' GROUP BY partition"
    )
    return dict(rows.iter_rows())
