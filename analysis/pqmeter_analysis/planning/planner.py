"""Makes the plan of a report from a first look at its connections."""

import math
from collections.abc import Callable

import numpy as np

from pqmeter_analysis.model.options import ReportOptions
from pqmeter_analysis.model.report import Values
from pqmeter_analysis.model.terms import ABSENT, KEM_OPERATIONS, MAX_LISTED_PATHS
from pqmeter_analysis.planning.parts import pair_of, plan_part
from pqmeter_analysis.planning.paths import plan_paths
from pqmeter_analysis.planning.resampling import is_timed
from pqmeter_analysis.planning.study import Study
from pqmeter_analysis.planning.suspects import find_suspects
from pqmeter_analysis.statistics.arrays import Floats
from pqmeter_analysis.summaries.contents import WHOLE, Contents, SegmentKey
from pqmeter_analysis.summaries.plan import ComparisonPlan, Medians, Plan, SegmentPlan
from pqmeter_analysis.summaries.rows import Rows

EXACT_ROWS = 250_000

_SETTING = ("vantage", "target", "lab_link", "lab_chain")
_MOST_NAMED = 8
_MEDIAN_BITS = 11  # Medians describe, and are given to 0.05%.


def make_plan(
    look: Rows,
    contents: Contents,
    options: ReportOptions,
    *,
    baseline: int,
    rows: int,
    checkpoint: Callable[[], None] = lambda: None,
) -> Plan:
    """`look` is a fair sample of the `rows` that will be summed, or all of them.

    Beside the columns that `Rows` names, it has the fields that are searched and matched, `run`,
    and these flags: `is_probe` (its client is its vantage), `unassigned` (the client chose its
    arm), `smoothed_rtt` and `fell_back`. It may have `round_trips`, and `NAME_ns` for each of
    KEM_OPERATIONS. `checkpoint` is called between segments, and may raise to end the work.
    """
    study = Study(
        options=options,
        contents=contents,
        baseline=baseline,
        observational=_any(look, "unassigned"),
        exact=rows <= EXACT_ROWS,
    )
    parts: dict[SegmentKey, Rows] = {WHOLE: look} if len(look) else {}
    for at in range(len(contents.breakdowns)):
        parts |= {(at, number): own for number, own in look.split(look.segment(at))}
    segments, rooms = {}, dict.fromkeys((at for at, _ in parts), MAX_LISTED_PATHS)
    while parts:
        checkpoint()
        key = next(iter(parts))
        segments[key] = plan = _plan_segment(parts.pop(key), study, room=rooms[key[0]])
        listed = max((len(c.paths) for c in plan.comparisons.values() if c.lists_paths), default=0)
        rooms[key[0]] -= listed if listed > 1 else 0
    return Plan(
        baseline=baseline,
        segments=segments,
        observational=study.observational,
        has_round_trips=bool(len(look) and (look.rtt_ns != ABSENT).mean() > 0.5),
        smoothed_round_trips=_any(look, "smoothed_rtt"),
        timed=is_timed(look),
        saw_all=len(look) == rows,
        setting={name: _values(look, name) for name in _SETTING if len(look) and look.has(name)},
    )


def _plan_segment(rows: Rows, study: Study, *, room: int) -> SegmentPlan:
    whole = plan_part(rows, study)
    comparisons = {}
    for arm in whole.likeness:
        pair = pair_of(rows, arm, study.baseline)
        paths = plan_paths(pair, arm, whole, study, room=room)
        suspects, searched = find_suspects(pair, arm, whole, study)
        comparisons[arm] = ComparisonPlan(
            paths=paths.paths,
            lists_paths=paths.listed,
            path_count=paths.count,
            thin_share=paths.thin_share,
            suspects=suspects,
            searched=searched,
        )
    return SegmentPlan(whole, comparisons, {arm: _medians(own) for arm, own in rows.by_arm.items()})


def _values(look: Rows, field: str) -> Values:
    coded = look.coded(field)
    counts = np.bincount(coded.codes, minlength=len(coded.keys)) * ~coded.is_null
    commonest = np.argsort(-counts, kind="stable")[:_MOST_NAMED]
    names = (str(look.value(field, int(coded.examples[at]))) for at in commonest if counts[at])
    return Values(count=int(np.count_nonzero(counts)), commonest=tuple(sorted(names)))


def _any(look: Rows, flag: str) -> bool:
    return look.has(flag) and bool(look.column(flag).any())


def _medians(rows: Rows) -> Medians:
    def median(name: str) -> float | None:
        values: Floats = rows.column(name) if rows.has(name) else np.empty(0)
        values = values[values != ABSENT]
        if not len(values):
            return None
        middle = (len(values) - 1) // 2
        fraction, exponent = math.frexp(np.partition(values, middle)[middle])
        return math.ldexp(
            math.floor(fraction * 2 ** (_MEDIAN_BITS + 1)), exponent - _MEDIAN_BITS - 1
        )

    kem = {name: median(f"{name}_ns") for name in KEM_OPERATIONS}
    return Medians({name: ns for name, ns in kem.items() if ns is not None}, median("round_trips"))
