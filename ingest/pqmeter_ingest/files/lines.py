"""Reads a file of any size in blocks of whole lines."""

from collections.abc import Iterator
from pathlib import Path

from pqmeter_store.dead_letters import MAX_KEPT_BYTES

BLOCK_BYTES = 32 * 1024 * 1024


def line_blocks(path: Path) -> Iterator[tuple[int, bytes]]:
    """Each block, with the number of its first line. An enormous line is cut short."""
    line = 1
    with path.open("rb") as file:
        while data := file.read(BLOCK_BYTES):
            data += (rest := file.readline(MAX_KEPT_BYTES))
            while rest and not rest.endswith(b"\n"):  # more of a line than a dead letter keeps
                rest = file.readline(MAX_KEPT_BYTES)
            yield line, data
            line += data.count(b"\n") + (not data.endswith(b"\n"))
