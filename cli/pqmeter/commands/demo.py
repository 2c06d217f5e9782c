import tempfile
from importlib import resources
from pathlib import Path

import click

from pqmeter.backend import Backend, backend_options, connect
from pqmeter.lab_terminal import Terminal, keeping_in
from pqmeter.recording import record
from pqmeter.reporting import print_report
from pqmeter_analysis.model.options import ReportOptions
from pqmeter_lab.scenario import Scenario, load_scenario
from pqmeter_lab.scenario_run import Manner, run_scenario
from pqmeter_probes.probe import DEFAULT_ARMS, DEFAULT_COUNT, probe_records
from pqmeter_probes.programs import local_target
from pqmeter_reports.render import render

EXPERIMENT = "demo"


@click.command("demo")
@click.option(
    "--html",
    type=click.Path(dir_okay=False, writable=True, path_type=Path),
    default="pqmeter-demo.html",
    show_default=True,
    help="Where to write the report with its charts.",
)
@backend_options
def command(html: Path, store: str, server: str | None) -> None:
    """Measure X25519MLKEM768 against X25519, on loopback and over three emulated links.

    \b
    Example:
      pqmeter demo
    """
    if not html.parent.is_dir():
        raise click.UsageError(f"--html: there is no folder {html.parent}; make it first")
    with resources.as_file(resources.files("pqmeter_lab") / "demo.toml") as file:
        scenario = load_scenario(str(file), experiment=EXPERIMENT)
    click.echo(f"Measuring on loopback, and from {_vantages(scenario)}.", err=True)
    with connect(store, server) as backend:
        run = run_scenario(scenario, Manner(can_resume=False), Terminal(), keeping_in(backend)).run
        _measure_loopback(backend, run)
        report = print_report(
            backend, EXPERIMENT, ReportOptions.of(where=[f"run={run}"]), form="text"
        )
    html.write_text(render(report, "html"), encoding="utf-8")
    click.echo(f"\nThe same with charts: {html}", err=True)


def _vantages(scenario: Scenario) -> str:
    return ", ".join(
        f"{client.name} ({client.labels['rtt']}, {client.labels['rate']})"
        for client in scenario.clients
    )


def _measure_loopback(backend: Backend, run: str) -> None:
    flags = [f"--experiment={EXPERIMENT}", f"--run={run}", f"--count={DEFAULT_COUNT}"]
    flags += [f"--arm={arm}" for arm in DEFAULT_ARMS]
    with tempfile.TemporaryDirectory() as folder, local_target(Path(folder)) as (target, ca):
        records = probe_records([*flags, f"--target={target}", f"--ca={ca}", "--vantage=loopback"])
        record(backend, records, total=DEFAULT_COUNT * len(DEFAULT_ARMS), title="Loopback")
