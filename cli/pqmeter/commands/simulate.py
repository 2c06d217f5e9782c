from concurrent.futures import ThreadPoolExecutor

import click

from pqmeter.backend import backend_options, connect
from pqmeter.status_line import status_line
from pqmeter_ingest.files.options import FileError, ImportOptions
from pqmeter_lab.simulated_fleet import Fleet

_WRITERS = 2
_MOST_ROWS_AN_INSERT = 250_000


@click.command("simulate")
@click.option(
    "--connections",
    type=click.IntRange(1),
    default=300_000,
    show_default=True,
    metavar="N",
    help="How many records to make.",
)
@click.option(
    "--clients",
    type=click.IntRange(1, 10**7),
    default=3000,
    show_default=True,
    metavar="N",
    help="How many clients they come from.",
)
@click.option(
    "--experiment",
    metavar="NAME",
    default=Fleet.experiment,
    show_default=True,
    help="Store them under this name.",
)
@click.option(
    "--seed",
    type=click.IntRange(0, 2**63 - 1),
    default=0,
    show_default=True,
    metavar="N",
    help="Another seed gives other records.",
)
@backend_options
def command(
    connections: int, clients: int, experiment: str, seed: int, store: str, server: str | None
) -> None:
    """Store a simulated fleet, to try reports and dashboards on. It makes no handshake.

    \b
    Example:
      pqmeter simulate && pqmeter report simulated-fleet --by os
    """
    try:
        ImportOptions(experiment=experiment)
    except FileError as error:
        raise click.UsageError(str(error)) from error
    fleet = Fleet(connections=connections, clients=clients, experiment=experiment, seed=seed)
    stored = 0
    with (
        connect(store, server) as backend,
        status_line("simulating") as show,
        ThreadPoolExecutor(_WRITERS) as writers,
    ):
        for batch in fleet.batches():
            parts = batch.iter_slices(min(_MOST_ROWS_AN_INSERT, batch.height // _WRITERS + 1))
            list(writers.map(backend.store_records, parts))
            stored += batch.height
            show(f"simulating: {stored:,} of {connections:,} records")
    click.echo(f"{stored:,} simulated records stored in {experiment}", err=True)
