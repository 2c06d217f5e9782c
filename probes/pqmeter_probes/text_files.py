"""Reads a text file that a user wrote, as whichever editor saved it."""

import sys
from contextlib import nullcontext
from pathlib import Path

from charset_normalizer import from_bytes

from pqmeter_probes.programs import ProgramUsageError


def read_text(name: str, *, most_mib: int = 16) -> str:
    """The text, with plain line ends. "-" is standard input. A missing file is an OSError."""
    with nullcontext(sys.stdin.buffer) if name == "-" else Path(name).open("rb") as file:
        data = file.read(most_mib * 2**20 + 1)
    if len(data) > most_mib * 2**20:
        raise ProgramUsageError(f"{name} is over {most_mib} MiB; split it into several files")
    decoded = from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    if decoded is None or "\0" in (text := str(decoded)):
        raise ProgramUsageError(f"{name} is not text; save it as plain text, in UTF-8")
    return text.replace("\r\n", "\n").replace("\r", "\n")
