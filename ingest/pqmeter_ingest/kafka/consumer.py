"""Moves records from Kafka to the store, at least once.

An offset is committed only when its message and all before it are durable, as records or as dead
letters. A crash or a rebalance therefore repeats some messages, and the store counts them once.
One batch is inserted while the next is fetched and parsed.
"""

import logging
import math
import re
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition
from confluent_kafka.admin import AdminClient

from pqmeter_ingest.intake import store_batch
from pqmeter_ingest.kafka.subscription import ConsumerError, Subscription
from pqmeter_ingest.kafka.topic import ensure_topic, measure_lag
from pqmeter_ingest.metrics import CONSUMER_LAG, STORE_FAILURES
from pqmeter_ingest.parse import Batch, parse_messages
from pqmeter_store.engine import StoreError
from pqmeter_store.store import Store

BATCH_RECORDS = 40_000
BATCH_BYTES = 48 * 1024 * 1024
BATCH_AGE_S = 1.0
MAX_BACKOFF_S = 10.0
LAG_INTERVAL_S = 2.0

_FETCH_RECORDS = 2000
_POLL_S = 0.1
_REPEAT_LOG_S = 30
_DEFAULTS = {
    "auto.offset.reset": "earliest",
    # How long the partitions of a worker that died stay idle.
    "session.timeout.ms": "10000",
    # By default a full prefetch queue stops fetching for a whole second.
    "fetch.queue.backoff.ms": "10",
    "queued.max.messages.kbytes": "32768",
    "fetch.max.bytes": "4194304",
    "max.partition.fetch.bytes": "262144",
    "topic.metadata.refresh.interval.ms": "10000",
}

_log = logging.getLogger("pqmeter.ingest")

Offsets = list[TopicPartition]


class _OnceInAWhile(logging.Filter):
    """librdkafka reports every attempt to reach a broker that is away, many times a second."""

    def __init__(self) -> None:
        super().__init__()
        self._last: dict[str, float] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        now, gist = time.monotonic(), re.sub(r"\d+", "", record.getMessage())
        self._last = {text: at for text, at in self._last.items() if now - at < _REPEAT_LOG_S}
        return self._last.setdefault(gist, now) == now


_librdkafka_log = _log.getChild("librdkafka")
_librdkafka_log.addFilter(_OnceInAWhile())


def _report_commit(error: KafkaError | None, offsets: Offsets) -> None:
    if error:
        _log.warning("offsets were not committed, so some records may come again: %s", error.str())


class Worker:
    """One member of a consumer group. `run` works until `stop` is called from elsewhere."""

    def __init__(self, store: Store, subscription: Subscription) -> None:
        self._store = store
        self._subscription = subscription
        self._topic = subscription.topic
        self._stopping = threading.Event()
        self._writing: Future[Offsets] | None = None
        connection: dict[str, Any] = {
            "reconnect.backoff.max.ms": "2000",
            **subscription.properties,
            "bootstrap.servers": subscription.brokers,
        }
        fixed = {"group.id": subscription.group, "enable.auto.commit": False}
        callbacks = {"on_commit": _report_commit, "logger": _librdkafka_log}
        try:
            self._admin = AdminClient(connection | {"log_level": 0})
            self._consumer = Consumer(_DEFAULTS | connection | fixed | callbacks)
        except KafkaException as error:
            raise ConsumerError(f"Kafka's settings are wrong: {error.args[0].str()}") from error

    def stop(self) -> None:
        """Ask `run` to store what it holds and return."""
        self._stopping.set()

    def run(self) -> None:
        """Consume until stopped. Outages of Kafka or of the store are waited out."""
        lag = threading.Thread(target=self._watch_lag, name="lag")
        lag.start()
        try:
            while not self._stopping.is_set() and not ensure_topic(self._admin, self._topic):
                _log.warning("waiting for Kafka; check --kafka and --kafka-config if this lasts")
                self._consumer.poll(0)  # Delivers librdkafka's own explanation to the log.
            self._consumer.subscribe([self._topic])
            _log.info("consuming %s", self._topic)
            with ThreadPoolExecutor(1, "insert") as inserter:
                try:
                    self._consume(inserter)
                finally:
                    self.stop()
        finally:
            self.stop()
            lag.join()
            self._consumer.close()

    def _consume(self, inserter: ThreadPoolExecutor) -> None:
        while not self._stopping.is_set():
            if (fetched := self._next_batch()) is None:
                continue
            if not self._commit_when_stored():
                return
            self._writing = inserter.submit(self._insert, *fetched)
        self._commit_when_stored()

    def _next_batch(self) -> tuple[Batch, Offsets] | None:
        values: list[bytes] = []
        places: list[tuple[Any, Any]] = []
        size, deadline = 0, math.inf
        while len(values) < BATCH_RECORDS and size < BATCH_BYTES and time.monotonic() < deadline:
            if self._stopping.is_set():
                break
            if self._writing and self._writing.done() and not self._commit_when_stored():
                return None
            messages = self._fetch()
            if messages and not values:
                deadline = time.monotonic() + BATCH_AGE_S
            fetched = [message.value() or b"" for message in messages]
            size += sum(map(len, fetched))
            values += fetched
            places += [(message.partition(), message.offset()) for message in messages]
        if not values:
            return None
        batch = parse_messages(
            values, place=lambda n: (f"kafka:{self._topic}/{places[n][0]}", places[n][1])
        )
        latest = dict(places)
        return batch, [TopicPartition(self._topic, part, at + 1) for part, at in latest.items()]

    def _fetch(self) -> list[Message]:
        messages = self._consumer.consume(_FETCH_RECORDS, _POLL_S)
        errors = list(filter(None, map(Message.error, messages)))
        for error in errors:
            if error.fatal():
                raise ConsumerError(f"Kafka ended this consumer: {error.str()}")
            _log.warning("Kafka: %s", error.str())
        return [message for message in messages if not message.error()] if errors else messages

    def _insert(self, batch: Batch, offsets: Offsets) -> Offsets:
        """The offsets once the batch is durable, or none if the worker is stopped before that."""
        backoff_s = 0.25
        while True:
            try:
                receipt = store_batch(self._store, batch)
            except StoreError as error:
                STORE_FAILURES.inc()
                _log.warning("the insert failed, and is tried again in %g s: %s", backoff_s, error)
                if self._stopping.wait(backoff_s):
                    return []
                backoff_s = min(backoff_s * 2, MAX_BACKOFF_S)
            else:
                if receipt.rejected:
                    _log.warning("refused %d, first %s", receipt.rejected, receipt.refusals[0])
                return offsets

    def _commit_when_stored(self) -> bool:
        """False if the batch in flight was given up, so that nothing after it may be committed.

        Nothing is fetched during this wait. If it outlasts `max.poll.interval.ms` the worker
        leaves its group, and joins it again at the next fetch.
        """
        if self._writing is None:
            return True
        offsets = self._writing.result()
        if offsets:
            self._writing = None
            self._consumer.commit(offsets=offsets, asynchronous=True)
        return bool(offsets)

    def _watch_lag(self) -> None:
        while not self._stopping.wait(LAG_INTERVAL_S):
            lag = measure_lag(self._admin, self._subscription)
            CONSUMER_LAG.set(math.nan if lag is None else lag)
