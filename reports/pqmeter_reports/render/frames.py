"""The report as flat tables, for notebooks, the CSV report and dashboards."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import polars as pl

from pqmeter_analysis.model.report import Report, Segment
from pqmeter_analysis.model.terms import KEM_OPERATIONS, MESSAGES
from pqmeter_analysis.wording.names import full_path_name, segment_name

Rows = Iterator[Mapping[str, Any]]


def _columns(*, text: str = "", counts: str = "", figures: str = "") -> dict[str, pl.DataType]:
    kinds = ((text, pl.String()), (counts, pl.Int64()), (figures, pl.Float64()))
    return {name: kind for names, kind in kinds for name in names.split()}


def _prefixed(prefix: str, values: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    return {f"{prefix}_{name}": value for name, value in values}


def _arms(segment: Segment) -> Rows:
    for arm in segment.arms:
        yield {
            **vars(arm),
            **{f"{name}_bytes": value for name, value in arm.bytes.items()},
            **arm.kem,
            "resampling": segment.resampling,
        }


def _percentiles(segment: Segment) -> Rows:
    for arm in segment.arms:
        for each in arm.percentiles:
            intervals = vars(each.bootstrap) | _prefixed("maritz_jarrett", each.maritz_jarrett)
            yield {"arm": arm.arm, **vars(each), **intervals}


def _of_arms(part: str) -> Callable[[Segment], Rows]:
    return lambda segment: (
        {"arm": arm.arm, **vars(each)} for arm in segment.arms for each in getattr(arm, part)
    )


def _of_comparisons(part: str) -> Callable[[Segment], Rows]:
    return lambda segment: (
        {"arm": comparison.arm, "baseline": comparison.baseline, **vars(each)}
        for comparison in segment.comparisons
        for each in getattr(comparison, part)
    )


def _of_clients(part: str) -> Callable[[Segment], Rows]:
    return lambda segment: (
        {"arm": comparison.arm, "baseline": comparison.baseline, **vars(each)}
        for comparison in segment.comparisons
        for each in getattr(comparison.per_client, part, ())
    )


def _paths(segment: Segment) -> Rows:
    for comparison in segment.comparisons:
        for path in comparison.paths:
            for each in path.differences:
                named = {"path": full_path_name(path), "decision": path.verdict.decision}
                yield {**vars(comparison), **vars(path), **named, **vars(each)}


def _checks(segment: Segment) -> Rows:
    for comparison in segment.comparisons:
        for each in comparison.verdict.checks:
            named = {"arm": comparison.arm, "baseline": comparison.baseline}
            yield {**vars(each), **named, "baseline_value": each.baseline}


def _hotspots(segment: Segment) -> Rows:
    for comparison in segment.comparisons:
        for position, hotspot in enumerate(comparison.hotspots, 1):
            named = {**vars(hotspot), "field_value": hotspot.value, "position": position}
            yield from ({**vars(comparison), **named, **vars(each)} for each in hotspot.differences)


def _matching(segment: Segment) -> Rows:
    for comparison in segment.comparisons:
        if matched := comparison.matched:
            named = {**vars(comparison), "fields": ",".join(matched.fields), "share": matched.share}
            yield from ({**named, **vars(each)} for each in matched.unmatched_differences)


def _verdicts(segment: Segment) -> Rows:
    for comparison in segment.comparisons:
        yield {
            **vars(comparison),
            **vars(comparison.verdict),
            "failure_difference": comparison.failure_difference.value,
            "failure_difference_low": comparison.failure_difference.low,
            "failure_difference_high": comparison.failure_difference.high,
            "share_not_slower": getattr(comparison.per_client, "share_not_slower", None),
        }


_DIFFERENCE = _columns(text="arm baseline status", figures="p value low high percent")
_CLIENT_CURVE = _columns(text="arm baseline", figures="p value")
_ARM_FIGURES = (
    "failure_rate fallback_rate hello_retry_rate resumption_rate loss_rate round_trips",
    *(f"{name}_bytes" for name in MESSAGES),
    *KEM_OPERATIONS,
)

TABLES: dict[str, tuple[Callable[[Segment], Rows], dict[str, pl.DataType]]] = {
    "arms": (
        _arms,
        _columns(
            text="arm resampling",
            counts="connections clients failures fallbacks hello_retries",
            figures=" ".join(_ARM_FIGURES),
        ),
    ),
    "percentiles": (
        _percentiles,
        _columns(
            text="arm status", figures="p value low high maritz_jarrett_low maritz_jarrett_high"
        ),
    ),
    "distribution": (_of_arms("distribution"), _columns(text="arm", figures="p value")),
    "histogram": (_of_arms("histogram"), _columns(text="arm", figures="low high share")),
    "differences": (_of_comparisons("differences"), _DIFFERENCE),
    "difference_curve": (_of_comparisons("curve"), _DIFFERENCE),
    "crossovers": (
        _of_comparisons("crossovers"),
        _columns(text="arm baseline faster_above", figures="percentile low high size"),
    ),
    "per_client": (
        _of_clients("percentiles"),
        _columns(text="arm baseline status", figures="p value low high"),
    ),
    "per_client_curve": (_of_clients("curve"), _CLIENT_CURVE),
    "per_client_noise": (_of_clients("noise"), _CLIENT_CURVE),
    "paths": (
        _paths,
        _columns(
            text="arm baseline path client target decision status",
            counts="ip_version",
            figures="p value low high percent minimum_difference",
        ),
    ),
    "checks": (
        _checks,
        _columns(text="arm baseline decision", figures="p value low high allowed baseline_value"),
    ),
    "hotspots": (
        _hotspots,
        _columns(
            text="arm baseline field field_value reason status",
            counts="position",
            figures="share p value low high",
        ),
    ),
    "matching": (
        _matching,
        _columns(text="arm baseline fields status", figures="share p value low high"),
    ),
    "verdicts": (
        _verdicts,
        _columns(
            text="arm baseline decision time failures reason code",
            figures="failure_difference failure_difference_low failure_difference_high "
            "hidden_reversal extra_round_trips share_not_slower",
        ),
    ),
}


def frame(report: Report, name: str) -> pl.DataFrame:
    """One of TABLES. Each begins with `experiment`, `simulated` and `segment`."""
    rows_of, columns = TABLES[name]
    rows = [
        (report.experiment, report.simulated, named, *map(row.get, columns))
        for named, segment in zip(map(segment_name, report.segments), report.segments, strict=True)
        for row in rows_of(segment)
    ]
    schema = {"experiment": pl.String(), "simulated": pl.Boolean(), "segment": pl.String()}
    return pl.DataFrame(rows, schema=schema | columns, orient="row")
