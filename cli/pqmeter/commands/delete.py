import click

from pqmeter.backend import backend_options, connect
from pqmeter_analysis.wording.figures import counted
from pqmeter_reports.render.terminal import printable
from pqmeter_store.deletion import records_to_delete


@click.command("delete")
@click.argument("experiment")
@click.option("--run", "runs", multiple=True, metavar="ID", help="Remove only this run.")
@click.option("--yes", is_flag=True, help="Do not ask first.")
@backend_options
def command(
    experiment: str, runs: tuple[str, ...], yes: bool, store: str, server: str | None
) -> None:
    """Remove an experiment, or one of its runs, for good. `pqmeter runs` lists them.

    With --server it needs that server's $PQMETER_ADMIN_TOKEN.

    \b
    Example:
      pqmeter delete demo
    """
    if len(runs) > 1:
        raise click.UsageError("give --run once; to remove several runs, repeat the command")
    run = runs[0] if runs else None
    what = printable(experiment if run is None else f"the run {run} of {experiment}")
    with connect(store, server) as backend:
        if not yes:
            count = records_to_delete(backend.runs(experiment), experiment, run)
            _ask(f"Delete {what}, with its {counted(count, 'record')}? This cannot be undone.")
        deleted = backend.delete(experiment, run=run)
    click.echo(f"deleted {what}: {counted(deleted.records, 'record')}")


def _ask(question: str) -> None:
    try:
        click.confirm(question, abort=True, err=True)
    except click.Abort:
        raise click.ClickException("nothing was deleted; answer y, or add --yes") from None
