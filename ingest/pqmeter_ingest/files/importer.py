"""Imports one file: all of it, or nothing."""

from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from pqmeter_ingest.files.job import Job
from pqmeter_ingest.files.options import FileError, ImportOptions, Progress
from pqmeter_ingest.files.readers import read_file
from pqmeter_ingest.files.repeats import leave_out_repeats
from pqmeter_ingest.files.unpack import unpack
from pqmeter_ingest.intake import Receipt, receipt_for
from pqmeter_ingest.metrics import RECORDS_REFUSED, RECORDS_STORED
from pqmeter_ingest.parse import Parsed
from pqmeter_ingest.pseudonyms import keyed_with
from pqmeter_store.imports import count_records
from pqmeter_store.scratch import scratch_folder
from pqmeter_store.staging import staged
from pqmeter_store.store import Store


@dataclass(frozen=True)
class Imported:
    """What an import stored and refused, with sentences that say how the file was read."""

    receipt: Receipt
    experiments: tuple[str, ...]
    notes: tuple[str, ...]


def _store(store: Store, batches: Iterable[Parsed], job: Job) -> Imported:
    receipt, notes = Receipt(), job.notes
    experiments: set[str] = set()
    with staged(store) as staging, ThreadPoolExecutor(1) as writer:
        written: Future[None] = writer.submit(lambda: None)
        for batch in batches:  # The next one is read while the last is being written.
            written.result()
            written = writer.submit(staging.add, batch.records, batch.refused)
            receipt += receipt_for(batch)
            experiments.update(batch.records["experiment"].unique())
            job.progress("storing", receipt.accepted)
        written.result()
        names = sorted(experiments)
        if before := count_records(store.engine, names):
            notes += leave_out_repeats(staging, names, job.options, records=receipt.accepted)
        staging.commit()
    after = count_records(store.engine, names)
    RECORDS_STORED.inc(receipt.accepted)
    RECORDS_REFUSED.inc(receipt.rejected)
    if (repeated := receipt.accepted - (after - before)) > 0:
        notes.append(f"Records that were stored already, and count once: {repeated}.")
    if after > receipt.accepted:
        notes.append(f"With those stored earlier, there are now {after} records.")
    return Imported(receipt, tuple(names), tuple(notes))


def import_file(
    store: Store,
    path: Path,
    options: ImportOptions,
    *,
    source: str,
    progress: Progress = lambda step, rows: None,
    max_bytes: int | None = None,
) -> Imported:
    """Store a file's good rows as records and its bad ones as dead letters.

    `source` names the file in messages, and `max_bytes` limits its unpacked size. If anything
    raises, `progress` included, the store is left as it was.
    """
    with scratch_folder() as folder, keyed_with(store.pseudonym_key()):
        try:
            job = Job(
                file=unpack(path, scratch=folder, max_bytes=max_bytes),
                options=options,
                source=source,
                scratch=folder,
                progress=progress,
                max_bytes=max_bytes,
            )
            return _store(store, read_file(job), job)
        except FileError as error:
            raise type(error)(f"{source}: {error}") from error
        except OSError as error:
            raise FileError(f"{source}: {error.strerror or error}") from error
