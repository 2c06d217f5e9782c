"""Stores what arrives: valid records as records, and the rest as dead letters."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

from pqmeter_ingest.metrics import RECORDS_REFUSED, RECORDS_STORED
from pqmeter_ingest.parse import Parsed, numbered_lines, parse_lines, parse_messages
from pqmeter_ingest.pseudonyms import keyed_with
from pqmeter_store.dead_letters import DeadLetter, dead_letter_pages, store_dead_letters
from pqmeter_store.store import Store

MAX_LISTED_REFUSALS = 20


@dataclass(frozen=True)
class Refusal:
    """Where a line was refused, and why."""

    source: str
    line: int
    reason: str

    def __str__(self) -> str:
        return f"{self.source}, line {self.line}: {self.reason}"


@dataclass(frozen=True)
class Receipt:
    """How many lines were accepted and rejected, with the first 20 refusals."""

    accepted: int = 0
    rejected: int = 0
    refusals: tuple[Refusal, ...] = ()

    def __add__(self, other: "Receipt") -> "Receipt":
        return Receipt(
            self.accepted + other.accepted,
            self.rejected + other.rejected,
            (self.refusals + other.refusals)[:MAX_LISTED_REFUSALS],
        )


def _receipt(accepted: int, refused: Sequence[DeadLetter]) -> Receipt:
    listed = refused[:MAX_LISTED_REFUSALS]
    refusals = tuple(Refusal(letter.source, letter.line, letter.reason) for letter in listed)
    return Receipt(accepted, len(refused), refusals)


def receipt_for(batch: Parsed) -> Receipt:
    """The receipt that storing this batch earns."""
    return _receipt(batch.records.height, batch.refused)


def store_batch(store: Store, batch: Parsed) -> Receipt:
    """Store both parts of a batch durably. Doing so again changes nothing."""
    store.insert(batch.records)
    store_dead_letters(store.engine, batch.refused)
    RECORDS_STORED.inc(batch.records.height)
    RECORDS_REFUSED.inc(len(batch.refused))
    return receipt_for(batch)


def store_lines(store: Store, data: bytes, *, source: str, first_line: int = 1) -> Receipt:
    """Parse JSON lines and store them. A bad line never holds up its neighbours."""
    with keyed_with(store.pseudonym_key()):
        return store_batch(store, parse_lines(data, source=source, first_line=first_line))


def store_together(store: Store, bodies: Sequence[bytes], *, source: str) -> list[Receipt]:
    """As `store_lines` on each body, but with one parse and one insert for them all."""
    numbered = [numbered_lines(body) for body in bodies]
    ends = list(accumulate(map(len, numbered)))
    numbers = [number for own in numbered for number in own]
    with keyed_with(store.pseudonym_key()):
        batch = parse_messages(
            [line for own in numbered for line in own.values()],
            place=lambda position: (source, position),
        )
    refused: list[list[DeadLetter]] = [[] for _ in bodies]
    for letter in batch.refused:
        refused[bisect_right(ends, letter.line)].append(replace(letter, line=numbers[letter.line]))
    store_batch(store, Parsed(batch.records, tuple(each for own in refused for each in own)))
    return [_receipt(len(own) - len(bad), bad) for own, bad in zip(numbered, refused, strict=True)]


def _replay(store: Store, letters: list[DeadLetter]) -> Receipt:
    with keyed_with(store.pseudonym_key()):
        batch = parse_messages(
            [letter.data for letter in letters], place=lambda position: ("", position)
        )
    still_refused = [letters[letter.line] for letter in batch.refused]
    positions = {letter.line for letter in batch.refused}
    read = [letter for position, letter in enumerate(letters) if position not in positions]
    store.insert(batch.records)
    store_dead_letters(store.engine, read, replayed=True)
    RECORDS_STORED.inc(batch.records.height)
    return receipt_for(Parsed(batch.records, tuple(still_refused)))


def replay_dead_letters(store: Store) -> Receipt:
    """Read every dead letter again. Those that are now valid become records; the rest stay."""
    return sum((_replay(store, page) for page in dead_letter_pages(store.engine)), Receipt())
