"""Collects the rows of a file that cannot be records."""

from pqmeter_ingest.files.options import FileError
from pqmeter_ingest.parse import refuse
from pqmeter_store.dead_letters import DeadLetter

MAX_REFUSED_ROWS = 100_000


def set_aside(refused: list[DeadLetter], data: str, *, source: str, line: int, reason: str) -> None:
    """Add one row's dead letter, or refuse the whole file where there are too many."""
    if len(refused) >= MAX_REFUSED_ROWS:
        first = refused[0]
        raise FileError(
            f"more than {MAX_REFUSED_ROWS} rows are refused, first line {first.line}: "
            f"{first.reason}"
        )
    refused.append(refuse(data.encode(errors="replace"), source=source, line=line, reason=reason))


def nothing_read(refused: list[DeadLetter], notes: list[str]) -> FileError:
    """The error for a file that gave no record."""
    if not refused:
        return FileError(" ".join(["it holds no timings" + "." * bool(notes), *notes]))
    first = min(refused, key=lambda letter: letter.line)
    return FileError(f"no row could be read. Line {first.line}: {first.reason}")
