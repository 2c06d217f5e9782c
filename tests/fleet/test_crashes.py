"""kill -9 at seeded moments, under load. Every id that was sent must be stored exactly once."""

import json
import random
import time
import uuid
from contextlib import contextmanager, suppress

import httpx
from confluent_kafka import Producer

from pqmeter.backend_http import HttpBackend
from pqmeter.backend_local import LocalBackend
from pqmeter_analysis.model.options import ReportOptions
from pqmeter_deploy.kafka import free_port
from pqmeter_ingest.intake import store_lines
from pqmeter_store.store import open_store
from tests.fleet.services import Service, eventually, get, metric, repeating
from tests.ingest.lines import line, lines, stored

BATCH = 50
MOST_BATCHES = 3000


def steadily(send):
    """Calls `send` with the next numbers, 20 times a second, for as long as the block lasts."""
    firsts = iter(range(0, MOST_BATCHES * BATCH, BATCH))

    def send_next():
        if (first := next(firsts, None)) is not None:
            send(range(first, first + BATCH))

    return repeating(send_next, every_s=0.05)


@contextmanager
def producing(broker, topic):
    """Gives the list of numbers that were sent. On exit, Kafka has acknowledged them all."""
    settings = {"enable.idempotence": True, "reconnect.backoff.max.ms": 500, "log_level": 0}
    producer = Producer({"bootstrap.servers": broker.address, **settings})
    sent, errors = [], []

    def send(numbers):
        for number in numbers:
            producer.produce(topic, line(number), on_delivery=lambda error, _: errors.append(error))
        sent.extend(numbers)
        producer.poll(0)

    with steadily(send):
        yield sent
    assert producer.flush(90) == 0
    assert errors == [None] * len(sent)


def ids(numbers):
    return [str(uuid.UUID(int=number)) for number in numbers]


def test_killing_the_api_its_consumer_and_the_broker_loses_and_repeats_nothing(
    broker, topic, tmp_path, quick_group, store
):
    rng, port = random.Random(4), free_port()
    url = f"http://127.0.0.1:{port}"
    acknowledged = []

    def post(numbers):
        with suppress(httpx.HTTPError):
            reply = client.post(f"{url}/v1/records", content=lines(numbers, experiment="posted"))
            if reply.raise_for_status().json()["accepted"] == BATCH:
                acknowledged.extend(numbers)

    def count():
        experiments = get(f"{url}/v1/experiments") or []
        return sum(each["records"] for each in experiments if each["name"] == "test")

    def await_progress():
        eventually(lambda: get(f"{url}/readyz"))
        consumed, posted = count(), len(acknowledged)
        eventually(lambda: count() > consumed and len(acknowledged) > posted)
        time.sleep(rng.uniform(0, 1))

    flags = ["--store", tmp_path / "served", "--port", port, "--kafka", f"{broker.address}/{topic}"]
    with Service("serve", *flags, *quick_group) as api, httpx.Client(timeout=30) as client:
        with producing(broker, topic) as sent, steadily(post):
            for victim in (api, broker, api):
                await_progress()
                victim.kill()
                victim.start()
            await_progress()
        eventually(lambda: count() >= len(sent))
        with HttpBackend(url) as backend:
            consumed, posted = (
                [
                    json.loads(each)["id"]
                    for each in b"".join(backend.export(name, "jsonl")).splitlines()
                ]
                for name in ("test", "posted")
            )
            assert consumed == ids(sent)
            assert len(posted) == len(set(posted))
            assert set(ids(acknowledged)) <= set(posted)
            store_lines(store, lines(sent), source="undisturbed")
            undisturbed = LocalBackend(store).report("test", ReportOptions())
            assert backend.report("test", ReportOptions()).segments == undisturbed.segments
        assert api.stop() == 0


def test_two_workers_lose_nothing_when_one_of_them_and_then_clickhouse_are_killed(
    broker, topic, clickhouse, server_url, quick_group
):
    rng, ports = random.Random(5), (free_port(), free_port())
    flags = ["--store", server_url, "--kafka", f"{broker.address}/{topic}", *quick_group]
    first, second = (Service("ingest", *flags, "--metrics-port", port) for port in ports)

    def await_work(port):
        before = metric(port, "pqmeter_records_stored_total") or 0
        eventually(lambda: (metric(port, "pqmeter_records_stored_total") or 0) > before)
        time.sleep(rng.uniform(0, 1))

    with open_store(server_url) as store, first, second:
        eventually(lambda: metric(ports[0], "pqmeter_consumer_lag_records") == 0)
        with producing(broker, topic) as sent:
            await_work(ports[0])
            await_work(ports[1])
            second.kill()
            clickhouse.kill()
            eventually(lambda: metric(ports[0], "pqmeter_store_failures_total"))
            clickhouse.start()
            await_work(ports[0])
        eventually(lambda: stored(store).height >= len(sent))
        assert first.stop() == 0
        assert stored(store)["uuid"].to_list() == ids(sent)
