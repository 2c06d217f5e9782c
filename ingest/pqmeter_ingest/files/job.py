"""What every reader of a file is given."""

from dataclasses import dataclass, field
from pathlib import Path

from pqmeter_ingest.files.options import ImportOptions, Progress
from pqmeter_ingest.files.unpack import Unpacked


@dataclass(frozen=True, kw_only=True)
class Job:
    """The import of one file. A reader adds to `notes` how it read the file."""

    file: Unpacked
    options: ImportOptions
    source: str
    scratch: Path
    progress: Progress
    max_bytes: int | None
    notes: list[str] = field(default_factory=list)
