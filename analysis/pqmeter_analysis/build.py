"""From a source to a report."""

from importlib.metadata import version

import polars as pl

from pqmeter_analysis.answer import answer
from pqmeter_analysis.bootstrap import CONFIDENCE, REPLICATES
from pqmeter_analysis.cautions import cautions
from pqmeter_analysis.model.options import ReportOptions
from pqmeter_analysis.model.report import Method, Report
from pqmeter_analysis.segments import SegmentBuilder, compared_arms
from pqmeter_analysis.source import Source
from pqmeter_analysis.summaries import Summaries, summarise


def build_report(source: Source, options: ReportOptions) -> Report:
    """The same records and options give the same report, in whatever order they were stored."""
    summaries = summarise(source, options)
    survey = summaries.survey
    method = _method(summaries)
    comparisons = sum(len(compared_arms(summaries, each.samples)) for each in summaries.segments)
    # Failures lack fields such as `resumed`, so they can gather in a segment of their own.
    gathered = any(
        0 < s.census.rows == s.census.count("failed")
        and (None in values.values() or "outcome" in values)
        for s, values in zip(summaries.segments, survey.segments, strict=True)
    )
    segments = [
        SegmentBuilder(
            summaries,
            number,
            failures_observed=method.failures_observed and not (number and gathered),
            comparisons=comparisons,
        ).build()
        for number in range(len(survey.segments))
    ]
    simulated = "simulated" in survey.origins
    opening = answer(summaries, segments)
    if simulated:
        opening[0] = f"Simulated data. {opening[0]}"
    return Report(
        experiment=survey.experiment,
        metric=options.metric,
        side=survey.side,
        baseline=survey.arms[summaries.baseline].name,
        confidence=CONFIDENCE,
        seed=options.seed,
        simulated=simulated,
        answer=tuple(opening),
        warnings=tuple(cautions(summaries, method, segments)),
        method=method,
        segments=tuple(segments),
    )


def _method(summaries: Summaries) -> Method:
    survey, options, census = summaries.survey, summaries.options, summaries.census
    exclusions = census.exclusions
    successes_only = (
        "imported" in survey.origins and not census.where(pl.col("outcome") != "ok").rows
    )
    return Method(
        version=version("pqmeter"),
        replicates=REPLICATES,
        by=options.by,
        filters=options.where,
        since=options.since,
        until=options.until,
        budget=str(summaries.budget),
        exclusions=exclusions,
        failures_observed=not (
            survey.side == "server" or successes_only or exclusions.filtered_failures
        ),
        observational=survey.observational,
        origins=survey.origins,
    )
