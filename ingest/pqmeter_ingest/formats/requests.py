"""What the tools that log every request have in common: only some requests open a connection."""

import re
from collections import Counter
from collections.abc import Mapping

from pqmeter_ingest.outcomes import alert_of, outcome_of
from pqmeter_ingest.tables.sheet import Sheet

Cells = Mapping[str, str | None]

REUSED = "having reused a connection"
NO_TLS = "having no TLS"

_MOST_ERROR_CHARACTERS = 250


def host_of(url: str | None) -> str | None:
    found = re.match(r"\w+://(?:[^/@]*@)?([^/?#]+)", url or "")
    return found[1] if found else None


def is_plain(url: str | None) -> bool:
    """Whether a URL is of a scheme without TLS."""
    return bool(re.match(r"(?!https:|wss:|null$)[a-z][\w+.-]*:", url or "", re.IGNORECASE))


def milliseconds(*parts: float | None) -> str | None:
    """A cell for the sum of these times, if each is known."""
    known = [part for part in parts if part is not None]
    return f"{sum(known):.6f} ms" if len(known) == len(parts) else None


def failure(message: str, *, otherwise: str = "other") -> Cells:
    return {
        "outcome": outcome_of(message, otherwise=otherwise),
        "error": message[:_MOST_ERROR_CHARACTERS],
        "alert": alert_of(message),
    }


def status_in(cell: str) -> str:
    """An HTTP status, without the decimals that a spreadsheet or pandas may have added.

    >>> status_in("503.0"), status_in("0,00")
    ('503', '0')
    """
    return re.sub(r"^(\d+)[.,]0+$", r"\1", cell)


def answer(status: str) -> Cells:
    """As for the probe, a status of 400 or more is a failure."""
    is_error = status.isdecimal() and int(status[:9]) >= 400
    return {"outcome": "http", "error": f"HTTP status {status}"} if is_error else {"outcome": "ok"}


class Connections:
    """Fills a sheet with a row for each connection, and counts the requests that opened none."""

    def __init__(self, sheet: Sheet, format_name: str) -> None:
        self._sheet = sheet
        self._lines: list[int] = []
        self._rows: list[Cells] = []
        self._known: set[str] = set()
        self._left_out: Counter[str] = Counter()
        sheet.format = format_name
        self._learn("handshake")

    def _learn(self, name: str) -> None:
        self._known.add(name)
        self._sheet.add_column(name)

    def add(self, line: int, cells: Cells) -> None:
        """`cells` are named for record fields or labels."""
        for name in cells:
            if name not in self._known:
                self._learn(name)
        self._lines.append(line)
        self._rows.append(cells)
        if len(self._rows) >= self._sheet.chunk_rows:
            self._flush()

    def leave_out(self, reason: str) -> None:
        self._left_out[reason] += 1

    def _flush(self) -> None:
        names = self._sheet.names
        self._sheet.add_rows(self._lines, [[row.get(name) for name in names] for row in self._rows])
        self._lines, self._rows = [], []

    def finish(self, aliases: Mapping[str, str], spare: frozenset[str] = frozenset()) -> Sheet:
        """`aliases` gives our column for each name that the tool has for it, for `--map`."""
        self._flush()
        sheet = self._sheet
        numbers = {name: number for number, name in enumerate(sheet.names)}
        sheet.is_from_tool = True
        sheet.aliases = {old: numbers[new] for old, new in aliases.items() if new in numbers}
        sheet.spare = {numbers[name] for name in spare if name in numbers}
        sheet.notes += [f"Requests left out for {why}: {n}." for why, n in self._left_out.items()]
        return sheet
