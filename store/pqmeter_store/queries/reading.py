"""The first of a report's two steps: a selection in, summaries out."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import replace
from functools import reduce
from typing import TypeVar

from pqmeter_analysis.model.options import ReportOptions
from pqmeter_analysis.model.report import Sample
from pqmeter_analysis.model.terms import MAX_SEGMENTS, PATH, ROUND_TRIP, TIME
from pqmeter_analysis.planning.baseline import choose_baseline
from pqmeter_analysis.planning.planner import make_plan
from pqmeter_analysis.summaries.adding import added
from pqmeter_analysis.summaries.clients import Clients
from pqmeter_analysis.summaries.contents import WHOLE, SegmentKey
from pqmeter_analysis.summaries.plan import Plan
from pqmeter_analysis.summaries.rows import Rows
from pqmeter_analysis.summaries.strata import StratumCounts
from pqmeter_analysis.summaries.summaries import Summaries
from pqmeter_analysis.summaries.summing import Stage, Tallies, count_strata, tally, weights_of
from pqmeter_analysis.summaries.visits import summarise_clients
from pqmeter_store.engine import Engine, StoreError
from pqmeter_store.queries.contents import Counted, count_contents, count_rows
from pqmeter_store.queries.counting import count_cells
from pqmeter_store.queries.dimensions import Dimension, find_dimension
from pqmeter_store.queries.rows import Reader
from pqmeter_store.queries.selection import selection_of
from pqmeter_store.queries.sql import select
from pqmeter_store.sampling import KEPT_LOTS, LOTS, MANY_CLIENTS, Lots

_ATTEMPTS = 5
_THREADS = 2

_Sum = TypeVar("_Sum")


def read_summaries(
    engine: Engine,
    experiment: str,
    options: ReportOptions,
    breakdowns: Sequence[Sequence[str]] = (),
    *,
    most_segments: int = MAX_SEGMENTS,
    checkpoint: Callable[[], None] = lambda: None,
) -> Summaries:
    """One read serves all the `breakdowns`, each of which names the fields to segment by.

    All its queries see the same records. Those that arrive later stay out by their time of
    arrival. One that was stamped before that time and committed after it, as an import's are,
    changes the count, and the reading then begins again.
    """

    def dimensions(names: Iterable[str]) -> list[Dimension]:
        return [find_dimension(engine, experiment, name) for name in names]

    by = [dimensions(names) for names in breakdowns]
    asked = options.matched_fields or ()
    matched = dimensions(name for name in asked if name not in (TIME, ROUND_TRIP, PATH))
    selection = selection_of(engine, experiment, options)
    for _ in range(_ATTEMPTS):
        counted = count_contents(
            engine, selection, by, most_segments=most_segments, with_bytes=not options.at_most
        )
        reader = _reader(engine, counted, options.at_most, matched)
        summaries = _summarise(reader, options, checkpoint)
        if _is_unchanged(reader):
            return summaries
        selection = replace(selection, newest_us=counted.selection.newest_us)
    raise StoreError(
        f"the records of {experiment} kept changing while they were read, as they do while they "
        "are being deleted; ask again"
    )


def _reader(
    engine: Engine, counted: Counted, at_most: int | None, matched: Sequence[Dimension]
) -> Reader:
    selection, counts, rows = counted.selection, counted.contents.counts, counted.contents.rows
    if at_most:
        if rows > at_most:
            lots = Lots("id", max(LOTS * at_most // rows, 1))
            if _count_clients(engine, counted) > MANY_CLIENTS:
                lots = replace(lots, by="client")
            table = "samples" if counted.has_samples and lots.are_kept else "records"
            selection = replace(selection, lots=lots, table=table)
        cells = count_cells(engine, selection, counted.numbering.dimensions, with_bytes=True)
        counts = counted.numbering.counts(cells)
        rows = sum(each.count() for each in counts[WHOLE].values())
    return Reader(
        engine=engine,
        counted=counted,
        selection=selection,
        counts=counts,
        rows=rows,
        matched=matched,
    )


def _count_clients(engine: Engine, counted: Counted) -> int:
    """Roughly."""
    table = "samples" if counted.has_samples else "records"
    some = replace(counted.selection, lots=Lots("client", KEPT_LOTS), table=table)
    found = select(engine, f"SELECT uniqExact(client_key) FROM {some.kept} AND client_key != 0")
    return int(found.item()) * LOTS // KEPT_LOTS


def _is_unchanged(reader: Reader) -> bool:
    counted = reader.counted
    if reader.selection.table == "samples":
        kept = int(counted.numbering.cells["kept"].sum())
        return count_rows(reader.engine, replace(counted.selection, table="samples")) == kept
    return count_rows(reader.engine, counted.selection) == counted.selected_rows


def _summarise(reader: Reader, options: ReportOptions, checkpoint: Callable[[], None]) -> Summaries:
    contents = reader.counted.contents
    baseline, _ = choose_baseline(contents, options.baseline)

    def clients() -> dict[SegmentKey, Clients]:
        return reduce(added, map(some_clients, reader.client_conditions()))

    def some_clients(condition: str) -> dict[SegmentKey, Clients]:
        visits = reader.visits(condition, seed=options.seed)
        return summarise_clients(visits, breakdowns=len(contents.breakdowns), baseline=baseline)

    def planned() -> tuple[Plan, Rows | None]:
        """The first look is kept only if it holds everything."""
        look = reader.first_look()
        plan = make_plan(
            look, contents, options, baseline=baseline, rows=reader.rows, checkpoint=checkpoint
        )
        return plan, look if plan.saw_all else None

    # While one thread waits for the engine, the other works on what it has.
    pool = ThreadPoolExecutor(_THREADS)
    try:
        pending = pool.submit(clients)
        plan, everything = planned()
        strata, tallies = _sum_pages(reader, plan, everything, pool)
        lots = reader.selection.lots
        return Summaries(
            options=options,
            contents=contents,
            plan=plan,
            sizes=reader.counts,
            clients=pending.result(),
            strata=strata,
            tallies=tallies,
            sample=Sample(records=reader.rows, of=contents.rows, by=lots.by)
            if lots.count < LOTS
            else None,
        )
    finally:
        pool.shutdown(cancel_futures=True)


def _sum_pages(
    reader: Reader, plan: Plan, everything: Rows | None, pool: Executor
) -> tuple[dict[Stage, StratumCounts], Tallies]:
    """Like-for-like weights need each stratum's size first, and so one more reading."""
    conditions = [] if everything is not None else reader.page_conditions()
    names, wanted = plan.columns, plan.wanted

    def each_page(work: Callable[[Rows], _Sum]) -> Iterable[_Sum]:
        if everything is not None:
            return [work(everything)]
        return pool.map(lambda condition: work(reader.page(names, wanted, condition)), conditions)

    strata: dict[Stage, StratumCounts] = {}
    if plan.matchings:
        strata = reduce(added, each_page(lambda page: count_strata(plan, page)))
    weights = weights_of(strata)
    return strata, sum(each_page(lambda page: tally(plan, weights, page)), Tallies())
