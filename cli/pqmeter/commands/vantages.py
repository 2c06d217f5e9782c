from datetime import timedelta

import click
from pydantic import TypeAdapter

from pqmeter.backend import backend_options, connect
from pqmeter_reports.render.terminal import printable
from pqmeter_store.record import MAX_COUNT
from pqmeter_store.vantages import DEFAULT_QUIET_AFTER_S, Vantage


@click.command("vantages")
@click.option(
    "--quiet-after",
    default=DEFAULT_QUIET_AFTER_S,
    type=click.IntRange(0, MAX_COUNT),
    metavar="SECONDS",
    show_default=True,
    help="Call a vantage quiet when it has sent nothing for this long.",
)
@click.option("--format", "output_format", type=click.Choice(["text", "json"]), default="text")
@backend_options
def command(quiet_after: int, output_format: str, store: str, server: str | None) -> None:
    """Show when each vantage last sent a record, the longest silent first.

    \b
    Example:
      pqmeter vantages --quiet-after 60
    """
    with connect(store, server) as backend:
        vantages = backend.vantages(quiet_after_s=quiet_after)
    if output_format == "json":
        click.echo(TypeAdapter(list[Vantage]).dump_json(vantages, indent=2))
        return
    click.echo(f"{'STATE':<7}{'SILENT FOR':>20}{'RECORDS':>16}  VANTAGE")
    for each in vantages:
        state = "quiet" if each.quiet else "active"
        silent = str(timedelta(seconds=max(round(each.silent_s), 0)))
        click.echo(f"{state:<7}{silent:>20}{each.records:>16,}  {printable(each.vantage)}")
