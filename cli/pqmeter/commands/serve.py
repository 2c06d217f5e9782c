import os
import secrets
import socket
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import click
import uvicorn

from pqmeter.backend import announced, own_store, store_option
from pqmeter.help_groups import grouped
from pqmeter.service import kafka_options, log_to_stderr, on_stop_signal, subscription
from pqmeter_analysis.model.budget import DEFAULT_BUDGET, Budget
from pqmeter_analysis.model.quantities import seconds
from pqmeter_api.access import is_loopback
from pqmeter_api.app import create_app
from pqmeter_api.settings import Settings
from pqmeter_api.tokens import ADMIN_VARIABLE, READ_VARIABLE, WRITE_VARIABLE, tokens_in
from pqmeter_deploy.sql_interface import PASSWORD_VARIABLE, serving_sql
from pqmeter_ingest.kafka.consumer import Worker
from pqmeter_reports.publish.live import LiveResults
from pqmeter_reports.publish.publisher import DEFAULT_AT_MOST, DEFAULT_REST_S, Publisher
from pqmeter_store.embedded import EmbeddedEngine
from pqmeter_store.server import is_url

_SHUTDOWN_S = 20
_MOST_WINDOW_S = 366 * 86400
_WILDCARDS = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def _settings(host: str, budget: str, owners_token: str) -> Settings:
    read, write = tokens_in(READ_VARIABLE), tokens_in(WRITE_VARIABLE)
    if not is_loopback(host) and not (read and write and set(read).isdisjoint(write)):
        raise click.UsageError(
            f"listening on {host} needs two different tokens, in {READ_VARIABLE} and "
            f"{WRITE_VARIABLE}; make each with: openssl rand -hex 24"
        )
    if not set(admin := tokens_in(ADMIN_VARIABLE)).isdisjoint(read + write):
        raise click.UsageError(
            f"{ADMIN_VARIABLE} must differ from the other tokens, or every probe or reader could "
            "delete; make one with: openssl rand -hex 24"
        )
    return Settings(
        budget=str(Budget.parse(budget)),
        read_tokens=read,
        write_tokens=write,
        admin_tokens=(*admin, owners_token),
        loopback_names_only=True,
    )


def _window_s(context: click.Context, option: click.Parameter, text: str) -> float:
    try:
        window_s = seconds(text)
    except ValueError as error:
        raise click.BadParameter("must be a time such as 90s, 15m, 1h or 7d") from error
    if window_s and not 1 <= window_s <= _MOST_WINDOW_S:
        raise click.BadParameter("must be from 1s to 366d, or 0 for no results in /metrics")
    return window_s


def _sql_password(store: str) -> str:
    if is_url(store):
        raise click.UsageError(
            "--sql-port is for an embedded store; connect Superset to the ClickHouse server "
            "itself, as docs/dashboards.md shows"
        )
    if not (password := os.environ.get(PASSWORD_VARIABLE)):
        raise click.UsageError(
            f"--sql-port needs a password in {PASSWORD_VARIABLE}; "
            "make one with: openssl rand -hex 24"
        )
    return password


def _listen(host: str, port: int, *, flags: str = "--host or --port") -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno and error.errno > 0 else error
        raise click.ClickException(
            f"cannot listen on {host} port {port} ({reason}); choose another {flags}"
        ) from error
    # Connections inherit this. Without it, a reply's body waits for the ACK of its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _url(listener: socket.socket) -> str:
    address, port = listener.getsockname()[:2]
    address = _WILDCARDS.get(address, address)
    return f"http://[{address}]:{port}" if ":" in address else f"http://{address}:{port}"


@contextmanager
def _consuming(worker: Worker, *, when_ended: Callable[[], None]) -> Iterator[None]:
    """A server that answered while nothing was stored would hide the fault, so both end as one."""
    with ThreadPoolExecutor(1, "consumer") as thread:
        running = thread.submit(worker.run)
        running.add_done_callback(lambda _: when_ended())
        try:
            yield
        finally:
            worker.stop()
        running.result()


@click.command(
    "serve",
    cls=grouped(
        {
            "Serving": "--port --host --store --budget",
            "Records from Kafka": "--kafka --kafka-config --group",
            "Results for dashboards and Prometheus": "--refresh --window --at-most --sql-port",
        }
    ),
)
@click.option(
    "--host",
    default="127.0.0.1",
    show_default=True,
    help=f"Any but loopback needs ${READ_VARIABLE} and ${WRITE_VARIABLE}.",
)
@click.option(
    "--port",
    default=8000,
    type=click.IntRange(0, 65535),
    show_default=True,
    metavar="PORT",
    help="0 takes a free one.",
)
@click.option("--budget", default=DEFAULT_BUDGET, show_default=True, help="The default budget.")
@click.option(
    "--refresh",
    default=DEFAULT_REST_S,
    type=click.IntRange(0, 86400),
    show_default=True,
    metavar="SECONDS",
    help="The least rest between refreshes of the result tables. 0 publishes nothing.",
)
@click.option(
    "--at-most",
    default=DEFAULT_AT_MOST,
    type=click.IntRange(0, 10**12),
    show_default=True,
    metavar="N",
    help="Publish a larger experiment from a fixed sample of about N records. 0 never samples.",
)
@click.option(
    "--window",
    "window_s",
    default="1h",
    callback=_window_s,
    show_default=True,
    metavar="TIME",
    help="The results in /metrics are of the connections in this trailing time. 0 gives none.",
)
@click.option(
    "--sql-port",
    type=click.IntRange(1, 65535),
    help=f"Let Superset read the result tables on this loopback port, with ${PASSWORD_VARIABLE}.",
)
@kafka_options(required=False)
@store_option
def command(
    host: str,
    port: int,
    budget: str,
    refresh: int,
    at_most: int,
    window_s: float,
    sql_port: int | None,
    kafka: str | None,
    kafka_config: Path | None,
    group: str,
    store: str,
) -> None:
    """Serve the pages and the REST API, and publish results for dashboards.

    While it runs, other commands on the same store go through it.

    \b
    Examples:
      pqmeter serve --port 8000
      pqmeter serve --kafka localhost:9092
    """
    owners_token = secrets.token_hex(24)
    settings = _settings(host, budget, owners_token)
    topic = subscription(kafka, kafka_config, group) if kafka else None
    sql_password = _sql_password(store) if sql_port else ""
    log_to_stderr()
    with _listen(host, port) as listener, own_store(store) as opened, ExitStack() as extras:
        # No access log, since it would hold clients' addresses.
        config = uvicorn.Config(
            create_app(opened, settings),
            log_level="warning",
            access_log=False,
            timeout_graceful_shutdown=_SHUTDOWN_S,
        )
        server = uvicorn.Server(config)

        def stop() -> None:
            server.should_exit = True

        on_stop_signal(stop)
        if isinstance(opened.engine, EmbeddedEngine):
            opened.engine.warm_up()
        if sql_port and isinstance(opened.engine, EmbeddedEngine):
            sql_listener = extras.enter_context(_listen("127.0.0.1", sql_port, flags="--sql-port"))
            extras.enter_context(serving_sql(opened.engine, sql_listener, sql_password))
        if refresh:
            publisher = Publisher(opened.engine, budget=settings.budget, at_most=at_most)
            extras.enter_context(publisher.running(least_rest_s=refresh))
        if window_s:
            live = LiveResults(
                opened.engine, window_s=window_s, budget=settings.budget, at_most=at_most
            )
            extras.enter_context(live.running(least_rest_s=refresh or DEFAULT_REST_S))
        if topic:
            extras.enter_context(_consuming(Worker(opened, topic), when_ended=stop))
        extras.enter_context(announced(store, _url(listener), owners_token))
        click.echo(f"serving on {_url(listener)}", err=True)
        server.run([listener])
