"""Stores records as they are measured, behind a progress bar."""

import time
import uuid
from collections.abc import Iterable, Iterator

import click
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from pqmeter.backend import Backend
from pqmeter.receipts import echo_refusals
from pqmeter_ingest.intake import Receipt

# Storing takes processor time from the probe, and so it happens seldom.
_FLUSH_BYTES = 8 * 2**20
_FLUSH_SECONDS = 60


def new_run() -> str:
    return str(uuid.uuid4())


def record(backend: Backend, chunks: Iterable[bytes], *, total: int | None, title: str) -> None:
    """Stores chunks of whole JSON lines, and shows how many of `total` have come."""
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), refresh_per_second=2) as progress:
        task = progress.add_task(title, total=total)

        def counted() -> Iterator[bytes]:
            for chunk in chunks:
                progress.advance(task, chunk.count(b"\n"))
                yield chunk

        store_chunks(backend, counted())


def store_chunks(backend: Backend, chunks: Iterable[bytes]) -> None:
    """What has arrived is stored after an error too."""
    receipt, pending, due = Receipt(), bytearray(), time.monotonic() + _FLUSH_SECONDS

    def flush() -> None:
        nonlocal receipt, due
        if pending:
            first_line = receipt.accepted + receipt.rejected + 1
            receipt += backend.store_lines(bytes(pending), source="probe", first_line=first_line)
        pending.clear()
        due = time.monotonic() + _FLUSH_SECONDS

    try:
        for chunk in chunks:
            pending += chunk
            if len(pending) >= _FLUSH_BYTES or time.monotonic() >= due:
                flush()
    finally:
        flush()
    echo_refusals(receipt)
    if receipt.rejected:
        raise click.ClickException(f"the store refused {receipt.rejected:,} records")
