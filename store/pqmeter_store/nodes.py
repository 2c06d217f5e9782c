"""Reaches each node of a cluster, for the statements that a Distributed table does not pass on.

ON CLUSTER would need a Keeper. Instead the nodes are asked for their HTTP ports, and each gets
the statement itself, from the same user.
"""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

from pqmeter_analysis.model.errors import listing
from pqmeter_store.engine import Engine, StoreError
from pqmeter_store.server import ServerEngine
from pqmeter_store.tables import read_tables

_IDENTITY = "toString((hostName(), tcpPort(), serverUUID()))"


def _quoted(text: str) -> str:
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"


def _entries(cluster: str) -> str:
    """What follows FROM. A Distributed table may name its cluster by a macro, as in {cluster}."""
    is_macro = cluster.startswith("{") and cluster.endswith("}")
    name = f"getMacro({_quoted(cluster[1:-1])})" if is_macro else _quoted(cluster)
    return f"system.clusters WHERE cluster = {name}"


def require_cluster(engine: Engine, cluster: str) -> None:
    """Raises unless this is a server that knows the cluster."""
    if not isinstance(engine, ServerEngine):
        raise StoreError("an embedded store cannot be a cluster; give --store the URL of a node")
    if not engine.query(f"SELECT count() FROM {_entries(cluster)}").item():
        known = engine.query("SELECT DISTINCT cluster FROM system.clusters")["cluster"]
        raise StoreError(
            f'ClickHouse at {engine.address} has no cluster named "{cluster}"; add it to '
            f"remote_servers in the configuration of every node. It has: {listing(known)}"
        )


def replica_place(engine: Engine, cluster: str) -> tuple[int, int] | None:
    """This node's shard and replica numbers, or None where no shard has a second replica."""
    entries = engine.query(f"SELECT shard_num, replica_num, is_local FROM {_entries(cluster)}")
    if entries["shard_num"].is_unique().all():
        return None
    own = entries.filter(is_local=1)
    if own.height != 1:
        raise StoreError(
            f'this node is listed {own.height} times in the cluster "{cluster}", so its place '
            "among the replicas is unclear; list it once in remote_servers"
        )
    return own["shard_num"].item(), own["replica_num"].item()


def shard_of_each_slot(engine: Engine, cluster: str) -> list[int]:
    """A row's sharding key, modulo the length of this list, picks its shard from the list."""
    shards = engine.query(
        f"SELECT DISTINCT shard_num, shard_weight FROM {_entries(cluster)} ORDER BY shard_num"
    )
    return [shard for shard, weight in shards.iter_rows() for _ in range(weight)]


def on_each_shard(table: str, cluster: str | None) -> str:
    """What follows FROM, to read a table that has no Distributed one over it."""
    return table if cluster is None else f"cluster({_quoted(cluster)}, {table})"


def distributed_engine(cluster: str, local: str, key: str) -> str:
    return f"Distributed({_quoted(cluster)}, currentDatabase(), {local}, {key})"


@contextmanager
def other_nodes(engine: Engine, cluster: str) -> Iterator[list[Engine]]:
    """A connection to every node but this one. If any is away, it raises and gives none."""
    if not isinstance(engine, ServerEngine):
        raise StoreError("a cluster's store must be opened by the URL of one of its nodes")
    own = engine.query(f"SELECT {_IDENTITY}").item()
    nodes = engine.query(f"""
        SELECT * FROM clusterAllReplicas({_quoted(cluster)}, view(
            SELECT {_IDENTITY} AS identity, getServerPort('{engine.scheme}_port') AS port,
                (SELECT if(count() > 0, any(host_name), FQDN())
                FROM {_entries(cluster)} AND is_local) AS host))""")
    with ExitStack() as connections:
        others: list[Engine] = []
        for identity, port, host in nodes.unique(maintain_order=True).iter_rows():
            if identity == own:
                continue
            try:
                node = connections.enter_context(closing(engine.at(host, port)))
                if node.query(f"SELECT {_IDENTITY}").item() != identity:
                    raise StoreError(f"another server answers at {node.address}")
            except StoreError as error:
                raise StoreError(
                    f'this needs every node of the cluster "{cluster}"; run it where {host} port '
                    f"{port} can be reached, with a user and a database that all nodes have. "
                    f"The cause: {error}"
                ) from error
            others.append(node)
        yield others


@contextmanager
def every_node(engine: Engine) -> Iterator[list[Engine]]:
    """All servers that hold a part of the store. Without a cluster, that is just this one."""
    if (cluster := read_tables(engine).cluster) is None:
        yield [engine]
        return
    with other_nodes(engine, cluster) as others:
        yield [*others, engine]
