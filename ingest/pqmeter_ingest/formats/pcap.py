"""A packet capture, which pqmeter-tap reads."""

import hashlib
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from pqmeter_ingest.files.job import Job
from pqmeter_ingest.files.lines import line_blocks
from pqmeter_ingest.files.options import FileError
from pqmeter_ingest.formats.set_values import NO_EXPERIMENT, set_values
from pqmeter_ingest.labels import with_labels
from pqmeter_ingest.parse import Parsed, parse_messages, refuse
from pqmeter_ingest.pseudonyms import current_key
from pqmeter_ingest.rules import DRAFT_SCHEMA, TIME_FORMAT, apply_rules
from pqmeter_probes.programs import ProgramError, find_program

# Stands for the experiment of the connections that bring none in a probe's marker.
_UNNAMED = "unnamed-capture"
_DAMAGE = re.compile(r"the capture (?:is cut short|mixes).*? packet (\d+)")


def _run_tap(job: Job, output: Path) -> list[str]:
    """Writes the records, and returns what the tap had to say."""
    (key := job.scratch / "key").write_bytes(hashlib.sha256(b"tap" + current_key()).digest())
    flags = ["--read=-", "--any-marker", f"--experiment={_UNNAMED}", f"--hash-key={key}"]
    try:
        command = [find_program("pqmeter-tap"), *flags, f"--output={output}"]
    except ProgramError as error:
        raise FileError(str(error)) from error
    job.progress("reading packets", 0)
    with job.file.path.open("rb") as capture:
        done = subprocess.run(command, stdin=capture, capture_output=True, errors="replace")
    messages = [line.removeprefix("pqmeter-tap: ") for line in done.stderr.splitlines()]
    if done.returncode and not (done.returncode == 1 and _DAMAGE.search(done.stderr)):
        raise FileError("; ".join(messages) or f"pqmeter-tap ended with status {done.returncode}")
    if output.stat().st_size == 0:
        raise FileError("; ".join(messages))
    return messages


def _parse(job: Job, first_line: int, data: bytes) -> Parsed:
    return parse_messages(data.split(b"\n")[:-1], place=lambda at: (job.source, first_line + at))


def _as_stated(records: pl.DataFrame, job: Job) -> pl.DataFrame:
    fields, labels = set_values(job.options)
    if "experiment" not in fields and (records["experiment"] == _UNNAMED).any():
        raise FileError(NO_EXPERIMENT)
    # Nothing in a capture says where it was made, and this machine's name would be a guess.
    records = records.with_columns(run=None, vantage=None, origin=pl.lit("imported"))
    own = pl.col("labels")
    for name in labels.keys() & {"assigned", "rtt"}:
        own = own.str.replace(f'"{name}":"\\w+",|,?"{name}":"\\w+"', "")
    added = {name: pl.repeat(text, pl.len()) for name, text in labels.items()}
    drafts = records.with_columns(
        pl.col("ts").dt.to_string(TIME_FORMAT), labels=with_labels(own, added), **fields
    )
    records, reasons = apply_rules(drafts.cast(DRAFT_SCHEMA))
    if reasons:
        raise FileError(f"--set: {next(iter(reasons.values()))}")
    return records


def read(job: Job) -> Iterator[Parsed]:
    """A record for each handshake, whose id follows from the connection's own packets."""
    if job.options.map or job.options.layout != "long":
        raise FileError("it is a packet capture, which has no columns; drop --map and --layout")
    messages = _run_tap(job, output := job.scratch / "handshakes")
    job.notes.append("Read a packet capture with pqmeter-tap.")
    for first_line, data in line_blocks(output):
        parsed = _parse(job, first_line, data)
        yield Parsed(_as_stated(parsed.records, job), parsed.refused)
    for message in messages:
        if damage := _DAMAGE.match(message):
            letter = refuse(b"", source=job.source, line=int(damage[1]) + 1, reason=message)
            yield Parsed(parsed.records.clear(), (letter,))
        else:
            job.notes.append(f"{message[:1].upper()}{message[1:]}.")
