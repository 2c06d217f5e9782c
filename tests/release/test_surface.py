"""What was released keeps working."""

import json
import tarfile
from pathlib import Path

import pytest
from click.testing import CliRunner

import pqmeter
from pqmeter.main import main
from tests.release.keep_store import estimates
from tests.release.surface import SNAPSHOT, commands, surface

STORES = sorted(Path(__file__).parent.glob("stores/*.tar.gz"))


def test_the_public_surface_has_lost_nothing_and_its_snapshot_is_current():
    promised, offered = set(SNAPSHOT.read_text().splitlines()), surface()
    assert promised - offered == set(), "this breaks programs written for a release"
    assert offered - promised == set(), "record additions: python -m tests.release.surface"


def assert_holds(found, kept):
    """A later release may add fields."""
    if isinstance(kept, dict):
        for name, value in kept.items():
            assert_holds(found[name], value)
    elif isinstance(kept, list):
        for pair in zip(found, kept, strict=True):
            assert_holds(*pair)
    else:
        assert found == pytest.approx(kept)


def assert_figures_hold(report, folder, archive):
    """What was measured stays as it is. A comparison may get better, within its old interval."""
    kept = json.loads((folder / "figures.json").read_text())
    for found, segment in zip(report.model_dump(mode="json")["segments"], kept, strict=True):
        segment.pop("comparisons", None)
        for arm, old in zip(found["arms"], segment["arms"], strict=True):
            assert arm["kem"] == pytest.approx(old.pop("kem"), rel=0.001)
        assert_holds(found, segment)
    limits = json.loads(Path(str(archive).replace(".tar.gz", "-intervals.json")).read_text())
    for (value, _), (low, high) in zip(estimates(report), limits, strict=True):
        assert low is None or low <= value
        assert high is None or value <= high


def test_a_store_from_each_release_opens_whole_and_gives_the_same_report(tmp_path):
    assert STORES
    for archive in STORES:
        folder = tmp_path / archive.name
        with tarfile.open(archive) as packed:
            packed.extractall(folder)
        store = f"--store={folder / 'store'}"
        exported = CliRunner().invoke(main, ["export", "kept", store]).stdout
        assert_holds(
            [json.loads(line) for line in exported.splitlines()],
            [json.loads(line) for line in (folder / "records.jsonl").read_text().splitlines()],
        )
        report = pqmeter.report("kept", store=folder / "store", by="ip_version")
        assert_figures_hold(report, folder, archive)
        assert "oops" in CliRunner().invoke(main, ["dead-letters", store]).stdout


@pytest.mark.parametrize("name", commands())
def test_every_commands_help_has_an_example(name):
    shown = CliRunner().invoke(main, [name, "--help"]).stdout
    assert f"pqmeter {name}" in shown.partition("Example")[2]


def test_the_shell_completes_commands_and_flags():
    def completed(words):
        asked = {"COMP_WORDS": words, "COMP_CWORD": str(words.count(" "))}
        environment = {"_PQMETER_COMPLETE": "bash_complete", **asked}
        return CliRunner().invoke(main, prog_name="pqmeter", env=environment).stdout

    assert completed("pqmeter rep") == "plain,report\n"
    assert completed("pqmeter report demo --met") == "plain,--metric\n"
