import tempfile
from collections.abc import Sequence
from typing import Any

import click

from pqmeter.backend import Backend, backend_options, connect
from pqmeter.help_groups import grouped
from pqmeter.recording import new_run, record, store_chunks
from pqmeter.reporting import NOT_WITHIN_BUDGET, print_report, report_options
from pqmeter_analysis.decisions.checks import connections_needed
from pqmeter_analysis.model.options import ReportOptions
from pqmeter_probes.probe import DEFAULT_ARMS, DEFAULT_COUNT, probe_flags, probe_records
from pqmeter_probes.targets import read_targets
from pqmeter_reports.render import ReportFormat
from pqmeter_reports.render.text import wrapped
from pqmeter_scan.diagnosis import GIVE_UP_ROUNDS, Sieve, diagnose, moved_to

_DEFAULT_EXPERIMENT = "run"
# A slip in a flag must not spoil the experiment that all casual runs share.
_FAILED_EXPERIMENT = "run-failed"
_HEADINGS = {
    "What to measure": "--arm --count --targets --ca --experiment",
    "The answer": "--budget --check --allow-undecided --metric --by --detail --format",
}


@click.command(
    "run",
    cls=grouped(_HEADINGS),
    context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]},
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
@click.option(
    "--targets",
    "files",
    metavar="FILE",
    multiple=True,
    help="More targets, one a line; # starts a comment.",
)
@click.option("--ca", metavar="FILE", help="Trust this CA, and not the system's.")
@click.option("--experiment", metavar="NAME", default=_DEFAULT_EXPERIMENT, show_default=True)
@report_options
@backend_options
def command(
    words: tuple[str, ...],
    arms: tuple[str, ...],
    count: int,
    files: tuple[str, ...],
    ca: str | None,
    experiment: str,
    check: bool,
    allow_undecided: bool,
    detail: bool,
    form: ReportFormat,
    store: str,
    server: str | None,
    **given: Any,
) -> None:
    """Measure servers, store the records, and report on this run.

    A TARGET is HOST:PORT, or a URL; smtp:// and postgres:// use STARTTLS. One on which nothing
    works is left after a few rounds. Other flags go to the probe: see `pqmeter-probe --help`.

    \b
    Example:
      pqmeter run localhost:8443 --ca ca.pem --arm X25519 --arm X25519MLKEM768
    """
    run = new_run()
    options = ReportOptions.of(**given, where=[f"run={run}"])
    named, flags = _split(words)
    if not named and not files:
        raise click.UsageError("name a server to measure, as HOST:PORT")
    targets = [target.text for target in read_targets(named, files)]
    needed = connections_needed(options.limits)
    if count < needed:
        click.echo(
            f"Warning: {count:,} connections an arm are too few to show that an arm is within "
            f"the budget. That takes --count {needed} at the least.",
            err=True,
        )
    flags += [f"--arm={arm}" for arm in arms]
    flags += [f"--count={count}", f"--experiment={experiment}", f"--run={run}"]
    flags += [f"--ca={ca}"] if ca else []
    # A run at intervals is a watch, and waits for a server that is down.
    if not any(flag.startswith(("--interval=", "--give-up=")) for flag in flags):
        flags.append(f"--give-up={GIVE_UP_ROUNDS}")
    with connect(store, server) as backend:
        failed = _measure(backend, targets, flags, total=count * len(arms) * len(targets))
        nothing_worked = len(failed) == len(targets)
        diagnoses = {target: diagnose(target, lines, flags) for target, lines in failed.items()}
        for diagnosis in diagnoses.values():
            click.echo(wrapped(diagnosis), err=not nothing_worked or form != "text")
        kept_in = _store_failures(backend, failed, experiment) if failed else experiment
        if not nothing_worked or form != "text":
            reported = kept_in if nothing_worked else experiment
            print_report(
                backend,
                reported,
                options,
                form=form,
                check=check,
                allow_undecided=allow_undecided,
                detail=detail,
                unmeasured=diagnoses,
            )
    if check and failed:
        raise click.exceptions.Exit(NOT_WITHIN_BUDGET)


def _measure(
    backend: Backend, targets: Sequence[str], flags: Sequence[str], *, total: int
) -> dict[str, list[bytes]]:
    """Stores the records, but returns those of the targets on which nothing worked."""
    sieve = Sieve(targets)
    with tempfile.NamedTemporaryFile("w", prefix="pqmeter-targets-") as listed:
        print(*targets, sep="\n", file=listed, flush=True)
        records = probe_records([*flags, f"--targets={listed.name}"])
        record(backend, sieve.passed(records), total=total, title="Handshakes")
    return {target: lines for target, lines in sieve.held.items() if lines}


def _store_failures(backend: Backend, failed: dict[str, list[bytes]], experiment: str) -> str:
    """Returns the experiment that holds them."""
    kept_in = _FAILED_EXPERIMENT if experiment == _DEFAULT_EXPERIMENT else experiment
    lines = [line for own in failed.values() for line in own]
    store_chunks(backend, (moved_to(kept_in, line) for line in lines))
    click.echo(f"The {len(lines):,} failed connections are in the experiment {kept_in}.", err=True)
    return kept_in


def _split(words: Sequence[str]) -> tuple[list[str], list[str]]:
    """Tells targets from the probe's flags, and joins each flag to its value."""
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
        if name in ("--on-demand", "--list-targets"):
            raise click.UsageError(f"{name} measures nothing; use pqmeter-probe for that")
        if name not in takes_value:
            raise click.NoSuchOption(name, possibilities=list(takes_value))
        if takes_value[name] and not has_value:
            value = next(remaining, "")
            if not value or value.startswith("--"):
                raise click.UsageError(f"{name} needs a value")
            word = f"{name}={value}"
        if name == "--target":
            targets.append(value)
        else:
            flags.append(word)
    return targets, flags
