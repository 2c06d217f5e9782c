import json
import threading
import uuid
from contextlib import closing, contextmanager

import pytest
from confluent_kafka import Consumer, KafkaError, KafkaException, TopicPartition
from confluent_kafka.admin import AdminClient, ConfigResource, NewTopic
from prometheus_client import REGISTRY

from pqmeter.backend_local import LocalBackend
from pqmeter_analysis.model.options import ReportOptions
from pqmeter_ingest.kafka.consumer import Worker
from pqmeter_ingest.kafka.lag import STALL_S, LagMeter, MissingTopicError, Position, Stall
from pqmeter_ingest.kafka.settings import consumer_settings
from pqmeter_ingest.kafka.subscription import ConsumerError, Subscription
from pqmeter_ingest.kafka.topic import PARTITIONS, ensure_topic
from pqmeter_store.dead_letters import count_dead_letters, latest_dead_letters
from pqmeter_store.store import Store, open_store
from tests.fleet.services import eventually, produce
from tests.ingest.lines import line, stored

NO_COORDINATOR_YET = (
    KafkaError.NOT_COORDINATOR,
    KafkaError.COORDINATOR_NOT_AVAILABLE,
    KafkaError.COORDINATOR_LOAD_IN_PROGRESS,
)


@contextmanager
def consuming(store, broker, topic, group=None, properties=None):
    worker = Worker(store, Subscription(broker.address, topic, group or topic, properties or {}))
    thread = threading.Thread(target=worker.run)
    thread.start()
    try:
        yield
    finally:
        worker.stop()
        thread.join()


def committed(broker, topic, group=None):
    offsets = eventually(lambda: group_offsets(broker, topic, group or topic))
    return sum(max(each.offset, 0) for each in offsets)


def group_offsets(broker, topic, group):
    """None while a broker that has just started cannot yet answer for the group."""
    with closing(Consumer({"bootstrap.servers": broker.address, "group.id": group})) as consumer:
        partitions = consumer.list_topics(topic, timeout=30).topics[topic].partitions
        try:
            return consumer.committed([TopicPartition(topic, each) for each in partitions], 30)
        except KafkaException as error:
            if error.args[0].code() not in NO_COORDINATOR_YET:
                raise
            return None


def test_bad_messages_become_dead_letters_and_a_replay_of_the_topic_changes_nothing(
    store, broker, topic
):
    bad = {
        "not JSON": b"garbage",
        "truncated": line(900)[:-9],
        "version 2 is newer": line(901, v=2),
        "over the limit of 65536": line(902, error="x" * 500_000),
        "Expecting value": None,
    }
    messages = [line(number) for number in range(200)]
    messages[100:100] = bad.values()
    produce(broker, topic, messages, partition=0)

    def state():
        report = LocalBackend(store).report("test", ReportOptions())
        return stored(store, "stored_at").rows(), count_dead_letters(store.engine), report

    with consuming(store, broker, topic):
        eventually(lambda: committed(broker, topic) == 205)
    before = state()
    assert (len(before[0]), before[1]) == (200, 5)
    letters = sorted(latest_dead_letters(store.engine, limit=9), key=lambda letter: letter.line)
    for offset, (letter, (reason, data)) in enumerate(zip(letters, bad.items(), strict=True), 100):
        assert (letter.source, letter.line) == (f"kafka:{topic}/0", offset)
        assert reason in letter.reason
        assert letter.data == (data or b"")

    with consuming(store, broker, topic, group=f"{topic}-again"):
        eventually(lambda: committed(broker, topic, f"{topic}-again") == 205)
    assert state() == before


def test_a_missing_topic_is_created_and_takes_a_clock_that_is_years_off(store, broker, topic):
    admin = AdminClient({"bootstrap.servers": broker.address})
    years = range(1971, 2171)
    with consuming(store, broker, topic):
        created = eventually(lambda: admin.list_topics(timeout=30).topics.get(topic))
        messages = [line(year, ts=f"{year}-06-01T00:00:00Z") for year in (*years, 9999)]
        produce(broker, topic, messages, timestamp=4 * 10**12)
        eventually(lambda: committed(broker, topic) == len(messages))
    [settings] = admin.describe_configs([ConfigResource("topic", topic)]).values()
    stamp = settings.result()["message.timestamp.type"]
    assert (len(created.partitions), stamp.value, stamp.source) == (PARTITIONS, "LogAppendTime", 1)
    assert stored(store, "ts")["ts"].dt.year().to_list() == list(years)
    assert store.engine.query("SELECT uniqExact(_partition_id) FROM records").item() == 1
    assert "clock" in latest_dead_letters(store.engine, limit=9)[0].reason


def test_nothing_is_committed_while_the_store_is_down(clickhouse, server_url, broker, topic):
    def failures():
        return REGISTRY.get_sample_value("pqmeter_store_failures_total")

    def lag():
        return REGISTRY.get_sample_value("pqmeter_consumer_lag_records")

    produce(broker, topic, map(line, range(50)))
    with open_store(server_url) as store:
        store.prepare_to_write()  # As a worker does when it starts.
        clickhouse.kill()
        with consuming(store, broker, topic):
            eventually(lambda: lag() == 50)
        assert committed(broker, topic) == 0

        with consuming(store, broker, topic):
            earlier = failures()
            eventually(lambda: failures() > earlier)
            produce(broker, topic, map(line, range(50, 80)))
            clickhouse.start()
            eventually(lambda: committed(broker, topic) == 80 and lag() == 0)
        assert stored(store).height == 80


def test_a_crash_between_insert_and_commit_changes_no_count(store, broker, topic):
    class Crashing(Store):
        def insert(self, records):
            super().insert(records)
            raise SystemExit

    produce(broker, topic, map(line, range(50)))
    with pytest.raises(SystemExit):
        Worker(Crashing(store.engine), Subscription(broker.address, topic, topic)).run()
    assert stored(store).height > committed(broker, topic) == 0
    with consuming(store, broker, topic):
        eventually(lambda: committed(broker, topic) == 50)
    assert stored(store)["uuid"].to_list() == [str(uuid.UUID(int=n)) for n in range(50)]


def test_a_message_may_end_in_a_newline_or_span_lines(store, broker, topic):
    produce(broker, topic, [line(1) + b"\r\n", json.dumps(json.loads(line(2)), indent=1), line(3)])
    with consuming(store, broker, topic):
        eventually(lambda: committed(broker, topic) == 3)
    assert stored(store).height == 3


def test_a_wrong_setting_is_named(store):
    with pytest.raises(ConsumerError, match=r"sasl\.usrname"):
        Worker(store, Subscription("127.0.0.1:1", properties={"sasl.usrname": "me"}))


@pytest.mark.parametrize(
    "setting",
    [
        "group.protocol=consumer",
        "message.max.bytes=100000000",
        "receive.message.max.bytes=2000000",
        "max.poll.interval.ms=6000",
        "reconnect.backoff.ms=5000",
    ],
)
def test_no_default_of_ours_clashes_with_a_users_setting(setting):
    name, value = setting.split("=")
    settings = consumer_settings(Subscription("127.0.0.1:1", properties={name: value}))
    Consumer(settings | {"log_level": 0}).close()
    assert settings[name] == value


def test_records_and_lag_come_through_the_newer_group_protocol(store, broker, topic):
    produce(broker, topic, map(line, range(5)))
    properties = {"group.protocol": "consumer", "message.max.bytes": "100000000"}
    with consuming(store, broker, topic, properties=properties):
        eventually(lambda: committed(broker, topic) == 5)
        eventually(lambda: REGISTRY.get_sample_value("pqmeter_consumer_lag_records") == 0)
    assert stored(store).height == 5


def test_the_lag_meter_creates_no_topic(broker, topic):
    with closing(LagMeter(Subscription(broker.address, topic))) as meter:
        with pytest.raises(MissingTopicError):
            eventually(meter.measure)
        admin = AdminClient({"bootstrap.servers": broker.address})
        assert topic not in admin.list_topics(timeout=30).topics


def test_a_topic_that_was_created_unfit_gets_warnings(broker, topic, caplog):
    admin = AdminClient({"bootstrap.servers": broker.address})
    unfit = NewTopic(topic, 1, config={"message.timestamp.type": "CreateTime"})
    admin.create_topics([unfit])[topic].result()
    eventually(lambda: ensure_topic(Subscription(broker.address, topic)) and caplog.text)
    assert "has one partition" in caplog.text
    assert "message.timestamp.type=CreateTime" in caplog.text


def test_a_worker_whose_lag_meter_breaks_ends(store, broker, topic, monkeypatch):
    monkeypatch.setattr(LagMeter, "measure", lambda self: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        Worker(store, Subscription(broker.address, topic, topic)).run()


@pytest.mark.parametrize(
    ("later", "is_stalled"),
    [
        ([Position(5, 20)], True),
        ([Position(6, 20)], False),
        ([Position(5, 10)], False),
        ([None, Position(5, 20)], False),
    ],
)
def test_only_a_group_that_commits_nothing_while_messages_arrive_has_stalled(later, is_stalled):
    stall = Stall()
    assert not stall.is_shown(Position(5, 10), now_s=0)
    assert [stall.is_shown(each, now_s=STALL_S) for each in later][-1] == is_stalled
