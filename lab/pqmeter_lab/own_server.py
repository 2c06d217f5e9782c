"""The user's own server, which a gateway stands in for at the far end of each link."""

import json
import socket
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any

from pqmeter_lab.arms import Arm
from pqmeter_lab.certificates import Certificates
from pqmeter_lab.keys import ScenarioError
from pqmeter_lab.processor_time import check_process, processor_s
from pqmeter_probes.probe import PROBE
from pqmeter_probes.programs import ProgramUsageError, run_program
from pqmeter_probes.targets import Target, read_targets

_TRIAL_ROUNDS = 10
# No server signs and exchanges keys in less.
_LEAST_PROCESSOR_S = 10e-6


@dataclass(frozen=True, kw_only=True)
class OwnServer:
    """`addresses` says where each arm's `connect_to`, or None for the target, was reached."""

    target: Target
    ca: str | None = None
    pid: int | None = None
    addresses: Mapping[str | None, str] = field(default_factory=dict)

    def flags(self) -> list[str]:
        return [f"--target={self.target.text}", *[f"--ca={self.ca}"] * bool(self.ca)]


def joined(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def reached(server: OwnServer, arms: Iterable[Arm], certificates: Certificates) -> OwnServer:
    """Tries the server without a link, so that a mistake shows before the long wait."""
    if server.pid is not None:
        check_process(server.pid)
    places: dict[str | None, list[str]] = {}
    for arm in dict.fromkeys(arms):
        offer = arm.offer + certificates.client_options(arm.client_chain)
        places.setdefault(arm.connect_to, []).append(offer)
    every, listed = [*chain(*places.values())], joined(server.target.host, server.target.port)
    _shake_hands(server, every, listed, certificates, count=0)  # Checks the files, and no more.
    addresses = {
        place: _working_address(server, place, offers, certificates)
        for place, offers in places.items()
    }
    if server.pid is not None:
        before_s, count = processor_s(server.pid), 0
        for place, offers in places.items():
            count += len(
                _shake_hands(server, offers, addresses[place], certificates, _TRIAL_ROUNDS)
            )
        time.sleep(0.05)  # For the last of them to end.
        if processor_s(server.pid) - before_s < _LEAST_PROCESSOR_S * count:
            raise ScenarioError(
                f"process {server.pid} did no work while {server.target.text} made {count} "
                "handshakes; --server-pid takes the id of the server's main process"
            )
    return replace(server, addresses=addresses)


def _working_address(
    server: OwnServer, place: str | None, offers: list[str], certificates: Certificates
) -> str:
    target = read_targets([place], [])[0] if place else server.target
    try:
        entries = socket.getaddrinfo(target.host, None, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError) as error:
        raise ScenarioError(f"the name of {target.text} does not resolve: {error}") from None
    failures = []
    for host in dict.fromkeys(str(entry[4][0]) for entry in entries):
        records = _shake_hands(server, offers, joined(host, target.port), certificates, count=1)
        if any(record["outcome"] == "ok" for record in records):
            return joined(host, target.port)
        failures += records
    furthest = max(failures, key=lambda record: record["connect_us"] is not None)
    advice = {
        "certificate": "Name its authority with --ca, and the target by its certificate's name",
        "alert": "`pqmeter scan` says what it accepts, and whether it wants a client certificate",
    }.get(furthest["outcome"], "Check the address, and that the server is running")
    raise ScenarioError(f"no arm works on {target.text}: {furthest['error']}. {advice}")


def _shake_hands(
    server: OwnServer, offers: list[str], address: str, certificates: Certificates, count: int
) -> list[dict[str, Any]]:
    arms = [f"--arm={n}={offer},connect-to={address}" for n, offer in enumerate(offers)]
    flags = [*server.flags(), *arms, f"--count={count}"]
    try:
        lines = run_program(PROBE, flags, descriptors=certificates.descriptors).splitlines()
    except ProgramUsageError as error:
        raise ScenarioError(str(error).removeprefix(f"{PROBE}: ")) from None
    return [json.loads(line) for line in lines]
