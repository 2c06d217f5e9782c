"""Temporary folders that do not outlive a killed process: the next one removes them."""

import fcntl
import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_PREFIX = "pqmeter-scratch-"


@contextmanager
def _locked(folder: Path, *, how: int) -> Iterator[None]:
    """The kernel lets go of the lock when its process ends, however it ends."""
    handle = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(handle, how)
        yield
    finally:
        os.close(handle)


def token_of(folder: Path) -> str:
    """The 32 hex digits that tell this folder from every other."""
    return folder.name.removeprefix(_PREFIX)


def is_in_use(token: str) -> bool:
    return Path(tempfile.gettempdir(), _PREFIX + token).exists()


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A private folder in TMPDIR, which is removed on the way out."""
    while True:
        folder = Path(tempfile.gettempdir(), _PREFIX + uuid.uuid4().hex)
        folder.mkdir(mode=0o700)
        handle = -1
        # Until it is locked it looks abandoned, and another process may remove it.
        with suppress(FileNotFoundError):
            handle = os.open(folder, os.O_RDONLY)
            fcntl.flock(handle, fcntl.LOCK_EX)
        try:
            if folder.exists():
                yield folder
                return
        finally:
            shutil.rmtree(folder, ignore_errors=True)
            if handle >= 0:
                os.close(handle)


def remove_abandoned_scratch() -> set[str]:
    """Removes the folders whose processes have ended, and returns their tokens."""
    tokens = set()
    for folder in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        # It may be in use, gone already, or another user's.
        with suppress(OSError), _locked(folder, how=fcntl.LOCK_EX | fcntl.LOCK_NB):
            shutil.rmtree(folder)
            tokens.add(token_of(folder))
    return tokens
