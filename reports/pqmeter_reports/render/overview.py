"""Who pays how much, beside the budget: a line for the whole, each path, hotspot and segment."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pqmeter_analysis.decisions.ranking import severity
from pqmeter_analysis.model.report import Check, Comparison, Decision, Hotspot, Report, Segment
from pqmeter_analysis.wording.costs import deciding
from pqmeter_analysis.wording.figures import decimals_for, percent, rounded
from pqmeter_analysis.wording.names import hotspot_name, segment_name, short_path_names, spelled
from pqmeter_analysis.wording.opening import scope_of, worst_arm_first
from pqmeter_reports.render.layout import (
    MOST_ROWS,
    Table,
    brief_tables,
    by_segment,
    filled,
    interval_words,
    signed,
)

_IN_ORDER_OF_VALUE = 12
_MOST_BUDGETS = 10  # The scale ends here, so that a line far beyond does not squash the rest.


@dataclass(frozen=True)
class Line:
    """`decision` is None for a whole that is over only in some part."""

    name: str
    decision: Decision | None
    checks: Sequence[Check]
    hotspot: Hotspot | None = None
    segment: Segment | None = None

    @property
    def shown(self) -> Check | None:
        """The one term to draw: that which decided, or else the first."""
        sized = [each for each in self.checks if each.value is not None and each.allowed]
        times = [each for each in sized if each.p or each.decision == "over_budget"]
        if self.decision == "undecided" and (
            doubts := [c for c in sized if c.decision == "undecided"]
        ):
            return deciding(doubts)
        return deciding(times) if times else None


@dataclass(frozen=True)
class Overview:
    comparison: Comparison
    lines: Sequence[Line]
    left_out: int

    def place(self, check: Check, value: float | None, *, unbounded: float = 0) -> float:
        """Where a figure lies on the chart, in percent of its width."""
        least, most = self._ends
        spent = unbounded if value is None else value / (check.allowed or 1)
        return round(100 * (min(max(spent, least), most) - least) / (most - least), 1)

    @property
    def marks(self) -> tuple[float, float]:
        """Where no cost and the whole budget lie."""
        least, most = self._ends
        return round(-100 * least / (most - least), 1), round(100 * (1 - least) / (most - least), 1)

    @property
    def _ends(self) -> tuple[float, float]:
        checks = [line.shown for line in self.lines if line.shown]
        spent = [x / (c.allowed or 1) for c in checks for x in (c.low, c.value, c.high) if x]
        return max(min([-0.1, *spent]), -1), min(max([1.2, *spent]) * 1.05, _MOST_BUDGETS)


def overview(report: Report) -> Iterator[Overview]:
    for comparison in worst_arm_first(report.segments[0]):
        verdict = comparison.verdict
        is_of_a_part = verdict.code in ("hotspots", "path_over_budget", "path_undecided")
        name = "all of these connections" if scope_of(report.method) else "all connections"
        whole = Line(name, None if is_of_a_part else verdict.decision, verdict.checks)
        paths, hotspots = _paths(comparison), _hotspots(comparison)
        named = {", ".join(line.hotspot.where) for line in hotspots[:MOST_ROWS] if line.hotspot}
        segments = [
            line
            for line in _segments(report, comparison.arm)
            if line.name not in named or line.decision != "over_budget"
        ]
        groups = [paths, hotspots, _everyone_else(comparison) if hotspots else [], segments]
        # A pooled figure of a few paths belongs to just one of them.
        lines = [] if 1 < len(paths) <= _IN_ORDER_OF_VALUE and not report.extra_chain else [whole]
        lines += [line for each in groups for line in each[:MOST_ROWS]]
        if any(line.checks for line in lines):
            yield Overview(comparison, lines, sum(len(each[MOST_ROWS:]) for each in groups))


def _paths(comparison: Comparison) -> list[Line]:
    if len(comparison.paths) < 2:
        return []
    named = zip(short_path_names(comparison.paths), comparison.paths, strict=True)
    ordered = sorted(named, key=lambda each: severity(each[1].verdict), reverse=True)
    return [Line(name, path.verdict.decision, path.verdict.checks) for name, path in ordered]


def _hotspots(comparison: Comparison) -> list[Line]:
    """Without those that have a line already, as a path."""
    paths = [
        {f"{name}={spelled(getattr(path, name))}" for name in ("client", "target", "ip_version")}
        | {f"vantage={path.client}"}  # A probe is its own client.
        for path in comparison.paths
    ]

    def line(own: Hotspot) -> Line:
        name = own.where[0] if len(own.where) == 1 else hotspot_name(own)
        return Line(f"{name} ({percent(own.share, 2)})", "over_budget", own.checks, own)

    return [
        line(each)
        for each in comparison.hotspots
        if not each.where or sum(set(each.where) <= path for path in paths) != 1
    ]


def _everyone_else(comparison: Comparison) -> list[Line]:
    if not (rest := comparison.everyone_else):
        return []
    name = f"everyone else ({percent(rest.share, 2)})"
    return [Line(name, rest.verdict.decision, rest.verdict.checks)]


def _segments(report: Report, arm: str) -> list[Line]:
    own = [(s, c.verdict) for s in report.segments[1:] for c in s.comparisons if c.arm == arm]
    if len(own) > _IN_ORDER_OF_VALUE:
        own.sort(key=lambda each: severity(each[1]), reverse=True)
    return [Line(segment_name(s), v.decision, v.checks, segment=s) for s, v in own]


def summary_tables(report: Report) -> Iterator[Table]:
    """Who pays, and then the arms as they were measured."""
    yield from filled([_as_table(each) for each in overview(report)])
    yield from brief_tables(report, report.segments[0])
    if report.segments[1:] and not report.segments[0].comparisons:
        yield from filled([by_segment(report)])


def _as_table(found: Overview) -> Table:
    ps = list(dict.fromkeys(check.p for line in found.lines for check in line.checks if check.p))
    met_failures = any(
        check.p is None and (check.value or check.baseline)
        for line in found.lines
        for check in line.checks
    )

    def cells(line: Line) -> Iterator[str]:
        by_term = {each.p: each for each in line.checks}
        for p in ps:
            check = by_term.get(p)
            yield _with_interval(check, 1) if check else ""
            yield "" if check is None or check.allowed is None else rounded(check.allowed)
        yield _with_interval(by_term[None], 100) if met_failures and None in by_term else ""

    comparison = found.comparison
    like = ", like for like" if comparison.matched else ""
    return Table(
        f"What {comparison.arm} adds to {comparison.baseline}{like}, in ms, with 95% intervals",
        ["", *(h for p in ps for h in (f"at p{p:g}", "allowed")), "failures, points", "verdict"],
        [
            [line.name, *cells(line), (line.decision or "").replace("_", " ")]
            for line in found.lines
        ],
        f"{found.left_out:,} more, none worse, are in --format csv or json."
        if found.left_out
        else "",
    )


def _with_interval(check: Check, scale: float) -> str:
    if check.value is None:
        return "among failures"
    value, low, high = (x if x is None else scale * x for x in (check.value, check.low, check.high))
    decimals = min(decimals_for(value or 0, low, high), decimals_for(scale * (check.allowed or 1)))
    scaled = check.model_copy(update={"low": low, "high": high})
    interval = "too few" if low is None and high is None else interval_words(scaled, decimals)
    return f"{signed(value, decimals)} ({interval})"


def in_words(check: Check) -> str:
    """For beside a line's mark."""
    if check.p is None and check.decision == "undecided":
        return f"may fail up to {rounded(1000 * (check.high or 1))} more in 1,000"
    if check.p is None:
        return f"fails {percent(max((check.baseline or 0) + (check.value or 0), 0), 2)} of the time"
    whose = "typically" if check.p == 50 else f"for the slowest {100 - check.p:g}%"
    value = check.value or 0
    added = rounded(abs(value), apart_from=check.allowed)
    return f"{'−' if value < 0 else '+'}{added} ms {whose}; {rounded(check.allowed or 0)} allowed"
