"""Kills and restarts Kafka under `serve --kafka` and `ingest`, which run side by side.

    python -m bench.broker_restarts [RESTARTS]

After each restart, both must store again within 30 s, and give their lag as a number.
"""

import math
import sys
import tempfile
import time
from pathlib import Path

from pqmeter_deploy.kafka import Broker, free_port
from tests.fleet.services import Service, eventually, metric, produce
from tests.ingest.lines import line

RESTARTS = 20
TARGET_S = 30


def restart(folder: Path, broker: Broker, topic: str, *, restarts: int) -> dict[str, list[float]]:
    """For each command, the seconds from the broker's being ready to its own recovery."""
    ports = {"serve": free_port(), "ingest": free_port()}
    own = {"serve": ["--refresh=0", "--port"], "ingest": ["--metrics-port"]}
    services = {
        name: Service(
            *(name, *own[name], port, "--store", folder / name),
            *("--kafka", f"{broker.address}/{topic}", "--group", f"{topic}-{name}"),
        )
        for name, port in ports.items()
    }

    def figure(name: str, which: str) -> float:
        assert services[name].process.poll() is None, f"{name} has ended"
        value = metric(ports[name], f"pqmeter_{which}")
        return math.nan if value is None else value

    def recover(number: int) -> dict[str, float]:
        began, took = time.monotonic(), {}
        before = {name: figure(name, "records_stored_total") for name in ports}
        produce(broker, topic, map(line, range(24 * number, 24 * number + 24)))

        def both_have() -> bool:
            for name in ports.keys() - took.keys():
                has_stored = figure(name, "records_stored_total") >= before[name] + 24
                if has_stored and figure(name, "consumer_lag_records") >= 0:
                    took[name] = time.monotonic() - began
            return len(took) == len(ports)

        eventually(both_have, timeout_s=120)
        return took

    rounds = []
    with services["serve"], services["ingest"]:
        eventually(lambda: all(figure(name, "consumer_lag_records") == 0 for name in ports))
        recover(0)
        for number in range(1, restarts + 1):
            broker.kill()
            eventually(lambda: all(math.isnan(figure(n, "consumer_lag_records")) for n in ports))
            broker.start()
            rounds.append(recover(number))
        eventually(lambda: all(figure(name, "consumer_lag_records") == 0 for name in ports))
        assert [service.stop() for service in services.values()] == [0, 0]
    return {name: [each[name] for each in rounds] for name in ports}


def main() -> None:
    restarts = int(sys.argv[1]) if sys.argv[1:] else RESTARTS
    with (
        tempfile.TemporaryDirectory(prefix="pqmeter-restarts-") as scratch,
        Broker(Path(scratch, "kafka")) as broker,
    ):
        seconds = restart(Path(scratch), broker, "restarts", restarts=restarts)
    print("| Command | Restarts survived | Slowest recovery |\n| --- | --- | --- |")
    for name, own in seconds.items():
        print(f"| `{name}` | {len(own)} | {max(own):.1f} s |")
    sys.exit(max(map(max, seconds.values())) > TARGET_S)


if __name__ == "__main__":
    main()
