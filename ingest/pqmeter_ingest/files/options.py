"""What the user says about a file, and the error for a file that cannot be imported."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from pqmeter_ingest.strict_json import shown
from pqmeter_store.record import EXPERIMENT_PATTERN, RESERVED_EXPERIMENTS

Layout = Literal["long", "wide", "rows"]
Unit = Literal["s", "ms", "us", "ns"]
DecimalMark = Literal["point", "comma"]
Tool = Literal[
    "pcap",
    "nginx",
    "haproxy",
    "envoy",
    "alb",
    "nlb",
    "har",
    "k6",
    "jmeter",
    "curl",
    "hyperfine",
    "globalping",
    "ooni",
    "atlas",
]

Progress = Callable[[str, int], None]
"""Told the present step, and how many rows it has handled so far."""


class FileError(Exception):
    """The file cannot be imported as asked, so nothing of it is stored."""


class TooLargeError(FileError):
    """The input is past a stated limit."""


@dataclass(frozen=True, kw_only=True)
class ImportOptions:
    """The options of `pqmeter import`. `map` and `set` hold `FIELD=…` texts."""

    experiment: str | None = None
    map: tuple[str, ...] = ()
    set: tuple[str, ...] = ()
    unit: Unit | None = None
    layout: Layout = "long"
    row_label: str | None = None
    decimal: DecimalMark | None = None
    time_format: str | None = None
    sheet: str | None = None
    tool: Tool | None = None
    """`--from`: what wrote the file. Without it, a known tool's output is recognised."""

    def __post_init__(self) -> None:
        name = self.experiment
        if name is not None and (
            not re.fullmatch(EXPERIMENT_PATTERN, name) or name in RESERVED_EXPERIMENTS
        ):
            raise FileError(
                f"--experiment {shown(name)} must be 1 to 64 letters, digits, dots, dashes or "
                "underscores"
            )
        if (self.layout == "rows") != bool(self.row_label):
            raise FileError(
                "--layout rows and --row-label NAME go together: NAME says what the first cell "
                "of each row is, such as loss or arm"
            )
        if self.tool and self.layout != "long":
            raise FileError(f"--from {self.tool} knows the file's layout; drop --layout")
        assignments(self.map, flag="--map")
        assignments(self.set, flag="--set")


def assignments(texts: Sequence[str], *, flag: str) -> dict[str, str]:
    """The `FIELD=VALUE` texts of one flag, by field."""
    pairs: dict[str, str] = {}
    for text in texts:
        name, _, value = (part.strip() for part in text.partition("="))
        if not name or not value or not text.replace("\t", " ").isprintable():
            example = "arm=algorithm" if flag == "--map" else "arm=X25519"
            raise FileError(f"{flag} {text!a} must look like {flag} {example}")
        if name in pairs:
            raise FileError(f"{flag} names {shown(name)} twice; keep one")
        pairs[name] = value
    return pairs
