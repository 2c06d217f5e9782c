from typing import Any, get_args

import click

from pqmeter.status_line import status_line
from pqmeter_probes.quantities import seconds
from pqmeter_probes.targets import read_targets
from pqmeter_reports.render import Format
from pqmeter_scan.estate import scan_estate
from pqmeter_scan.formats import render_scan
from pqmeter_scan.handshakes import DEFAULT_CONCURRENCY, DEFAULT_RATE, ScanOptions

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


@click.command("scan")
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
@click.option("--check", is_flag=True, help="Exit with 3 unless every endpoint is post_quantum.")
@click.option("--format", "form", type=click.Choice(get_args(Format)), default="text")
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
    help="Connections a second to one host.",
)
def command(
    words: tuple[str, ...], files: tuple[str, ...], check: bool, form: Format, **given: Any
) -> None:
    """Say which endpoints are ready for post-quantum key exchange, and which would break.

    A TARGET is HOST, HOST:PORT or a URL. smtp://HOST:PORT and postgres://HOST:PORT use STARTTLS.
    Each of its addresses gets about ten handshakes. Nothing is stored.

    \b
    Example:
      pqmeter scan --targets inventory.txt --quic
    """
    if not words and not files:
        raise click.UsageError("name the servers to scan: HOST:PORT, or --targets FILE")
    targets = read_targets(words, files)
    with status_line("Scanning") as show:
        scan = scan_estate(
            targets,
            ScanOptions(**given),
            progress=lambda done: show(f"Scanned {done:,} of {len(targets):,}"),
        )
    click.echo(render_scan(scan, form), nl=False)
    if check and scan.ready < len(targets):
        raise click.exceptions.Exit(NOT_ALL_READY)
