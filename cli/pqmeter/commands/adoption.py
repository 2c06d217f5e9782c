from typing import Any, get_args

import click
from pydantic import ValidationError

from pqmeter.backend import backend_options, connect
from pqmeter.help_groups import grouped
from pqmeter_analysis.model.adoption import AdoptionOptions, Counted
from pqmeter_reports.adoption.render import Format, render_adoption

_HEADINGS = {
    "The answer": "--of --by --format",
    "Which connections": "--where --since --until --side",
}


@click.command("adoption", cls=grouped(_HEADINGS))
@click.argument("experiment")
@click.option(
    "--of",
    type=click.Choice(get_args(Counted)),
    default="groups",
    help="Count key exchanges, servers' signatures, or those that clients offer.",
)
@click.option("--by", metavar="FIELD", multiple=True, help="Give each value of this its own share.")
@click.option("--where", metavar="FIELD=VALUE", multiple=True, help="Count only these connections.")
@click.option("--side", type=click.Choice(["client", "server"]), help="Where there are both.")
@click.option("--since", metavar="TIME", help="Count from this time on, or from an age such as 7d.")
@click.option("--until", metavar="TIME", help="Count only before this time.")
@click.option("--format", "form", type=click.Choice(get_args(Format)), default="text")
@backend_options
def command(experiment: str, form: Format, store: str, server: str | None, **given: Any) -> None:
    """Say what share of connections is post-quantum, and who is still classical.

    \b
    Example:
      pqmeter adoption users --by os --since 7d
    """
    try:
        options = AdoptionOptions(**given)
    except ValidationError as error:
        first = error.errors()[0]
        raise click.UsageError(f"--{first['loc'][0]}: {first['msg']}") from error
    with connect(store, server) as backend:
        click.echo(render_adoption(backend.adoption(experiment, options), form), nl=False)
