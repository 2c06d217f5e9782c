"""Reads a text file that a user wrote, as whichever editor saved it."""

import sys
from contextlib import nullcontext
from pathlib import Path

from charset_normalizer import from_bytes

from pqmeter_probes.programs import ProgramUsageError

# The first that fits is taken. The library's own choice reads some short UTF-8 tables as
# Windows-1252. Latin-1 fits any bytes, so that a damaged line does not turn a log into UTF-16.
_PREFERRED = ["utf_32", "utf_16", "utf_8", "cp1252", "latin_1"]
# To the library, tables of figures are a mess of up to about 2, and UTF-16 in any other encoding
# is one of about 4.
_MOST_MESS = 2.5


def encoding_of(data: bytes) -> str | None:
    """The encoding of a text, or None if it is none.

    >>> encoding_of("Köln".encode()), encoding_of("Köln".encode("cp1252"))
    ('utf_8', 'cp1252')
    """
    candidates = [*_PREFERRED, "utf_16_le", "utf_16_be"]
    matches = from_bytes(data, steps=1, cp_isolation=candidates, threshold=_MOST_MESS)
    fitting = [match.encoding for match in matches]
    return next((name for name in [*_PREFERRED, *fitting] if name in fitting), None)


def read_text(name: str, *, most_mib: int = 16) -> str:
    """The text, with plain line ends. "-" is standard input. A missing file is an OSError."""
    with nullcontext(sys.stdin.buffer) if name == "-" else Path(name).open("rb") as file:
        data = file.read(most_mib * 2**20 + 1)
    if len(data) > most_mib * 2**20:
        raise ProgramUsageError(f"{name} is over {most_mib} MiB; split it into several files")
    encoding = encoding_of(data)
    if encoding is None or "\0" in (text := data.decode(encoding).removeprefix("\ufeff")):
        raise ProgramUsageError(f"{name} is not text; save it as plain text, in UTF-8")
    return text.replace("\r\n", "\n").replace("\r", "\n")
