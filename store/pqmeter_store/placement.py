"""Refuses to write to a cluster whose shards have changed.

Copies of a record collapse only within a shard. With one shard more, fewer or in another place,
a record that is delivered again would go to another shard than its first copy, and count twice.
"""

from pqmeter_store.engine import Engine, StoreError
from pqmeter_store.nodes import shard_of_each_slot
from pqmeter_store.tables import local_name, read_tables


class ChangedClusterError(StoreError):
    def __init__(self, cluster: str) -> None:
        super().__init__(
            f'the shards of the cluster "{cluster}" have changed since its first record was '
            "stored, so a record that is delivered again would count twice. Put remote_servers "
            "back as it was. To grow, list the new shards under another cluster name, run "
            "`pqmeter migrate --cluster` on a new database, and move each experiment with "
            "`pqmeter export` and `pqmeter import`"
        )


def require_unchanged_node(engine: Engine, cluster: str) -> None:
    """Asks this node alone, so it works while a new one has no tables."""
    if local_name("shards") in read_tables(engine).engines:
        slots = shard_of_each_slot(engine, cluster)
        own = engine.query(f"SELECT slot, shard, slots FROM {local_name('shards')}")
        if any(count != len(slots) or slots[slot] != shard for slot, shard, count in own.rows()):
            raise ChangedClusterError(cluster)


def require_unchanged_cluster(engine: Engine, cluster: str) -> int:
    """Asks every shard. Returns how many slots have been written down."""
    require_unchanged_node(engine, cluster)
    slots = shard_of_each_slot(engine, cluster)
    found = engine.query("SELECT DISTINCT slot, shard, slots, _shard_num AS here FROM shards")
    if any(count != len(slots) or shard != here for _, shard, count, here in found.rows()):
        raise ChangedClusterError(cluster)
    return found.height


def pin_shards(engine: Engine) -> None:
    """The first call writes a cluster's shards down, and later ones compare."""
    if (cluster := read_tables(engine).cluster) is None:
        return
    slots = shard_of_each_slot(engine, cluster)
    if require_unchanged_cluster(engine, cluster) < len(slots):
        rows = ", ".join(str((slot, shard, len(slots))) for slot, shard in enumerate(slots))
        engine.execute(f"INSERT INTO shards VALUES {rows}")
