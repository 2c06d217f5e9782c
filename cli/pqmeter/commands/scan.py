from dataclasses import replace
from typing import Any, get_args

import click

from pqmeter.help_groups import grouped
from pqmeter.status_line import status_line
from pqmeter_analysis.model.quantities import seconds
from pqmeter_probes.targets import read_targets
from pqmeter_scan.changes import changes_since, history_of, read_earlier
from pqmeter_scan.estate import scan_estate
from pqmeter_scan.formats import Format, render_scan
from pqmeter_scan.handshakes import DEFAULT_CONCURRENCY, DEFAULT_RATE, ScanOptions
from pqmeter_scan.policy import DEFAULT_POLICY, load_policy

NOT_ALL_READY = 3


def _timeout(context: click.Context, option: click.Parameter, text: str | None) -> float | None:
    try:
        if text is None or 0.001 <= seconds(text) <= 3600:
            return None if text is None else seconds(text)
    except ValueError as error:
        raise click.BadParameter(f"it {error}") from None
    raise click.BadParameter("it must be from 1ms to 3600s")


def _rate(context: click.Context, option: click.Parameter, rate: float) -> float:
    if not 0.01 <= rate <= 1000:
        raise click.BadParameter("it must be from 0.01 to 1000")
    return rate


_HEADINGS = {
    "What to scan": "--targets --quic --limits --ca --cert --key",
    "The answer": "--policy --against --check --format",
}


@click.command("scan", cls=grouped(_HEADINGS))
@click.argument("words", metavar="[TARGET]...", nargs=-1)
@click.option(
    "--targets",
    "files",
    metavar="FILE",
    multiple=True,
    help="More targets, one a line; # starts a comment. - is standard input.",
)
@click.option("--ca", metavar="FILE", help="Trust this CA, and not the system's.")
@click.option("--quic", is_flag=True, help="Scan over QUIC too, on the same ports in UDP.")
@click.option("--cert", metavar="FILE", help="A client chain, for endpoints that ask for one.")
@click.option("--key", metavar="FILE", help="Its key.")
@click.option(
    "--limits", is_flag=True, help="Find the largest hello and client chain that get through."
)
@click.option(
    "--policy",
    "policy_name",
    metavar="NAME",
    default=DEFAULT_POLICY,
    show_default=True,
    help="What ready means: browser, cnsa2, or a TOML file.",
)
@click.option(
    "--against",
    metavar="FILE",
    multiple=True,
    help="Say what changed since this scan's JSON. May be repeated.",
)
@click.option(
    "--check",
    is_flag=True,
    help="Exit with 3 unless all are ready; with --against, only if one got worse.",
)
@click.option(
    "--format",
    "form",
    type=click.Choice(get_args(Format)),
    default="text",
    metavar="FORMAT",
    help=f"{', '.join(get_args(Format))}.",
)
@click.option(
    "--timeout",
    "timeout_s",
    metavar="TIME",
    callback=_timeout,
    help="The deadline for one connection. [default: 5s; 15s for SMTP]",
)
@click.option(
    "--concurrency",
    type=click.IntRange(1, 1024),
    default=DEFAULT_CONCURRENCY,
    show_default=True,
    metavar="N",
    help="Connections at once, in all.",
)
@click.option(
    "--rate",
    type=float,
    callback=_rate,
    default=DEFAULT_RATE,
    show_default=True,
    metavar="N",
    help="Connections a second to one address, or to one port on loopback.",
)
def command(
    words: tuple[str, ...],
    files: tuple[str, ...],
    policy_name: str,
    against: tuple[str, ...],
    check: bool,
    form: Format,
    **given: Any,
) -> None:
    """Say which endpoints are ready for post-quantum TLS, and which would break.

    A TARGET is HOST, HOST:PORT or a URL. smtp://HOST:PORT and postgres://HOST:PORT use STARTTLS.
    Each of its addresses gets about a dozen handshakes. Nothing is stored.

    \b
    Examples:
      pqmeter scan --targets inventory.txt --quic
      pqmeter scan --targets inventory.txt --policy cnsa2 --against last-week.json --check
    """
    if not words and not files:
        raise click.UsageError("name the servers to scan: HOST:PORT, or --targets FILE")
    if bool(given["cert"]) != bool(given["key"]):
        raise click.UsageError("--cert and --key go together")
    targets = read_targets(words, files)
    policy, earlier = load_policy(policy_name), read_earlier(against)
    with status_line("Scanning") as show:
        scan = scan_estate(
            targets,
            policy,
            ScanOptions(**given),
            progress=lambda done: show(f"Scanned {done:,} of {len(targets):,}"),
        )
    if earlier:
        changes, history = changes_since(earlier, scan), history_of(earlier, policy)
        scan = replace(scan, changes=changes, history=history)
    click.echo(render_scan(scan, form), nl=False)
    if check and scan.failing:
        raise click.exceptions.Exit(NOT_ALL_READY)
