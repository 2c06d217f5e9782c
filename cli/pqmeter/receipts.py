"""Tells the user what was refused."""

import click

from pqmeter_ingest.intake import Receipt
from pqmeter_reports.render.terminal import printable


def echo_refusals(receipt: Receipt) -> None:
    for refusal in receipt.refusals:
        click.echo(printable(str(refusal)), err=True)
    if (more := receipt.rejected - len(receipt.refusals)) > 0:
        click.echo(f"and {more:,} more; `pqmeter dead-letters` lists them", err=True)
