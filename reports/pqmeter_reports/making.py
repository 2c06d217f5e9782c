"""Makes a report from a store."""

from collections.abc import Callable

from pqmeter_analysis.assembly.report import build_report
from pqmeter_analysis.model.options import ReportOptions
from pqmeter_analysis.model.report import Report
from pqmeter_store.engine import Engine
from pqmeter_store.queries.reading import read_summaries


def make_report(
    engine: Engine,
    experiment: str,
    options: ReportOptions,
    *,
    checkpoint: Callable[[], None] = lambda: None,
) -> Report:
    """`checkpoint` is called now and then, and may raise to end the work."""
    breakdowns = [options.by] if options.by else []
    summaries = read_summaries(engine, experiment, options, breakdowns, checkpoint=checkpoint)
    return build_report(summaries, 0 if options.by else None, checkpoint=checkpoint)
