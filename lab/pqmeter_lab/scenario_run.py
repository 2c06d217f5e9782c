"""Measures a whole scenario, and tells an audience how it is going."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from pqmeter_lab.arms import Arm
from pqmeter_lab.block import Rig
from pqmeter_lab.certificates import make_certificates
from pqmeter_lab.forecast import Cost
from pqmeter_lab.journal import Journal, interrupted_runs, open_journal
from pqmeter_lab.keys import ScenarioError
from pqmeter_lab.link import Network, NoNamespacesError, find_network
from pqmeter_lab.own_server import OwnServer, reached
from pqmeter_lab.plan import MOST_JOBS, Job, blocks_of, estimate_s, job_of
from pqmeter_lab.runner import find_historical, pilot, run_jobs
from pqmeter_lab.scenario import Scenario
from pqmeter_lab.throughput import Throughput, throughputs

_TOLERATED_LATE = 0.01
_NETWORKS = {
    "namespace": "emulated links between network namespaces",
    "user_namespace": "emulated links in user namespaces",
    "relay": "a relay",
}


class Audience(Protocol):
    def say(self, text: str) -> None: ...

    def status(self, first: str) -> AbstractContextManager[Callable[[str], None]]:
        """For work of unknown length. Gives a function that changes the text."""

    def progress(self, total: int) -> AbstractContextManager[Callable[[int, str], None]]:
        """Gives a function that takes more finished connections, and the time left in words."""


Keep = Callable[[Iterable[bytes], int], None]
"""Stores chunks of JSON lines, of which it is told the total."""


@dataclass(frozen=True, kw_only=True)
class Manner:
    """How to run a scenario. `network` None takes the best that this user can have."""

    network: str | None = None
    jobs: int = MOST_JOBS
    historical: Path | None = None
    own_server: OwnServer | None = None
    resume: bool = False
    can_resume: bool = True


@dataclass(frozen=True, kw_only=True)
class Finished:
    run: str
    network: Network
    throughputs: dict[tuple[str, str], Throughput]


def estimate_scenario(scenario: Scenario, manner: Manner, audience: Audience) -> str:
    """How long it would take, in a sentence."""
    historical = find_historical(scenario, manner.historical)
    network = _choose(scenario, manner.network, audience)
    with _rigged(scenario, "estimate", network, historical, manner, audience) as (_, costs):
        return _outlook([job_of(block, costs) for block in blocks_of(scenario)], network, manner)


def run_scenario(scenario: Scenario, manner: Manner, audience: Audience, keep: Keep) -> Finished:
    """What is finished is kept after an error too."""
    historical = find_historical(scenario, manner.historical)
    network = _choose(scenario, manner.network, audience)
    blocks = blocks_of(scenario)
    settings = repr((scenario.experiment, network, manner.own_server, blocks))
    if manner.can_resume and not manner.resume and interrupted_runs(settings):
        audience.say(
            "Starting afresh. With --resume, this command would continue its interrupted run."
        )
    with open_journal(settings, resume=manner.resume) as journal:
        done = journal.finished()
        if manner.resume:
            audience.say(f"Resuming: {len(done):,} of {len(blocks):,} blocks are done.")
        left = [block for block in blocks if block.number not in done]
        try:
            with _rigged(scenario, journal.run, network, historical, manner, audience) as (
                rig,
                costs,
            ):
                jobs = [job_of(block, costs) for block in left]
                audience.say(_outlook(jobs, network, manner))
                _measure(jobs, rig, journal, manner, audience)
        except BaseException:
            if manner.can_resume and (kept := len(journal.finished())):
                audience.say(
                    f"\n{kept:,} of {len(blocks):,} blocks are kept. Add --resume to go on."
                )
            raise
        finally:
            if total := sum(chunk.count(b"\n") for chunk in journal.chunks()):
                keep(journal.chunks(), total)
        lines = (line for chunk in journal.chunks() for line in chunk.splitlines())
        return Finished(
            run=journal.run, network=network, throughputs=throughputs(map(json.loads, lines))
        )


def _spoken_duration(length_s: float) -> str:
    if length_s < 100:
        return f"{max(round(length_s), 1)} s"
    return f"{round(length_s / 60)} min" if length_s < 6000 else f"{length_s / 3600:.1f} h"


def _choose(scenario: Scenario, asked: str | None, audience: Audience) -> Network:
    network: Network = "relay"
    reason = ""
    if asked != "relay":
        network, reason = find_network()
    if reason and asked:
        raise NoNamespacesError(
            f"there are no network namespaces here ({reason}). Run as root, or allow user "
            "namespaces, or leave out --network to fall back to a relay"
        )
    if network == "relay" and any(arm.is_quic for each in scenario.clients for arm in each.arms):
        raise ScenarioError(
            f"QUIC needs network namespaces, and there are none here ({reason}). Run as root, or "
            "allow user namespaces"
            if reason
            else "QUIC needs network namespaces; leave out --network relay"
        )
    if network == "relay":
        lead = f"No network namespaces here ({reason}), so falling back to" if reason else "Using"
        audience.say(
            f"{lead} a relay. It adds delay and a rate limit, but loss, reordering, initcwnd and "
            "congestion control are not emulated, and a transfer has no slow start."
        )
    return network


@contextmanager
def _rigged(
    scenario: Scenario,
    run: str,
    network: Network,
    historical: Path | None,
    manner: Manner,
    audience: Audience,
) -> Iterator[tuple[Rig, dict[Arm, Cost]]]:
    if historical:
        audience.say("SIKE is broken, and is here only to be measured. Protect nothing with it.")
    with ExitStack() as stack:
        with audience.status("Making certificates") as show:
            arms = [arm for client in scenario.clients for arm in client.arms]
            chains = (chain for arm in arms for chain in arm.chains)
            certificates = stack.enter_context(make_certificates(chains))
            show("Trying each arm")
            rig = Rig(
                experiment=scenario.experiment,
                run=run,
                network=network,
                certificates=certificates,
                historical=historical,
                own_server=manner.own_server and reached(manner.own_server, arms, certificates),
            )
            costs = pilot(scenario, rig)
        yield rig, costs


def _outlook(jobs: Sequence[Job], network: Network, manner: Manner) -> str:
    connections = sum(job.block.connections for job in jobs)
    length = _spoken_duration(estimate_s(jobs, most=manner.jobs))
    return f"{connections:,} connections over {_NETWORKS[network]} will take about {length}."


def _measure(
    jobs: Sequence[Job], rig: Rig, journal: Journal, manner: Manner, audience: Audience
) -> None:
    waiting = {job.block.number: job for job in jobs}
    packets: Counter[str] = Counter()
    with (
        audience.progress(sum(job.block.connections for job in jobs)) as advance,
        closing(run_jobs(jobs, rig, most=manner.jobs)) as results,
    ):
        for job, measured in results:
            journal.add(job.block.number, measured.records)
            del waiting[job.block.number]
            left_s = estimate_s(list(waiting.values()), most=manner.jobs)
            advance(job.block.connections, f"about {_spoken_duration(left_s)} left" * bool(left_s))
            packets.update(all=measured.packets, late=measured.late_packets, lost=measured.overruns)
    if packets["lost"] or packets["late"] > _TOLERATED_LATE * packets["all"]:
        audience.say(
            f"Warning: the link could not keep up. Of {packets['all']:,} packets it held "
            f"{packets['late']:,} over a millisecond too long, and dropped {packets['lost']:,} "
            "by accident. Use a quieter machine, or fewer --jobs."
        )
