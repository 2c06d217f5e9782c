"""A segment as tables and sentences for people. The text and HTML reports share them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pqmeter_analysis.decisions.ranking import severity
from pqmeter_analysis.model.report import (
    ClientPercentile,
    Comparison,
    Difference,
    Interval,
    Percentile,
    Report,
    Segment,
)
from pqmeter_analysis.model.terms import KEM_OPERATIONS
from pqmeter_analysis.wording.figures import counted, decimals_for, number, percent
from pqmeter_analysis.wording.names import full_path_name, hotspot_name, segment_name

METRICS = {
    "handshake": "Handshake time",
    "connect": "TCP connect time",
    "ttfb": "Time to first byte",
    "ttlb": "Time to last byte",
}

MOST_ROWS = 20

_STATUSES = {"too_few": "too few", "not_reached": "not reached"}
_MESSAGES = {
    "client_hello": "ClientHello",
    "server_hello": "ServerHello",
    "certificate": "Certificate",
    "certificate_verify": "CertificateVerify",
    "client_certificate": "client's Certificate",
    "handshake_sent": "all sent",
    "handshake_received": "all received",
}
_UNITS = {"clients": "client", "time_blocks": "time block", "connections": "connection"}


@dataclass(frozen=True)
class Table:
    """The first column names the row; the others hold figures."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""


def resampled(segment: Segment) -> str:
    return f"intervals resample {counted(segment.units, _UNITS[segment.resampling])}"


def tables(report: Report, segment: Segment) -> Iterator[Table]:
    # Where paths are listed they come first, since the pooled figures hide most of them.
    found = [*map(_paths, segment.comparisons), _percentiles(report, segment)]
    found += [*_differences(segment), _connections(segment), _bytes(segment), _kem(segment)]
    return filled(found)


def brief_tables(report: Report, segment: Segment) -> Iterator[Table]:
    """The arms as they were measured."""
    percentiles = Table(
        f"{METRICS[report.metric]} as measured, ms",
        ["arm", *(f"p{each.p:g}" for each in segment.arms[0].percentiles)],
        [[arm.arm, *map(_value, arm.percentiles)] for arm in segment.arms],
    )
    return filled([percentiles, _connections(segment)])


def by_segment(report: Report) -> Table:
    """For an arm that has nothing to be compared with."""
    whole, *parts = report.segments
    parts.sort(key=lambda each: -sum(arm.connections for arm in each.arms))
    more = len(parts) - MOST_ROWS
    return Table(
        f"{METRICS[report.metric]} in each segment, ms",
        ["segment", "arm", "connections", *(f"p{e.p:g}" for e in whole.arms[0].percentiles)],
        [
            [segment_name(part), arm.arm, f"{arm.connections:,}", *map(_value, arm.percentiles)]
            for part in parts[:MOST_ROWS]
            for arm in part.arms
        ],
        f"{more:,} smaller ones are in --format csv or json." if more > 0 else "",
    )


def _value(each: Percentile) -> str:
    if each.value is None:
        return _STATUSES[each.status]
    return number(each.value, decimals_for(each.value, each.bootstrap.low, each.bootstrap.high))


def filled(found: Sequence[Table]) -> Iterator[Table]:
    """Without their empty rows and columns."""
    for table in found:
        used = [at for at in range(len(table.header)) if any(row[at] for row in table.rows)]
        if len(used) > 1:
            rows = [[row[at] for at in used] for row in table.rows if any(row[1:])]
            yield Table(table.title, [table.header[at] for at in used], rows, table.note)


def findings(comparison: Comparison) -> Iterator[tuple[str, str]]:
    """What is known of a comparison beyond its table, each under a heading."""
    verdict, failures = comparison.verdict, comparison.failure_difference
    yield "Verdict", f"{verdict.decision.replace('_', ' ')}: {verdict.reason}."
    for hotspot in comparison.hotspots[:MOST_ROWS]:
        share = percent(hotspot.share, 2)
        yield "Hotspot", f"{hotspot_name(hotspot)} ({share} of connections): {hotspot.reason}."
    if rest := comparison.everyone_else:
        decision = rest.verdict.decision.replace("_", " ")
        share = f"{percent(rest.share, 2)} of connections"
        yield "The rest", f"everyone else ({share}) is {decision}: {rest.verdict.reason}."
    if failures.value is None:
        return
    points = [None if x is None else 100 * x for x in (failures.value, failures.low, failures.high)]
    yield (
        "Failures",
        f"{signed(points[0], 2)} percentage points "
        f"({number(points[1], 2)} to {number(points[2], 2)}).",
    )
    for each in comparison.crossovers:
        size = "" if each.size is None else f", by up to {number(each.size)} ms"
        yield (
            "Crossover",
            f"{each.faster_above} is the faster one above p{each.percentile:.1f} "
            f"({each.low:.1f} to {each.high:.1f}){size}.",
        )
    if not comparison.crossovers:
        hidden = comparison.hidden_reversal
        size = "any size" if hidden is None else f"up to {number(hidden)} ms"
        could_hide = f"the data could hide a reversal of {size}"
        yield (
            "Crossover",
            f"none found; {'none fits the intervals' if hidden == 0 else could_hide}.",
        )
    if len(comparison.paths) == 1 and (least := comparison.paths[0].minimum_difference) is not None:
        yield "Minimum", f"{signed(least)} ms between the fastest connection of each arm."
    elif clients := comparison.per_client:
        left_out = counted(clients.paths_left_out, "path")
        sure = [each for each in clients.percentiles if each.status == "ok"]
        shown = sure or clients.percentiles[:1]
        differences = ", ".join(f"p{each.p:g} {_estimate(each)}" for each in shown)
        yield (
            "Per client",
            f"no slower on {percent(clients.share_not_slower)} of {counted(clients.paths, 'path')} "
            f"({left_out} left out). Least times differ, in ms: {differences}.",
        )


def _percentiles(report: Report, segment: Segment) -> Table:
    def row(arm: str, each: Percentile) -> list[str]:
        decimals = decimals_for(each.value or 0, each.bootstrap.low, each.bootstrap.high)
        value = "" if each.value is None else number(each.value, decimals)
        intervals = [interval_words(i, decimals) for i in (each.bootstrap, each.maritz_jarrett)]
        return [
            arm,
            f"p{each.p:g}",
            value,
            *([_STATUSES[each.status], ""] if each.status != "ok" else intervals),
        ]

    return Table(
        f"{METRICS[report.metric]}, ms",
        ["arm", "", "value", "95% bootstrap", "95% Maritz-Jarrett"],
        [
            row("" if at else arm.arm, each)
            for arm in segment.arms
            for at, each in enumerate(arm.percentiles)
        ],
        "Maritz-Jarrett intervals assume independent connections.",
    )


def _differences(segment: Segment) -> Iterator[Table]:
    met_loss = any(arm.loss_rate for arm in segment.arms)
    for comparison in segment.comparisons:
        lossless = {each.p: each.value for each in comparison.without_loss if met_loss}
        matched = comparison.matched
        pooled = {each.p: each.value for each in matched.unmatched_differences} if matched else {}
        rows = []
        for each in comparison.differences:
            decimals = decimals_for(each.value or 0, each.low, each.high)
            rows.append(
                [
                    f"p{each.p:g}",
                    signed(each.value, decimals),
                    _STATUSES.get(each.status) or interval_words(each, decimals),
                    "" if each.percent is None else f"{each.percent:+.1f}%",
                    signed(pooled.get(each.p), decimals),
                    signed(lossless.get(each.p), decimals),
                ]
            )
        yield Table(
            f"{comparison.arm} minus {comparison.baseline}{', like for like' * bool(matched)}, ms",
            ["", "difference", "95% bootstrap", "relative", "unmatched", "without loss"],
            rows,
            "The last column is descriptive: it conditions on an outcome." if lossless else "",
        )


def _connections(segment: Segment) -> Table:
    def rate(value: float | None) -> str:
        return "" if value is None else percent(value)

    outcomes = sorted({outcome for arm in segment.arms for outcome in arm.failures_by_outcome})
    return Table(
        "Connections",
        [
            "arm",
            "count",
            "clients",
            "failed",
            *outcomes,
            "fell back",
            "retried",
            "resumed",
            "met loss",
            "round trips",
        ],
        [
            [
                arm.arm,
                f"{arm.connections:,}",
                f"{arm.clients:,}" if arm.clients else "",
                rate(arm.failure_rate),
                *(f"{arm.failures_by_outcome.get(outcome, 0):,}" for outcome in outcomes),
                *map(rate, (arm.fallback_rate, arm.hello_retry_rate, arm.resumption_rate)),
                rate(arm.loss_rate),
                "" if arm.round_trips is None else number(arm.round_trips, 2),
            ]
            for arm in segment.arms
        ],
    )


def _bytes(segment: Segment) -> Table:
    return Table(
        "Mean bytes of a full handshake",
        ["arm", *_MESSAGES.values()],
        [
            [arm.arm, *(number(arm.bytes[m], 0) if m in arm.bytes else "" for m in _MESSAGES)]
            for arm in segment.arms
        ],
    )


def _kem(segment: Segment) -> Table:
    return Table(
        "Median KEM time, µs",
        ["arm", *KEM_OPERATIONS, "code path"],
        [
            [
                arm.arm,
                *(number(1000 * arm.kem[op]) if op in arm.kem else "" for op in KEM_OPERATIONS),
                ", ".join(arm.kem_paths),
            ]
            for arm in segment.arms
        ],
    )


def _paths(comparison: Comparison) -> Table:
    paths = (
        sorted(comparison.paths, key=lambda path: severity(path.verdict), reverse=True)
        if comparison.paths[1:]
        else []
    )
    ps = [each.p for each in comparison.differences]
    shown = sorted({min(range(len(ps)), key=lambda at: abs(ps[at] - p)) for p in (50, 95)})
    return Table(
        f"{comparison.arm} minus {comparison.baseline} on each path, ms",
        ["path", *(f"p{ps[at]:g}" for at in shown), "minimum", "verdict"],
        [
            [
                full_path_name(path),
                *(_estimate(path.differences[at]) for at in shown),
                signed(path.minimum_difference),
                path.verdict.decision.replace("_", " "),
            ]
            for path in paths
        ],
    )


def _estimate(each: Difference | ClientPercentile) -> str:
    decimals = decimals_for(each.value or 0, each.low, each.high)
    interval = _STATUSES.get(each.status) or interval_words(each, decimals)
    return f"{signed(each.value, decimals)} ({interval})".strip()


def interval_words(interval: Interval, decimals: int) -> str:
    if interval.low is None and interval.high is None:
        return "unbounded"
    return f"{number(interval.low, decimals)} to {number(interval.high, decimals)}"


def signed(value: float | None, decimals: int | None = None) -> str:
    return "" if value is None else ("+" if value > 0 else "") + number(value, decimals)
