"""From Kafka to stored rows with one worker, against ClickHouse's own insert of the same lines.

Run it on an idle machine: python bench/ingest_speed.py [RECORDS]
Each measurement has a process of its own, so that its memory and CPU time are its alone. The
broker runs on the same machine, and competes for its cores.
"""

import os
import resource
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from confluent_kafka import Producer
from measuring import in_own_process, peak_bytes
from prometheus_client import REGISTRY

from pqmeter.backend_local import LocalBackend
from pqmeter_analysis.model.errors import UnknownExperimentError
from pqmeter_analysis.model.options import ReportOptions
from pqmeter_deploy.kafka import Broker
from pqmeter_ingest.export import encode_records
from pqmeter_ingest.kafka.consumer import Worker
from pqmeter_ingest.kafka.subscription import Subscription
from pqmeter_lab.simulated_fleet import Fleet
from pqmeter_store.store import Store, open_store

RECORDS = 250_000
TIMEOUT_S = 300


@dataclass(frozen=True)
class Measurement:
    records: int
    seconds: float
    cpu_seconds: float
    peak_bytes: int
    disk_bytes: int


def write_lines(path: Path, count: int) -> None:
    """Lines as a probe writes them: every field, and ids that grow with time."""
    with path.open("wb") as file:
        for records in Fleet(connections=count, clients=1000).batches():
            file.writelines(encode_records(records.iter_slices(50_000), "jsonl"))


def produce(brokers: str, topic: str, path: Path, count: int) -> None:
    settings = {"enable.idempotence": True, "compression.type": "lz4", "linger.ms": 100}
    producer = Producer({"bootstrap.servers": brokers, **settings})
    with path.open("rb") as file:
        for number, line in zip(range(count), file, strict=False):
            producer.produce(topic, line[:-1])
            if number % 50_000 == 0:
                producer.flush(TIMEOUT_S)
    if producer.flush(TIMEOUT_S):
        raise SystemExit("the broker did not take every record")


def measured(store: Store, count: int, work: Callable[[], None]) -> Measurement:
    # The first insert loads libraries, which a worker does once in its life.
    store.engine.execute("CREATE TABLE warm_up AS records")
    store.insert(next(Fleet(connections=10, clients=1).batches()), table="warm_up")
    start, start_cpu = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_SELF)[:2])
    work()
    seconds = time.perf_counter() - start
    cpu_seconds = sum(resource.getrusage(resource.RUSAGE_SELF)[:2]) - start_cpu
    peak = peak_bytes()
    if (stored := store.engine.query("SELECT count() FROM records FINAL").item()) != count:
        raise SystemExit(f"{stored} records are stored, not {count}")
    sizes = "SELECT sum(bytes_on_disk) FROM system.parts WHERE active AND table = 'records'"
    return Measurement(count, seconds, cpu_seconds, peak, store.engine.query(sizes).item())


def while_consuming(store: Store, subscription: Subscription, work: Callable[[], None]) -> None:
    worker = Worker(store, subscription)
    thread = threading.Thread(target=worker.run)
    thread.start()
    try:
        work()
    finally:
        worker.stop()
        thread.join()


def wait_until(condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + TIMEOUT_S
    while not condition():
        if time.monotonic() > deadline:
            raise SystemExit("the records did not arrive")
        time.sleep(0.02)


def through_kafka(directory: Path, subscription: Subscription, count: int) -> Measurement:
    def all_stored() -> bool:
        return (REGISTRY.get_sample_value("pqmeter_records_stored_total") or 0) >= count

    with open_store(directory) as store:
        return measured(
            store,
            count,
            lambda: while_consuming(store, subscription, lambda: wait_until(all_stored)),
        )


def by_clickhouse(directory: Path, path: Path, count: int) -> Measurement:
    insert = (
        "INSERT INTO records SELECT * FROM file({path:String}, JSONEachRow) "
        "SETTINGS date_time_input_format = 'best_effort'"
    )
    with open_store(directory) as store:
        return measured(store, count, lambda: store.engine.execute(insert, {"path": str(path)}))


def seconds_to_report(directory: Path, subscription: Subscription, line: bytes) -> float:
    """The slowest of five, from handing a record to the producer to a report that counts it."""
    producer = Producer({"bootstrap.servers": subscription.brokers})
    delays = []

    def is_reported(experiment: str) -> bool:
        try:
            return LocalBackend(store).report(experiment, ReportOptions()) is not None
        except UnknownExperimentError:
            return False

    def send_five() -> None:
        for name in (f"latency-{number}" for number in range(6)):
            start = time.perf_counter()
            producer.produce(subscription.topic, line.replace(b"simulated-fleet", name.encode()))
            wait_until(lambda name=name: is_reported(name))
            delays.append(time.perf_counter() - start)
        producer.flush(TIMEOUT_S)

    with open_store(directory) as store:
        while_consuming(store, subscription, send_five)
    return max(delays[1:])  # The first also waits for the worker to start.


def row(name: str, result: Measurement, reference: Measurement) -> str:
    rate = result.records / result.seconds
    cells = (
        name,
        f"{result.records:,}",
        f"{rate:,.0f}",
        f"{rate / (reference.records / reference.seconds):.2f}",
        f"{result.cpu_seconds / result.records * 1e6:.1f}",
        f"{result.peak_bytes / 1e6:,.0f}",
        f"{result.disk_bytes / result.records:.0f}",
    )
    return f"| {' | '.join(cells)} |"


def main() -> None:
    small = int(sys.argv[1]) if len(sys.argv) > 1 else RECORDS
    large = 10 * small
    with tempfile.TemporaryDirectory() as scratch, Broker(Path(scratch, "kafka")) as broker:
        folder, results = Path(scratch), []
        lines = folder / "records.jsonl"
        in_own_process(write_lines, lines, large)
        for count in (small, large):
            topic = Subscription(broker.address, f"speed-{count}", f"speed-{count}")
            produce(broker.address, topic.topic, lines, count)
            results.append(in_own_process(through_kafka, folder / topic.topic, topic, count))
        reference = in_own_process(by_clickhouse, folder / "reference", lines, large)
        with lines.open("rb") as file:
            topic = Subscription(broker.address, "latency", "latency")
            delay = in_own_process(seconds_to_report, folder / "latency", topic, file.readline())
        line_bytes = lines.stat().st_size / large

    print(f"Simulated records of {line_bytes:,.0f} bytes as JSON, on {os.cpu_count()} cores.\n")
    print("| Way in | Records | Records/s | Ratio | CPU µs/record | Peak MB | Disk bytes/record |")
    print("| --- | ---: | ---: | ---: | ---: | ---: | ---: |")
    for result in results:
        print(row("Kafka, one worker", result, reference))
    print(row("ClickHouse's own insert, from a file", reference, reference))
    print(f"\nA record is in a report at most {delay:.1f} s after it is sent.")


if __name__ == "__main__":
    main()
