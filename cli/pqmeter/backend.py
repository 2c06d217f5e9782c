"""What the commands need from a store, and how they reach one.

An embedded store has one owner. A server leaves its URL in the store's directory, and other
commands then go through it.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Protocol, TypeVar

import click
import polars as pl

from pqmeter.backend_http import HttpBackend
from pqmeter.backend_local import LocalBackend
from pqmeter_analysis.model.adoption import Adoption, AdoptionOptions
from pqmeter_analysis.model.experiment import Experiment
from pqmeter_analysis.model.options import ReportOptions
from pqmeter_analysis.model.report import Report
from pqmeter_ingest.export import ExportFormat
from pqmeter_ingest.files.importer import Imported
from pqmeter_ingest.files.options import ImportOptions, Progress
from pqmeter_ingest.intake import Receipt
from pqmeter_store.dead_letters import DeadLetter
from pqmeter_store.deletion import Deleted
from pqmeter_store.embedded import is_owned
from pqmeter_store.runs import Run
from pqmeter_store.server import is_url
from pqmeter_store.store import Store, open_store
from pqmeter_store.vantages import Vantage

SERVER_URL_FILE = "server.url"
SERVER_TOKEN_FILE = "server.token"

_Command = TypeVar("_Command", bound=Callable[..., object])


class Backend(Protocol):
    def experiments(self, *, with_fields: bool = False) -> list[Experiment]: ...

    def report(self, experiment: str, options: ReportOptions) -> Report: ...

    def adoption(self, experiment: str, options: AdoptionOptions) -> Adoption: ...

    def store_lines(self, data: bytes, *, source: str, first_line: int = 1) -> Receipt: ...

    def store_records(self, records: pl.DataFrame) -> None:
        """Stores a batch of valid records that this program has made itself."""

    def import_file(
        self, path: Path, options: ImportOptions, *, source: str, progress: Progress
    ) -> Imported: ...

    def export(self, experiment: str, export_format: ExportFormat) -> Iterator[bytes]: ...

    def runs(self, experiment: str) -> list[Run]: ...

    def delete(
        self, experiment: str, *, run: str | None, imported: str | None = None
    ) -> Deleted: ...

    def vantages(self, *, quiet_after_s: int) -> list[Vantage]: ...

    def dead_letters(self, *, limit: int) -> tuple[int, list[DeadLetter]]:
        """How many there are, and the latest of them."""

    def replay_dead_letters(self) -> Receipt: ...


def data_directory() -> Path:
    data_home = os.environ.get("XDG_DATA_HOME") or Path.home() / ".local" / "share"
    return Path(data_home, "pqmeter")


def default_store() -> str:
    return os.environ.get("PQMETER_STORE") or str(data_directory() / "store")


store_option = click.option(
    "--store",
    default=default_store,
    metavar="DIR|URL",
    help="A directory or a ClickHouse URL. [default: $PQMETER_STORE, or "
    "~/.local/share/pqmeter/store]",
)


def backend_options(command: _Command) -> _Command:
    """Adds --store and --server, for `connect`."""
    server = click.option("--server", metavar="URL", help="Go through this pqmeter server.")
    return store_option(server(command))


def url_note(store: str) -> Path | None:
    """Where the server of an embedded store leaves its URL."""
    return None if is_url(store) else Path(store).expanduser() / SERVER_URL_FILE


def own_store(store: str) -> Store:
    """Opens a store. A URL that a killed server left in it would send commands astray."""
    opened = open_store(store)
    if note := url_note(store):
        note.unlink(missing_ok=True)
        note.with_name(SERVER_TOKEN_FILE).unlink(missing_ok=True)
    return opened


@contextmanager
def announced(store: str, url: str, admin_token: str) -> Iterator[None]:
    """Tells other commands where the server of an embedded store is.

    Its owner could delete the store's files anyway, and so gets a token that allows deleting.
    """
    if (note := url_note(store)) is None:
        yield
        return
    token_file = note.with_name(SERVER_TOKEN_FILE)
    try:
        token_file.touch(mode=0o600, exist_ok=False)
        token_file.write_text(admin_token, encoding="utf-8")
        note.write_text(url, encoding="utf-8")
        yield
    finally:
        note.unlink(missing_ok=True)
        token_file.unlink(missing_ok=True)


@contextmanager
def connect(store: str, server: str | None = None) -> Iterator[Backend]:
    is_remote, admin_token = server is not None, None
    if server is None:
        note = url_note(store)
        if not (note and note.exists() and is_owned(note.parent)):
            with own_store(store) as opened:
                yield LocalBackend(opened)
            return
        server = note.read_text(encoding="utf-8").strip()
        with suppress(OSError):
            admin_token = note.with_name(SERVER_TOKEN_FILE).read_text(encoding="utf-8")
    with HttpBackend(server, use_proxies=is_remote, admin_token=admin_token) as backend:
        yield backend
