from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from pqmeter.backend import backend_options, connect
from pqmeter.lab_terminal import Terminal, keeping_in
from pqmeter.reporting import NOT_WITHIN_BUDGET, report_options
from pqmeter.status_line import status_line
from pqmeter_analysis.model.errors import ReportError
from pqmeter_analysis.model.options import ReportOptions
from pqmeter_analysis.model.terms import MAX_SEGMENTS
from pqmeter_lab.keys import FLAG_KEYS
from pqmeter_lab.likeness import Likeness, likeness_of
from pqmeter_lab.plan import MOST_JOBS
from pqmeter_lab.scenario import Part, load_scenario
from pqmeter_lab.scenario_file import read_flags, scenario_text
from pqmeter_lab.scenario_run import Manner, estimate_scenario, run_scenario
from pqmeter_lab.summary import summarise
from pqmeter_reports.gate import passes
from pqmeter_reports.render import ReportFormat, render
from pqmeter_reports.render.junit import render_junit
from pqmeter_reports.render.text import wrapped
from pqmeter_store.record import FIELD_BY_NAME, MAX_LABEL_NAME_BYTES, MAX_TEXT_BYTES


def _scenario_flags(command: Callable[..., None]) -> Callable[..., None]:
    for name, key in reversed(FLAG_KEYS.items()):
        flag = "--" + name.replace("_", "-")
        command = click.option(flag, metavar=key.metavar, multiple=True, help=key.help)(command)
    return command


@click.command("lab")
@click.argument("source", metavar="[SCENARIO]", required=False)
@click.option(
    "--like",
    metavar="EXPERIMENT",
    help="Draw the links from the round trips and loss that this experiment measured.",
)
@click.option("--quick", is_flag=True, help="Run the scenario's short form.")
@click.option("--part", "parts", metavar="NAME", multiple=True, help="Run only this part.")
@click.option("--show", is_flag=True, help="Print the scenario's TOML, and run nothing.")
@click.option("--estimate", is_flag=True, help="Say how long it would take, and stop.")
@click.option("--resume", is_flag=True, help="Continue the interrupted run of this command.")
@click.option("--experiment", metavar="NAME", help="[default: the scenario's name, or lab]")
@click.option(
    "--arm",
    "arms",
    metavar="ARM",
    multiple=True,
    help="[NAME=]GROUP[,chain=NAME][,OPTION=VALUE...]. The first is the baseline. "
    "[default: X25519, X25519MLKEM768]",
)
@_scenario_flags
@click.option(
    "--network",
    type=click.Choice(["namespaces", "relay"]),
    help="[default: namespaces where they are allowed, else the relay]",
)
@click.option(
    "--jobs",
    type=click.IntRange(1, 256),
    default=MOST_JOBS,
    metavar="N",
    help=f"The most links to run side by side. [default: {MOST_JOBS}]",
)
@click.option(
    "--historical",
    type=click.Path(file_okay=False, path_type=Path),
    envvar="PQMETER_HISTORICAL",
    metavar="DIR",
    help="Where the module with HRSS and SIKE is. [default: where `make historical` puts it]",
)
@click.option("--full", is_flag=True, help="Print each condition's whole report.")
@report_options
@backend_options
def command(
    source: str | None,
    like: str | None,
    quick: bool,
    parts: tuple[str, ...],
    show: bool,
    estimate: bool,
    experiment: str | None,
    full: bool,
    check: bool,
    allow_undecided: bool,
    detail: bool,
    form: ReportFormat,
    store: str,
    server: str | None,
    **given: Any,
) -> None:
    """Measure real handshakes over emulated links.

    SCENARIO is a TOML file, or a built-in one: fleet, quic, requests, signatures or ttlb. Flags
    override it, or stand in for it. A flag that is given several times is a sweep.

    \b
    Examples:
      pqmeter lab ttlb --quick
      pqmeter lab --like rollout --arm X25519 --arm ml-dsa=X25519,chain=ML-DSA-44
      pqmeter lab --rtt 200ms --rate 1mbit --loss 3% --initcwnd 20 --body 200KiB \\
        --arm X25519 --arm X25519MLKEM768 --count 200 --experiment slow-link
    """
    flags = read_flags({name: given.pop(name) for name in (*FLAG_KEYS, "arms")})
    manner = Manner(
        **{name: given.pop(name) for name in ("network", "jobs", "historical", "resume")}
    )
    if source is None and like is None and (show or not flags):
        raise click.UsageError("name a scenario, such as ttlb, or describe a link: --rtt 200ms")
    if source and show:
        click.echo(scenario_text(source), nl=False)
        return
    likeness = None if like is None else _likeness(like, store, server)
    if likeness and show:
        click.echo(likeness.toml(), nl=False)
        return
    scenario = load_scenario(
        source, flags=flags, quick=quick, parts=parts, experiment=experiment, like=likeness
    )
    if len(scenario.parts) > 1 and form in ("html", "csv"):
        names = ", ".join(str(part.name) for part in scenario.parts)
        raise click.UsageError(f"{form} holds one report; choose a --part from: {names}")
    for part in scenario.parts:
        _check_reportable(part, _options(part, given, run=""))
    if likeness:
        preface = "\n".join(map(wrapped, likeness.assumptions(scenario.clients[0].labels, flags)))
        click.echo(f"{preface}\n", err=form != "text")
    if estimate:
        click.echo(estimate_scenario(scenario, manner, Terminal()))
        return

    with connect(store, server) as backend:
        finished = run_scenario(scenario, manner, Terminal(), keeping_in(backend))
        with status_line("Computing the report"):
            reports = [
                backend.report(scenario.experiment, _options(part, given, run=finished.run))
                for part in scenario.parts
            ]
    outputs: list[str] = []
    full = full or detail
    for part, report in zip(scenario.parts, reports, strict=True):
        is_alone = len(scenario.clients) == 1
        is_load = part.clients[0].traffic.concurrency
        if form == "text" and (is_load or not (full or is_alone)):
            outputs.append(summarise(part, report, finished.throughputs))
        if form != "text" or full or (is_alone and not is_load):
            outputs.append(render(report, form, detail=full))
    if form == "junit":
        outputs = [render_junit(reports, allow_undecided=allow_undecided)]
    is_list = form == "json" and len(outputs) > 1
    click.echo(f"[{','.join(outputs)}]\n" if is_list else "\n".join(outputs), nl=False)
    click.echo(f"\nStored as experiment {scenario.experiment}, run {finished.run}.", err=True)
    if check and not all(passes(each, allow_undecided=allow_undecided) for each in reports):
        raise click.exceptions.Exit(NOT_WITHIN_BUDGET)


def _likeness(experiment: str, store: str, server: str | None) -> Likeness:
    with connect(store, server) as backend, status_line(f"Reading {experiment}"):
        return likeness_of(experiment, backend.export(experiment, "parquet"))


def _options(part: Part, given: dict[str, Any], *, run: str) -> ReportOptions:
    swept = [f"labels.{name}" if name in FIELD_BY_NAME else name for name in part.swept]
    asked = {name: value for name, value in given.items() if value is not None}
    asked["by"] = [*swept, *given["by"]]
    return ReportOptions.of(
        **{"baseline": part.clients[0].baseline, **part.report, **asked},
        side=part.clients[0].traffic.side,
        where=[f"run={run}", *([f"part={part.name}"] if part.name else [])],
    )


def _check_reportable(part: Part, options: ReportOptions) -> None:
    """What the store or the report would refuse must show before the long wait."""
    conditions = {tuple(map(client.labels.get, part.swept)) for client in part.clients}
    if len(conditions) > MAX_SEGMENTS:
        raise ReportError(
            f"the sweep has {len(conditions):,} conditions, and a report holds {MAX_SEGMENTS}; "
            "sweep fewer values, or split it into parts"
        )
    arms = list(dict.fromkeys(arm.name for client in part.clients for arm in client.arms))
    for client in part.clients:
        limits = dict.fromkeys([client.name, *arms, *client.labels.values()], MAX_TEXT_BYTES)
        for text, most in (limits | dict.fromkeys(client.labels, MAX_LABEL_NAME_BYTES)).items():
            if len(text.encode()) > most:
                raise ReportError(f'the name "{text[:40]}..." is over {most} bytes; shorten it')
    if options.baseline not in arms:
        raise ReportError(f'the baseline "{options.baseline}" is not among: {", ".join(arms)}')
    if options.side == "server" and options.metric != "handshake":
        raise ReportError(f"a server cannot time {options.metric}; use the client's side")
    for traffic in {client.traffic for client in part.clients}:
        has_end = options.metric == "ttlb" and traffic.body == 0
        if options.metric in ("ttfb", "ttlb") and not (traffic.requests or has_end):
            raise ReportError(f"{options.metric} needs a request; give a body, or requests")
