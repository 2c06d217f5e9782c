import shutil
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, get_args

import click

from pqmeter.backend import Backend, backend_options, connect
from pqmeter.help_groups import grouped
from pqmeter.receipts import echo_refusals
from pqmeter.status_line import status_line
from pqmeter_ingest.files.options import DecimalMark, FileError, ImportOptions, Layout, Tool, Unit
from pqmeter_reports.render.terminal import printable
from pqmeter_store.scratch import scratch_folder


@contextmanager
def _on_disk(name: str) -> Iterator[Path]:
    """The file, or a copy where it is a pipe: an import reads its input more than once."""
    if name != "-" and Path(name).is_file():
        yield Path(name)
        return
    with scratch_folder() as folder:
        with click.open_file(name, "rb") as pipe, (folder / "input").open("wb") as copy:
            shutil.copyfileobj(pipe, copy)
        yield folder / "input"


def _import(backend: Backend, path: Path, source: str, options: ImportOptions) -> bool:
    try:
        with status_line(source) as show:
            imported = backend.import_file(
                path,
                options,
                source=source,
                progress=lambda step, rows: show(
                    f"{source}: {step}" + (f", {rows:,} rows" if rows else "")
                ),
            )
    except FileError as error:
        for line in (*f"Error: {error}".split("\n"), "Nothing of it was stored."):
            click.echo(printable(line), err=True)
        return False
    receipt = imported.receipt
    into = f" in {', '.join(imported.experiments)}" if imported.experiments else ""
    click.echo(f"{source}: {receipt.accepted:,} records stored{into}, {receipt.rejected:,} refused")
    for note in imported.notes:
        click.echo(printable(note), err=True)
    echo_refusals(receipt)
    return not receipt.rejected


@click.command(
    "import",
    cls=grouped(
        {
            "For any file": "--experiment --set --from",
            "For a table of your own": "--map --unit --layout --row-label --sheet",
            "Where a table could be read in two ways": "--decimal --time-format",
        }
    ),
)
@click.argument(
    "files", nargs=-1, required=True, type=click.Path(exists=True, dir_okay=False, allow_dash=True)
)
@click.option("--experiment", metavar="NAME", help="Store the rows under this name.")
@click.option(
    "--from",
    "tool",
    type=click.Choice(get_args(Tool)),
    help="What wrote the file, where that is not recognised.",
)
@click.option(
    "--map",
    multiple=True,
    metavar="FIELD=COLUMN",
    help="Take a field from a column, or from a dotted name in JSON.",
)
@click.option("--set", multiple=True, metavar="FIELD=VALUE", help="Give every row this value.")
@click.option(
    "--unit",
    type=click.Choice(get_args(Unit)),
    help="The unit of durations whose column's name does not say it.",
)
@click.option(
    "--layout",
    type=click.Choice(get_args(Layout)),
    default="long",
    show_default=True,
    help="long: a row for each connection. wide: a column for each arm. "
    "rows: a line for each condition, then its samples.",
)
@click.option("--row-label", metavar="NAME", help="With --layout rows, what the first cell is.")
@click.option(
    "--decimal",
    type=click.Choice(get_args(DecimalMark)),
    help="The decimal mark, where the numbers leave it open.",
)
@click.option("--time-format", metavar="FORMAT", help="Such as '%d/%m/%Y %H:%M', if not ISO 8601.")
@click.option("--sheet", metavar="NAME", help="Which sheet, if a workbook has several tables.")
@backend_options
def command(files: tuple[str, ...], store: str, server: str | None, **flags: Any) -> None:
    """Load records, a capture, a server's log, a tool's output, or any table of timings.

    A table may be CSV, TSV, JSON, Parquet or a workbook, and any file may be compressed. A FILE of
    - is standard input. A file that you import again counts once, and if it has grown, its new
    rows are added. Bad rows go to the dead letters and make the exit status 1.

    \b
    Examples:
      pqmeter import records.jsonl
      pqmeter import edge.pcapng haproxy.log --experiment users
      pqmeter import times.csv --experiment lab --map arm=kex --map handshake=time --unit ms
      pqmeter import times.csv --experiment lab --layout wide --unit ms
    """
    try:
        options = ImportOptions(**flags)
    except FileError as error:
        raise click.UsageError(str(error)) from error
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that scratch files are removed
    succeeded = True
    for name in files:
        source = "standard input" if name == "-" else printable(name)
        # Input first: in `pqmeter export … | pqmeter import -` the other end needs the store too.
        with _on_disk(name) as path, connect(store, server) as backend:
            succeeded &= _import(backend, path, source, options)
    sys.exit(0 if succeeded else 1)
