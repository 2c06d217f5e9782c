from pathlib import Path

import click
from prometheus_client import start_http_server

from pqmeter.backend import own_store, store_option
from pqmeter.service import kafka_options, log_to_stderr, on_stop_signal, subscription
from pqmeter_ingest.kafka.consumer import Worker


@click.command("ingest")
@kafka_options(required=True)
@click.option(
    "--metrics-port",
    type=click.IntRange(1, 65535),
    metavar="PORT",
    help="Serve Prometheus metrics on this loopback port.",
)
@store_option
def command(
    kafka: str, kafka_config: Path | None, group: str, metrics_port: int | None, store: str
) -> None:
    """Store records from Kafka until stopped. Several workers can share a ClickHouse server.

    To feed an embedded store and read it at the same time, use `pqmeter serve --kafka`.

    \b
    Example:
      pqmeter ingest --kafka localhost:9092 --store http://pqmeter@localhost:8123/pqmeter
    """
    topic = subscription(kafka, kafka_config, group)
    log_to_stderr()
    with own_store(store) as opened:
        if metrics_port:
            start_http_server(metrics_port, "127.0.0.1")
        worker = Worker(opened, topic)
        on_stop_signal(worker.stop)
        worker.run()
