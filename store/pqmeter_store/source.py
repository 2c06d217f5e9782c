"""The store as the source of a report."""

from collections.abc import Mapping, Sequence

import polars as pl

from pqmeter_analysis.model.options import ReportOptions
from pqmeter_analysis.source import Group, Survey
from pqmeter_store.engine import Engine
from pqmeter_store.summaries import counts, durations, minima
from pqmeter_store.summaries.scope import Scope
from pqmeter_store.summaries.survey import survey


class StoreSource:
    """Implements `pqmeter_analysis.source.Source`, on the records stored by the time it is made."""

    def __init__(self, engine: Engine, experiment: str, options: ReportOptions) -> None:
        self._scope = Scope(engine, options.metric)
        self._survey = survey(self._scope, experiment, options)
        self._seed = options.seed

    def survey(self) -> Survey:
        return self._survey

    def census(self) -> pl.DataFrame:
        return counts.census(self._scope)

    def clients(self) -> pl.DataFrame:
        return counts.clients(self._scope)

    def overlap(self, baseline: int) -> pl.DataFrame:
        return counts.overlap(self._scope, baseline)

    def medians(self, rows: Mapping[int, int]) -> pl.DataFrame:
        return counts.medians(self._scope, rows)

    def failure_causes(self) -> pl.DataFrame:
        return counts.failure_causes(self._scope)

    def paths(self, segments: Sequence[int]) -> pl.DataFrame:
        return counts.paths(self._scope, segments)

    def times(self, groups: Sequence[Group]) -> pl.DataFrame:
        return durations.times(self._scope, groups)

    def histogram(
        self, groups: Sequence[Group], *, bits: int, within: tuple[int, Sequence[int]] | None = None
    ) -> pl.DataFrame:
        return durations.histogram(self._scope, groups, bits, within)

    def unit_weights(
        self,
        groups: Sequence[Group],
        edges: Mapping[int, Sequence[int]],
        blocks: Mapping[int, Sequence[int]],
    ) -> pl.DataFrame:
        return durations.unit_weights(self._scope, groups, edges, blocks)

    def minima(self, baseline: int, *, nested: bool) -> pl.DataFrame:
        return minima.minima(self._scope, baseline, seed=self._seed, nested=nested)
