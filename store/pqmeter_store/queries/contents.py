"""Finds what a selection holds, or says why it does not fit the records."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import get_args

import polars as pl

from pqmeter_analysis.model.errors import ReportError, listing
from pqmeter_analysis.model.options import Metric, Side
from pqmeter_analysis.model.terms import MAX_ARMS_IN_SEGMENTS
from pqmeter_analysis.summaries.contents import Contents
from pqmeter_store.engine import Engine
from pqmeter_store.experiments import list_experiments, unknown_experiment
from pqmeter_store.queries.counting import Dimensions, count_causes, count_cells
from pqmeter_store.queries.numbering import Numbering
from pqmeter_store.queries.outages import may_have_outages, with_outages, with_usual_paths
from pqmeter_store.queries.selection import Selection
from pqmeter_store.queries.sql import select
from pqmeter_store.queries.strays import with_main_arms, with_outweighing

_WORTH_THE_SAMPLES = 100_000


@dataclass(frozen=True, kw_only=True)
class Counted:
    """`selection` is now frozen in time, and has its side and its outages.

    `has_samples` says that the table `samples` is worth reading, and holds all that it should.
    """

    selection: Selection
    contents: Contents
    numbering: Numbering
    has_samples: bool

    @property
    def selected_rows(self) -> int:
        return int(self.numbering.cells["rows"].sum())

    @property
    def is_weighted(self) -> bool:
        cells = self.numbering.cells.filter(exclusion=0)
        return bool(max(cells["top_rate"], default=1) > min(cells["least_rate"], default=1))


def count_rows(engine: Engine, selection: Selection) -> int:
    return int(select(engine, f"SELECT count() FROM {selection.selected}").item())


def count_contents(
    engine: Engine,
    selection: Selection,
    breakdowns: Sequence[Dimensions],
    *,
    most_segments: int,
    with_bytes: bool,
) -> Counted:
    cells = count_cells(engine, selection, breakdowns, with_bytes=with_bytes)
    if not cells["matched"].any():
        error = _nothing(engine, selection)
        # If the first records arrived meanwhile, that error blames the wrong thing.
        cells = count_cells(engine, selection, breakdowns, with_bytes=with_bytes)
        if not cells["matched"].any():
            raise error
    is_side_asked = selection.side is not None
    sides = set(cells.filter("matched")["side"])
    side: Side = "client" if "client" in sides else "server"
    selection = replace(selection, side=side, newest_us=selection.newest_us or max(cells["newest"]))
    has_one_side = cells["side"].n_unique() == 1
    cells = cells.filter(side=side)
    arms = cells["arm"].n_unique()
    selection = with_outweighing(engine, with_main_arms(selection, cells), cells)
    if selection.main_arms or selection.outweighing_rate:
        cells = count_cells(engine, selection, breakdowns, with_bytes=with_bytes)
    _check(engine, selection, Numbering(cells, breakdowns), most_segments)
    has_samples = cells["rows"].sum() > _WORTH_THE_SAMPLES and cells["kept"].sum() == count_rows(
        engine, replace(selection, table="samples")
    )
    failures_in = "samples" if has_samples else "records"
    if (cells["failed"] & cells["versionless"]).any() and not cells["versionless"].all():
        selection = with_usual_paths(engine, selection, failures_in)
    if may_have_outages(selection, cells):
        selection = with_outages(engine, selection, cells, failures_in)
    if selection.outages:
        before = cells["rows"].sum()
        cells = count_cells(engine, selection, breakdowns, with_bytes=with_bytes)
        has_samples = has_samples and cells["rows"].sum() == before
    numbering = Numbering(cells, breakdowns)
    names = [each.name for each in numbering.arms]
    kept = cells.filter(exclusion=0)
    contents = Contents(
        experiment=selection.experiment,
        side=side,
        arms=numbering.arms,
        counts=numbering.counts(cells),
        breakdowns=numbering.breakdowns,
        set_aside=numbering.set_aside(),
        causes=count_causes(engine, replace(selection, table=failures_in), names)
        if cells["failed"].any()
        else Counter(),
        stray_arms=arms - len(names),
        named_baselines=tuple(sorted(set(cells["baseline"].drop_nulls()))),
        origins=tuple(sorted(set(cells["origin"].drop_nulls()))),
        first=min(kept["first"].drop_nulls(), default=None),
        last=max(kept["last"].drop_nulls(), default=None),
    )
    is_regular = len(kept) == len(cells) and (cells["failed"] == cells["untimed"]).all()
    if has_one_side and is_regular and not (is_side_asked or selection.filters):
        selection = replace(selection, is_plain=True)
    return Counted(
        selection=selection, contents=contents, numbering=numbering, has_samples=has_samples
    )


def _check(engine: Engine, selection: Selection, numbering: Numbering, most_segments: int) -> None:
    cells = numbering.cells
    numbering.check_segments(min(most_segments, MAX_ARMS_IN_SEGMENTS // len(numbering.arms) - 1))
    if (cells["outcome"] == "ok").any() and cells["untimed"].all():
        counts = ", ".join(f"count({metric}_us) AS {metric}" for metric in get_args(Metric))
        found = select(engine, f"SELECT {counts} FROM {selection.selected}").row(0, named=True)
        if not any(found.values()):
            raise ReportError(
                f"no record has the metric {selection.metric}, or any other duration; "
                "`pqmeter adoption` needs none, and pqmeter-tap can time handshakes"
            )
        raise ReportError(
            f"no record has the metric {selection.metric}; choose with --metric from: "
            + listing(metric for metric, count in found.items() if count)
        )


def _nothing(engine: Engine, selection: Selection) -> ReportError:
    """Widens the selection step by step, to find which option emptied it."""

    def distinct(value: str, wider: Selection) -> pl.Series:
        found = (
            f"SELECT DISTINCT ifNull(toString({value}), 'null') FROM {wider.unfiltered} LIMIT 50"
        )
        return select(engine, found).to_series().cast(pl.String)

    name = selection.experiment
    sides = distinct("side", replace(selection, side=None))
    if sides.is_empty():
        if distinct("side", Selection(experiment=name, metric=selection.metric)).is_empty():
            return unknown_experiment(engine, name)
        known = list_experiments(engine, name)[0]
        span = f"run from {known.first} to {known.last}" if known.first else "have no times"
        return ReportError(f"no record lies in that time window; the records of {name} {span}")
    if selection.side and selection.side not in sides:
        return ReportError(
            f"no record is from the {selection.side}'s side; the sides are: {listing(sides)}"
        )
    found = (
        f"{each.name} has values such as: {listing(distinct(each.value, selection))}"
        for each, _ in selection.filters
    )
    return ReportError(f"no record passes the filters; {'; '.join(found)}")
