"""Turns a source's summaries into a sample for each arm of each group, ready to resample."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from pqmeter_analysis.bootstrap import Replicates, draw_unit_counts
from pqmeter_analysis.crossover import pooled_thresholds
from pqmeter_analysis.distribution import Distribution, Floats
from pqmeter_analysis.histograms import Histogram, fetch_histograms
from pqmeter_analysis.model.report import Resampling
from pqmeter_analysis.overlap import shared_times
from pqmeter_analysis.resampling import block_starts
from pqmeter_analysis.source import FAILED, UNITS, Group, Source

CURVE = (1.0, 2.0, *map(float, range(5, 90, 5)), *map(float, range(90, 100)), 99.5, 99.9)
"""The percentiles at which curves are drawn."""


@dataclass(frozen=True)
class Sample:
    """One arm of one group. `unit_weights` is None where connections are resampled."""

    histogram: Histogram
    thresholds: Floats
    unit_weights: Floats | None


@dataclass(frozen=True)
class GroupSamples:
    """An arm in `nested` spans only a part of the baseline's time, or the other way round."""

    resampling: Resampling
    arms: dict[int, Sample]
    nested: frozenset[int]

    @property
    def blocks(self) -> int:
        weights = [s.unit_weights for s in self.arms.values() if s.unit_weights is not None]
        return int(np.sum(weights and np.sum([w.sum(axis=1) for w in weights], axis=0) > 0))

    def replicates(self, seed: int) -> dict[int, Replicates]:
        """Every group starts from the seed, so its result does not depend on the others."""
        rng = np.random.default_rng(seed)
        unit_counts = draw_unit_counts(seed)
        return {arm: _replicates(sample, unit_counts, rng) for arm, sample in self.arms.items()}


@dataclass(frozen=True, kw_only=True)
class Plan:
    groups: Sequence[Group]
    by_clients: Collection[int]
    by_time: Collection[int]
    arms: int
    baseline: int
    percentiles: Sequence[float]
    rows: int


def fetch_samples(source: Source, plan: Plan) -> list[GroupSamples]:
    """The samples of each group. Groups in `by_time` get time blocks if their data allows."""
    histograms: list[dict[int, Histogram]] = [{} for _ in plan.groups]
    for series, histogram in fetch_histograms(source, plan.groups, rows=plan.rows).items():
        histograms[series // plan.arms][series % plan.arms] = histogram
    thresholds = {
        group * plan.arms + arm: values
        for group, arms in enumerate(histograms)
        for arm, values in _thresholds(arms, plan, pooled=plan.groups[group].path is None).items()
    }
    blocks = _blocks(source, plan, histograms)
    by_units = {
        series: values
        for series, values in thresholds.items()
        if series // plan.arms in blocks or series // plan.arms in plan.by_clients
    }
    weights = _unit_weights(source, plan.groups, by_units, blocks)
    samples = []
    for group, arms in enumerate(histograms):
        first = group * plan.arms
        units = {arm: weights[first + arm] for arm in arms if first + arm in weights}
        resampling: Resampling = "time_blocks" if group in blocks else "clients"
        shared = _shared(units, plan.baseline) if group in blocks else {}
        if len(units) < len(arms) or any(count < 2 for count in shared.values()):
            resampling, units = "connections", {}
        each = {arm: Sample(arms[arm], thresholds[first + arm], units.get(arm)) for arm in arms}
        nested = frozenset(arm for arm, count in shared.items() if count == 1)
        samples.append(GroupSamples(resampling if arms else "connections", each, nested))
    return samples


def thresholds_for(distribution: Distribution, percentiles: Sequence[float]) -> Floats:
    """Thresholds at, and to both sides of, each percentile. The last is above every success."""
    shares = np.array(percentiles) / 100
    tails = np.minimum(shares, 1 - shares)
    around = shares[:, None] + tails[:, None] * np.array([-0.75, -0.4, -0.15, 0, 0.15, 0.4, 0.9])
    values = distribution.quantiles(np.concatenate([around.ravel(), np.array(CURVE) / 100]))
    return np.union1d(np.floor(values[np.isfinite(values)]), [FAILED - 1])


def _thresholds(arms: Mapping[int, Histogram], plan: Plan, *, pooled: bool) -> dict[int, Floats]:
    found = {arm: thresholds_for(h.distribution, plan.percentiles) for arm, h in arms.items()}
    if pooled and plan.baseline in arms:
        for arm in arms.keys() - {plan.baseline}:
            shared = pooled_thresholds(arms[arm].distribution, arms[plan.baseline].distribution)
            for each in (arm, plan.baseline):
                found[each] = np.union1d(found[each], shared)
    return found


def _blocks(
    source: Source, plan: Plan, histograms: Sequence[Mapping[int, Histogram]]
) -> dict[int, list[int]]:
    if not plan.by_time:
        return {}
    blocks = {}
    for row in source.times(plan.groups).iter_rows(named=True):
        counts = sorted(each.distribution.count for each in histograms[row["group"]].values())
        if row["group"] in plan.by_time and counts:
            # The second largest arm decides, so that a stray third one does not.
            rows = counts[-2:][0]
            if starts := block_starts(row["quantiles"], rows=rows, timed=row["timed"]):
                blocks[row["group"]] = starts
    return blocks


def _unit_weights(
    source: Source,
    groups: Sequence[Group],
    thresholds: Mapping[int, Floats],
    blocks: Mapping[int, Sequence[int]],
) -> dict[int, Floats]:
    if not thresholds:
        return {}
    edges = {series: [0, *(int(t) + 1 for t in values)] for series, values in thresholds.items()}
    cells = source.unit_weights(groups, edges, blocks)
    return {part["series"][0]: _matrix(part, edges) for part in cells.partition_by("series")}


def _matrix(cells: pl.DataFrame, edges: Mapping[int, Sequence[int]]) -> Floats:
    own = np.array(edges[cells["series"][0]], dtype=np.uint64)
    matrix = np.zeros((UNITS, len(own)))
    columns = np.searchsorted(own, cells["edge"].to_numpy())
    matrix[cells["unit"].to_numpy(), columns] = cells["weight"].to_numpy()
    return matrix


def _shared(units: Mapping[int, Floats], baseline: int) -> dict[int, int]:
    sizes = {arm: weights.sum(axis=1) for arm, weights in units.items()}
    return {arm: shared_times(sizes[arm], sizes[baseline]) for arm in sizes if baseline in sizes}


def _replicates(sample: Sample, unit_counts: Floats, rng: np.random.Generator) -> Replicates:
    distribution, squares = sample.histogram.distribution, sample.histogram.squares
    if sample.unit_weights is None:
        return Replicates.of_connections(distribution, sample.thresholds, squares, rng)
    return Replicates.of_units(distribution, sample.thresholds, sample.unit_weights, unit_counts)
