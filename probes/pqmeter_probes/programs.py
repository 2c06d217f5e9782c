"""Finding and running the C programs."""

import re
import shutil
import subprocess
import sysconfig
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

_STOP_SECONDS = 10
_START_SECONDS = 30


class ProgramError(Exception):
    """A program is missing, or failed."""


class ProgramUsageError(ProgramError):
    """A program refused its arguments."""


def find_program(name: str) -> str:
    """The path of a program, preferring the one that was installed with this package."""
    path = shutil.which(name, path=sysconfig.get_path("scripts")) or shutil.which(name)
    if path is None:
        raise ProgramError(f"{name} is not installed; run `make build`, or `pip install .`")
    return path


def failure(name: str, status: int, messages: str) -> ProgramError:
    """The error for a program that ended with a status other than 0."""
    kind = ProgramUsageError if status == 2 else ProgramError
    return kind(messages.strip() or f"{name} ended with status {status}")


def run_program(
    name: str, arguments: Sequence[str | Path], *, feed: str = "", descriptors: Sequence[int] = ()
) -> str:
    """Runs a program to its end, with `feed` as its input, and returns what it printed."""
    command = [find_program(name), *arguments]
    done = subprocess.run(
        command,
        input=feed,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        pass_fds=descriptors,
    )
    if done.returncode:
        raise failure(name, done.returncode, done.stderr)
    return done.stdout


def stop(process: subprocess.Popen[bytes]) -> None:
    """Asks a process to end, and kills it if it will not."""
    process.terminate()
    try:
        process.wait(_STOP_SECONDS)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()


def await_listening(server: subprocess.Popen[bytes]) -> str:
    """The address of a pqmeter-server whose standard error is a pipe, once it listens."""
    assert server.stderr is not None
    watchdog = threading.Timer(_START_SECONDS, server.kill)
    watchdog.start()
    try:
        messages = ""
        for line in server.stderr:
            messages += line.decode(errors="replace")
            if ready := re.search(r"listening on (\S+)", messages):
                return ready[1]
        raise failure("pqmeter-server", server.wait(), messages)
    finally:
        watchdog.cancel()


@contextmanager
def tls_server(arguments: Sequence[str | Path]) -> Iterator[str]:
    """Runs pqmeter-server with these arguments, and gives its address once it listens."""
    command = [find_program("pqmeter-server"), *arguments]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
        try:
            yield await_listening(process)
        finally:
            stop(process)


@contextmanager
def local_target(directory: Path, *, port: int = 0) -> Iterator[tuple[str, Path]]:
    """A server on loopback with a fresh certificate. Gives its address and the CA's file."""
    run_program("pqmeter-certs", ["--out", directory])
    identity: list[str | Path] = ["--cert", directory / "chain.pem", "--key", directory / "key.pem"]
    with tls_server(["--listen", f"127.0.0.1:{port}", *identity]) as address:
        yield address, directory / "ca.pem"
