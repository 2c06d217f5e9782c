"""Whether the store holds something already."""

from pqmeter_store.engine import Engine


def holds(engine: Engine, experiment: str, record_id: str | None = None) -> bool:
    """Whether the experiment has the record with this id or, without an id, any record."""
    wanted = "AND toUInt128(id) = toUInt128(toUUID({id:String}))" if record_id else ""
    found = engine.query(
        f"SELECT 1 FROM records WHERE experiment = {{experiment:String}} {wanted} LIMIT 1",
        {"experiment": experiment, "id": record_id or ""},
    )
    return found.height > 0
