import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import click

from pqmeter.backend import backend_options, connect
from pqmeter.help_groups import grouped
from pqmeter.lab_terminal import Terminal, keeping_in
from pqmeter.reporting import NOT_WITHIN_BUDGET, report_options
from pqmeter.status_line import status_line
from pqmeter_analysis.model.errors import ReportError
from pqmeter_analysis.model.options import ReportOptions
from pqmeter_analysis.model.report import Report
from pqmeter_analysis.model.terms import MAX_SEGMENTS
from pqmeter_lab.keys import FLAG_KEYS
from pqmeter_lab.load_summary import load_json, load_markdown
from pqmeter_lab.modelled_links import ModelledLinks, links_like
from pqmeter_lab.own_server import OwnServer
from pqmeter_lab.plan import MOST_JOBS
from pqmeter_lab.scenario import Part, load_scenario
from pqmeter_lab.scenario_file import read_flags, scenario_text
from pqmeter_lab.scenario_run import Finished, Manner, estimate_scenario, run_scenario
from pqmeter_lab.summary import summarise
from pqmeter_probes.targets import read_targets
from pqmeter_reports.gate import passes
from pqmeter_reports.render import ReportFormat, render
from pqmeter_reports.render.junit import render_junit
from pqmeter_reports.render.text import wrapped
from pqmeter_store.record import FIELD_BY_NAME, MAX_LABEL_NAME_BYTES, MAX_TEXT_BYTES

# Enough to keep a server busy on a short link.
_LOAD_CONCURRENCY = "16"
# Enough that a burst's first handshakes, which are slower, do not count for much.
_LOAD_COUNT = "1500"
_HEADINGS = {
    "What to compare": "--arm --chain --client-chain --chain-from --count --body --experiment",
    "The link": "--rtt --rate --loss --initcwnd --like",
    "Your own server, and load": "--target --ca --path --concurrency --server-pid --at",
    "Running": "--quick --part --show --estimate --resume",
    "The answer": "--budget --check --full --format --help",
}
_OTHERS = "More flags (see docs/lab.md and `pqmeter report --help`)"


def _scenario_flags(command: Callable[..., None]) -> Callable[..., None]:
    for name, key in reversed(FLAG_KEYS.items()):
        flag = "--" + name.replace("_", "-")
        command = click.option(flag, metavar=key.metavar, multiple=True, help=key.help)(command)
    return command


@click.command("lab", cls=grouped(_HEADINGS, rest=_OTHERS, in_brief=[_OTHERS]))
@click.argument("source", metavar="[SCENARIO]", required=False)
@click.option(
    "--like",
    metavar="EXPERIMENT",
    help="Draw the links from this experiment's round trips and loss.",
)
@click.option("--chain-from", metavar="FILE", help="Make every chain a twin of this PEM chain.")
@click.option("--target", metavar="HOST:PORT", help="Put this server behind the link.")
@click.option("--ca", metavar="FILE", help="Trust this CA for it, and not the system's.")
@click.option(
    "--server-pid",
    type=click.IntRange(1, 2**22),
    metavar="PID",
    help="Count this process's processor time, with its children's.",
)
@click.option(
    "--at", type=click.IntRange(1), metavar="N", help="Give the cores for N handshakes a second."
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
    metavar="N",
    help=f"The most links to run side by side. [default: {MOST_JOBS}; 1 with --target]",
)
@click.option(
    "--historical",
    type=click.Path(file_okay=False, path_type=Path),
    envvar="PQMETER_HISTORICAL",
    hidden=True,  # Only the studies need it, and docs/studies has it.
)
@click.option("--full", is_flag=True, help="Print each condition's whole report.")
@report_options
@backend_options
def command(
    source: str | None,
    like: str | None,
    chain_from: str | None,
    target: str | None,
    ca: str | None,
    server_pid: int | None,
    at: int | None,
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
      pqmeter lab --rtt 200ms --rate 1mbit --loss 3% --arm X25519 --arm X25519MLKEM768
      pqmeter lab --chain-from chain.pem --like rollout
      pqmeter lab --target localhost:8443 --ca ca.pem --server-pid 4711 --at 20000
    """
    flags = read_flags({name: given.pop(name) for name in (*FLAG_KEYS, "arms")})
    # Some servers take one connection at a time, and the wait would pass for a cost.
    given["jobs"] = given["jobs"] or (1 if target else MOST_JOBS)
    manner = Manner(
        **{name: given.pop(name) for name in ("network", "jobs", "historical", "resume")},
        own_server=_own_server(target, ca, server_pid, at),
    )
    if source is None and like is None and (show or not (flags or chain_from or target or at)):
        raise click.UsageError("name a scenario, such as ttlb, or describe a link: --rtt 200ms")
    if source and show:
        click.echo(scenario_text(source), nl=False)
        return
    modelled = None if like is None else _modelled_links(like, store, server)
    if modelled and show:
        click.echo(modelled.toml(), nl=False)
        return
    load = partial(
        load_scenario,
        source,
        quick=quick,
        parts=parts,
        experiment=experiment,
        like=modelled,
        chain_from=chain_from,
        has_target=bool(target),
    )
    if (server_pid or at) and not (source or like or quick):
        flags.setdefault("count", (_LOAD_COUNT,))
    scenario = load(flags=flags)
    if (server_pid or at) and not any(client.traffic.concurrency for client in scenario.clients):
        scenario = load(flags=flags | {"concurrency": (_LOAD_CONCURRENCY,)})
    if len(scenario.parts) > 1 and form in ("html", "csv"):
        names = ", ".join(str(part.name) for part in scenario.parts)
        raise click.UsageError(f"{form} holds one report; choose a --part from: {names}")
    for part in scenario.parts:
        _check_reportable(part, _options(part, given, run=""))
    if modelled:
        preface = "\n".join(map(wrapped, modelled.assumptions(scenario.clients[0].labels, flags)))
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
    is_alone, full = len(scenario.clients) == 1, full or detail
    outputs = [
        _rendered(part, report, finished, form, at=at, full=full, is_alone=is_alone)
        for part, report in zip(scenario.parts, reports, strict=True)
    ]
    if form == "junit":
        outputs = [render_junit(reports, allow_undecided=allow_undecided)]
    is_list = form == "json" and len(outputs) > 1
    click.echo(f"[{','.join(outputs)}]\n" if is_list else "\n".join(outputs), nl=False)
    click.echo(f"\nStored as experiment {scenario.experiment}, run {finished.run}.", err=True)
    if check and not all(passes(each, allow_undecided=allow_undecided) for each in reports):
        raise click.exceptions.Exit(NOT_WITHIN_BUDGET)


def _own_server(
    target: str | None, ca: str | None, pid: int | None, at: int | None
) -> OwnServer | None:
    if target is None:
        if ca or pid:
            raise click.UsageError("--ca and --server-pid are for your own server; add --target")
        return None
    if at and not pid:
        raise click.UsageError("--at needs the target's processor time; add --server-pid PID")
    return OwnServer(target=read_targets([target], [])[0], ca=ca, pid=pid)


def _rendered(
    part: Part,
    report: Report,
    finished: Finished,
    form: ReportFormat,
    *,
    at: int | None,
    full: bool,
    is_alone: bool,
) -> str:
    loads, is_load = finished.throughputs, bool(part.clients[0].traffic.concurrency)
    if form == "text":
        brief = [summarise(part, report, loads, at=at)] if is_load or not (full or is_alone) else []
        whole = [render(report, form, detail=full)] if full or not brief else []
        return "\n".join(brief + whole)
    output = render(report, form)
    if is_load and form == "json":
        return (
            json.dumps(json.loads(output) | {"load": load_json(part, loads, at)}, indent=2) + "\n"
        )
    return output + (load_markdown(part, loads, at) if is_load and form == "markdown" else "")


def _modelled_links(experiment: str, store: str, server: str | None) -> ModelledLinks:
    with connect(store, server) as backend, status_line(f"Reading {experiment}"):
        return links_like(experiment, backend.export(experiment, "parquet"))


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
