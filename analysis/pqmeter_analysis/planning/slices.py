"""Plans one slice: what is resampled, its strata, and the durations at which it is read."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import expit

from pqmeter_analysis.model.terms import PATH, ROUND_TRIP, UNITS
from pqmeter_analysis.planning.design import MANY_CLIENTS, shares_in_both
from pqmeter_analysis.planning.weighing import Weighing
from pqmeter_analysis.statistics.arrays import (
    Flags,
    Integers,
    members,
    merged_neighbours,
    summed,
    table,
)
from pqmeter_analysis.statistics.clock_step import clock_step
from pqmeter_analysis.statistics.crossover import pooled_thresholds
from pqmeter_analysis.statistics.distribution import Distribution
from pqmeter_analysis.statistics.thresholds import CURVE, thresholds_for
from pqmeter_analysis.summaries.look import Look
from pqmeter_analysis.summaries.plan import (
    MOST_LOG_ODDS,
    ODDS_STEPS,
    TICK_US,
    Overlap,
    ResamplingUnits,
    Slice,
    Strata,
)

MIN_BLOCKS = 20

_ROWS_A_BLOCK = 100  # Long blocks hold more of the drift, which short ones would take for none.
_USUAL_BLOCKS = 32  # A burst of failures must fill five blocks, or many replicates miss it.
_MOST_CLOCKS = 256
_CLASSES = 8
_ROWS_A_STRATUM = 20  # In each arm. Thinner strata would make the intervals too narrow.
_MOST_STRATA = 64
_FINE_STEP_NS = 1000  # No budget is small enough for a microsecond to matter.


def plan_slice(
    rows: Look,
    in_arm: Flags,
    weighing: Weighing | None,
    places: Integers,
    ps: Sequence[float],
    *,
    units: ResamplingUnits,
    is_whole: bool = False,
    **facts: Any,
) -> Slice:
    """Of the `places` among the `rows` of a comparison. Without a `weighing`, it has one arm."""
    rows, in_arm = rows.take(places), in_arm[places]
    durations, succeeded = rows["duration_ns"], ~rows.failed
    weight = weighing.weight[places] if weighing else rows.weight * succeeded
    strata, stratum = _strata(weighing, places, rows)
    sides = (~in_arm, in_arm)
    plain = [Distribution.sketch(durations[own], rows.weight[own]) for own in sides]
    fair = [Distribution.sketch(durations[own], weight[own]) for own in sides]
    shared = (
        pooled_thresholds(fair[1], fair[0]) if is_whole and fair[0] and fair[1] else np.empty(0)
    )
    thresholds, shapes = [], []
    for side, own in enumerate(sides):
        wanted = [
            thresholds_for(each[side], ps, CURVE if is_whole and each is plain else ())
            for each in (plain, fair)
        ]
        thresholds.append(np.unique(np.concatenate([*wanted, shared])))
        bins, shape = (
            np.searchsorted(thresholds[side], durations[own]),
            (int(strata.table.max()) + 1, len(thresholds[side]) + 1),
        )
        shapes.append(table(stratum[own], bins, weight[own], shape))
    step_ns = max(clock_step(durations[own & succeeded]) for own in sides)
    ours = rows.weight * (in_arm & succeeded)
    return Slice(
        units=units,
        strata=strata,
        thresholds=(thresholds[0], thresholds[1]),
        shapes=(shapes[0], shapes[1]),
        crossover_thresholds=shared,
        overlap=weighing.overlap(places) if weighing else Overlap(),
        step_ns=step_ns if step_ns > _FINE_STEP_NS else 0,
        fallback_rate=float(np.average(rows["fell_back"], weights=ours)) if ours.any() else 0,
        recent_rate_per_s=_recent_rate(rows),
        **facts,
    )


def units_of(rows: Look, in_arm: Flags, *, among_many_clients: bool = False) -> ResamplingUnits:
    """Connections of one client, or of one moment, are alike, and are resampled together.

    Few clients that each used one arm are resampled too: time blocks would take the differences
    between them for an effect of the arm.
    """
    arms = [rows.take(own) for own in (~in_arm, in_arm) if own.any()]
    clients, total = [each.clients() for each in arms], rows.clients()
    are_apart = len(arms) == 2 and min(clients) > 0 and sum(clients) == total
    if min(clients, default=0) >= MANY_CLIENTS or are_apart or (among_many_clients and total > 1):
        return ResamplingUnits("clients")
    fewest = min(map(len, arms), default=0)
    if fewest < 5 * MIN_BLOCKS or not rows.is_timed:
        return ResamplingUnits("connections")
    count = min(max(fewest // _ROWS_A_BLOCK, min(fewest // 15, _USUAL_BLOCKS), MIN_BLOCKS), UNITS)
    # Each path has its own blocks, so that every replicate keeps the mix of paths.
    paths, ticks = rows.levels(PATH), np.maximum(rows["time_us"], 0) // TICK_US
    paths = paths * (summed(paths, None) >= max(2 * count, len(rows) / _MOST_CLOCKS))[paths]
    blocks, unit = {0: (np.zeros(1, dtype=np.int64),) * 2}, np.zeros(len(rows), dtype=np.int64)
    for path, own in members(paths):
        starts = np.append(0, np.sort(ticks[own])[np.arange(1, count) * len(own) // count])
        # Where times are coarse, several blocks begin together, and only the first is used.
        starts, numbers = np.unique(starts, return_index=True)
        blocks[path], unit[own] = (
            (starts, numbers),
            numbers[np.searchsorted(starts, ticks[own], side="right") - 1],
        )
    ran_together = len(arms) < 2 or max(shares_in_both(unit, in_arm)) >= 0.75
    is_enough = len(np.unique(unit)) >= MIN_BLOCKS and ran_together
    return ResamplingUnits("time_blocks", blocks) if is_enough else ResamplingUnits("connections")


def _strata(weighing: Weighing | None, places: Integers, rows: Look) -> tuple[Strata, Integers]:
    """Bands of the round trip, each cut into classes of the chance of being in the arm."""
    steps, bands = 2 * ODDS_STEPS * MOST_LOG_ODDS + 1, len(rows.factors[ROUND_TRIP].keys) + 1
    classes: Integers = np.zeros(steps, dtype=np.int64)
    strata = np.ones((1, bands), dtype=np.int64)
    if not weighing:
        return Strata(classes, strata), np.ones(len(rows), dtype=np.int64)
    log_odds, side = weighing.log_odds[places], weighing.in_arm[places].astype(np.int64)
    counts = weighing.compared[places].astype(np.float64)
    if weighing.design.clients_keep_their_arm and weighing.times.clustering > 1:
        client = rows["client_number"]
        counts /= summed(client, None)[client]
    step = np.rint(
        ODDS_STEPS * (np.clip(log_odds, -MOST_LOG_ODDS, MOST_LOG_ODDS) + MOST_LOG_ODDS)
    ).astype(np.int64)
    least = np.maximum(summed(side, counts, 2) / _MOST_STRATA, _ROWS_A_STRATUM)
    has_classes = any(term.fields != (ROUND_TRIP,) for term in weighing.times.terms)
    if has_classes:
        mass = summed(step, counts * expit(log_odds) * expit(-log_odds), steps)
        sizes = np.vstack([table(side, step, counts, (2, steps)), mass])
        classes = merged_neighbours(sizes, np.append(least, mass.sum() / _CLASSES))
    band, group = rows.levels(ROUND_TRIP), classes[step]
    sizes = table(side, band, counts, (2, bands))
    runs = merged_neighbours(sizes, least * (1 + has_classes)) * weighing.by_round_trip
    strata = np.zeros((int(classes.max()) + 1, bands), dtype=np.int64)
    fewest = np.maximum(least / 2, _ROWS_A_STRATUM)
    for run, own in members(runs[band]):
        sizes = table(side[own], group[own], counts[own], (2, len(strata)))
        strata[:, runs == run] = (strata.max() + 1 + merged_neighbours(sizes, fewest))[:, None]
    strata[:, 0] *= not weighing.needs_round_trip
    return Strata(classes, strata), strata[group, band]


def _recent_rate(rows: Look) -> float | None:
    """The share of these connections that arrives in a second, over the last quarter of them."""
    if not rows.is_timed:
        return None
    first, last = np.quantile(rows["time_us"], [0.7, 0.95]) / 1e6
    return 0.25 / float(last - first) if last > first else None
