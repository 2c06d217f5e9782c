from contextlib import closing

import click

from pqmeter.backend import store_option
from pqmeter_store.migrate import migrate, migrate_cluster
from pqmeter_store.retention import MAX_RETENTION_DAYS, retention_days, set_retention
from pqmeter_store.store import open_engine


@click.command("migrate")
@click.option(
    "--retention-days",
    "days",
    type=click.IntRange(0, MAX_RETENTION_DAYS),
    metavar="DAYS",
    help="From now on, delete records and dead letters this long after their arrival. "
    "0 keeps them for ever, as a new store does.",
)
@click.option(
    "--cluster",
    metavar="NAME",
    help="Spread the store over the shards of this cluster, from ClickHouse's remote_servers.",
)
@store_option
def command(days: int | None, cluster: str | None, store: str) -> None:
    """Bring a store's tables up to date, and set its retention. Safe to run again.

    \b
    Examples:
      pqmeter migrate --store http://pqmeter@localhost:8123/pqmeter --retention-days 90
      pqmeter migrate --store http://pqmeter@node-1:8123/pqmeter --cluster main
    """
    with closing(open_engine(store)) as engine:
        applied = migrate(engine) if cluster is None else migrate_cluster(engine, cluster)
        if days is not None:
            set_retention(engine, days=days or None)
        kept = retention_days(engine)
    click.echo(f"applied {', '.join(applied)}" if applied else "the store is up to date")
    click.echo(f"records are kept for {f'{kept} days' if kept else 'ever'}")
