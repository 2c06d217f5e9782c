import os
import secrets
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import click

from pqmeter.backend import data_directory, store_option
from pqmeter.help_groups import grouped
from pqmeter.service import on_stop_signal
from pqmeter_analysis.model.budget import DEFAULT_BUDGET, Budget
from pqmeter_deploy.kafka import free_port
from pqmeter_deploy.sql_interface import PASSWORD_VARIABLE, USER
from pqmeter_deploy.stack import PARTS, Stack, StackSettings, parts_to_start
from pqmeter_deploy.superset import Connection
from pqmeter_store.server import is_url

_PORT = click.IntRange(1, 65535)


def _interrupt_once() -> None:
    # A second Ctrl-C would cut the stopping short, and leave programs running.
    on_stop_signal(lambda: None)
    raise KeyboardInterrupt


def _dashboard_connection(store: str) -> Connection:
    """A server has a read-only user for Superset. For an embedded store, the API acts as one."""
    password = os.environ.get(PASSWORD_VARIABLE)
    if not is_url(store):
        port = free_port()
        url = f"http://{USER}@127.0.0.1:{port}/default"
        return Connection(url=url, password=password or secrets.token_hex(24), sql_port=port)
    if not password:
        raise click.UsageError(
            f"Superset reads a ClickHouse server as the read-only user {USER}; create it as "
            f"docs/dashboards.md shows and put its password in {PASSWORD_VARIABLE}, "
            "or leave Superset out: pqmeter up kafka api probes"
        )
    parts = urlsplit(store)
    url = parts._replace(netloc=f"{USER}@{parts.netloc.rpartition('@')[2]}").geturl()
    return Connection(url=url, password=password)


@click.command(
    "up",
    cls=grouped({"Options": "--store --budget", "Ports": "--port --kafka-port --superset-port"}),
)
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
@click.option("--port", default=8000, type=_PORT, show_default=True, help="The API's port.")
@click.option(
    "--kafka-port", default=9092, type=_PORT, show_default=True, help="The broker's port."
)
@click.option(
    "--superset-port", default=8088, type=_PORT, show_default=True, help="The dashboards' port."
)
@click.option("--budget", default=DEFAULT_BUDGET, show_default=True, help="What an arm may cost.")
@store_option
def command(
    parts: tuple[str, ...], port: int, kafka_port: int, superset_port: int, budget: str, store: str
) -> None:
    """Run the local stack, or some parts of it, until Ctrl-C. Other commands work meanwhile.

    Kafka needs Java 17 and, the first time, Maven. Superset is installed in the user's cache the
    first time. Their data is kept beside the store.

    \b
    Examples:
      pqmeter up
      pqmeter up superset
      pqmeter up kafka api
    """
    beside = data_directory() / "server" if is_url(store) else Path(store).expanduser().resolve()
    chosen = parts_to_start(parts)
    settings = StackSettings(
        store=store,
        directory=Path(f"{beside}.stack"),
        budget=str(Budget.parse(budget)),
        api_port=port,
        kafka_port=kafka_port,
        superset_port=superset_port,
        dashboards=_dashboard_connection(store) if "superset" in chosen else None,
    )
    on_stop_signal(_interrupt_once)
    with suppress(KeyboardInterrupt), Stack(settings) as stack:
        for part in chosen:
            click.echo(f"starting {part}", err=True)
            click.echo(f"{part:<9}{stack.start(part)}")
        click.echo("ready; Ctrl-C stops it all", err=True)
        stack.supervise()
