"""Shows a run of the lab on standard error, and stores its records."""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

import click
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress

from pqmeter.backend import Backend
from pqmeter.recording import record
from pqmeter.status_line import status_line
from pqmeter_lab.scenario_run import Keep

_LOG_INTERVAL_S = 10


def keeping_in(backend: Backend) -> Keep:
    return lambda chunks, total: record(backend, chunks, total=total, title="Storing")


class Terminal:
    def say(self, text: str) -> None:
        click.echo(text, err=True)

    def status(self, first: str) -> AbstractContextManager[Callable[[str], None]]:
        return status_line(first)

    @contextmanager
    def progress(self, total: int) -> Iterator[Callable[[int, str], None]]:
        """A bar on a terminal, and elsewhere a line now and then."""
        console, due = Console(stderr=True), time.monotonic() + _LOG_INTERVAL_S
        columns = ("Measuring", BarColumn(), MofNCompleteColumn(), "{task.fields[left]}")
        with Progress(
            *columns, console=console, refresh_per_second=1, disable=not console.is_terminal
        ) as progress:
            task = progress.add_task("Measuring", total=total, left="")

            def advance(connections: int, left: str) -> None:
                nonlocal due
                progress.update(task, advance=connections, left=left)
                if not console.is_terminal and left and time.monotonic() >= due:
                    self.say(f"{progress.tasks[0].completed:,.0f} of {total:,} connections; {left}")
                    due = time.monotonic() + _LOG_INTERVAL_S

            yield advance
