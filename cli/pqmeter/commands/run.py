from collections.abc import Sequence
from typing import Any

import click

from pqmeter.backend import backend_options, connect
from pqmeter.recording import new_run, record
from pqmeter.reporting import print_report, report_options
from pqmeter_analysis.model.budget import DEFAULT_BUDGET, Budget
from pqmeter_analysis.model.options import ReportOptions
from pqmeter_analysis.verdict import connections_needed
from pqmeter_lab.probe import DEFAULT_ARMS, DEFAULT_COUNT, probe_flags, probe_records
from pqmeter_reports.render import Format


@click.command(
    "run", context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]}
)
@click.argument("words", metavar="TARGET... [PROBE FLAGS]", nargs=-1, type=click.UNPROCESSED)
@click.option(
    "--arm",
    "arms",
    metavar="ARM",
    multiple=True,
    default=DEFAULT_ARMS,
    show_default=True,
    help="[NAME=]GROUP[,OPTION=VALUE...]. The first is the baseline.",
)
@click.option(
    "--count",
    type=click.IntRange(1),
    default=DEFAULT_COUNT,
    show_default=True,
    help="Connections for each arm and target.",
)
@click.option("--ca", metavar="FILE", help="Trust this CA, and not the system's.")
@click.option("--experiment", metavar="NAME", default="run", show_default=True)
@report_options
@backend_options
def command(
    words: tuple[str, ...],
    arms: tuple[str, ...],
    count: int,
    ca: str | None,
    experiment: str,
    check: bool,
    form: Format,
    store: str,
    server: str | None,
    **given: Any,
) -> None:
    """Measure servers, store the records, and report on this run.

    A TARGET is HOST:PORT. Other flags go to the probe: see `pqmeter-probe --help`.

    \b
    Example:
      pqmeter run localhost:8443 --ca ca.pem --arm X25519 --arm X25519MLKEM768
    """
    run = new_run()
    options = ReportOptions.of(**given, where=[f"run={run}"])
    targets, flags = _split(words)
    if not targets:
        raise click.UsageError("name a server to measure, as HOST:PORT")
    needed = connections_needed(Budget.parse(options.budget or DEFAULT_BUDGET))
    if count < needed:
        click.echo(
            f"Warning: {count:,} connections an arm are too few to show that an arm is within "
            f"the budget. That takes --count {needed} at the least.",
            err=True,
        )
    flags += [f"--target={target}" for target in targets] + [f"--arm={arm}" for arm in arms]
    flags += [f"--count={count}", f"--experiment={experiment}", f"--run={run}"]
    flags += [f"--ca={ca}"] if ca else []
    with connect(store, server) as backend:
        total = count * len(arms) * len(targets)
        record(backend, probe_records(flags), total=total, title="Handshakes")
        print_report(backend, experiment, options, form=form, check=check)


def _split(words: Sequence[str]) -> tuple[list[str], list[str]]:
    """Tells targets from the probe's flags and their values."""
    takes_value = probe_flags()
    targets, flags = [], []
    remaining = iter(words)
    for word in remaining:
        name, has_value, value = word.partition("=")
        if not word.startswith("-"):
            targets.append(word)
            continue
        if name in ("--output", "--run"):
            raise click.UsageError(f"`pqmeter run` sets {name} itself; use pqmeter-probe for that")
        if name not in takes_value:
            raise click.NoSuchOption(name, possibilities=list(takes_value))
        whole = (
            [word] if has_value or not takes_value[name] else [word, value := next(remaining, "")]
        )
        if name == "--target":
            targets.append(value)
        else:
            flags += whole
    return targets, flags
