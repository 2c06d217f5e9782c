"""Searches every comparison for parts that may be over budget, to be tested properly later."""

from datetime import UTC, datetime
from typing import Any

import numpy as np

from pqmeter_analysis.model.paths import path_name
from pqmeter_analysis.model.terms import PATH, PERIOD, PLACE_FIELDS
from pqmeter_analysis.planning.causes import Candidate, explain
from pqmeter_analysis.planning.design import failures_lack
from pqmeter_analysis.planning.likeness import like_for_like_weight
from pqmeter_analysis.planning.parts import plan_part
from pqmeter_analysis.planning.paths import ip_version_of
from pqmeter_analysis.planning.resampling import MANY_CLIENTS, count_clients, is_timed
from pqmeter_analysis.planning.screening import Screen
from pqmeter_analysis.planning.study import Study
from pqmeter_analysis.statistics.arrays import Floats, Integers, members, numbered, summed
from pqmeter_analysis.summaries.plan import Matching, Part, Selector, Suspect
from pqmeter_analysis.summaries.rows import Rows
from pqmeter_analysis.summaries.strata import ENOUGH_A_STRATUM
from pqmeter_analysis.summaries.summing import values_of

# Where several fields pick out the very same connections, the first names them.
_FIELDS = (*PLACE_FIELDS[:2], "client", PATH, *PLACE_FIELDS[2:], PERIOD)
# The least span for each length of period, in seconds.
_PERIODS = ((60 * 86400, 86400), (3 * 3600, 3600), (1800, 600), (300, 60))
# A screen takes connections for independent, so it may understate a large value that is paired.
_LARGE, _Z_IF_LARGE, _Z_IF_SMALL = 0.01, 1.5, 3.0
_Z_WHOLE, _Z_SURE = 4.0, 8.0
# More would bring their confounding into every value, and they already withhold a pass.
_FEW_LACKING = 0.1
_MOST_A_FIELD, _MOST_CAUSES, _MOST_OTHERS = 200, 200, 60


def find_suspects(
    pair: Rows, arm: int, whole: Part, study: Study
) -> tuple[tuple[Suspect, ...], int]:
    """The suspects, with the likeliest causes first, and how many values were searched."""
    if min(map(len, pair.by_arm.values())) < ENOUGH_A_STRATUM:
        return (), 0
    matching = whole.likeness[arm].matching
    weight = _screening_weight(pair, arm, matching) if matching else pair.weight
    screen = Screen(pair.duration_ns, weight, pair.arm == arm, study.budget)
    period_us = 0 if study.contents.in_lab else _period_us(pair)
    candidates, searched = [], 0
    seen: list[tuple[Integers, Floats]] = []
    for field in _FIELDS:
        if not (period_us if field == PERIOD else pair.has(field)):
            continue
        keys, codes = values_of(pair, field, period_us)
        sizes = np.sort(summed(codes, None))
        if np.count_nonzero(sizes) < 2 or any(_is_same(codes, sizes, *each) for each in seen):
            continue
        seen.append((codes, sizes))
        found, count = _screen_field(pair, screen, field, keys, codes)
        candidates += found
        searched += count
    if not candidates:
        return (), searched
    candidates.sort(key=lambda each: -len(each.places))
    if (overall := screen.whole()).z[0] > _Z_WHOLE:
        figures = overall.z[0], overall.harm[0], overall.added[0], overall.least_added[0]
        # Where the whole is over, so is every fair share of it, and that is no news.
        candidates = [each for each in candidates if each.is_worse_than(overall.added[0])]
        candidates.insert(0, Candidate("", 0, np.arange(len(pair)), 1.0, *figures))
    explained = explain(candidates, screen, pair.lot)
    causes = [each for each, (others, _) in explained.items() if each.field and not others]
    causes = sorted(causes, key=lambda each: -each.z)[:_MOST_CAUSES]

    def is_sure(each: Candidate) -> bool:
        if not each.field:
            return True
        clients = count_clients(pair.take(each.places)) if whole.units.kind == "clients" else 1
        return each.z > _Z_SURE and not 1 < clients < MANY_CLIENTS

    # Those that a cause explains are tested too, in case the cause does not hold up.
    doubted = {each for each in causes if not is_sure(each)}
    others = [each for each, (by, _) in explained.items() if each.field and doubted & set(by)]
    others = sorted(sorted(others, key=lambda each: -each.z)[:_MOST_OTHERS], key=candidates.index)
    inherited = matching.successes.fields if matching else ()

    def suspect(each: Candidate) -> Suspect:
        rows = pair.take(each.places)
        is_null = each.field != PERIOD and bool(_is_null(rows, each.field))
        with_failures = not (is_null and failures_lack(pair, each.field))
        own_period = period_us if each.field == PERIOD else 0
        values = _values(rows, each.field)
        return Suspect(
            part=plan_part(
                rows,
                study,
                Selector(each.field, each.key, own_period, with_failures, values.get(each.field)),
                inherited=inherited,
                of_a_population=whole.units.kind == "clients",
            ),
            value=_name(each, values),
            where=tuple(f"{name}={_spelled(value)}" for name, value in values.items()),
            share=each.share,
            own_share=explained[each][1],
            decisive=_is_made_of_measured_paths(rows, each.field, whole),
            explained_by=tuple(causes.index(by) for by in explained[each][0] if by in causes),
        )

    return tuple(map(suspect, [*causes, *others])), searched


def _screening_weight(pair: Rows, arm: int, matching: Matching) -> Floats:
    """Like for like, but two kinds of success that have no like still count: a few that lack a
    time or a round trip, and the baseline's where every connection of the arm failed.
    """
    weight = like_for_like_weight(pair, arm, matching.successes)
    if not weight.any():
        return pair.weight
    if weight.all():
        return weight
    in_arm = pair.arm == arm
    strata = numbered(matching.outcomes.keys(pair))[1]
    tried, failed = summed(strata, in_arm), summed(strata, in_arm & pair.failed)
    counts = ((failed > 0) & (failed == tried))[strata]
    if (lacking := matching.successes.lacking(pair)).mean() < _FEW_LACKING:
        counts |= lacking
    scale = summed(in_arm.astype(np.int64), weight) / summed(in_arm.astype(np.int64), pair.weight)
    return np.where(counts & (weight == 0), pair.weight * scale[in_arm.astype(np.int64)], weight)


def _period_us(pair: Rows) -> int:
    if not is_timed(pair):
        return 0
    first, last = np.quantile(pair.time_us[pair.time_us >= 0], [0.01, 0.99]) / 1e6
    return 10**6 * next((length for span, length in _PERIODS if last - first >= span), 0)


def _is_same(codes: Integers, sizes: Floats, other: Integers, other_sizes: Floats) -> bool:
    if not np.array_equal(sizes, other_sizes):
        return False
    twin = np.empty(codes.max() + 1, dtype=other.dtype)
    twin[codes] = other
    return bool((twin[codes] == other).all())


def _is_null(rows: Rows, field: str) -> bool:
    coded = rows.coded(field)
    return bool(coded.is_null[coded.codes[0]])


def _screen_field(
    pair: Rows, screen: Screen, field: str, keys: Integers, codes: Integers
) -> tuple[list[Candidate], int]:
    size = len(keys)
    if field != PERIOD and failures_lack(pair, field):
        codes = np.where(pair.failed & pair.coded(field).is_null[codes], size, codes)
    found = screen.by(codes, size + 1)
    share = summed(codes, pair.weight, size + 1) / pair.weight.sum()
    z = found.z[:size].copy()
    if field == PERIOD:
        z[keys < 0] = -np.inf  # Connections without a time.
    stands_out = np.flatnonzero(z > np.where(share[:size] >= _LARGE, _Z_IF_LARGE, _Z_IF_SMALL))
    chosen = stands_out[np.argsort(-z[stands_out], kind="stable")[:_MOST_A_FIELD]]
    inside = np.flatnonzero(np.isin(codes, chosen)) if len(chosen) else chosen
    candidates = [
        Candidate(
            field,
            int(keys[at]),
            inside[own],
            float(share[at]),
            float(z[at]),
            float(found.harm[at]),
            found.added[at],
            found.least_added[at],
        )
        for at, own in members(codes[inside])
    ]
    return candidates, int(np.count_nonzero(z > -np.inf))


def _values(rows: Rows, field: str) -> dict[str, Any]:
    """Those of the record's fields that a value stands for."""
    if field == PERIOD:
        return {}
    coded = rows.coded(field)
    example = int(coded.examples[coded.codes[0]])
    if field != PATH:
        return {field: rows.value(field, example)}
    ends = {name: rows.value(name, example) for name in ("client", "target")}
    return ends | {"ip_version": ip_version_of(rows)}


def _name(candidate: Candidate, values: dict[str, Any]) -> str:
    if candidate.field == PERIOD:
        return datetime.fromtimestamp(candidate.key / 1e6, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    return path_name(**values) if candidate.field == PATH else _spelled(values[candidate.field])


def _spelled(value: object) -> str:
    return "null" if value is None else str(value)


def _is_made_of_measured_paths(rows: Rows, field: str, whole: Part) -> bool:
    if field == PERIOD:
        return False
    is_among_few = max(whole.clients.values()) < MANY_CLIENTS
    if is_among_few and field in (PATH, "client", "target", "ip_version"):
        return True
    return bool(rows.column("is_probe").mean() > 0.5)
