"""Measures how far behind the topic's consumers are.

It must not use the admin client's calls on consumer groups. When the group's coordinator goes
away during one, librdkafka frees the request and then uses it again, which aborts the process
(`eonce->refcnt > 0`) or corrupts it: https://github.com/confluentinc/librdkafka/pull/5397.
A consumer fetches the same offsets by another path.
"""

from dataclasses import dataclass

from confluent_kafka import Consumer, KafkaError, KafkaException, TopicPartition

from pqmeter_ingest.kafka.settings import consumer_settings
from pqmeter_ingest.kafka.subscription import Subscription

STALL_S = 300

_TIMEOUT_S = 2


class MissingTopicError(Exception):
    """Kafka answers, and has no such topic."""


@dataclass(frozen=True)
class Position:
    """Sums over the partitions: of the offsets that the group is done with, and of their ends."""

    done: int
    end: int

    @property
    def lag(self) -> int:
        return self.end - self.done


class LagMeter:
    """A consumer of its own, which never joins the group.

    The worker's consumer serves one thread at a time, and has no partitions at all once a long
    outage of the store has taken it out of its group.
    """

    def __init__(self, subscription: Subscription) -> None:
        self._topic = subscription.topic
        settings = consumer_settings(subscription) | {"log_level": 0}
        settings.pop("group.instance.id", None)
        self._consumer = Consumer(settings)

    def measure(self) -> Position | None:
        """None if Kafka is away."""
        try:
            self._consumer.consume(1000, 0)  # Its reports of lost connections would pile up.
            topic = self._consumer.list_topics(self._topic, timeout=_TIMEOUT_S).topics[self._topic]
            if topic.error and topic.error.code() == KafkaError.UNKNOWN_TOPIC_OR_PART:
                raise MissingTopicError
            partitions = [TopicPartition(self._topic, number) for number in topic.partitions]
            return self._position(partitions) if partitions else None
        except KafkaException:
            return None

    def close(self) -> None:
        self._consumer.close()

    def _position(self, partitions: list[TopicPartition]) -> Position | None:
        done = end = 0
        for committed in self._consumer.committed(partitions, timeout=_TIMEOUT_S):
            span = self._consumer.get_watermark_offsets(committed, timeout=_TIMEOUT_S)
            if committed.error or not span or min(span) < 0:
                return None
            done += min(max(span[0], committed.offset), span[1])
            end += span[1]
        return Position(done, end)


class Stall:
    """Notices a group that commits nothing for STALL_S while messages arrive."""

    def __init__(self) -> None:
        self._since: tuple[Position, float] | None = None

    def is_shown(self, position: Position | None, *, now_s: float) -> bool:
        """A position of None, for a time in which nothing can be expected, starts the wait anew."""
        if position is None or not position.lag:
            self._since = None
        elif self._since is None or self._since[0].done != position.done:
            self._since = position, now_s
        elif self._since[0].end == position.end:
            self._since = position, now_s  # A transaction's marker is a lag that nobody can read.
        else:
            return now_s - self._since[1] >= STALL_S
        return False
