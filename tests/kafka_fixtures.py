"""A real Apache Kafka broker for the tests."""

import time
import uuid
from collections.abc import Iterator

import pytest
from confluent_kafka import OFFSET_BEGINNING, Consumer, TopicPartition

from pqmeter_deploy.kafka import Broker


@pytest.fixture(scope="session")
def session_broker(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Broker]:
    broker = Broker(tmp_path_factory.mktemp("kafka"))
    yield broker
    broker.kill()


@pytest.fixture
def broker(session_broker: Broker) -> Broker:
    """The running broker, at `broker.address`. A test may `kill()` it and `start()` it again."""
    session_broker.start()
    return session_broker


@pytest.fixture
def topic() -> str:
    """A topic name that no other test uses. The broker creates it on the first message."""
    return f"test.{uuid.uuid4().hex}"


def read_topic(broker: Broker, topic: str, *, timeout_s: float = 30) -> list[bytes]:
    """The value of every message now in the topic."""
    consumer = Consumer(
        {"bootstrap.servers": broker.address, "group.id": "reader", "enable.auto.commit": False}
    )
    try:
        numbers = consumer.list_topics(topic, timeout=timeout_s).topics[topic].partitions
        partitions = [TopicPartition(topic, number, OFFSET_BEGINNING) for number in numbers]
        spans = [consumer.get_watermark_offsets(each, timeout=timeout_s) for each in partitions]
        count = sum(high - low for low, high in spans)
        consumer.assign(partitions)
        values: list[bytes] = []
        deadline = time.monotonic() + timeout_s
        while len(values) < count:
            assert time.monotonic() < deadline, f"read {len(values)} of {count} messages"
            messages = consumer.consume(count - len(values), timeout=0.2)
            values += [message.value() or b"" for message in messages if not message.error()]
        return values
    finally:
        consumer.close()
