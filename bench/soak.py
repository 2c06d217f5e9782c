"""Kills the parts of a real fleet at seeded moments, and compares the ids stored with those sent.

    python -m bench.soak [KILLS [SEED]]

One probe writes to Kafka, which two workers read, and one posts to the API. All store in one
ClickHouse server. An id counts as sent once it was seen in a spool, in the topic or in a post.

Half of the kills go to that fleet. The other half hit imports, deletions and upgrades, on an
embedded store and on two shards, each of which must leave all or nothing, and no litter.
"""

import gzip
import random
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, suppress
from itertools import cycle, product
from pathlib import Path

import httpx
from fastapi import FastAPI, Request, Response

from pqmeter_deploy.kafka import Broker, free_port
from pqmeter_probes.programs import find_program, local_target
from pqmeter_store.store import open_store
from tests.fleet.clickhouse import servers
from tests.fleet.interruptions import OPERATIONS, Trials
from tests.fleet.services import Service, eventually, metric, repeating, serving
from tests.ingest.lines import stored
from tests.kafka_fixtures import read_topic

KILLS = 1000
KINDS = ("probe", "worker", "broker", "api", "clickhouse")


def ids_in(lines: bytes) -> set[str]:
    """A last line without its end was still being written, and is no record yet."""
    whole = lines[: lines.rfind(b"\n") + 1]
    return {each.decode() for each in re.findall(rb'"id":"([0-9a-f-]{36})"', whole)}


class Probe(Service):
    def __init__(self, spool: Path, *flags: str) -> None:
        self._flags = [find_program("pqmeter-probe"), f"--spool={spool}", *flags]
        self._command = [*self._flags, "--interval=20ms"]

    def finish(self) -> None:
        """Stops measuring, and sends what is left in the spool."""
        self.stop()
        subprocess.run([*self._flags, "--count=0"], check=True, timeout=120)


class Storing(Service):
    """A worker or the API. `start` returns once it has stored something, if `is_loaded`."""

    is_loaded = False

    def __init__(self, command: str, port_flag: str, *flags: object) -> None:
        self.port = free_port()
        super().__init__(command, port_flag, self.port, *flags)

    def start(self) -> None:
        super().start()
        if self.is_loaded:
            self.await_work()

    def await_work(self) -> None:
        def has_stored() -> bool:
            assert self.process.poll() is None, f"{self._command} ended by itself"
            return bool(metric(self.port, "pqmeter_records_stored_total"))

        eventually(has_stored, timeout_s=120)
        self.is_loaded = True


def relay_to(port: int, sent: set[str]) -> FastAPI:
    """Notes the ids of each post, and passes it on."""
    app = FastAPI()

    @app.post("/v1/records")
    async def relay(request: Request) -> Response:
        body = await request.body()
        is_packed = "gzip" in request.headers.get("content-encoding", "")
        sent.update(ids_in(gzip.decompress(body) if is_packed else body))
        with suppress(httpx.HTTPError):
            async with httpx.AsyncClient(timeout=30, verify=False) as client:
                reply = await client.post(f"http://127.0.0.1:{port}/v1/records", content=body)
            return Response(reply.content, reply.status_code, media_type="application/json")
        return Response(status_code=502)

    return app


def note_spooled(folder: Path, sent: set[str]) -> None:
    for segment in folder.glob("spool-*/*.jsonl"):
        with suppress(FileNotFoundError):
            sent.update(ids_in(segment.read_bytes()))


def soak(folder, broker, topic, clickhouse, *, kills: int, seed: int) -> tuple[set[str], list[str]]:
    """The ids that were sent, and those that are stored. Every five kills hit each kind once."""
    rng, sent, url = random.Random(seed), set(), clickhouse.new_database()
    (config := folder / "kafka.properties").write_text(
        "session.timeout.ms=1500\nheartbeat.interval.ms=300\n"
    )
    kafka = ["--kafka", f"{broker.address}/{topic}", "--group", topic, "--kafka-config", config]
    with ExitStack() as stack:
        store = stack.enter_context(open_store(url))
        workers = [Storing("ingest", "--metrics-port", "--store", url, *kafka) for _ in range(2)]
        api = Storing("serve", "--port", "--store", url, "--refresh=0", "--window=0")
        for service in (*workers, api):
            stack.enter_context(service)
        target, ca_file = stack.enter_context(local_target(folder / "certificates"))
        relay = stack.enter_context(serving(relay_to(api.port, sent)))
        stack.enter_context(repeating(lambda: note_spooled(folder, sent), every_s=0.1))
        flags = (f"--target={target}", f"--ca={ca_file}")
        probes = [
            stack.enter_context(Probe(folder / f"spool-{number}", *flags, f"--output={output}"))
            for number, output in enumerate(
                (f"kafka://{broker.address}/{topic}", f"http://{relay}")
            )
        ]
        for service in (*workers, api):
            service.await_work()
        parts = dict(zip(KINDS, (probes, workers, [broker], [api], [clickhouse]), strict=True))
        order = [
            kind for _ in range(0, kills, len(KINDS)) for kind in rng.sample(KINDS, len(KINDS))
        ]
        for number, kind in enumerate(order[:kills], 1):
            time.sleep(rng.uniform(0, 0.5))
            print(f"kill {number}: {kind}", file=sys.stderr)
            victim = rng.choice(parts[kind])
            victim.kill()
            victim.start()
        for probe in probes:
            probe.finish()
        sent.update(ids_in(b"\n".join([*read_topic(broker, topic), b""])))
        with suppress(AssertionError):  # The caller names what is missing.
            eventually(lambda: stored(store).height >= len(sent), timeout_s=90)
        assert all(each.process.poll() is None for each in (*workers, api))
        return sent, stored(store)["uuid"].to_list()


def interrupt(folder: Path, nodes, *, kills: int, seed: int) -> list[str]:
    """What was wrong after each kill. A kill falls within a write, or soon after it."""
    rng, faults = random.Random(seed), []
    stores = {"embedded": Trials(folder / "embedded"), "shards": Trials(folder / "shards", nodes)}
    cases = list(product(stores, OPERATIONS))
    most_steps = dict.fromkeys(cases, 64)
    for number, case in zip(range(1, kills + 1), cycle(cases)):
        found = None
        while found is None:  # The work ended before that step, so it has fewer.
            step = rng.randrange(most_steps[case])
            found = stores[case[0]].kill(case[1], step=step, delay_s=rng.uniform(0, 0.03))
            if found is None:
                most_steps[case] = max(step, 1)
        print(f"kill {number}: {case[1]}, {case[0]}, write {step}", *found, file=sys.stderr)
        faults += found
    return faults


def main() -> None:
    kills, seed = [*map(int, sys.argv[1:]), *(KILLS, 1)[len(sys.argv) - 1 :]]
    with (
        tempfile.TemporaryDirectory(prefix="pqmeter-soak-") as scratch,
        Broker(Path(scratch, "kafka")) as broker,
        servers(Path(scratch), 2) as nodes,
    ):
        sent, kept = soak(Path(scratch), broker, "soak", nodes[0], kills=kills // 2, seed=seed)
        unfinished = interrupt(Path(scratch), nodes, kills=kills - kills // 2, seed=seed)
    twice = sum(count > 1 for count in Counter(kept).values())
    faults = len(sent - set(kept)), len(set(kept) - sent), twice, len(unfinished)
    print(
        "| Kills | Ids sent | Stored | Lost | Never sent | Counted twice | Half done, or litter |"
    )
    print("| --- " * 7 + "|")
    print("| " + " | ".join(f"{each:,}" for each in (kills, len(sent), len(kept), *faults)) + " |")
    sys.exit(any(faults))


if __name__ == "__main__":
    main()
