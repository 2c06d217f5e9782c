import click
from pydantic import TypeAdapter

from pqmeter.backend import backend_options, connect
from pqmeter_reports.render.text import aligned
from pqmeter_store.runs import Run


@click.command("runs")
@click.argument("experiment")
@click.option("--format", "form", type=click.Choice(["text", "json"]), default="text")
@backend_options
def command(experiment: str, form: str, store: str, server: str | None) -> None:
    """List an experiment's runs, with their times, arms and counts.

    \b
    Example:
      pqmeter runs demo
    """
    with connect(store, server) as backend:
        runs = backend.runs(experiment)
    if form == "json":
        click.echo(TypeAdapter(list[Run]).dump_json(runs, indent=2))
        return
    rows = [
        [
            "(none)" if each.run is None else each.run,
            *(f"{time:%Y-%m-%d %H:%M:%S}" if time else "" for time in (each.first, each.last)),
            ", ".join(arm.arm for arm in each.arms),
            f"{each.records:,}",
            f"{each.failures:,}",
        ]
        for each in runs
    ]
    header = ["run", "first, UTC", "last, UTC", "arms", "records", "failures"]
    click.echo("\n".join(aligned(header, rows, left=4)))
