import click

from pqmeter.backend import backend_options, connect
from pqmeter_analysis.wording.figures import counted
from pqmeter_reports.render.terminal import printable
from pqmeter_store.deletion import records_to_delete


@click.command("delete")
@click.argument("experiment")
@click.option("--run", "runs", multiple=True, metavar="ID", help="Remove only this run.")
@click.option(
    "--import",
    "imports",
    multiple=True,
    metavar="ID",
    help="Remove only this imported table. An import that repeats it prints the ID.",
)
@click.option("--yes", is_flag=True, help="Do not ask first.")
@backend_options
def command(
    experiment: str,
    runs: tuple[str, ...],
    imports: tuple[str, ...],
    yes: bool,
    store: str,
    server: str | None,
) -> None:
    """Remove an experiment, or one of its runs, for good. `pqmeter runs` lists them.

    With --server it needs that server's $PQMETER_ADMIN_TOKEN.

    \b
    Example:
      pqmeter delete demo
    """
    if len(runs + imports) > 1:
        raise click.UsageError("give --run once, or --import once; for several, repeat the command")
    run, imported = next(iter(runs), None), next(iter(imports), None)
    part = f"the run {run} of " if runs else f"the import {imported} of " if imports else ""
    what = printable(part + experiment)
    with connect(store, server) as backend:
        if not yes:
            count = records_to_delete(backend.runs(experiment), experiment, run)
            size = "" if imports else f", with its {counted(count, 'record')}"
            _ask(f"Delete {what}{size}? This cannot be undone.")
        deleted = backend.delete(experiment, run=run, imported=imported)
    click.echo(f"deleted {what}: {counted(deleted.records, 'record')}")


def _ask(question: str) -> None:
    try:
        click.confirm(question, abort=True, err=True)
    except click.Abort:
        raise click.ClickException("nothing was deleted; answer y, or add --yes") from None
