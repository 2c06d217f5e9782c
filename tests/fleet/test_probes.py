"""Real handshakes, through a real broker, to the REST report."""

import socket
import subprocess
from contextlib import suppress
from pathlib import Path

from pqmeter_deploy.kafka import free_port
from pqmeter_deploy.stack import EXPERIMENT, VANTAGES
from pqmeter_probes.programs import find_program, local_target
from tests.fleet.services import Service, eventually, get, pqmeter

ARMS = ("X25519", "X25519MLKEM768")


def test_up_runs_a_fleet_whose_report_counts_what_probes_made_and_then_stops_it_all(tmp_path):
    port, kafka_port, store = free_port(), free_port(), tmp_path / "store"
    url = f"http://127.0.0.1:{port}/v1"
    counts = {"lima": 20, "oslo": 30, "pune": 40}

    # Superset is slow to set up, so only the dashboards' tests start it.
    parts = ("kafka", "api", "probes")

    with (
        Service("up", *parts, "--store", store, "--port", port, "--kafka-port", kafka_port) as up,
        local_target(tmp_path / "certificates") as (target, ca_file),
    ):

        def records():
            assert up.process.poll() is None
            return {each["vantage"]: each["records"] for each in get(f"{url}/vantages") or []}

        eventually(lambda: records().keys() == set(VANTAGES), timeout_s=240)
        command = [
            *(find_program("pqmeter-probe"), "--target", target, "--ca", ca_file),
            *(f"--arm={arm}" for arm in ARMS),
            *("--experiment=counted", f"--output=kafka://127.0.0.1:{kafka_port}"),
        ]
        probes = [
            subprocess.Popen(
                [*command, f"--vantage={name}", f"--count={count}", f"--spool={tmp_path / name}"]
            )
            for name, count in counts.items()
        ]
        assert [probe.wait(60) for probe in probes] == [0, 0, 0]
        eventually(lambda: all(records().get(name, 0) >= 2 * n for name, n in counts.items()))

        report = get(f"{url}/experiments/counted/report", by="vantage")
        counted = {
            (segment["segment"].get("vantage"), arm["arm"]): (arm["connections"], arm["failures"])
            for segment in report["segments"]
            for arm in segment["arms"]
        }
        expected = counts | {None: sum(counts.values())}
        assert counted == {(name, arm): (n, 0) for name, n in expected.items() for arm in ARMS}
        assert b'"outcome":"ok"' in pqmeter("export", EXPERIMENT, "--store", store).stdout

        children = children_of(up.process.pid)
        assert len(children) == 3 + len(VANTAGES)
        assert up.stop() == 0
    assert [pid for pid in children if Path(f"/proc/{pid}").exists()] == []


def children_of(pid):
    found = []
    for status in Path("/proc").glob("[0-9]*/status"):
        with suppress(OSError):
            if f"\nPPid:\t{pid}\n" in status.read_text():
                found.append(status.parent.name)
    return found


def test_up_names_a_port_that_is_taken(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        result = pqmeter("up", "api", "--port", port, "--store", tmp_path / "store")
    assert (result.returncode, f"127.0.0.1:{port}".encode() in result.stderr) == (1, True)
