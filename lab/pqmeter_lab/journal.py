"""Finished blocks, on disk until their run is whole, so that an interrupted run can go on.

A block's records keep their ids here. Storing them again after a resumption counts them once.
"""

import fcntl
import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pqmeter_lab.keys import ScenarioError
from pqmeter_lab.lab_records import Record
from pqmeter_probes.cache import cache_directory


class Journal:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.run = folder.name.rpartition(".")[2]

    def finished(self) -> set[int]:
        return {int(file.stem) for file in self._folder.glob("*.jsonl")}

    def add(self, number: int, records: list[Record]) -> None:
        draft = self._folder / "draft"
        with draft.open("w", encoding="utf-8") as file:
            file.writelines(json.dumps(record, separators=(",", ":")) + "\n" for record in records)
            file.flush()
            os.fsync(file.fileno())
        draft.rename(self._folder / f"{number}.jsonl")

    def chunks(self) -> Iterator[bytes]:
        for number in sorted(self.finished()):
            yield (self._folder / f"{number}.jsonl").read_bytes()


def _root() -> Path:
    return cache_directory() / "lab"


def _fingerprint(settings: str) -> str:
    return hashlib.sha256(settings.encode()).hexdigest()[:16]


@contextmanager
def _locked(folder: Path) -> Iterator[bool]:
    """Whether this process got the folder. The kernel lets go of it after a crash."""
    try:
        descriptor = os.open(folder, os.O_RDONLY)
    except FileNotFoundError:
        yield False
        return
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            is_ours = True
        except BlockingIOError:
            is_ours = False
        yield is_ours
    finally:
        os.close(descriptor)


def interrupted_runs(settings: str) -> list[Path]:
    """The journals of runs with these settings that nobody is working on, the latest last."""
    idle = []
    for folder in _root().glob(f"{_fingerprint(settings)}.*"):
        with _locked(folder) as is_idle:
            idle += [folder] * is_idle
    return sorted(idle, key=lambda folder: folder.stat().st_mtime)


@contextmanager
def open_journal(settings: str, *, resume: bool) -> Iterator[Journal]:
    """A journal that stays after an error. A run that ends well supersedes the interrupted ones."""
    earlier = interrupted_runs(settings)
    if resume and not earlier:
        raise ScenarioError(
            "there is no interrupted run with this scenario and these flags; "
            "repeat its command exactly, or leave out --resume"
        )
    folder = earlier[-1] if resume else _root() / f"{_fingerprint(settings)}.{uuid.uuid4()}"
    folder.mkdir(parents=True, exist_ok=True)
    with _locked(folder) as is_ours:
        if not is_ours:
            raise ScenarioError("another process has resumed this run; wait for it to end")
        yield Journal(folder)
        for done in (folder, *interrupted_runs(settings)):
            shutil.rmtree(done, ignore_errors=True)
