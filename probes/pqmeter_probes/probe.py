"""Running pqmeter-probe, and reading its records as they come."""

import os
import re
import subprocess
import time
from collections.abc import Iterator, Sequence

from pqmeter_probes.programs import failure, find_program, run_program, stop

PROBE = "pqmeter-probe"
DEFAULT_ARMS = ("X25519", "X25519MLKEM768")
DEFAULT_COUNT = 1000

_READ_BYTES = 2**20
# Waking for each record would take a core from the probe or its server, in a timed phase.
_PAUSE_SECONDS = 0.02


def probe_flags() -> dict[str, bool]:
    """The probe's flags, and whether each takes a value."""
    usage = run_program(PROBE, ["--help"])
    return {flag: bool(value) for flag, value in re.findall(r"^  (--[\w-]+)( \S)?", usage, re.M)}


def probe_records(flags: Sequence[str]) -> Iterator[bytes]:
    """Chunks of whole JSON lines, until the probe ends. Its messages go to standard error."""
    command = [find_program(PROBE), *flags, "--output=-"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        assert process.stdout is not None
        try:
            partial = b""
            while data := os.read(process.stdout.fileno(), _READ_BYTES):
                lines, newline, partial = (partial + data).rpartition(b"\n")
                yield lines + newline
                time.sleep(_PAUSE_SECONDS)
            if status := process.wait():
                raise failure(PROBE, status, "")
        finally:
            stop(process)
