"""Runs a scenario: sets up the rig, tries each arm, then measures the blocks side by side."""

import re
import sys
from collections.abc import Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import replace
from pathlib import Path

from pqmeter_lab.arms import Arm
from pqmeter_lab.block import Measured, Rig, measure
from pqmeter_lab.forecast import Cost
from pqmeter_lab.keys import ScenarioError
from pqmeter_lab.lab_records import alias
from pqmeter_lab.link import Link, NoNamespacesError, open_link
from pqmeter_lab.plan import Block, Job, next_job
from pqmeter_lab.scenario import Client, Scenario, Traffic
from pqmeter_probes.programs import ProgramError, ProgramUsageError

_PILOT_ROUNDS = 3
_MODULE = "pqmeter-historical.so"


def find_historical(scenario: Scenario, given: Path | None) -> Path | None:
    """The folder of the module with HRSS and SIKE, if the scenario needs it."""
    needs = {
        part.name: any(arm.is_historical for client in part.clients for arm in client.arms)
        for part in scenario.parts
    }
    if not any(needs.values()):
        return None
    # `make historical` builds it beside the .venv that `make build` makes.
    folder = given or Path(sys.prefix).parent / "build" / "historical"
    if (folder / _MODULE).exists():
        return folder.resolve()
    others = " ".join(f"--part {name}" for name, needed in needs.items() if not needed)
    raise ScenarioError(
        f"HRSS, SIKE and s2n need modules that are not in {folder}. Run `make historical` in "
        "pqmeter's source folder; --historical DIR names another place"
        + (f". To go without them: {others}" if others else "")
    )


def pilot(scenario: Scenario, rig: Rig) -> dict[Arm, Cost]:
    """Tries each arm and link, so that a mistake shows now, and learns what each arm costs."""
    if rig.network != "relay":
        for congestion, ipv6 in {(c.link.congestion, c.link.ipv6) for c in scenario.clients}:
            _try_link(Link(congestion=congestion, ipv6=ipv6))
    clients = {arm: client for client in scenario.clients for arm in client.arms}
    return {arm: _try_arm(arm, client, rig) for arm, client in clients.items()}


def _try_link(link: Link) -> None:
    try:
        with open_link(link):
            pass
    except NoNamespacesError as error:
        advice = "; if this kernel has no IPv6, add --ipv6 0%" if link.ipv6 else ""
        raise ProgramError(f"{error}{advice}") from None


def _try_arm(arm: Arm, client: Client, rig: Rig) -> Cost:
    plain = replace(client, link=Link(), traffic=Traffic(max_chain=2**24))
    block = Block(number=0, client=plain, arms=(arm,), rounds=_PILOT_ROUNDS, seed=0)
    try:
        records = measure(block, rig).records
    except ProgramUsageError as error:
        reason = re.sub(r"pqmeter-\w+: (--groups: )?", "", str(error).splitlines()[-1])
        reason = re.sub(rf"{alias(0)}=|,sni=[\w.]+|,\w+=/proc/self/fd/\d+", "", reason)
        raise ScenarioError(f'the arm "{arm.name}": {reason}') from None
    whole = [record for record in records if record["outcome"] == "ok"]
    if not whole and not rig.own_server and any(chain.like for chain in arm.chains):
        raise ScenarioError(
            f'the twin in the arm "{arm.name}" does not work: {records[0]["error"]}'
        )
    if not whole:
        return Cost()
    best = min(whole, key=lambda record: record["handshake_us"])
    return Cost(
        best["handshake_us"] / 1e6, best["handshake_bytes_sent"], best["handshake_bytes_received"]
    )


def run_jobs(
    jobs: Sequence[Job], rig: Rig, *, most: int
) -> Generator[tuple[Job, Measured], None, None]:
    """Each job as it ends. Closing the iterator, or an error, ends those that still run."""
    waiting = {job.block.number: job for job in jobs}
    running: dict[Future[Measured], Job] = {}
    with ThreadPoolExecutor(most) as pool:
        try:
            while waiting or running:
                while job := next_job(list(waiting.values()), list(running.values()), most=most):
                    running[pool.submit(measure, job.block, rig)] = waiting.pop(job.block.number)
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    yield running.pop(future), future.result()
        finally:
            if running:
                rig.cancel.set()
