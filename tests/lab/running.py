"""Runs the lab as a command, or in this process without a store."""

import json
import os
import subprocess
import sys

from click.testing import CliRunner

from pqmeter.main import main
from pqmeter_lab.block import Rig
from pqmeter_lab.certificates import make_certificates
from pqmeter_lab.link import find_network
from pqmeter_lab.plan import Job, blocks_of
from pqmeter_lab.runner import run_jobs

PQMETER = [sys.executable, "-m", "pqmeter"]
# Root without its capabilities may do no more with the network than any other user.
UNPRIVILEGED = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if os.geteuid() == 0 else []
# The kernel refuses namespaces to a user whom its own user namespace does not map.
WITHOUT_NAMESPACES = ["unshare", "--user"]


def pqmeter(*words, under=None, status=0):
    """In this process, which saves its start, unless it is to run under another command."""
    if under is None:
        done = CliRunner().invoke(main, words, catch_exceptions=False)
        assert done.exit_code == status, done.stderr
    else:
        done = subprocess.run([*under, *PQMETER, *words], capture_output=True, text=True)
        assert done.returncode == status, done.stderr
    return done


def exported(experiment):
    return [json.loads(line) for line in pqmeter("export", experiment).stdout.splitlines()]


def measured(scenario, *, network=None, historical=None):
    """Every record of a scenario. The blocks all run at once, to keep the tests short."""
    jobs = [Job(block=block, seconds=1, cores=0) for block in blocks_of(scenario)]
    chains = [chain for client in scenario.clients for arm in client.arms for chain in arm.chains]
    with make_certificates(chains) as certificates:
        rig = Rig(
            experiment=scenario.experiment,
            run="test",
            network=network or find_network()[0],
            certificates=certificates,
            historical=historical,
        )
        return [record for _, done in run_jobs(jobs, rig, most=16) for record in done.records]


def least_ms(records, field, arm, **labels):
    """The least time, which a busy machine disturbs the least."""
    chosen = (r for r in records if r["arm"] == arm and labels.items() <= r["labels"].items())
    return min(record[field] for record in chosen) / 1000
