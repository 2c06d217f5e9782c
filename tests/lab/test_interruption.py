"""Ctrl-C and crashes leave nothing running, and lose or double no record."""

import os
import signal
import subprocess
import time
from collections import Counter
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from pqmeter_lab.journal import open_journal
from pqmeter_lab.keys import ScenarioError
from tests.lab.running import PQMETER, exported, pqmeter

# Six blocks of under a second, one at a time.
LAB = ["lab", "--rtt=50ms", "--clients=6", "--count=3", "--jobs=1"]


def until(condition):
    deadline = time.monotonic() + 120
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return result


def alive(parent=None):
    """Names by process id, without the processes that wait only to be reaped."""
    found = {}
    for file in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            name, _, rest = file.read_text().partition("(")[2].rpartition(")")
            state, its_parent = rest.split()[:2]
            if state != "Z" and parent in (None, int(its_parent)):
                found[int(file.parent.name)] = name
    return found


@contextmanager
def in_mid_block(words, cache):
    """The command, once it has finished one more block and is measuring the next."""

    def finished():
        return len(list(cache.glob("lab/*/*.jsonl")))

    def programs():
        children = alive(lab.pid)
        return children if "pqmeter-probe" in children.values() else None

    before = finished()
    with subprocess.Popen([*PQMETER, *words], stderr=subprocess.PIPE, text=True) as lab:
        try:
            until(lambda: finished() > before)
            yield lab, until(programs)
        finally:
            lab.kill()


def test_a_run_survives_ctrl_c_a_crash_and_a_dead_link_with_each_record_once(tmp_path):
    cache = tmp_path / "cache"
    with in_mid_block(LAB, cache) as (lab, programs):
        lab.send_signal(signal.SIGINT)
        assert "Add --resume" in lab.communicate()[1] and lab.returncode == 1
        assert not programs.keys() & alive().keys()
    stored = {record["id"] for record in exported("lab")}

    with in_mid_block([*LAB, "--resume"], cache) as (lab, programs):
        lab.kill()
        # A namespace has no name, and so ends with the last of these.
        until(lambda: not programs.keys() & alive().keys())
    assert not list((tmp_path / "tmp").iterdir())

    with in_mid_block([*LAB, "--resume"], cache) as (lab, programs):
        os.kill(next(pid for pid in programs if programs[pid] == "pqmeter-link"), signal.SIGKILL)
        assert "pqmeter-link ended" in lab.communicate()[1] and lab.returncode == 1

    assert "Resuming: " in pqmeter(*LAB, "--resume").stderr
    records = exported("lab")
    assert set(Counter((r["client"], r["arm"]) for r in records).values()) == {3}
    assert {record["outcome"] for record in records} == {"ok"}
    assert len(records) == 36 and len({record["run"] for record in records}) == 1
    assert set() < stored < {record["id"] for record in records}
    assert not list(cache.glob("lab/*"))


def test_only_an_idle_run_with_the_same_settings_can_be_resumed():
    with suppress(KeyboardInterrupt), open_journal("these", resume=False) as journal:
        journal.add(7, [{"id": "a"}])
        with pytest.raises(ScenarioError), open_journal("these", resume=True):
            pass
        raise KeyboardInterrupt
    with pytest.raises(ScenarioError, match="no interrupted run"), open_journal("x", resume=True):
        pass
    with open_journal("these", resume=True) as resumed:
        assert (resumed.run, resumed.finished()) == (journal.run, {7})
