"""From JSON lines to valid records and dead letters, a batch at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import polars as pl

from pqmeter_ingest.json_types import make_plain
from pqmeter_ingest.pseudonyms import hide_addresses, hide_addresses_in_line
from pqmeter_ingest.rules import DRAFT_SCHEMA, apply_rules
from pqmeter_ingest.strict_json import Invalid
from pqmeter_store.dead_letters import MAX_KEPT_BYTES, DeadLetter

Place = Callable[[int], tuple[str, int]]
"""From a position in a batch to where that line came from: its source and line number."""


@dataclass(frozen=True)
class Parsed:
    """Valid records, in `SCHEMA`, and the lines that were refused."""

    records: pl.DataFrame
    refused: tuple[DeadLetter, ...]


def refuse(data: bytes, *, source: str, line: int, reason: str) -> DeadLetter:
    """The dead letter for a refused line, within the size kept and without clients' addresses."""
    return DeadLetter(
        source=source,
        line=line,
        reason=hide_addresses(reason),
        data=hide_addresses_in_line(data[:MAX_KEPT_BYTES]),
    )


def parse_messages(messages: Sequence[bytes], *, place: Place) -> Parsed:
    """Read one record from each message."""
    reasons: dict[int, str] = {}
    plain = []
    for position, message in enumerate(messages):
        try:
            plain.append(make_plain(message))
        except Invalid as error:
            reasons[position] = str(error)
            plain.append(b"{}")
    if plain:
        drafts = pl.read_ndjson(b"\n".join(plain), schema=DRAFT_SCHEMA)
    else:
        drafts = pl.DataFrame(schema=DRAFT_SCHEMA)
    if drafts.height != len(messages):
        raise AssertionError(f"Polars read {drafts.height} rows from {len(messages)} plain lines")
    records, broken = apply_rules(drafts)
    refused = []
    for position, reason in sorted((broken | reasons).items()):
        source, line = place(position)
        refused.append(refuse(messages[position], source=source, line=line, reason=reason))
    return Parsed(records, tuple(refused))


def numbered_lines(data: bytes, *, first_line: int = 1) -> dict[int, bytes]:
    """Each line by its number. Blank lines are skipped, but keep their numbers."""
    lines = enumerate(data.split(b"\n"), first_line)
    return {number: line for number, line in lines if line and not line.isspace()}


def parse_lines(data: bytes, *, source: str, first_line: int = 1) -> Parsed:
    """Read one record from each line that is not blank."""
    lines = numbered_lines(data, first_line=first_line)
    numbers = list(lines)
    return parse_messages(list(lines.values()), place=lambda position: (source, numbers[position]))
