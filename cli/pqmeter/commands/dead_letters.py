import sys

import click

from pqmeter.backend import backend_options, connect
from pqmeter.receipts import echo_refusals
from pqmeter_api.models import DeadLetters, ListedDeadLetter
from pqmeter_reports.render.terminal import printable
from pqmeter_store.dead_letters import MAX_LISTED


@click.command("dead-letters")
@click.option("--replay", is_flag=True, help="Read them all again, and store those now valid.")
@click.option("--limit", default=100, type=click.IntRange(1, MAX_LISTED), show_default=True)
@click.option(
    "--format",
    "output_format",
    type=click.Choice(["text", "json", "raw"]),
    default="text",
    show_default=True,
    help="raw: the refused lines alone, to correct and import.",
)
@backend_options
def command(replay: bool, limit: int, output_format: str, store: str, server: str | None) -> None:
    """List the latest lines that were refused, or try them again.

    \b
    Examples:
      pqmeter dead-letters
      pqmeter dead-letters --replay
    """
    with connect(store, server) as backend:
        if replay:
            receipt = backend.replay_dead_letters()
            click.echo(f"{receipt.accepted:,} records stored, {receipt.rejected:,} still refused")
            echo_refusals(receipt)
            sys.exit(1 if receipt.rejected else 0)
        total, letters = backend.dead_letters(limit=limit)
    if output_format == "json":
        listed = [ListedDeadLetter.of(letter) for letter in letters]
        click.echo(DeadLetters(total=total, dead_letters=listed).model_dump_json(indent=2))
        return
    for letter in letters:
        if output_format == "raw":
            click.echo(letter.data.rstrip(b"\r\n"))
        else:
            click.echo(printable(f"{letter.source}, line {letter.line}: {letter.reason}"))
            click.echo("    " + printable(letter.data[:96].decode(errors="replace")))
    click.echo(f"{len(letters):,} of {total:,} dead letters", err=True)
