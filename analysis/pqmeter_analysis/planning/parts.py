"""Plans the estimates of some connections: what to resample, what to match, and the bins."""

from dataclasses import replace

from pqmeter_analysis.model.terms import TIME
from pqmeter_analysis.planning.binning import fit_bins, sketch
from pqmeter_analysis.planning.likeness import find_likeness
from pqmeter_analysis.planning.resampling import (
    count_clients,
    resample_clients,
    shared_times,
    time_blocks,
)
from pqmeter_analysis.planning.study import Study
from pqmeter_analysis.statistics.clock_step import clock_step
from pqmeter_analysis.summaries.plan import Likeness, Part, Selector
from pqmeter_analysis.summaries.rows import Rows
from pqmeter_analysis.summaries.units import Units


def pair_of(rows: Rows, arm: int, baseline: int) -> Rows:
    if len(rows.by_arm) == 2:
        return rows
    return rows.where((rows.arm == arm) | (rows.arm == baseline))


def plan_part(
    rows: Rows,
    study: Study,
    selector: Selector | None = None,
    *,
    inherited: tuple[str, ...] = (),
    of_a_population: bool = False,
) -> Part:
    """In a part `of_a_population`, clients are resampled however few they are."""
    baseline, arms = study.baseline, rows.by_arm
    clients = {arm: count_clients(own) for arm, own in arms.items()}
    assigned = {arm: n for arm, n in clients.items() if n and study.contents.is_assigned(arm)}
    total = count_clients(rows)
    by_clients = bool(assigned) and (
        (of_a_population and total > 1)
        or resample_clients(assigned, total=total, baseline=baseline)
    )
    compared = [arm for arm in arms if arm != baseline and study.contents.is_assigned(arm)]
    likeness = {
        arm: find_likeness(
            pair_of(rows, arm, baseline), arm, study, by_clients=by_clients, inherited=inherited
        )
        for arm in (compared if baseline in arms else ())
    }
    units = Units("clients")
    if not by_clients:
        units, likeness = _blocks_or_connections(rows, likeness, baseline)
    sketches = {arm: sketch(own.duration_ns, own.weight) for arm, own in arms.items()}
    bins, shared = fit_bins(sketches, study, with_crossovers=selector is None)
    return Part(
        selector=selector,
        units=units,
        bins=bins,
        step_ns={arm: clock_step(own.successes.duration_ns) for arm, own in arms.items()},
        clients=clients,
        likeness=likeness,
        crossover_thresholds=shared,
    )


def _blocks_or_connections(
    rows: Rows, likeness: dict[int, Likeness], baseline: int
) -> tuple[Units, dict[int, Likeness]]:
    """Time blocks pair the arms only where both are in them."""
    blocks = time_blocks(rows)
    if blocks is None:
        return Units("connections"), likeness
    units = Units("time_blocks", blocks)
    of_rows = units.of(rows)
    shared = {
        arm: shared_times(of_rows, rows, arm, baseline)
        for arm, own in likeness.items()
        if not (own.matching and TIME in own.matching.successes.fields)
    }
    if all(count == 2 for count in shared.values()):
        return units, likeness
    marked = {
        arm: replace(own, covers_other_times=shared.get(arm) == 1) for arm, own in likeness.items()
    }
    return Units("connections"), marked
