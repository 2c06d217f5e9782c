"""A report as rows of the result tables."""

import math
from collections.abc import Callable, Iterator, Sequence
from string import ascii_uppercase
from typing import Any

import polars as pl

from pqmeter_analysis.model.report import Comparison, Report, Segment
from pqmeter_analysis.statistics.thresholds import CURVE
from pqmeter_analysis.wording.figures import decimals_for, number
from pqmeter_analysis.wording.names import segment_name
from pqmeter_reports.render.colours import arm_colours
from pqmeter_reports.render.frames import frame

Rows = Iterator[dict[str, Any]]

_FROM_FRAMES = (
    "arms",
    "percentiles",
    "distribution",
    "histogram",
    "differences",
    "difference_curve",
    "crossovers",
    "per_client",
    "per_client_curve",
    "per_client_noise",
    "checks",
    "hotspots",
    "matching",
)
_WORST_FIRST = ("over_budget", "undecided", "within_budget")
_OUTCOME_OK = "completed"


def legend(report: Report) -> pl.DataFrame:
    """Each `arm` with its `colour` in the HTML report, and its name in charts, `series`.

    Superset ties a colour to a name, across experiments. An arm's colour depends on its place in
    its experiment, so the name begins with a letter for that place. The baseline is A.
    """
    colours = arm_colours([arm.arm for arm in report.segments[0].arms], report.baseline)
    letters = (f"{ascii_uppercase[at % 26]}{at // 26 or ''}" for at in range(len(colours)))
    series = [f"{letter}: {arm}" for letter, arm in zip(letters, colours, strict=True)]
    return pl.DataFrame({"arm": list(colours), "series": series, "colour": list(colours.values())})


def report_tables(report: Report) -> dict[str, pl.DataFrame]:
    """The tables that have rows. A report with `by` gives its segments, and not the whole."""
    if report.method.by:
        report = report.model_copy(update={"segments": report.segments[1:]})
    tables = {name: frame(report, name) for name in _FROM_FRAMES} | {
        "segments": _table(report, lambda segment: _scope(report, segment)),
        "bytes": _table(report, _bytes),
        "outcomes": _table(report, _outcomes),
        "everyone_else": _table(report, _everyone_else),
    }
    # Charts mark a crossover at the nearest of the percentiles that curves are drawn at.
    nearest = [min(CURVE, key=lambda p: abs(p - at)) for at in tables["crossovers"]["percentile"]]
    tables["crossovers"] = tables["crossovers"].with_columns(nearest_p=pl.Series(nearest))
    if (verdicts := frame(report, "verdicts")).height:
        tables["verdicts"] = verdicts.join(_table(report, _in_brief), on=["segment", "arm"])
    return {name: rows for name, rows in tables.items() if rows.height}


def last_byte(report: Report) -> pl.DataFrame:
    """From a report by `body_bytes`, the percentiles for each size."""
    return pl.DataFrame(
        [
            {"arm": arm.arm, "body_bytes": size, "p": each.p, "status": each.status}
            | {"value": each.value, **dict(each.bootstrap)}
            for segment in report.segments
            if (size := segment.segment.get("body_bytes")) is not None
            for arm in segment.arms
            for each in arm.percentiles
        ],
        infer_schema_length=None,
    )


def notes(segments: Sequence[str], texts: Sequence[tuple[str, str, str]]) -> pl.DataFrame:
    """Every kind, code and text under every segment, so that no filter hides a warning."""
    schema = {"segment": pl.String, "position": pl.Int64} | dict.fromkeys(
        ("kind", "code", "text"), pl.String
    )
    rows = [(segment, at, *note) for segment in segments for at, note in enumerate(texts, 1)]
    return pl.DataFrame(rows, schema=schema, orient="row")


def ranked(verdicts: pl.DataFrame) -> pl.DataFrame:
    """Adds `rank`, from 1 on each side: by decision, and then by the time added at p95."""
    decision = pl.col("decision").cast(pl.Enum(_WORST_FIRST))
    ordered = verdicts.sort(decision, -pl.col("harm"), "segment", "arm").drop("harm")
    return ordered.with_columns(rank=pl.int_range(1, pl.len() + 1).over("side"))


def _table(report: Report, rows_of: Callable[[Segment], Rows]) -> pl.DataFrame:
    rows = [{"segment": segment_name(s), **row} for s in report.segments for row in rows_of(s)]
    return pl.DataFrame(rows, infer_schema_length=None)


def _scope(report: Report, segment: Segment) -> Rows:
    yield {
        "metric": report.metric,
        "baseline": report.baseline,
        "resampling": segment.resampling,
        "units": segment.units,
    }


def _bytes(segment: Segment) -> Rows:
    for arm in segment.arms:
        for message, mean in arm.bytes.items():
            yield {"arm": arm.arm, "message": message, "bytes": mean}


def _everyone_else(segment: Segment) -> Rows:
    for comparison in segment.comparisons:
        if rest := comparison.everyone_else:
            for each in rest.differences:
                yield {
                    **comparison.model_dump(include={"arm", "baseline"}),
                    **rest.verdict.model_dump(include={"decision", "reason"}),
                    **each.model_dump(include={"p", "value", "low", "high", "status"}),
                    "share": rest.share,
                }


def _outcomes(segment: Segment) -> Rows:
    for arm in segment.arms:
        if arm.failure_rate is None:
            continue
        counts = {_OUTCOME_OK: arm.connections - arm.failures} | arm.failures_by_outcome
        rates = {_OUTCOME_OK: 1 - arm.failure_rate} | arm.failure_rate_by_outcome
        for outcome, count in counts.items():
            yield {"arm": arm.arm, "outcome": outcome, "connections": count, "rate": rates[outcome]}


def _in_brief(segment: Segment) -> Rows:
    tails = {a.arm: each.status for a in segment.arms for each in a.percentiles if each.p == 95}
    for comparison in segment.comparisons:
        added = next(each.value for each in comparison.differences if each.p == 95)
        # Without a difference, the arm is the worst if only its own p95 falls among failures.
        failing = [tails[arm] == "not_reached" for arm in (comparison.arm, comparison.baseline)]
        unknown = math.inf if failing == [True, False] else -math.inf
        yield {
            "arm": comparison.arm,
            "added_p50": _added(comparison, 50),
            "added_p95": _added(comparison, 95),
            "crossover": _crossovers(comparison),
            "harm": unknown if added is None else added,
        }


def _added(comparison: Comparison, p: float) -> str:
    each = next(each for each in comparison.differences if each.p == p)
    if each.value is None:
        return "among failures" if each.status == "not_reached" else "too few"
    decimals = decimals_for(each.value, each.low, each.high)
    interval = f"{number(each.low, decimals)} to {number(each.high, decimals)}"
    value = ("+" if each.value > 0 else "") + number(each.value, decimals)
    return f"{value} ({interval if each.status == 'ok' else 'too few'})"


def _crossovers(comparison: Comparison) -> str:
    found = "; ".join(
        f"{each.faster_above} is faster above p{each.percentile:.1f} "
        f"(p{each.low:.1f} to p{each.high:.1f})"
        for each in comparison.crossovers
    )
    if found or not comparison.hidden_reversal:
        return found or "none found"
    return f"none found; one of up to {number(comparison.hidden_reversal)} ms could hide"
