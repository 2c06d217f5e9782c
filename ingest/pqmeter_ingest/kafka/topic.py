"""Creates the records' topic, and warns of one that was created unfit."""

import logging
from contextlib import suppress

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import AdminClient, ConfigResource  # type: ignore[attr-defined]
from confluent_kafka.cimpl import NewTopic

from pqmeter_ingest.kafka.settings import connection_settings
from pqmeter_ingest.kafka.subscription import Subscription

PARTITIONS = 12

_TIMEOUT_S = 4
# With the broker's own timestamps, a probe whose clock is wrong is not refused, and its messages
# do not expire early.
_STAMP, _BROKERS_TIME = "message.timestamp.type", "LogAppendTime"
_log = logging.getLogger("pqmeter.ingest")


def ensure_topic(subscription: Subscription) -> bool:
    """Create the topic if it is missing. False means that Kafka did not answer."""
    topic = subscription.topic
    admin = AdminClient(connection_settings(subscription) | {"log_level": 0})
    wanted = NewTopic(topic, PARTITIONS, config={_STAMP: _BROKERS_TIME})
    try:
        admin.create_topics([wanted], request_timeout=_TIMEOUT_S)[topic].result()
        _log.info("created the topic %s", topic)
    except KafkaException as failure:
        error = failure.args[0]
        if error.code() < 0 or error.code() == KafkaError.REQUEST_TIMED_OUT:
            return False  # Negative codes are the client's own.
        if error.code() != KafkaError.TOPIC_ALREADY_EXISTS:
            _log.warning("cannot create the topic %s, so it must exist: %s", topic, error.str())
        with suppress(KafkaException):  # A worker need not be allowed to look.
            _warn_if_unfit(admin, topic)
    return True


def _warn_if_unfit(admin: AdminClient, topic: str) -> None:
    if len(admin.list_topics(topic, timeout=_TIMEOUT_S).topics[topic].partitions) == 1:
        _log.warning(
            "the topic %s has one partition, so only one worker can read it; add more with: "
            "kafka-topics.sh --alter --topic %s --partitions %d",
            *(topic, topic, PARTITIONS),
        )
    resource = ConfigResource("topic", topic)
    settings = admin.describe_configs([resource], request_timeout=_TIMEOUT_S)[resource].result()
    if _STAMP in settings and settings[_STAMP].value != _BROKERS_TIME:
        _log.warning(
            "the topic %s has %s=%s, so Kafka refuses or drops the records of a probe whose clock "
            "is wrong; mend it with: kafka-configs.sh --alter --topic %s --add-config %s=%s",
            *(topic, _STAMP, settings[_STAMP].value, topic, _STAMP, _BROKERS_TIME),
        )
