"""Finds the few odd records that would otherwise take over a report."""

from dataclasses import replace

import polars as pl

from pqmeter_analysis.model.terms import MAX_ARMS
from pqmeter_store.engine import Engine
from pqmeter_store.queries.selection import Selection
from pqmeter_store.queries.sql import select

_MANY_ARMS = 50
_ROWS_AN_ARM = 20  # Fewer give no interval for any percentile.
_FEW_RECORDS = 20
_FAR_HEAVIER = 100
_NOTABLE_SHARE = 0.001  # A fifth of the default budget for failures.


def with_main_arms(selection: Selection, cells: pl.DataFrame) -> Selection:
    """Among very many arms, as from a probe that names a new one each time, the rare ones go."""
    arms = cells.group_by("arm").agg(pl.sum("rows")).sort("rows", "arm", descending=[True, False])
    if len(arms) <= _MANY_ARMS:
        return selection
    main = arms.filter(pl.col("rows") >= _ROWS_AN_ARM)
    main = main if 0 < len(main) <= MAX_ARMS else arms.head(_MANY_ARMS)
    return selection if len(main) == len(arms) else replace(selection, main_arms=tuple(main["arm"]))


def with_outweighing(engine: Engine, selection: Selection, cells: pl.DataFrame) -> Selection:
    """A handful of records that each stand for far more connections than the others would decide
    every figure, and no interval could show it. Where successes are sampled, they are many.
    """
    if min(cells["least_rate"]) * _FAR_HEAVIER > max(cells["top_rate"]):
        return selection
    rates = select(
        engine,
        f"""
        SELECT max(sample_rate) AS rate, count() AS rows, countIf(outcome = 'ok') AS successes,
            sum(1 / sample_rate) AS weight
        FROM {selection.selected} GROUP BY floor(log2(sample_rate)) ORDER BY rate
        """,
    )
    heavier = pl.col("rows").cum_sum()
    rows, successes, weight = (
        pl.sum(n) - pl.col(n).cum_sum() for n in ("rows", "successes", "weight")
    )
    outweighing = rates.filter(
        heavier <= _FEW_RECORDS,
        heavier * _FEW_RECORDS <= successes,
        1 / pl.col("rate") >= weight * pl.max_horizontal(_FAR_HEAVIER / rows, _NOTABLE_SHARE),
    )
    return replace(selection, outweighing_rate=max(outweighing["rate"], default=0))
