"""Measures one block: a link, a server at one end, and a probe at the other."""

import json
import os
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from pqmeter_lab.certificates import Certificates, path_of
from pqmeter_lab.forecast import Cost, connection_s, pause_s
from pqmeter_lab.lab_records import Record, alias, finish_record
from pqmeter_lab.link import Network, RunningLink, open_gateway, open_link, tethered
from pqmeter_lab.own_server import OwnServer, joined
from pqmeter_lab.plan import Block
from pqmeter_lab.processor_time import processor_s
from pqmeter_probes.programs import ProgramError, await_listening, failure, find_program, stop

_PORT = 4433
_POLL_S = 0.5
_LEAST_TIMEOUT_S = 60
_SLOWEST_FACTOR = 20
_IDLE_S = 0.25
_SETTLE_S = 0.05


class CancelledError(Exception):
    """The run is ending, and this block is not whole."""


@dataclass(frozen=True, kw_only=True)
class Rig:
    """What all blocks of a run share."""

    experiment: str
    run: str
    network: Network
    certificates: Certificates
    historical: Path | None
    own_server: OwnServer | None = None
    cancel: threading.Event = field(default_factory=threading.Event)
    # Programs start one at a time, since a crowd of them would delay the blocks that run.
    starting: threading.Lock = field(default_factory=threading.Lock)


@dataclass(frozen=True, kw_only=True)
class Measured:
    records: list[Record]
    packets: int
    late_packets: int
    overruns: int


@dataclass(frozen=True)
class _Program:
    """Its records go to a file in memory, so that nothing wakes to read them in a timed phase."""

    name: str
    process: subprocess.Popen[bytes]
    output_fd: int

    def lines(self) -> list[bytes]:
        return Path(path_of(self.output_fd)).read_bytes().split(b"\n")[:-1]


@dataclass(kw_only=True)
class _FarEnd:
    """`addresses` has where to connect for each arm's `connect_to`. Only our server records."""

    links: list[RunningLink] = field(default_factory=list)
    addresses: dict[str | None, str] = field(default_factory=dict)
    peers: list[tuple[str, subprocess.Popen[bytes]]] = field(default_factory=list)
    server: _Program | None = None
    pid: int | None = None


def measure(block: Block, rig: Rig) -> Measured:
    traffic = block.client.traffic
    cores = sorted(os.sched_getaffinity(0))
    # Under load our server has one core, and its clients have the others.
    apart = traffic.concurrency and len(cores) > 1
    server_cores, client_cores = (cores[:1], cores[1:]) if apart else (cores, cores)
    with ExitStack() as stack:
        with rig.starting, _pinned(client_cores):
            if rig.cancel.is_set():
                raise CancelledError
            if rig.own_server:
                far = _reach_own_server(stack, block, rig, rig.own_server)
            else:
                far = _start_server(stack, block, rig, server_cores)
            timer = _server_timer(far.pid, block) if traffic.concurrency and far.pid else None
            flags, near = _probe_flags(block, rig, far), far.links[0].client
            probe = stack.enter_context(_started("pqmeter-probe", flags, rig, near))
        peers = [*far.peers, *(("pqmeter-link", link.process) for link in far.links)]
        records = _await_probe(probe, peers, block, rig)
        labels = {"server_cpu_s": f"{timer():.6f}"} if timer else {}
        if traffic.concurrency:
            labels["burst"] = str(block.number)
            labels["timeout"] = block.client.labels.get("timeout", f"{_timeout_s(block):.3f}s")
        if far.server and traffic.side == "server":
            records += _await_server(far.server, records, block, rig)
    how = {"relayed": rig.network == "relay", "is_ours": not rig.own_server}
    return Measured(
        records=[finish_record(each, block, labels=labels, **how) for each in records],
        packets=sum(link.total("delivered") for link in far.links),
        late_packets=sum(link.total("late") for link in far.links),
        overruns=sum(link.total("overruns") for link in far.links),
    )


def _start_server(stack: ExitStack, block: Block, rig: Rig, cores: Sequence[int]) -> _FarEnd:
    link = block.client.link

    def start(listen: str, namespace: str | None) -> tuple[_Program, str]:
        flags = [f"--listen={listen}", *_server_flags(block, rig)]
        with _pinned(cores):
            server = stack.enter_context(_started("pqmeter-server", flags, rig, namespace))
        return server, await_listening(server.process)

    if rig.network == "relay":
        server, address = start("[::1]:0" if link.ipv6 else "127.0.0.1:0", None)
        running = stack.enter_context(open_link(link, seed=block.seed, relay=address))
        address = running.address
    else:
        running = stack.enter_context(open_link(link, seed=block.seed))
        server, address = start(joined(running.address, _PORT), running.server)
    return _FarEnd(
        links=[running],
        addresses={None: address},
        peers=[(server.name, server.process)],
        server=server,
        pid=server.process.pid,
    )


def _reach_own_server(stack: ExitStack, block: Block, rig: Rig, own: OwnServer) -> _FarEnd:
    link, far, inside = block.client.link, _FarEnd(pid=own.pid), None
    if rig.network != "relay":
        far.links.append(inside := stack.enter_context(open_link(link, seed=block.seed)))
    for place in dict.fromkeys(arm.connect_to for arm in block.arms):
        namespace = inside.server if inside else None
        gateway, port = stack.enter_context(
            open_gateway(own.addresses[place], namespace=namespace, ipv6=link.ipv6)
        )
        far.peers.append(("pqmeter-link", gateway))
        if inside:
            far.addresses[place] = joined(inside.address, port)
        else:
            relay = open_link(link, seed=block.seed, relay=f"127.0.0.1:{port}")
            far.links.append(stack.enter_context(relay))
            far.addresses[place] = far.links[-1].address
    return far


def _server_timer(pid: int, block: Block) -> Callable[[], float]:
    """Gives the server's processor time from now on, less what it uses without our load."""
    idle_from_s, idle_start = processor_s(pid), time.monotonic()
    time.sleep(_IDLE_S)
    from_s, start = processor_s(pid), time.monotonic()
    idle_share = (from_s - idle_from_s) / (start - idle_start)

    def used_s() -> float:
        time.sleep(block.client.link.rtt + _SETTLE_S)  # The last flights are still on their way.
        return max(processor_s(pid) - from_s - idle_share * (time.monotonic() - start), 0)

    return used_s


@contextmanager
def _pinned(cores: Sequence[int]) -> Iterator[None]:
    """Programs that this thread starts meanwhile stay on these cores."""
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, cores)
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


@contextmanager
def _started(name: str, flags: list[str], rig: Rig, namespace: str | None) -> Iterator[_Program]:
    origin = "relay" if rig.network == "relay" else "emulated"
    identity = [f"--experiment={rig.experiment}", f"--run={rig.run}", f"--origin={origin}"]
    with (
        os.fdopen(os.memfd_create("pqmeter-records"), "wb") as output,
        subprocess.Popen(
            tethered([find_program(name), *identity, *flags], namespace=namespace),
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.PIPE,
            pass_fds=rig.certificates.descriptors,
            start_new_session=True,  # Ctrl-C reaches us alone, and cuts no block short unnoticed.
        ) as process,
    ):
        try:
            yield _Program(name, process, output.fileno())
        finally:
            process.kill()


def _timeout_s(block: Block) -> float:
    usual_s = connection_s(block.client, Cost())
    return block.client.traffic.timeout or min(_LEAST_TIMEOUT_S + _SLOWEST_FACTOR * usual_s, 3600)


def _shared_flags(block: Block, rig: Rig) -> list[str]:
    needed = any(arm.is_historical for arm in block.arms)
    return [f"--historical={rig.historical}"] if needed else []


def _server_flags(block: Block, rig: Rig) -> list[str]:
    traffic = block.client.traffic
    flags = [*_shared_flags(block, rig), f"--timeout={max(_timeout_s(block), 30):.3f}s"]
    for chain in dict.fromkeys(arm.chain for arm in block.arms if arm.chain):
        identity = rig.certificates.identities[chain]
        flags += [f"--cert={path_of(identity.chain_fd)}", f"--key={path_of(identity.key_fd)}"]
    if any(arm.client_chain for arm in block.arms):
        flags.append(f"--client-ca={path_of(rig.certificates.client_ca_fd)}")
    groups = [arm.only_group for arm in block.arms]
    if any(arm.is_s2n for arm in block.arms):
        flags.append("--stack=s2n")
    elif all(groups):  # The server warms up every group that it accepts.
        flags.append(f"--groups={','.join({g.lower(): g for g in groups if g}.values())}")
    flags += [f"--portable={alias(n)}" for n, arm in enumerate(block.arms) if arm.portable_server]
    flags += ["--quic"] * any(arm.is_quic for arm in block.arms)
    flags += [f"--max-body={traffic.body}"] if traffic.body else []
    # The lab names its clients itself, so any secret will do, and none need be kept.
    recording = ["--output=-", f"--hash-key={path_of(identity.key_fd)}"]
    return flags + (recording if traffic.side == "server" else [])


def _probe_flags(block: Block, rig: Rig, far: _FarEnd) -> list[str]:
    traffic, certificates = block.client.traffic, rig.certificates
    flags = _shared_flags(block, rig)
    if rig.own_server:
        flags += rig.own_server.flags()
    else:
        flags += [f"--target={far.addresses[None]}", f"--ca={path_of(certificates.ca_fd)}"]
    flags += [f"--count={block.rounds}", f"--seed={block.seed}"]
    flags += [f"--timeout={_timeout_s(block):.3f}s", f"--resume={traffic.resumption:.6f}"]
    for number, arm in enumerate(block.arms):
        offer = arm.offer + certificates.client_options(arm.client_chain)
        if arm.chain:
            offer += certificates.server_options(arm.chain)
        else:
            offer += f",connect-to={far.addresses[arm.connect_to]}"
        flags.append(f"--arm={alias(number)}={offer}")
    if traffic.requests:
        flags += [
            f"--requests={traffic.requests}",
        ]
        flags += [
            f"--path={traffic.path or '/'}" if rig.own_server else f"--body={traffic.body or 0}"
        ]
        flags += [f"--request-size={traffic.request_size}"] if traffic.request_size else []
    flags += [f"--max-chain={traffic.max_chain}"] if traffic.max_chain else []
    if traffic.side == "server" or any(arm.portable_server for arm in block.client.arms):
        flags.append("--marker")
    if traffic.concurrency:
        return [*flags, f"--concurrency={traffic.concurrency}"]
    return [*flags, f"--pause={pause_s(block.client.link):.6f}s"]


def _await_probe(
    probe: _Program, peers: Sequence[tuple[str, subprocess.Popen[bytes]]], block: Block, rig: Rig
) -> list[Record]:
    messages = None
    while messages is None:
        with suppress(subprocess.TimeoutExpired):
            messages = probe.process.communicate(timeout=_POLL_S)[1]
        if rig.cancel.is_set():
            raise CancelledError
        # A server or a link that died would pass for failures of the arms.
        for name, peer in peers:
            if peer.poll() is not None:
                said = peer.communicate()[1].decode(errors="replace")
                raise ProgramError(f"{name} ended with status {peer.returncode}. {said}".strip())
    if status := probe.process.returncode:
        raise failure(probe.name, status, messages.decode(errors="replace"))
    if len(lines := probe.lines()) != block.connections:
        raise ProgramError(f"{probe.name} stopped at {len(lines)} of {block.connections} records")
    return [json.loads(line) for line in lines]


def _await_server(server: _Program, seen: list[Record], block: Block, rig: Rig) -> list[Record]:
    """The last Finished is still on its way when the probe ends, and may need resending."""
    expected = sum(record["handshake_us"] is not None for record in seen)
    deadline = time.monotonic() + _timeout_s(block)
    while len(server.lines()) < expected and time.monotonic() < deadline:
        if rig.cancel.wait(_POLL_S / 5):
            raise CancelledError
    stop(server.process)
    if status := server.process.returncode:
        raise failure(server.name, status, server.process.communicate()[1].decode(errors="replace"))
    return [json.loads(line) for line in server.lines()]
