from typing import Any, get_args

import click

from pqmeter.backend import backend_options, connect
from pqmeter.reporting import print_report, report_options
from pqmeter_analysis.model.options import ReportOptions, Side
from pqmeter_reports.render import ReportFormat


@click.command("report")
@click.argument("experiment")
@report_options
@click.option("--side", type=click.Choice(get_args(Side)), help="[default: client, if it is there]")
@click.option(
    "--where",
    metavar="FIELD=VALUE",
    multiple=True,
    help="Keep only these connections. FIELD!=VALUE leaves them out.",
)
@click.option("--since", metavar="TIME", help="Such as 2026-03-01T12:00:00Z, or 24h for a day ago.")
@click.option("--until", metavar="TIME", help="Keep connections before this time.")
@click.option("--seed", type=int, help="Seeds the resampling. [default: 0]")
@click.option(
    "--at-most", type=int, metavar="N", help="Answer from a fixed sample of about N records."
)
@backend_options
def command(
    experiment: str,
    check: bool,
    allow_undecided: bool,
    detail: bool,
    form: ReportFormat,
    store: str,
    server: str | None,
    **given: Any,
) -> None:
    """Say what each arm of an experiment costs, for whom, and how sure that is.

    \b
    Example:
      pqmeter report rollout --by os --where resumed=false --since 7d
    """
    options = ReportOptions.of(**given)
    with connect(store, server) as backend:
        print_report(
            backend,
            experiment,
            options,
            form=form,
            check=check,
            allow_undecided=allow_undecided,
            detail=detail,
        )
