"""Makes the answer to `pqmeter adoption` from a store."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from pqmeter_analysis.model.adoption import (
    Adoption,
    AdoptionOptions,
    Counted,
    Holdout,
    SegmentShare,
)
from pqmeter_analysis.model.errors import ReportError
from pqmeter_analysis.model.options import ReportOptions
from pqmeter_analysis.model.periods import DAY_S, MONTH_S, PERIOD_NAMES
from pqmeter_analysis.summaries.adoption import (
    GroupCount,
    holdouts_of,
    kind_of,
    outweighing,
    segments_of,
    share_since,
)
from pqmeter_analysis.summaries.adoption_periods import Periods, periods_for
from pqmeter_analysis.wording.figures import counted, percent
from pqmeter_store.adoption import MOST_SEGMENTS, AdoptionCounts
from pqmeter_store.engine import Engine

# With fewer, a period's share is too uncertain to lead the answer.
_LEAST_LATEST_RECORDS = 30
# What a post-quantum connection did, and what records that cannot tell lack.
_WORDS: dict[Counted, tuple[str, str]] = {
    "groups": ("had a post-quantum key exchange", "which group their connections negotiated"),
    "signatures": (
        "had a post-quantum signature from the server",
        "how the server signed. TLS 1.3 hides that from the tap; try --of offered-signatures",
    ),
    "offered-signatures": (
        "offered a post-quantum signature",
        "which signatures their clients offered. pqmeter-tap and pqmeter-server record that",
    ),
}


def _unknown(whole: SegmentShare) -> int:
    return sum(each.connections for each in whole.groups if each.kind == "unknown")


def _period_words(start_s: int, length_s: int) -> str:
    start = datetime.fromtimestamp(start_s, UTC)
    if length_s >= MONTH_S:
        return f"in {start:%B %Y}" if length_s == MONTH_S else f"in {start:%Y}"
    if length_s >= DAY_S:
        return f"{'on' if length_s == DAY_S else 'in the week from'} {start:%Y-%m-%d}"
    length = PERIOD_NAMES[length_s]
    return f"in the {length} from {start:%Y-%m-%d %H:%M} UTC"


def _answer(name: str, whole: SegmentShare, of: Counted, latest: str | None) -> str:
    did, lacking = _WORDS[of]
    if not whole.connections:
        return f"In {name}, no handshake was completed."
    if whole.post_quantum_share is None:
        return f"The records of {name} do not say {lacking}."
    known = counted(whole.connections - _unknown(whole), "connection")
    overall = f"{percent(whole.post_quantum_share)} of {known}"
    if latest is None or whole.latest is None:
        return f"In {name}, {overall} {'were post-quantum' if of == 'groups' else did}."
    return (
        f"In {name}, {percent(whole.latest)} of connections {did} {latest}, the last full period. "
        f"Over the whole time, {overall} did."
    )


def _warnings(whole: SegmentShare, side: Mapping[str, Any], of: Counted) -> Iterator[str]:
    if whole.failures:
        yield f"Not counted: {counted(whole.failures, 'failed handshake')}."
    if (unknown := _unknown(whole)) and whole.post_quantum_share is not None:
        what = "group" if of == "groups" else "signature"
        yield f"Left out of the share: {counted(unknown, 'connection')} of an unknown {what}."
    if side["by_arm"] and of == "groups" and whole.post_quantum_share is not None:
        yield "Some records name no negotiated group, so their arm's name was taken for it."
    if side["sampled"] > 0:
        yield f"The counts are estimates, from a sample of {counted(side['records'], 'record')}."
    if 0 < side["untimed"] < side["records"]:
        yield f"In no period, for having no time: {counted(side['untimed'], 'record')}."


def _holdouts(
    counts: AdoptionCounts,
    by_group: Sequence[GroupCount],
    whole: SegmentShare,
    periods: Periods,
    *,
    of: Counted,
    recent_s: int | None,
) -> tuple[Holdout, ...]:
    kinds = {count.group: kind_of(count.group, of) for count in by_group}
    shares = {
        start: share_since([each for each in by_group if each.period_start == start], of, None)
        for start in {each.period_start for each in by_group}
    }
    values = counts.by_value(
        periods,
        classical=[group for group, kind in kinds.items() if kind == "classical"],
        post_quantum=[group for group, kind in kinds.items() if kind == "post_quantum"],
        shares=shares,
        recent_s=recent_s,
    )
    return holdouts_of(values, whole, recent_share=share_since(by_group, of, recent_s))


def make_adoption(engine: Engine, experiment: str, options: AdoptionOptions) -> Adoption:
    asked = ReportOptions.of(**options.model_dump(include={"by", "where", "since", "until"}))
    now, of = datetime.now(UTC), options.of
    if asked.since and not asked.until and asked.since < now:
        asked = asked.model_copy(update={"until": now})
    counts = AdoptionCounts(engine, experiment, asked, of)
    sides = [each for each in counts.sides().to_dicts() if options.side in (None, each["name"])]
    if not sides:
        raise ReportError(
            f"no record of {experiment} is left; loosen --where, --side, --since or --until"
        )
    # Both sides may have recorded one connection, so only one counts: the client's, if it is there.
    side = sides[0]
    counts.keep_side(side["name"])
    heavy = outweighing(counts.records_by_rate()) if side["sampled"] else {}
    counts.keep_rates_above(max(heavy, default=0.0))
    side["sampled"] -= sum(heavy.values())
    periods = periods_for(counts.days(), now_s=now.timestamp())

    by_group = counts.by_group((), periods)
    starts = (each.period_start for each in by_group if each.completed)
    latest_s = max((s for s in starts if s is not None and s < periods.full_until_s), default=None)
    [whole] = segments_of((), by_group, of=of, latest_s=latest_s)
    by_segment = counts.by_group(asked.by, periods) if asked.by else []
    parts = segments_of(asked.by, by_segment, of=of, latest_s=latest_s)
    in_latest = sum(each.records for each in by_group if each.period_start == latest_s)
    lead_s = latest_s if in_latest >= _LEAST_LATEST_RECORDS and periods.length_s > 60 else None

    warnings = list(_warnings(whole, side, of))
    if heavy:
        warnings.append(
            f"Set aside: {counted(sum(heavy.values()), 'record')} with a sample_rate of "
            f"{max(heavy):g}{' or less' * (len(heavy) > 1)}, which would outweigh all the rest."
        )
    if periods.strays:
        warnings.append(
            f"In no period, for a time far from all the others: {counted(periods.strays, 'record')}"
            ". Check the clocks of the machines that record."
        )
    if len(sides) > 1:
        warnings.append("These are the clients' records. For the servers', add --side server.")
    if len(parts) > MOST_SEGMENTS:
        warnings.append(f"Only the {MOST_SEGMENTS} largest segments are listed.")
    name = f"{experiment} (simulated)" if side["simulated"] else experiment
    latest = None if lead_s is None else _period_words(lead_s, periods.length_s)
    return Adoption(
        experiment=experiment,
        of=of,
        side=side["name"],
        simulated=side["simulated"] > 0,
        period_seconds=periods.length_s,
        answer=_answer(name, whole, of, latest),
        segments=(whole, *parts[:MOST_SEGMENTS]),
        still_classical=_holdouts(counts, by_group, whole, periods, of=of, recent_s=lead_s),
        warnings=tuple(warnings),
    )
