"""Apache Superset in a Python environment of its own, since its pins conflict with ours."""

import fcntl
import hashlib
import shutil
import subprocess
import sys
import sysconfig
from dataclasses import dataclass, field
from pathlib import Path

from pqmeter_probes.cache import cache_directory
from pqmeter_probes.programs import ProgramError
from pqmeter_store.installed import installed_folder

DASHBOARDS = installed_folder("dashboards")

_REQUIREMENTS = DASHBOARDS / "requirements.txt"
# Superset's pandas and NumPy have no wheels for later ones.
_PYTHONS = ("3.11", "3.12")


@dataclass(frozen=True, kw_only=True)
class Connection:
    """A read-only ClickHouse user. `sql_port` is set where the API is to provide it."""

    url: str
    password: str = field(repr=False)
    sql_port: int | None = None

    @property
    def variables(self) -> dict[str, str]:
        return {"PQMETER_DASHBOARD_STORE": self.url, "PQMETER_DASHBOARD_PASSWORD": self.password}


def command(
    home: Path, connection: Connection, *, port: int
) -> tuple[list[str | Path], dict[str, str]]:
    """What sets Superset up in `home` and then serves it, and the variables that it needs."""
    arguments = ["-P", "-m", "pqmeter_superset", f"--home={home}", f"--port={port}"]
    # The environment is installed uncompiled, so without its bytecode every start would be slow.
    variables = {"PYTHONPATH": str(DASHBOARDS), "PYTHONDONTWRITEBYTECODE": ""}
    return [installed_python(), *arguments], connection.variables | variables


def installed_python() -> Path:
    """The interpreter of Superset's environment, which is installed on first use."""
    cache = cache_directory()
    environment = cache / f"superset-{hashlib.sha256(_REQUIREMENTS.read_bytes()).hexdigest()[:12]}"
    python, complete = environment / "bin" / "python", environment / "complete"
    with (cache / "superset.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (complete.exists() and python.exists()):
            print(f"installing Superset in {environment}, about 700 MB, once", file=sys.stderr)
            _run([_base_python(), "-m", "venv", "--clear", "--without-pip", environment])
            _install(python)
            complete.touch()
    return python


def _base_python() -> str:
    if sysconfig.get_python_version() in _PYTHONS:
        return sys.executable
    for version in _PYTHONS:
        if found := shutil.which(f"python{version}"):
            return found
    raise ProgramError(
        f"Superset needs Python {' or '.join(_PYTHONS)}, and neither is on the PATH; "
        "install one with: uv python install 3.11"
    )


def _install(python: Path) -> None:
    wanted: list[str | Path] = ["--quiet", "--no-deps", "--requirement", _REQUIREMENTS]
    # uv installs in seconds, but does not read pip's configuration. Where it fails, pip takes over.
    uv = shutil.which("uv", path=sysconfig.get_path("scripts")) or shutil.which("uv")
    if uv and subprocess.run([uv, "pip", "install", "--python", python, *wanted]).returncode == 0:
        return
    _run([python, "-m", "ensurepip"])
    _run([python, "-m", "pip", "install", "--no-compile", *wanted])


def _run(words: list[str | Path]) -> None:
    done = subprocess.run(words, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode:
        raise ProgramError(
            "Superset could not be installed; check the network and the free disk space, and "
            f"try again:\n{(done.stdout + done.stderr)[-2000:]}"
        )
