"""Cuts a scenario into blocks, and decides which of them may run side by side."""

import math
import os
import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from pqmeter_lab.arms import Arm
from pqmeter_lab.forecast import Cost, connection_cpu_s, connection_s
from pqmeter_lab.scenario import Client, Scenario

MOST_JOBS = 64
_BATCH_S = 10
_SPREAD = 10
_LEAST_ROUNDS_TO_SPREAD = 20
# An arm's first connection in a block has no session to resume.
_LEAST_ROUNDS_TO_RESUME = 50
_START_S = 0.25
_START_CPU_S = 0.07
# While the processors are this idle, a handshake seldom has to wait for one.
_BUSY_SHARE = 0.2


@dataclass(frozen=True, kw_only=True)
class Block:
    """Shuffled rounds of arms over a link of their own, as in a randomised block design.

    It is kept whole, or not at all.
    """

    number: int
    client: Client
    arms: tuple[Arm, ...]
    rounds: int
    seed: int

    @property
    def connections(self) -> int:
        return self.rounds * len(self.arms)


@dataclass(frozen=True, kw_only=True)
class Job:
    """`cores` is how much of the processors the block takes: infinite for a load test."""

    block: Block
    seconds: float
    cores: float


def core_allowance() -> float:
    return _BUSY_SHARE * len(os.sched_getaffinity(0))


def blocks_of(scenario: Scenario) -> list[Block]:
    """The same on every machine. They are shuffled, so that drift cannot favour a condition."""
    pieces = []
    for client in scenario.clients:
        chance = random.Random(f"{client.seed} {client.name}")
        pieces += [(chance.random(), chance.getrandbits(48), client, *cut) for cut in _cut(client)]
    pieces.sort(key=lambda piece: piece[0])
    return [
        Block(number=number, client=client, arms=arms, rounds=rounds, seed=seed)
        for number, (_, seed, client, arms, rounds) in enumerate(pieces)
    ]


def _cut(client: Client) -> Iterator[tuple[tuple[Arm, ...], int]]:
    if client.traffic.concurrency:
        # A server's rate belongs to one arm only while that arm has the server to itself.
        for rounds in _shares(client.count, client.traffic.bursts):
            yield from (((arm,), rounds) for arm in client.arms)
        return
    most = _BATCH_S / (len(client.arms) * connection_s(client, Cost()))
    # Even a brief condition is spread over the run, as the machine's speed drifts.
    most = min(most, max(client.count / _SPREAD, _LEAST_ROUNDS_TO_SPREAD))
    most = max(most, _LEAST_ROUNDS_TO_RESUME if client.traffic.resumption else 1)
    for rounds in _shares(client.count, math.ceil(client.count / most)):
        yield client.arms, rounds


def _shares(total: int, ways: int) -> list[int]:
    return [len(range(way, total, ways)) for way in range(min(ways, total))]


def job_of(block: Block, costs: Mapping[Arm, Cost]) -> Job:
    client = block.client
    busy = block.rounds * sum(connection_cpu_s(client, costs[arm]) for arm in block.arms)
    length = block.rounds * sum(connection_s(client, costs[arm]) for arm in block.arms)
    if at_once := client.traffic.concurrency:
        return Job(
            block=block, seconds=_START_S + max(length / at_once, busy / 1.5), cores=math.inf
        )
    length += _START_S
    return Job(block=block, seconds=length, cores=(busy + _START_CPU_S) / length)


def next_job(waiting: Sequence[Job], running: Sequence[Job], *, most: int) -> Job | None:
    """The first job that fits beside those that run. One that fits beside none runs alone."""
    room = core_allowance() - sum(job.cores for job in running)
    if len(running) >= most or room <= 0:
        return None
    fitting = next((job for job in waiting if job.cores <= room), None)
    return fitting if fitting or running or not waiting else waiting[0]


def estimate_s(jobs: Sequence[Job], *, most: int) -> float:
    allowance = core_allowance()
    alone = sum(job.seconds for job in jobs if job.cores > allowance)
    shared = [job for job in jobs if job.cores <= allowance]
    by_places = sum(job.seconds for job in shared) / most
    by_cores = sum(job.seconds * job.cores for job in shared) / allowance
    longest = max((job.seconds for job in shared), default=0)
    serial = by_places * most
    return alone + min(serial, max(by_places, by_cores) + longest)
