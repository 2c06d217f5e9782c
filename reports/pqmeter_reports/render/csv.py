"""The report for a spreadsheet: a row for each segment, arm and percentile."""

import polars as pl

from pqmeter_analysis.model.report import Report
from pqmeter_analysis.wording.names import filter_words
from pqmeter_analysis.wording.spreadsheet import guarded
from pqmeter_reports.render.frames import frame
from pqmeter_reports.render.terminal import printable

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
    verdicts = frame(report, "verdicts").select(*_ARM, "decision", "reason", "code")
    matching = frame(report, "matching").select(
        *_ARM,
        "p",
        pl.col("fields", "share").name.prefix("matched_"),
        pl.col("value").alias("unmatched_difference"),
    )
    named = pl.format("{}={}", "field", "field_value").unique(maintain_order=True)
    hotspots = frame(report, "hotspots").group_by(_ARM).agg(hotspots=named.str.join("; "))
    sample = report.method.sample
    table = (
        frame(report, "percentiles")
        .with_columns(metric=pl.lit(report.metric), side=pl.lit(report.side), unit=pl.lit("ms"))
        .join(arms, on=_ARM, how="left", maintain_order="left")
        .join(differences, on=[*_ARM, "p"], how="left", maintain_order="left")
        .join(verdicts, on=_ARM, how="left", maintain_order="left")
        .join(matching, on=[*_ARM, "p"], how="left", maintain_order="left")
        .join(hotspots, on=_ARM, how="left", maintain_order="left")
        .with_columns(sample_records=pl.lit(sample and sample.records, pl.Int64))
        .with_columns(filters=pl.lit(filter_words(report.method.filters) or None, pl.String))
    )
    # A CSV report often goes straight to a terminal.
    shown = pl.col(pl.String).map_elements(printable, return_dtype=pl.String)
    return table.with_columns(shown).with_columns(guarded(pl.col(pl.String))).write_csv()
