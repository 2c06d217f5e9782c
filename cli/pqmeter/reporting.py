"""The options and the output that all commands which end in a report share."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar, get_args

import click

from pqmeter.backend import Backend
from pqmeter.status_line import status_line
from pqmeter_analysis.model.budget import DEFAULT_BUDGET
from pqmeter_analysis.model.options import Metric, ReportOptions
from pqmeter_analysis.model.report import Report
from pqmeter_reports.gate import passes
from pqmeter_reports.render import ReportFormat, render
from pqmeter_reports.render.junit import render_junit
from pqmeter_reports.render.markdown import escaped

NOT_WITHIN_BUDGET = 3

_Command = TypeVar("_Command", bound=Callable[..., Any])

_OPTIONS = (
    click.option("--baseline", metavar="ARM", help="The arm that the others are compared with."),
    click.option("--metric", type=click.Choice(get_args(Metric)), help="[default: handshake]"),
    click.option("--by", metavar="FIELD", multiple=True, help="Segment by a field or a label."),
    click.option("--percentiles", metavar="P,P", help="[default: 50,75,90,95,99]"),
    click.option("--budget", metavar="LIMITS", help=f"[default: {DEFAULT_BUDGET}]"),
    click.option(
        "--match",
        metavar="FIELD,…",
        help="Compare like for like on these, or on none. [default: auto]",
    ),
    click.option(
        "--sequential",
        type=int,
        metavar="N",
        help="Hold however often you look; tightest near N connections an arm.",
    ),
    click.option(
        "--check", is_flag=True, help="Exit with 3 unless every verdict is within budget."
    ),
    click.option(
        "--allow-undecided", is_flag=True, help="With --check: exit with 3 only if over budget."
    ),
    click.option("--detail", is_flag=True, help="Show every table in the text."),
    click.option("--format", "form", type=click.Choice(get_args(ReportFormat)), default="text"),
)


def report_options(command: _Command) -> _Command:
    """Adds `print_report`'s arguments, and those of ReportOptions that suit any command."""
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def print_report(
    backend: Backend,
    experiment: str,
    options: ReportOptions,
    *,
    form: ReportFormat,
    check: bool = False,
    allow_undecided: bool = False,
    detail: bool = False,
    unmeasured: Mapping[str, str] = {},
) -> Report:
    """`unmeasured` has the targets on which nothing worked, each with the reason."""
    with status_line("Computing the report"):
        report = backend.report(experiment, options)
        if form == "junit":
            output = render_junit([report], allow_undecided=allow_undecided, unmeasured=unmeasured)
        else:
            output = render(report, form, detail=detail)
    if form == "markdown":
        output += "".join(f"\n**Not measured.** {escaped(why)}\n" for why in unmeasured.values())
    click.echo(output, nl=False)
    if check and not passes(report, allow_undecided=allow_undecided):
        raise click.exceptions.Exit(NOT_WITHIN_BUDGET)
    return report
