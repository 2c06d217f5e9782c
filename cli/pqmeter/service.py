"""What the commands that run until stopped have in common: Kafka's flags, logs and signals."""

import logging
import signal
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import click

from pqmeter_ingest.kafka.subscription import (
    DEFAULT_GROUP,
    DEFAULT_TOPIC,
    ConsumerError,
    Subscription,
)

_Command = TypeVar("_Command", bound=Callable[..., object])


def kafka_options(*, required: bool) -> Callable[[_Command], _Command]:
    """Adds --kafka, --kafka-config and --group, for `subscription`."""
    kafka = click.option(
        "--kafka",
        required=required,
        metavar="BROKERS[/TOPIC]",
        help=f"Store the records in this topic. [default topic: {DEFAULT_TOPIC}]",
    )
    config = click.option(
        "--kafka-config",
        type=click.Path(exists=True, dir_okay=False, path_type=Path),
        help="A file of librdkafka properties, such as those for TLS and SASL.",
    )
    group = click.option(
        "--group", default=DEFAULT_GROUP, show_default=True, help="The consumer group."
    )
    return lambda command: kafka(config(group(command)))


def subscription(kafka: str, kafka_config: Path | None, group: str) -> Subscription:
    try:
        return Subscription.parse(kafka, group=group, properties_file=kafka_config)
    except ConsumerError as error:
        raise click.UsageError(str(error)) from error


def log_to_stderr() -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("pqmeter").setLevel(logging.INFO)
    for driver in ("urllib3", "clickhouse_connect"):  # They repeat what a StoreError says.
        logging.getLogger(driver).setLevel(logging.ERROR)


def on_stop_signal(stop: Callable[[], object]) -> None:
    """Call `stop` on Ctrl-C, SIGTERM or a closed terminal, and let the command end by itself."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN or number != signal.SIGHUP:  # as under nohup
            signal.signal(number, lambda *_: stop())
