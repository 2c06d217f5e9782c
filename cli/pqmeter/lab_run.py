"""Measures a scenario into a store, and tells the user how it is going."""

import json
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import click
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress

from pqmeter.backend import Backend
from pqmeter.recording import new_run, record
from pqmeter.status_line import status_line
from pqmeter_lab.batch import Rig
from pqmeter_lab.certificates import make_certificates
from pqmeter_lab.journal import Journal, interrupted_runs, open_journal
from pqmeter_lab.link import Network, find_network
from pqmeter_lab.plan import MOST_JOBS, Batch, Job, batches_of, estimate_s, job_of
from pqmeter_lab.runner import find_historical, pilot, run_jobs
from pqmeter_lab.scenario import Scenario
from pqmeter_lab.throughput import Throughput, throughputs

_LOG_INTERVAL_S = 10
_TOLERATED_LATE = 0.01
_NETWORKS = {
    "namespace": "emulated links between network namespaces",
    "user_namespace": "emulated links in user namespaces",
    "relay": "a relay",
}


@dataclass(frozen=True, kw_only=True)
class Manner:
    """How to run a scenario. `network` None takes the best that this user can have."""

    network: str | None = None
    jobs: int = MOST_JOBS
    historical: Path | None = None
    resume: bool = False
    can_resume: bool = True


@dataclass(frozen=True, kw_only=True)
class Finished:
    run: str
    network: Network
    throughputs: dict[tuple[str, str], Throughput]


def estimate_scenario(scenario: Scenario, manner: Manner) -> None:
    historical, network = find_historical(scenario, manner.historical), _choose(manner.network)
    with _prepared(scenario, batches_of(scenario), new_run(), network, historical) as (_, jobs):
        click.echo(_outlook(jobs, network, manner))


def run_scenario(backend: Backend, scenario: Scenario, manner: Manner) -> Finished:
    historical, network = find_historical(scenario, manner.historical), _choose(manner.network)
    batches = batches_of(scenario)
    settings = repr((scenario.experiment, network, batches))
    if manner.can_resume and not manner.resume and interrupted_runs(settings):
        _say("Starting afresh. With --resume, this command would continue its interrupted run.")
    with open_journal(settings, resume=manner.resume) as journal:
        done = journal.finished()
        if manner.resume:
            _say(f"Resuming: {len(done):,} of {len(batches):,} batches are done.")
        left = [batch for batch in batches if batch.number not in done]
        try:
            with _prepared(scenario, left, journal.run, network, historical) as (rig, jobs):
                _say(_outlook(jobs, network, manner))
                _measure(jobs, rig, journal, manner)
        except BaseException:
            if manner.can_resume and (kept := len(journal.finished())):
                _say(f"\n{kept:,} of {len(batches):,} batches are kept. Add --resume to go on.")
            raise
        finally:
            if total := sum(chunk.count(b"\n") for chunk in journal.chunks()):
                record(backend, journal.chunks(), total=total, title="Storing")
        lines = (line for chunk in journal.chunks() for line in chunk.splitlines())
        return Finished(
            run=journal.run, network=network, throughputs=throughputs(map(json.loads, lines))
        )


def spoken_duration(length_s: float) -> str:
    if length_s < 100:
        return f"{max(round(length_s), 1)} s"
    return f"{round(length_s / 60)} min" if length_s < 6000 else f"{length_s / 3600:.1f} h"


def _say(text: str) -> None:
    click.echo(text, err=True)


def _choose(asked: str | None) -> Network:
    network: Network = "relay"
    reason = ""
    if asked != "relay":
        network, reason = find_network()
    if reason and asked:
        raise click.ClickException(
            f"there are no network namespaces here ({reason}). Run as root, or allow user "
            "namespaces, or leave out --network to fall back to a relay"
        )
    if network == "relay":
        lead = f"No network namespaces here ({reason}), so falling back to" if reason else "Using"
        _say(
            f"{lead} a relay. It adds delay and a rate limit, but loss, reordering, initcwnd and "
            "congestion control are not emulated, and a transfer has no slow start."
        )
    return network


@contextmanager
def _prepared(
    scenario: Scenario,
    batches: Sequence[Batch],
    run: str,
    network: Network,
    historical: Path | None,
) -> Iterator[tuple[Rig, list[Job]]]:
    if historical:
        _say("SIKE is broken, and is here only to be measured. Protect nothing with it.")
    with ExitStack() as stack:
        with status_line("Making certificates") as show:
            chains = (arm.chain for client in scenario.clients for arm in client.arms)
            rig = Rig(
                experiment=scenario.experiment,
                run=run,
                network=network,
                certificates=stack.enter_context(make_certificates(chains)),
                historical=historical,
            )
            show("Trying each arm")
            costs = pilot(scenario, rig)
        yield rig, [job_of(batch, costs) for batch in batches]


def _outlook(jobs: Sequence[Job], network: Network, manner: Manner) -> str:
    connections = sum(job.batch.connections for job in jobs)
    length = spoken_duration(estimate_s(jobs, most=manner.jobs))
    return f"{connections:,} connections over {_NETWORKS[network]} will take about {length}."


def _measure(jobs: Sequence[Job], rig: Rig, journal: Journal, manner: Manner) -> None:
    waiting = {job.batch.number: job for job in jobs}
    packets: Counter[str] = Counter()
    with (
        _progress(sum(job.batch.connections for job in jobs)) as advance,
        closing(run_jobs(jobs, rig, most=manner.jobs)) as results,
    ):
        for job, measured in results:
            journal.add(job.batch.number, measured.records)
            del waiting[job.batch.number]
            advance(job.batch.connections, estimate_s(list(waiting.values()), most=manner.jobs))
            packets.update(all=measured.packets, late=measured.late_packets, lost=measured.overruns)
    if packets["lost"] or packets["late"] > _TOLERATED_LATE * packets["all"]:
        _say(
            f"Warning: the link could not keep up. Of {packets['all']:,} packets it held "
            f"{packets['late']:,} over a millisecond too long, and dropped {packets['lost']:,} "
            "by accident. Use a quieter machine, or fewer --jobs."
        )


@contextmanager
def _progress(total: int) -> Iterator[Callable[[int, float], None]]:
    """A bar on a terminal, and elsewhere a line now and then."""
    console, due = Console(stderr=True), time.monotonic() + _LOG_INTERVAL_S
    columns = ("Measuring", BarColumn(), MofNCompleteColumn(), "{task.fields[left]}")
    with Progress(
        *columns, console=console, refresh_per_second=1, disable=not console.is_terminal
    ) as progress:
        task = progress.add_task("Measuring", total=total, left="")

        def advance(connections: int, left_s: float) -> None:
            nonlocal due
            left = f"about {spoken_duration(left_s)} left" if left_s else ""
            progress.update(task, advance=connections, left=left)
            if not console.is_terminal and left and time.monotonic() >= due:
                _say(f"{progress.tasks[0].completed:,.0f} of {total:,} connections; {left}")
                due = time.monotonic() + _LOG_INTERVAL_S

        yield advance
