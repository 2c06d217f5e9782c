"""The fleet on one machine, without Docker: Kafka, the API and its consumer, probes, Superset."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

import httpx

from pqmeter_deploy import superset
from pqmeter_deploy.kafka import Broker, free_port, require_free_port
from pqmeter_probes.programs import ProgramError, find_program, local_target, stop

EXPERIMENT = "local-fleet"
VANTAGES = ("local-1", "local-2", "local-3")

_START_TIMEOUT_S = 120
_SUPERSET_TIMEOUT_S = 600


@dataclass(frozen=True, kw_only=True)
class StackSettings:
    """`directory` keeps Kafka's topics, the probes' spools and Superset's data between runs."""

    store: str
    directory: Path
    budget: str
    api_port: int
    kafka_port: int
    superset_port: int
    dashboards: superset.Connection | None
    """How Superset reads the store, if it is to be started."""


class Stack(ExitStack):
    """The parts that were started. On exit they stop in the reverse order."""

    def __init__(self, settings: StackSettings) -> None:
        super().__init__()
        self.settings = settings
        self.addresses: dict[str, str] = {}
        self._alive: dict[str, Callable[[], bool]] = {}

    def start(self, part: str) -> str:
        """Start one of `PARTS`, and return its address once it is ready."""
        self.addresses[part] = PARTS[part].start(self)
        return self.addresses[part]

    def watch(self, name: str, is_alive: Callable[[], bool]) -> None:
        self._alive[name] = is_alive

    def spawn(
        self, name: str, command: Sequence[str | Path], variables: Mapping[str, str] | None = None
    ) -> None:
        """Run a program until the stack stops. Its messages go to standard error."""
        # Its own session keeps Ctrl-C from stopping it out of turn.
        process = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            env={**os.environ, **(variables or {})},
            start_new_session=True,
        )
        self.callback(stop, process)
        self.watch(name, lambda: process.poll() is None)

    def wait_for(self, url: str, *, timeout_s: int = _START_TIMEOUT_S) -> None:
        """Return once the URL answers with success."""
        deadline = time.monotonic() + timeout_s
        with httpx.Client(trust_env=False) as client:
            while time.monotonic() < deadline:
                self._check()
                with suppress(httpx.HTTPError):
                    if client.get(url).is_success:
                        return
                time.sleep(0.1)
        raise ProgramError(f"{url} was not ready after {timeout_s} s")

    def supervise(self) -> NoReturn:
        """Wait, and raise as soon as any part has ended."""
        while True:
            self._check()
            time.sleep(0.2)

    def _check(self) -> None:
        for name, is_alive in self._alive.items():
            if not is_alive():
                raise ProgramError(f"{name} has ended, so the rest is stopped; see its messages")


def _kafka(stack: Stack) -> str:
    broker = Broker(stack.settings.directory / "kafka", port=stack.settings.kafka_port)
    stack.enter_context(broker)
    stack.watch(f"Kafka (log: {broker.log})", lambda: broker.running)
    return broker.address


def _api(stack: Stack) -> str:
    port = stack.settings.api_port
    require_free_port(port, needed_by="the API")
    command = [sys.executable, "-m", "pqmeter", "serve", f"--port={port}"]
    command += [f"--store={stack.settings.store}", f"--budget={stack.settings.budget}"]
    if brokers := stack.addresses.get("kafka"):
        command.append(f"--kafka={brokers}")
    variables = {}
    if (dashboards := stack.settings.dashboards) and dashboards.sql_port:
        command.append(f"--sql-port={dashboards.sql_port}")
        variables = dashboards.variables
    stack.spawn("the API", command, variables)
    url = f"http://127.0.0.1:{port}"
    stack.wait_for(f"{url}/readyz")
    return url


def kept_port(file: Path) -> int:
    """The port of the last start, if it is free. A path is named by its target's port."""
    with suppress(OSError, ValueError, OverflowError, ProgramError):
        port = int(file.read_text())
        require_free_port(port, needed_by="the probes' target")
        return port
    port = free_port()
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(f"{port}\n")
    return port


def _probes(stack: Stack) -> str:
    directory = stack.settings.directory
    port = kept_port(directory / "target-port")
    target, ca_file = stack.enter_context(local_target(directory / "certificates", port=port))
    for vantage in VANTAGES:
        flags = [
            *("--target", target, "--ca", str(ca_file)),
            *("--arm", "X25519", "--arm", "X25519MLKEM768", "--interval", "500ms"),
            *("--experiment", EXPERIMENT, "--vantage", vantage),
            *("--output", f"kafka://{stack.addresses['kafka']}"),
            *("--spool", str(directory / f"spool-{vantage}")),
        ]
        stack.spawn(f"the probe {vantage}", [find_program("pqmeter-probe"), *flags])
    return f"{', '.join(VANTAGES)} measure {target} as experiment {EXPERIMENT}"


def _superset(stack: Stack) -> str:
    port, connection = stack.settings.superset_port, stack.settings.dashboards
    assert connection is not None
    require_free_port(port, needed_by="Superset")
    home = stack.settings.directory / "superset"
    stack.spawn("Superset", *superset.command(home, connection, port=port))
    url = f"http://127.0.0.1:{port}"
    stack.wait_for(f"{url}/health", timeout_s=_SUPERSET_TIMEOUT_S)
    return f"{url}/dashboard/list/  log in as admin, with the password in {home / 'admin-password'}"


@dataclass(frozen=True)
class Part:
    """`start` leaves the part running on the stack, and returns its address."""

    start: Callable[[Stack], str]
    needs: tuple[str, ...] = ()


PARTS = {
    "kafka": Part(_kafka),
    "api": Part(_api),
    "probes": Part(_probes, needs=("kafka",)),
    "superset": Part(_superset, needs=("api",)),
}
"""In the order in which they start."""


def parts_to_start(wanted: Collection[str]) -> list[str]:
    """The wanted parts and those that they need, in order. Nothing wanted means all.

    >>> parts_to_start(["probes"])
    ['kafka', 'probes']
    >>> parts_to_start([])
    ['kafka', 'api', 'probes', 'superset']
    """
    chosen = set(wanted or PARTS)
    for name in reversed(PARTS):
        if name in chosen:
            chosen.update(PARTS[name].needs)
    return [name for name in PARTS if name in chosen]
