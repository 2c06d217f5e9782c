"""Makes a report from a store."""

from pqmeter_analysis.build import build_report
from pqmeter_analysis.model.options import ReportOptions
from pqmeter_analysis.model.report import Report
from pqmeter_store.engine import Engine
from pqmeter_store.source import StoreSource


def make_report(engine: Engine, experiment: str, options: ReportOptions) -> Report:
    return build_report(StoreSource(engine, experiment, options), options)
