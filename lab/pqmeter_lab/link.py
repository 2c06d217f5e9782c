"""Running pqmeter-link, and programs at its ends."""

import json
import os
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Literal

from pqmeter_probes.programs import ProgramError, failure, find_program, stop

Network = Literal["namespace", "user_namespace", "relay"]

_LINK = "pqmeter-link"
_NO_NAMESPACES = 3


class NoNamespacesError(ProgramError):
    """This user, or this kernel, cannot make the link's namespaces."""


@dataclass(frozen=True, kw_only=True)
class Link:
    """Times are in seconds, rates in bits a second, and loss is a share of each direction."""

    rtt: float = 0
    jitter: float = 0
    distribution: str = "normal"
    reorder: bool = False
    rate: float | None = None
    uplink: float | None = None
    queue: int = 1000
    loss: float = 0
    mtu: int = 1500
    initcwnd: int = 10
    congestion: str = "cubic"
    ipv6: bool = False

    def flags(self, *, relay: str | None) -> list[str]:
        flags = [f"--rtt={self.rtt:.9f}s", f"--jitter={self.jitter:.9f}s", f"--mtu={self.mtu}"]
        flags += [f"--distribution={self.distribution}", f"--queue={self.queue}"]
        flags += [f"--rate={self.rate:.0f}bit"] if self.rate else []
        flags += [f"--uplink={self.uplink:.0f}bit"] if self.uplink else []
        if relay:
            return [*flags, f"--relay={relay}"]
        flags += [f"--loss={100 * self.loss:.9f}%", f"--initcwnd={self.initcwnd}"]
        flags += [f"--congestion={self.congestion}"]
        return flags + ["--reorder"] * self.reorder + ["--ipv6"] * self.ipv6


BEYOND_A_RELAY = ("loss", "reorder", "initcwnd", "congestion")


@dataclass(kw_only=True)
class RunningLink:
    """`address` is the server's, or the relay's with its port. `counts` is filled at the end."""

    kind: Network
    address: str
    client: str | None = None
    server: str | None = None
    process: subprocess.Popen[bytes]
    counts: dict[str, dict[str, int]] = field(default_factory=dict)

    def total(self, count: str) -> int:
        return sum(direction[count] for direction in self.counts.values())


def tethered(command: Sequence[str], *, namespace: str | None = None) -> list[str]:
    """A command that the kernel ends when the thread that starts it does, even in a crash."""
    enter = [f"--enter={namespace}"] if namespace else []
    return [find_program(_LINK), f"--parent={os.getpid()}", *enter, "--", *command]


@contextmanager
def open_link(link: Link, *, seed: int = 0, relay: str | None = None) -> Iterator[RunningLink]:
    """Namespaces joined by this link, or a relay to the loopback address `relay`."""
    command = [find_program(_LINK), f"--parent={os.getpid()}", f"--seed={seed}"]
    with subprocess.Popen(
        [*command, *link.flags(relay=relay)],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=True,
    ) as process:
        assert process.stdout is not None and process.stderr is not None
        try:
            if announcement := process.stdout.readline():
                running = RunningLink(process=process, **json.loads(announcement))
                yield running
        finally:
            stop(process)
        if process.returncode or not announcement:
            messages = process.stderr.read().decode(errors="replace")
            if process.returncode == _NO_NAMESPACES:
                raise NoNamespacesError(messages.strip().removeprefix(f"{_LINK}: "))
            raise failure(_LINK, process.returncode, messages)
        running.counts = json.loads(process.stdout.read())


@contextmanager
def open_gateway(
    server: str, *, namespace: str | None, ipv6: bool
) -> Iterator[tuple[subprocess.Popen[bytes], int]]:
    """Listens at an end of a link, or on loopback, for a server outside. Gives its port too."""
    flags = [f"--parent={os.getpid()}", f"--forward={server}"]
    flags += [f"--enter={namespace}", *["--ipv6"] * ipv6] if namespace else []
    pipe = subprocess.PIPE
    with subprocess.Popen(
        tethered([find_program(_LINK), *flags]), stdout=pipe, stderr=pipe, start_new_session=True
    ) as process:
        assert process.stdout is not None and process.stderr is not None
        try:
            if not (announcement := process.stdout.readline()):
                raise failure(_LINK, process.wait(), process.stderr.read().decode(errors="replace"))
            yield process, json.loads(announcement)["port"]
        finally:
            process.kill()


def find_network() -> tuple[Network, str]:
    """The best network that this user can have, and for the relay, why."""
    try:
        with open_link(Link()) as running:
            return running.kind, ""
    except NoNamespacesError as error:
        return "relay", str(error)
