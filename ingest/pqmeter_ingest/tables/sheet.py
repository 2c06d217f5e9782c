"""A file's cells as text, in chunks on disk, whatever format they came in."""

import copy
import os
import tempfile
import weakref
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import polars as pl

from pqmeter_ingest.files.options import FileError, Progress
from pqmeter_ingest.files.refusals import set_aside
from pqmeter_store.dead_letters import DeadLetter

CHUNK_CELLS = 2_000_000
CHUNK_ROWS = 200_000
MAX_COLUMNS = 1000


class Spool:
    """Frames kept on disk, so that a file of any size can be passed over more than once."""

    def __init__(self, scratch: Path) -> None:
        # It has no name, so nothing of it stays if the process is killed.
        self._file = tempfile.TemporaryFile(dir=scratch)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._spans: list[tuple[int, int]] = []
        self.height = 0

    def append(self, frame: pl.DataFrame) -> None:
        if frame.height:
            start = self._file.seek(0, os.SEEK_END)
            size = self._file.write(frame.write_ipc(None, compression="lz4").getbuffer())
            self._spans.append((start, size))
            self.height += frame.height

    def __iter__(self) -> Iterator[pl.DataFrame]:
        for start, size in self._spans:
            self._file.seek(start)
            yield pl.read_ipc(self._file.read(size))


def key(column: int) -> str:
    """A column's name inside a chunk. Its own name may mean something to Polars, as `*` does."""
    return f"c{column}"


class Sheet:
    """Chunks have a `line` column, and a text column `key(i)` for each of `names`."""

    def __init__(self, *, source: str, scratch: Path, progress: Progress) -> None:
        self.source = source
        self.scratch = scratch
        self.progress = progress
        self.names: list[str] = []
        self.format = ""
        self.delimiter: str | None = None
        self.notes: list[str] = []
        self.refused: list[DeadLetter] = []
        self.is_from_tool = False
        """Whether a known tool's reader made the sheet, with record fields for columns."""
        self.aliases: dict[str, int] = {}
        """Other names that `--map` may call the columns by."""
        self.unopened: list[str] = []
        """The dotted names that `--map` could reach inside arrays of objects."""
        self.spare: set[int] = set()
        """Columns that are left out unless `--map` names them."""
        self._spool = Spool(scratch)

    def blank(self) -> "Sheet":
        """An empty sheet for another reading of the same file, with its notes and refusals."""
        other = Sheet(source=self.source, scratch=self.scratch, progress=self.progress)
        other.format, other.notes, other.refused = self.format, [*self.notes], [*self.refused]
        return other

    def respelled(self, names: Iterable[str]) -> "Sheet":
        """The same sheet, with these spellings for the names that differ from them in case."""
        spellings = {name.casefold(): name for name in names}
        other = copy.copy(self)
        other.names = [spellings.get(name.casefold(), name) for name in self.names]
        return other

    def column(self, name: str) -> pl.Expr:
        """A column of a chunk, or nulls where the sheet has none of that name."""
        return (
            pl.col(key(self.names.index(name))) if name in self.names else pl.lit(None, pl.String)
        )

    @property
    def height(self) -> int:
        return self._spool.height

    @property
    def chunk_rows(self) -> int:
        """How many rows make a chunk of bounded size."""
        return min(CHUNK_ROWS, CHUNK_CELLS // max(len(self.names), 1))

    def add_column(self, name: str) -> int:
        """Add a column, which is null in the chunks so far, and return its number."""
        if len(self.names) >= MAX_COLUMNS:
            raise FileError(
                f"it has more than {MAX_COLUMNS} columns; if each line is a series of samples, "
                "add --layout rows --row-label NAME"
            )
        self.names.append(name)
        return len(self.names) - 1

    def add_chunk(self, chunk: pl.DataFrame) -> None:
        self._spool.append(chunk)
        self.progress("reading", self.height)

    def add_rows(self, lines: Sequence[int], rows: Sequence[Sequence[str | None]]) -> None:
        """Add rows that each have a cell for every column."""
        columns = (
            pl.Series(key(number), cells, dtype=pl.String)
            for number, cells in enumerate(zip(*rows, strict=True))
        )
        self.add_chunk(pl.DataFrame([pl.Series("line", lines, dtype=pl.Int64), *columns]))

    def refuse(self, data: str, *, line: int, reason: str) -> None:
        """Set one row aside as a dead letter."""
        set_aside(self.refused, data, source=self.source, line=line, reason=reason)

    def chunks(self) -> Iterator[pl.DataFrame]:
        for chunk in self._spool:
            missing = range(chunk.width - 1, len(self.names))
            yield chunk.with_columns(pl.lit(None, pl.String).alias(key(each)) for each in missing)
