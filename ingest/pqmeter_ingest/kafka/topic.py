"""Creates the records' topic, and measures how far behind its consumers are."""

import logging

from confluent_kafka import ConsumerGroupTopicPartitions, KafkaError, KafkaException, TopicPartition
from confluent_kafka.admin import AdminClient, OffsetSpec  # type: ignore[attr-defined]
from confluent_kafka.cimpl import NewTopic

from pqmeter_ingest.kafka.subscription import Subscription

PARTITIONS = 12

_TIMEOUT_S = 2
_log = logging.getLogger("pqmeter.ingest")


def ensure_topic(admin: AdminClient, topic: str) -> bool:
    """Create the topic if it is missing. False means that Kafka did not answer."""
    # With the broker's own timestamps, a probe whose clock is wrong is not refused, and its
    # messages do not expire early.
    wanted = NewTopic(topic, PARTITIONS, config={"message.timestamp.type": "LogAppendTime"})
    try:
        admin.create_topics([wanted], request_timeout=_TIMEOUT_S)[topic].result()
        _log.info("created the topic %s", topic)
    except KafkaException as failure:
        error = failure.args[0]
        if error.code() < 0 or error.code() == KafkaError.REQUEST_TIMED_OUT:
            return False  # Negative codes are the client's own.
        if error.code() != KafkaError.TOPIC_ALREADY_EXISTS:
            _log.warning("cannot create the topic %s, so it must exist: %s", topic, error.str())
    return True


def _offsets(admin: AdminClient, partitions: list[TopicPartition], spec: OffsetSpec) -> list[int]:
    keys = [TopicPartition(each.topic, each.partition) for each in partitions]
    answers = admin.list_offsets(dict.fromkeys(keys, spec), request_timeout=_TIMEOUT_S)
    return [answers[key].result().offset for key in keys]


def measure_lag(admin: AdminClient, subscription: Subscription) -> int | None:
    """How many of the topic's messages the group has not committed. None if Kafka is away.

    It does not ask the consumer, which serves one thread at a time, and which has no partitions
    at all once a long outage of the store has taken it out of its group.
    """
    topic, group = subscription.topic, subscription.group
    try:
        numbers = admin.list_topics(topic, timeout=_TIMEOUT_S).topics[topic].partitions
        if not numbers:
            return None
        request = ConsumerGroupTopicPartitions(group, [TopicPartition(topic, n) for n in numbers])
        answers = admin.list_consumer_group_offsets([request], request_timeout=_TIMEOUT_S)
        committed = answers[group].result().topic_partitions
        firsts = _offsets(admin, committed, OffsetSpec.earliest())  # type: ignore[no-untyped-call]
        ends = _offsets(admin, committed, OffsetSpec.latest())  # type: ignore[no-untyped-call]
    except KafkaException:
        return None
    return sum(
        max(end - max(first, done.offset), 0)
        for done, first, end in zip(committed, firsts, ends, strict=True)
    )
