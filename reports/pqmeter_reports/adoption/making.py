"""Makes the answer to `pqmeter adoption` from a store."""

from collections.abc import Iterator, Mapping
from typing import Any

from pqmeter_analysis.model.adoption import Adoption, AdoptionOptions, SegmentShare
from pqmeter_analysis.model.errors import ReportError
from pqmeter_analysis.model.options import ReportOptions
from pqmeter_analysis.summaries.adoption import holdouts_of, kind_of, period_for, segments_of
from pqmeter_analysis.wording.figures import counted, percent
from pqmeter_store.adoption import MOST_SEGMENTS, AdoptionCounts
from pqmeter_store.engine import Engine


def _unknown(whole: SegmentShare) -> int:
    return sum(each.connections for each in whole.groups if each.kind == "unknown")


def _answer(experiment: str, whole: SegmentShare, *, simulated: bool) -> str:
    name = f"{experiment} (simulated)" if simulated else experiment
    if not whole.connections:
        return f"In {name}, no handshake was completed."
    if whole.post_quantum_share is None:
        return f"The records of {name} do not say which group their connections negotiated."
    known = counted(whole.connections - _unknown(whole), "connection")
    return f"In {name}, {percent(whole.post_quantum_share)} of {known} were post-quantum."


def _warnings(whole: SegmentShare, side: Mapping[str, Any]) -> Iterator[str]:
    if whole.failures:
        yield f"Not counted: {counted(whole.failures, 'failed handshake')}."
    if (unknown := _unknown(whole)) and whole.post_quantum_share is not None:
        yield f"Left out of the share: {counted(unknown, 'connection')} of an unknown group."
    if side["by_arm"] and whole.post_quantum_share is not None:
        yield "Some records name no negotiated group, so their arm's name was taken for it."
    if side["sampled"]:
        yield f"The counts are estimates, from a sample of {counted(side['records'], 'record')}."
    if 0 < side["untimed"] < side["records"]:
        yield f"In no period, for having no time: {counted(side['untimed'], 'record')}."


def make_adoption(engine: Engine, experiment: str, options: AdoptionOptions) -> Adoption:
    asked = ReportOptions.of(**options.model_dump(include={"by", "where", "since", "until"}))
    counts = AdoptionCounts(engine, experiment, asked)
    sides = [each for each in counts.sides().to_dicts() if options.side in (None, each["name"])]
    if not sides:
        raise ReportError(
            f"no record of {experiment} is left; loosen --where, --side, --since or --until"
        )
    # Both sides may have recorded one connection, so only one counts: the client's, if it is there.
    side = sides[0]
    counts.keep_side(side["name"])
    period_s = period_for(side["span_s"])
    by_group = counts.by_group((), period_s=period_s)
    [whole] = segments_of((), by_group)
    parts = segments_of(asked.by, counts.by_group(asked.by, period_s=period_s)) if asked.by else []
    kinds = {count.group: kind_of(count.group) for count in by_group}
    values = counts.by_value(
        classical=[group for group, kind in kinds.items() if kind == "classical"],
        post_quantum=[group for group, kind in kinds.items() if kind == "post_quantum"],
    )
    warnings = list(_warnings(whole, side))
    if len(sides) > 1:
        warnings.append("These are the clients' records. For the servers', add --side server.")
    if len(parts) > MOST_SEGMENTS:
        warnings.append(f"Only the {MOST_SEGMENTS} largest segments are listed.")
    return Adoption(
        experiment=experiment,
        side=side["name"],
        simulated=side["simulated"] > 0,
        period_seconds=period_s,
        answer=_answer(experiment, whole, simulated=side["simulated"] > 0),
        segments=(whole, *parts[:MOST_SEGMENTS]),
        still_classical=holdouts_of(values, whole),
        warnings=tuple(warnings),
    )
