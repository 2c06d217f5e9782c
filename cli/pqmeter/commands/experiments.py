import click
from pydantic import TypeAdapter

from pqmeter.backend import backend_options, connect
from pqmeter_analysis.model.experiment import Experiment
from pqmeter_reports.render.text import aligned


@click.command("experiments")
@click.option(
    "--format",
    "form",
    type=click.Choice(["text", "json"]),
    default="text",
    help="JSON also has each one's fields.",
)
@backend_options
def command(form: str, store: str, server: str | None) -> None:
    """List the experiments in the store.

    \b
    Example:
      pqmeter experiments --format json
    """
    with connect(store, server) as backend:
        experiments = backend.experiments(with_fields=form == "json")
    if form == "json":
        click.echo(TypeAdapter(list[Experiment]).dump_json(experiments, indent=2))
    elif not experiments:
        click.echo("The store is empty. `pqmeter demo` measures a first experiment.", err=True)
    else:
        rows = [
            [
                each.name,
                ", ".join(each.origins),
                ", ".join(arm.arm for arm in each.arms),
                f"{each.last:%Y-%m-%d %H:%M}" if each.last else "",
                f"{each.records:,}",
            ]
            for each in experiments
        ]
        header = ["experiment", "origin", "arms", "last record, UTC", "records"]
        click.echo("\n".join(aligned(header, rows, left=4)))
