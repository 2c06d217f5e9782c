"""The report for a spreadsheet: a row for each segment, arm and percentile."""

import polars as pl

from pqmeter_analysis.model.report import Report
from pqmeter_analysis.wording.spreadsheet import guarded
from pqmeter_reports.render.frames import frame

_ARM = ("segment", "arm")


def render_csv(report: Report) -> str:
    differences = frame(report, "differences").select(
        *_ARM,
        "p",
        "baseline",
        pl.col("value").alias("difference"),
        pl.col("status", "low", "high", "percent").name.prefix("difference_"),
    )
    arms = frame(report, "arms").select(*_ARM, "connections", "failures", "clients")
    verdicts = frame(report, "verdicts").select(*_ARM, "decision", "reason")
    table = (
        frame(report, "percentiles")
        .with_columns(metric=pl.lit(report.metric), side=pl.lit(report.side), unit=pl.lit("ms"))
        .join(arms, on=_ARM, how="left", maintain_order="left")
        .join(differences, on=[*_ARM, "p"], how="left", maintain_order="left")
        .join(verdicts, on=_ARM, how="left", maintain_order="left")
    )
    return table.with_columns(guarded(pl.col(pl.String))).write_csv()
