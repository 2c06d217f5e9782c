"""The recipes for pipelines in the manual, run as they are written."""

import os
import re
import subprocess

import pytest
from junitparser import JUnitXml

from pqmeter_api.app import create_app
from tests.analysis.timings import lognormal, timings
from tests.fleet.services import serving
from tests.probes.programs import NEW
from tests.release.surface import ROOT

CI_JOB, CANARY = re.findall(r"```bash\n(.+?)```", (ROOT / "docs/gates.md").read_text(), re.S)


def shell(code, folder, **variables):
    environment = os.environ | {"PQMETER_STORE": str(folder / "own-store")} | variables
    return subprocess.run(
        ["bash", "-c", code], cwd=folder, env=environment, capture_output=True, text=True
    )


@pytest.mark.parametrize(("budget", "status"), [("p50=1s,p95=1s", 0), ("p50=0ms,p95=none", 3)])
def test_the_ci_job_leaves_a_status_a_junit_file_and_a_summary(tmp_path, budget, status):
    chain = NEW.chain(tmp_path, "--san=127.0.0.1", "--san=localhost")
    with NEW.server(chain, "--groups=X25519MLKEM768,X25519") as server:
        ours = f"{server.address} --ca {chain.ca} --budget {budget}"
        job = CI_JOB.replace("staging.example.com:443", ours)
        done = shell(job, tmp_path, BUILD_ID="7", GITHUB_STEP_SUMMARY="summary.md")
    results = JUnitXml.fromfile(str(tmp_path / "pqmeter.xml"))
    assert (done.returncode, results.tests, results.failures) == (status, 1, bool(status))
    assert (tmp_path / "summary.md").read_text().startswith("## build-7: ")


@pytest.mark.parametrize(
    ("added", "says"), [(0, "promote"), (20, "roll back"), (5, "still undecided")]
)
def test_the_canary_promotes_rolls_back_or_waits(store, tmp_path, added, says):
    for seed, arm in enumerate("AB"):
        store.insert(
            timings(arm, lognormal(seed, 4000, spread=0.05) + added * seed, experiment="e")
        )
    loop = CANARY.replace("seq 288", "seq 1").replace("sleep 300", "")
    with serving(create_app(store)) as address:
        done = shell(loop, tmp_path, PQMETER_SERVER=f"http://{address}", EXPERIMENT="e")
    assert (done.stdout.strip(), done.returncode) == (says, says != "promote")
