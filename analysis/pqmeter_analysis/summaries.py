"""Asks a source for everything that one report needs."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from typing import Any

import polars as pl

from pqmeter_analysis.baseline import choose_baseline, is_assigned
from pqmeter_analysis.census import Census
from pqmeter_analysis.model.budget import DEFAULT_BUDGET, Budget
from pqmeter_analysis.model.options import ReportOptions
from pqmeter_analysis.overlap import covers_other_clients, may_cover_other_clients
from pqmeter_analysis.resampling import resample_clients
from pqmeter_analysis.samples import GroupSamples, Plan, fetch_samples
from pqmeter_analysis.source import MAX_PATHS, MAX_SERIES, Group, Source, Survey

ALL_ARMS = -1


@dataclass(frozen=True)
class PathSummary:
    """`tallies` holds this path's rows of `Source.paths`, by arm."""

    key: int
    tallies: dict[int, dict[str, Any]]
    samples: GroupSamples


@dataclass(frozen=True, kw_only=True)
class SegmentSummary:
    """The mappings are by arm. `paths` is None where there are too many to list. The arms in
    `unmatched` cover other clients than the baseline does.
    """

    census: Census
    samples: GroupSamples
    clients: dict[int, int]
    largest_client: int
    medians: dict[int, dict[str, Any]]
    minima: pl.DataFrame
    paths: list[PathSummary] | None
    unmatched: frozenset[int]


@dataclass(frozen=True, kw_only=True)
class Summaries:
    options: ReportOptions
    budget: Budget
    survey: Survey
    baseline: int
    baseline_warnings: list[str]
    census: Census
    failure_causes: Callable[[], pl.DataFrame]
    segments: list[SegmentSummary]


def summarise(source: Source, options: ReportOptions) -> Summaries:
    survey = source.survey()
    baseline, baseline_warnings = choose_baseline(survey, options.baseline)
    budget = Budget.parse(options.budget or DEFAULT_BUDGET)
    # A second thread keeps the engine busy while this one works on what it has.
    with ThreadPoolExecutor(1) as pool:
        census = Census(source.census())
        clients = source.clients()
        counts = [
            dict(clients.filter(segment=segment).select("arm", "clients").iter_rows())
            for segment in range(len(survey.segments))
        ]
        nested = sum(each.get(ALL_ARMS, 0) for each in counts[1:]) == counts[0].get(ALL_ARMS)
        sizes = {int(series): rows for series, rows in census.kept.rows_by("series").items()}
        pending = pool.submit(
            lambda: (source.minima(baseline, nested=nested), source.medians(sizes))
        )
        by_clients = {at for at, each in enumerate(counts) if _by_clients(each, survey, baseline)}
        by_time = [at for at, each in enumerate(counts) if each and at not in by_clients]
        paths = _paths(source, by_time, survey)
        groups = [Group(segment) for segment in range(len(survey.segments))]
        groups += [Group(at, key) for at, own in paths.items() if len(own) > 1 for key in own]
        plan = Plan(
            groups=groups,
            by_clients=by_clients,
            by_time={*by_time, *range(len(survey.segments), len(groups))},
            arms=len(survey.arms),
            baseline=baseline,
            percentiles=sorted({*options.percentiles, *(limit.p for limit in budget.time)}),
            rows=census.kept.rows,
        )
        samples = dict(zip(groups, fetch_samples(source, plan), strict=True))
        unmatched = _unmatched(source, {at: counts[at] for at in by_clients}, baseline)
        minima, medians = pending.result()

    def segment_summary(at: int) -> SegmentSummary:
        whole = samples[Group(at)]
        listed = [
            PathSummary(key, tallies, samples.get(Group(at, key), whole))
            for key, tallies in paths.get(at, {}).items()
        ]
        return SegmentSummary(
            census=census.kept.of_segment(at),
            samples=whole,
            clients=counts[at],
            largest_client=sum(clients.filter(segment=at, arm=ALL_ARMS)["largest"]),
            medians={row["arm"]: row for row in medians.filter(segment=at).to_dicts()},
            minima=minima.filter(segment=at),
            paths=None if at in by_time and at not in paths else listed,
            unmatched=frozenset(arm for segment, arm in unmatched if segment == at),
        )

    return Summaries(
        options=options,
        budget=budget,
        survey=survey,
        baseline=baseline,
        baseline_warnings=baseline_warnings,
        census=census,
        failure_causes=cache(source.failure_causes),
        segments=[segment_summary(at) for at in range(len(survey.segments))],
    )


def _by_clients(counts: dict[int, int], survey: Survey, baseline: int) -> bool:
    arms = {arm: n for arm, n in counts.items() if arm != ALL_ARMS and is_assigned(survey, arm)}
    return bool(arms) and resample_clients(arms, total=counts[ALL_ARMS], baseline=baseline)


def _unmatched(
    source: Source, counts: dict[int, dict[int, int]], baseline: int
) -> list[tuple[int, int]]:
    suspects = [
        segment
        for segment, each in counts.items()
        if may_cover_other_clients(
            {arm: n for arm, n in each.items() if arm != ALL_ARMS},
            total=each[ALL_ARMS],
            baseline=baseline,
        )
    ]
    parts = source.overlap(baseline).partition_by("segment", "arm") if suspects else []
    return [
        (cells["segment"][0], cells["arm"][0])
        for cells in parts
        if cells["segment"][0] in suspects and covers_other_clients(cells)
    ]


def _paths(
    source: Source, segments: list[int], survey: Survey
) -> dict[int, dict[int, dict[int, dict[str, Any]]]]:
    """Tallies by segment, path and arm, for as many whole segments as the limits allow."""
    found: dict[int, dict[int, dict[int, dict[str, Any]]]] = {}
    if segments:
        rows = source.paths(segments).sort("segment", "client", "target", "ip_version")
        for row in rows.iter_rows(named=True):
            found.setdefault(row["segment"], {}).setdefault(row["path"], {})[row["arm"]] = row
    room = min(MAX_PATHS, MAX_SERIES // len(survey.arms) - len(survey.segments))
    kept = {}
    for segment, own in found.items():
        if len(own) == 1 or len(own) <= room:
            kept[segment] = own
            room -= len(own) if len(own) > 1 else 0
    return kept
