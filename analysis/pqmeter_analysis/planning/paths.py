"""Plans the comparisons within paths. A path is one client, one target and one IP version.

A pooled percentile belongs to just one of a few paths, and hides what happens on the rest.
"""

from dataclasses import dataclass

import numpy as np

from pqmeter_analysis.model.terms import PATH
from pqmeter_analysis.planning.design import failures_lack
from pqmeter_analysis.planning.parts import plan_part
from pqmeter_analysis.planning.study import Study
from pqmeter_analysis.statistics.arrays import summed
from pqmeter_analysis.summaries.plan import Part, PathPlan, Selector
from pqmeter_analysis.summaries.rows import Rows
from pqmeter_analysis.summaries.strata import ENOUGH_A_STRATUM
from pqmeter_analysis.summaries.summing import selected

LARGE_PATH = 0.02
"""A path that holds more of the connections must itself be within budget, for the whole to be."""


@dataclass(frozen=True)
class Paths:
    """`thin_share` is of the connections, those on paths with too few in either arm."""

    paths: tuple[PathPlan, ...]
    listed: bool
    count: int
    thin_share: float


def plan_paths(pair: Rows, arm: int, whole: Part, study: Study, *, room: int) -> Paths:
    """All paths where clients are few and there is `room`, and else the large ones."""
    coded, in_arm = pair.coded(PATH), pair.arm == arm
    gathers_failures = coded.is_null & failures_lack(pair, PATH)
    counted = ~(pair.failed & gathers_failures[coded.codes])
    size = len(coded.keys)
    ours, theirs = (summed(coded.codes, own & counted, size) for own in (in_arm, ~in_arm))
    weight = summed(coded.codes, pair.weight * counted, size)
    share, count = weight / weight.sum(), int(np.count_nonzero(weight))
    listed = whole.units.kind != "clients" and count <= max(room, 1)
    chosen = np.flatnonzero((ours > 0) & (theirs > 0) & (listed | (share > LARGE_PATH)))
    codes = {
        Selector(PATH, int(coded.keys[at]), with_failures=not gathers_failures[at]): at
        for at in chosen
    }
    matching = whole.likeness[arm].matching
    inherited = matching.successes.fields if matching else ()
    paths = []
    for selector, rows in selected(pair, set(codes)):
        example, own = int(coded.examples[codes[selector]]), rows.by_arm[arm].successes
        fell_back = own.column("fell_back") if pair.has("fell_back") else False
        paths.append(
            PathPlan(
                key=selector.key,
                part=whole if count == 1 else plan_part(rows, study, selector, inherited=inherited),
                client=pair.value("client", example),
                target=pair.value("target", example),
                ip_version=ip_version_of(rows),
                share=float(share[codes[selector]]),
                fallback_rate=float((own.weight * fell_back).sum() / max(own.weight.sum(), 1)),
            )
        )
    paths.sort(key=lambda each: (each.client or "", each.target or "", each.ip_version or 0))
    thin = float(share[np.minimum(ours, theirs) < ENOUGH_A_STRATUM].sum())
    return Paths(tuple(paths), listed, count, thin)


def ip_version_of(path: Rows) -> int | None:
    """Failed lookups count on their usual path, and have no version of their own."""
    if not path.has("ip_version"):
        return None
    coded = path.coded("ip_version")
    version: int | None = path.value("ip_version", int(coded.examples[coded.codes[0]]))
    return version
