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
from contextlib import closing
from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition

from pqmeter_ingest.intake import store_batch
from pqmeter_ingest.kafka.lag import STALL_S, LagMeter, MissingTopicError, Stall
from pqmeter_ingest.kafka.settings import consumer_settings
from pqmeter_ingest.kafka.subscription import ConsumerError, Subscription
from pqmeter_ingest.kafka.topic import ensure_topic
from pqmeter_ingest.metrics import CONSUMER_LAG, STORE_FAILURES
from pqmeter_ingest.parse import Parsed, parse_messages
from pqmeter_ingest.pseudonyms import keyed_with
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
_ENDING = (
    KafkaError._FATAL,
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError.GROUP_AUTHORIZATION_FAILED,
)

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


class Worker:
    """One member of a consumer group. `run` works until `stop` is called from elsewhere."""

    def __init__(self, store: Store, subscription: Subscription) -> None:
        self._store = store
        self._subscription = subscription
        self._topic = subscription.topic
        self._stopping = threading.Event()
        self._writing: Future[Offsets] | None = None
        self._stored: dict[int, TopicPartition] = {}
        self._commit_again_at = math.inf
        self._stall = Stall()
        self._key = store.pseudonym_key()  # This also refuses a cluster that has changed.
        callbacks = {"on_commit": self._on_commit, "logger": _librdkafka_log}
        try:
            self._consumer = Consumer(consumer_settings(subscription) | callbacks)
            self._meter = LagMeter(subscription)
        except KafkaException as error:
            raise ConsumerError(f"Kafka's settings are wrong: {error.args[0].str()}") from error

    def stop(self) -> None:
        """Ask `run` to store what it holds and return."""
        self._stopping.set()

    def run(self) -> None:
        """Consume until stopped. Outages of Kafka or of the store are waited out.

        Any other fault raises, since a worker that lived on without storing would hide it.
        """
        CONSUMER_LAG.set(math.nan)
        with (
            closing(self._consumer),
            closing(self._meter),
            ThreadPoolExecutor(2, "worker") as threads,
        ):
            try:
                while not self._stopping.is_set() and not ensure_topic(self._subscription):
                    _log.warning("waiting for Kafka; if this lasts, check --kafka and its config")
                    self._consumer.poll(0)  # Delivers librdkafka's own explanation to the log.
                watching = threads.submit(self._watch)
                watching.add_done_callback(lambda _: self.stop())
                self._consumer.subscribe([self._topic])
                _log.info("consuming %s", self._topic)
                self._consume(threads)
            finally:
                self.stop()
            watching.result()

    def _consume(self, inserter: ThreadPoolExecutor) -> None:
        while not self._stopping.is_set():
            if (fetched := self._next_batch()) is None:
                continue
            if not self._commit_when_stored():
                return
            self._writing = inserter.submit(self._insert, *fetched)
        self._commit_when_stored()

    def _next_batch(self) -> tuple[Parsed, Offsets] | None:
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
        with keyed_with(self._key):
            batch = parse_messages(
                values, place=lambda n: (f"kafka:{self._topic}/{places[n][0]}", places[n][1])
            )
        latest = dict(places)
        return batch, [TopicPartition(self._topic, part, at + 1) for part, at in latest.items()]

    def _fetch(self) -> list[Message]:
        self._repeat_failed_commit()
        messages = self._consumer.consume(_FETCH_RECORDS, _POLL_S)
        errors = list(filter(None, map(Message.error, messages)))
        for error in errors:
            if error.fatal() or error.code() in _ENDING:
                raise ConsumerError(f"Kafka ended this consumer: {error.str()}")
            _log.warning("Kafka: %s", error.str())
        return [message for message in messages if not message.error()] if errors else messages

    def _insert(self, batch: Parsed, offsets: Offsets) -> Offsets:
        """The offsets once the batch is durable, or none if the worker is stopped before that."""
        backoff_s = 0.25
        while True:
            try:
                receipt = store_batch(self._store, batch)
                self._key = self._store.pseudonym_key()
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
            self._stored |= {each.partition: each for each in offsets}
            self._consumer.commit(offsets=offsets, asynchronous=True)
        return bool(offsets)

    def _on_commit(self, error: KafkaError | None, offsets: Offsets) -> None:
        if error := error or next((each.error for each in offsets if each.error), None):
            _log.warning("offsets were not committed, so records may come again: %s", error.str())
            self._commit_again_at = time.monotonic() + LAG_INTERVAL_S

    def _repeat_failed_commit(self) -> None:
        """Otherwise a partition that gets no further message would show a lag for ever."""
        if time.monotonic() >= self._commit_again_at:
            self._commit_again_at = math.inf
            held = {each.partition for each in self._consumer.assignment()}
            if offsets := [at for partition, at in self._stored.items() if partition in held]:
                self._consumer.commit(offsets=offsets, asynchronous=True)

    def _watch(self) -> None:
        while not self._stopping.wait(LAG_INTERVAL_S):
            try:
                position = self._meter.measure()
            except MissingTopicError:
                position = None
                ensure_topic(self._subscription)
            CONSUMER_LAG.set(math.nan if position is None else position.lag)
            is_idle = self._writing is None
            if self._stall.is_shown(position if is_idle else None, now_s=time.monotonic()):
                try:
                    self._store.check()
                except StoreError:
                    continue  # The workers that hold the partitions are waiting for the store.
                raise ConsumerError(
                    f"records keep arriving in {self._topic}, but its group has stored none for "
                    f"{STALL_S} s, although Kafka and the store answer; start this worker again"
                )
