"""Finds an experiment's side, arms and segments, and narrows the scope to them."""

import math
from collections.abc import Sequence
from typing import get_args

import polars as pl

from pqmeter_analysis.model.errors import ReportError, listing
from pqmeter_analysis.model.options import Metric, ReportOptions, Side
from pqmeter_analysis.model.report import Value
from pqmeter_analysis.source import MAX_SEGMENTS, MAX_SERIES, UNKNOWN_ARM, ArmFacts, Survey
from pqmeter_store.experiments import list_experiments, unknown_experiment
from pqmeter_store.summaries.dimensions import Dimension
from pqmeter_store.summaries.lookups import VERSIONLESS, join_usual_paths
from pqmeter_store.summaries.outages import mark_outages
from pqmeter_store.summaries.scope import Scope, lookup, microseconds
from pqmeter_store.summaries.traits import has_outcome

_MAX_ARMS = 1000
# Weights are whole numbers, so that their sums do not depend on the order of the rows.
_WEIGHT_SCALE = 65536


def survey(scope: Scope, experiment: str, options: ReportOptions) -> Survey:
    scope.conditions.append(f"experiment = {scope.bind(experiment)}")
    by = [Dimension.named(name, scope.bind) for name in options.by]
    filters = {Dimension.named(name, scope.bind): texts for name, texts in options.filters.items()}
    _check_labels(scope, experiment, [*by, *filters])
    for bound, comparison in ((options.since, ">="), (options.until, "<")):
        if bound:
            scope.conditions.append(
                f"toUnixTimestamp64Micro(ts) {comparison} {microseconds(bound)}"
            )
    _filter(scope, filters)
    overview = _overview(scope)
    if overview.is_empty():
        raise _nothing(scope, experiment, has_window=bool(options.since or options.until))
    side = _side(overview, options.side)
    if overview["side"].n_unique() > 1:
        scope.conditions.append(f"side = '{side}'")
    # Records that arrive while the report is made stay out of all its queries.
    scope.conditions.append(f"toUnixTimestamp64Micro(stored_at) <= {max(overview['newest'])}")
    overview = overview.filter(side=side)
    rows = overview.filter("selected")
    if not overview["matched"].any():
        raise _unmatched(scope, list(filters))
    _check_metric(scope, rows)
    arms = _arms(scope, rows)
    if (top := max(rows["top_rate"])) > min(rows["least_rate"]):
        scope.weight = f"round({_WEIGHT_SCALE * top!r} / sample_rate)"
    segments = _segments(scope, by)
    if overview["strays"].sum() and overview["versioned"].sum():
        join_usual_paths(scope)
    assigned = overview.filter((pl.col("arm") != UNKNOWN_ARM) | (side != "server"))
    mark_outages(scope, assigned.group_by("arm_code").agg(pl.sum("failures")))
    return Survey(
        experiment=experiment,
        side=side,
        arms=arms,
        segments=segments,
        named_baselines=_union(rows["baseline"]),
        origins=_union(rows["origin"]),
        observational=side == "server" and _observational(scope),
    )


def _check_labels(scope: Scope, experiment: str, dimensions: Sequence[Dimension]) -> None:
    for each in dimensions:
        if each.label is None:
            continue
        found = (
            f"SELECT 1 FROM records WHERE {scope.conditions[0]} AND has(labels.keys, {each.label})"
        )
        if scope.query(f"{found} LIMIT 1").is_empty():
            fields = list_experiments(scope.engine, experiment)[0].fields
            raise ReportError(
                f'no field or label is named "{each.name}"; this experiment has: {listing(fields)}'
            )


def _filter(scope: Scope, filters: dict[Dimension, list[str]]) -> None:
    if not filters:
        return
    matches, could_match = [], []
    for dimension, texts in filters.items():
        matches.append(f"({' OR '.join(dimension.equals(text, scope.bind) for text in texts)})")
        unknown = "1" if dimension.name == "outcome" else f"isNull({dimension.value})"
        could_match.append(f"({matches[-1]} OR {unknown})")
    scope.matches = " AND ".join(matches)
    scope.hidden = " AND ".join([scope.failed, *could_match])


def _overview(scope: Scope) -> pl.DataFrame:
    names = ("side", "arm", "baseline", "origin", "offered_group", "kem_path")
    setup = ", ".join(f"parts[{at}] AS {name}" for at, name in enumerate(names, 1))
    return scope.query(f"""
        SELECT *, {setup}, cityHash64(assumeNotNull(parts[2])) AS arm_code
        FROM (
            SELECT JSONExtract(setup, 'Array(Nullable(String))') AS parts,
                toBool({scope.matches}) AS matched, toBool(matched OR ({scope.hidden})) AS selected,
                sum({scope.failed}) AS failures, sum({has_outcome("ok")}) AS successes,
                sum({VERSIONLESS} AND {scope.failed}) AS strays,
                sum(NOT {VERSIONLESS}) AS versioned,
                count() - sum({scope.untimed}) AS timed,
                min(sample_rate) AS least_rate, max(sample_rate) AS top_rate,
                toUnixTimestamp64Micro(max(stored_at)) AS newest
            FROM {scope.records}
            GROUP BY setup{"" if scope.matches == "1" else ", matched, selected"}
            LIMIT {100 * _MAX_ARMS}
        )
    """)


def _nothing(scope: Scope, experiment: str, *, has_window: bool) -> ReportError:
    any_record = f"SELECT 1 FROM records WHERE {scope.conditions[0]} LIMIT 1"
    if not has_window or scope.query(any_record).is_empty():
        return unknown_experiment(scope.engine, experiment)
    known = list_experiments(scope.engine, experiment)[0]
    span = f"run from {known.first} to {known.last}" if known.first else "have no times"
    return ReportError(f"no record lies in that time window; the records of {experiment} {span}")


def _side(overview: pl.DataFrame, asked: Side | None) -> Side:
    matched = overview.filter("matched")
    sides = set(overview["side"] if asked or matched.is_empty() else matched["side"])
    if asked and asked not in sides:
        raise ReportError(f"no record is from the {asked}'s side; the sides are: {listing(sides)}")
    return asked or ("client" if "client" in sides else "server")


def _unmatched(scope: Scope, filters: Sequence[Dimension]) -> ReportError:
    found = []
    for each in filters:
        sql = (
            f"SELECT DISTINCT ifNull(toString({each.value}), 'null') FROM {scope.records} LIMIT 50"
        )
        found.append(f"{each.name} has values such as: {listing(scope.query(sql).to_series())}")
    return ReportError(f"no record passes the filters; {'; '.join(found)}")


def _check_metric(scope: Scope, rows: pl.DataFrame) -> None:
    if rows["successes"].sum() and not rows["timed"].sum():
        counts = ", ".join(f"count({metric}_us) AS {metric}" for metric in get_args(Metric))
        found = scope.query(f"SELECT {counts} FROM {scope.selected}").row(0, named=True)
        raise ReportError(
            f"no record has the metric {scope.metric}; choose with --metric from: "
            + listing(metric for metric, count in found.items() if count)
        )


def _arms(scope: Scope, rows: pl.DataFrame) -> tuple[ArmFacts, ...]:
    arms = rows.sort("arm").partition_by("arm")
    if len(arms) > _MAX_ARMS:
        raise ReportError(f"there are over {_MAX_ARMS} arms; keep some with --where arm=NAME")
    scope.arms = len(arms)
    scope.arm = lookup("cityHash64(arm)", {arm["arm_code"][0]: at for at, arm in enumerate(arms)})
    return tuple(
        ArmFacts(arm["arm"][0], _union(arm["offered_group"]), _union(arm["kem_path"]))
        for arm in arms
    )


def _segments(scope: Scope, by: Sequence[Dimension]) -> tuple[dict[str, Value], ...]:
    if not by:
        return ({},)
    most = min(MAX_SEGMENTS, MAX_SERIES // scope.arms - 1)
    code = by[0].code if len(by) == 1 else f"cityHash64({', '.join(each.code for each in by)})"
    keys = ", ".join(each.value for each in by)
    values = ", ".join(f"{each.value} AS value{at}" for at, each in enumerate(by))
    found = scope.query(f"""
        SELECT {code} AS code, {values} FROM {scope.records} AND {scope.matches}
        GROUP BY {keys} LIMIT {most + 1}
    """)
    if found.height > most:
        raise ReportError(
            f"--by {','.join(each.name for each in by)} gives more than {most} segments; "
            "choose a coarser field, or narrow the records with --where"
        )
    rows = sorted(found.rows(), key=lambda row: [_order(value) for value in row[1:]])
    # A failure that a filter hid may have no segment. It is only counted, so any one will do.
    numbers = {row[0]: at for at, row in enumerate(rows, 1)}
    scope.segment = f"if({scope.matches}, {lookup(code, numbers)}, 1)"
    return ({}, *({each.name: row[at] for at, each in enumerate(by, 1)} for row in rows))


def _order(value: Value) -> tuple[int, float, str]:
    """Numbers in order, even as labels; then text; then null."""
    if value is None:
        return 2, 0, ""
    try:
        number = float(value)
    except ValueError:
        number = math.nan
    return (0, number, str(value)) if math.isfinite(number) else (1, 0, str(value))


def _observational(scope: Scope) -> bool:
    unassigned = f"SELECT 1 FROM {scope.kept} WHERE labels['assigned'] = 'false' LIMIT 1"
    return not scope.query(unassigned).is_empty()


def _union(values: pl.Series) -> tuple[str, ...]:
    return tuple(sorted(set(values.drop_nulls())))
