"""Makes a report from a store: a first look, a plan, sums inside ClickHouse, and the verdict."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace

from pqmeter_analysis.assembly.report import build_report
from pqmeter_analysis.decisions.judging import unconfirmed_suspects
from pqmeter_analysis.model.options import ReportOptions
from pqmeter_analysis.model.report import Report
from pqmeter_analysis.model.terms import MAX_SEGMENTS, PATH, ROUND_TRIP, TIME
from pqmeter_analysis.planning.planner import Planner
from pqmeter_analysis.statistics.threads import one_thread
from pqmeter_analysis.summaries.plan import Plan
from pqmeter_analysis.summaries.summaries import Summaries
from pqmeter_analysis.summaries.sums import Sums, rescaling
from pqmeter_store.engine import Engine, StoreError
from pqmeter_store.queries.clients import read_clients
from pqmeter_store.queries.contents import count_contents
from pqmeter_store.queries.dimensions import Dimension, find_dimension
from pqmeter_store.queries.first_look import first_look
from pqmeter_store.queries.selection import selection_of
from pqmeter_store.queries.source import Source
from pqmeter_store.queries.summing import Summing

_ATTEMPTS = 5


def make_report(
    engine: Engine,
    experiment: str,
    options: ReportOptions,
    *,
    checkpoint: Callable[[], None] = lambda: None,
) -> Report:
    """`checkpoint` is called now and then, and may raise to end the work."""
    breakdowns = [options.by] if options.by else []
    summaries = read_summaries(engine, experiment, options, breakdowns, checkpoint=checkpoint)
    return build_report(summaries, 0 if options.by else None, checkpoint=checkpoint)


def read_summaries(
    engine: Engine,
    experiment: str,
    options: ReportOptions,
    breakdowns: Sequence[Sequence[str]] = (),
    *,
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
    named = dimensions(n for n in options.matched_fields or () if n not in (TIME, ROUND_TRIP, PATH))
    selection = selection_of(engine, experiment, options)
    for _ in range(_ATTEMPTS):
        counted = count_contents(
            engine, selection, by, most_segments=MAX_SEGMENTS, with_bytes=not options.at_most
        )
        source = Source.of(engine, counted, options.at_most)
        with one_thread():
            summaries = _summarise(source, options, named, checkpoint)
        if source.is_unchanged():
            return summaries
        selection = replace(selection, newest_us=counted.selection.newest_us)
    raise StoreError(
        f"the records of {experiment} kept changing while they were read, as they do while they "
        "are being deleted; ask again"
    )


def _summarise(
    source: Source, options: ReportOptions, named: list[Dimension], checkpoint: Callable[[], None]
) -> Summaries:
    look, dimensions = first_look(source, named)
    contents = source.counted.contents
    planner = Planner(look, contents, options, rows=source.rows, checkpoint=checkpoint)
    if len(look) < source.rows:
        planner.refine(Summing(source, planner.plan, dimensions).residuals())
    clients, client_share = read_clients(source, baseline=planner.plan.baseline, seed=options.seed)
    summaries = Summaries(
        options=options,
        contents=contents,
        plan=planner.plan,
        sizes=source.counts,
        clients=clients,
        sums=_sums(source, planner.plan, dimensions),
        sample=source.sample,
        client_share=client_share,
    )
    if doubted := unconfirmed_suspects(summaries):
        planner.drop(doubted)
        return replace(summaries, plan=planner.plan, sums=_sums(source, planner.plan, dimensions))
    return summaries


def _sums(source: Source, plan: Plan, dimensions: Mapping[str, Dimension]) -> Sums:
    if not plan.comparisons:
        return Sums({})
    summing = Summing(source, plan, dimensions)
    weights = summing.weights()
    return Sums.of(plan, weights, *summing.histograms(rescaling(weights)))
