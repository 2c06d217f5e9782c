"""A part's report in brief: a line for each condition and arm, where the whole has a page."""

from collections.abc import Iterator, Sequence

from pqmeter_analysis.model.report import Arm, Comparison, Difference, Report, Segment
from pqmeter_analysis.wording.figures import decimals_for, number, percent
from pqmeter_lab.load_summary import Loads, load_text
from pqmeter_lab.scenario import Part
from pqmeter_reports.render.layout import METRICS, findings, tables
from pqmeter_reports.render.terminal import printable
from pqmeter_reports.render.text import aligned, wrapped

_TIME_ONLY = "time within"


def summarise(part: Part, report: Report, loads: Loads, *, at: int | None = None) -> str:
    """`at` is the handshakes a second for which a load test gives the cores."""
    title = ": ".join(filter(None, [part.name or report.experiment, part.description]))
    paragraphs = [wrapped(" ".join(title.split()), "== ")]
    if part.clients[0].traffic.concurrency:
        return "\n\n".join([*paragraphs, load_text(part, loads, at)]) + "\n"
    # Everything together means something for a population of clients, but not for a sweep.
    is_population = set(part.swept) <= {"link"}
    segments = _in_scenario_order(part, report.segments[1:])
    if is_population or not segments:
        segments.insert(0, report.segments[0])
    if is_population and len(part.clients) > 1:
        paragraphs.append(wrapped(" ".join(report.answer)))
    paragraphs.append(_time_table(report, segments))
    if is_population and len(part.clients) > len(segments):
        paragraphs += [_population_findings(segment) for segment in segments if segment.comparisons]
    for table in tables(report, report.segments[0]):
        if "ClientHello" in table.header and not _sweeps_chains(part):
            paragraphs.append("\n  ".join([table.title, *aligned(table.header, table.rows)]))
    if report.warnings:
        paragraphs.append("\n".join(["Warnings", *(wrapped(w, "  - ") for w in report.warnings)]))
    return "\n\n".join(paragraphs) + "\n"


def _sweeps_chains(part: Part) -> bool:
    arms = {arm for client in part.clients for arm in client.arms}
    return len(arms) > len({arm.name for arm in arms})


def _in_scenario_order(part: Part, segments: Sequence[Segment]) -> list[Segment]:
    def place(segment: Segment) -> int:
        wanted = {
            name.removeprefix("labels."): value
            for name, value in segment.segment.items()
            if name.removeprefix("labels.") in part.swept and value is not None
        }
        matches = (at for at, c in enumerate(part.clients) if wanted.items() <= c.labels.items())
        return next(matches, 0)

    return sorted(segments, key=place)


def _time_table(report: Report, segments: Sequence[Segment]) -> str:
    fields = list(segments[-1].segment)
    ps = [each.p for each in report.segments[0].arms[0].percentiles]
    middle = min(ps, key=lambda p: abs(p - 50))
    shown = sorted({middle, min(ps, key=lambda p: abs(p - 95))})
    header = [*(field.removeprefix("labels.") for field in fields), "arm"]
    for p in shown:
        header += [f"p{p:g}", "added (95% interval)", *["%"] * (p == middle)]
    rows = []
    for segment in segments:
        place = [str(segment.segment.get(field, "all")) for field in fields]
        comparisons = {each.arm: each for each in segment.comparisons}
        for arm in sorted(segment.arms, key=lambda arm: arm.arm != report.baseline):
            cells = _cells(arm, comparisons.get(arm.arm), shown, middle)
            rows.append([*place, arm.arm, *cells])
            place = [""] * len(fields)
    lines = aligned([*header, "failed", "verdict"], rows, left=len(fields) + 1)
    title = f"{METRICS[report.metric]} on the {report.side}, ms, against {report.baseline}"
    note = f"The budget is {report.method.budget}."
    if any(c.verdict.decision == "undecided" for s in segments for c in s.comparisons):
        note += " --full says what would decide a verdict."
    if any(row[-1] == _TIME_ONLY for row in rows):
        note += f'\n  "{_TIME_ONLY}": the time is within budget, but the failure rate is undecided.'
    return "\n  ".join([printable(title), *lines, note])


def _cells(
    arm: Arm, comparison: Comparison | None, shown: Sequence[float], middle: float
) -> Iterator[str]:
    for p in shown:
        value = next(each.value for each in arm.percentiles if each.p == p)
        added = next((d for d in (comparison.differences if comparison else ()) if d.p == p), None)
        yield "not reached" if value is None else number(value)
        yield _added(added) if added else ""
        if p == middle:
            yield f"{added.percent:+.1f}" if added and added.percent is not None else ""
    yield percent(arm.failure_rate or 0)
    if comparison is None:
        yield ""
    elif comparison.verdict.decision == "undecided" and comparison.verdict.time == "within_budget":
        yield _TIME_ONLY
    else:
        yield comparison.verdict.decision.replace("_", " ")


def _added(difference: Difference) -> str:
    if difference.value is None:
        return ""
    decimals = decimals_for(difference.value, difference.low, difference.high)
    interval = f"{number(difference.low, decimals)} to {number(difference.high, decimals)}"
    sign = "+" if difference.value > 0 else ""
    spread = "too few" if difference.status == "too_few" else interval
    return f"{sign}{number(difference.value, decimals)} ({spread})"


def _population_findings(segment: Segment) -> str:
    place = ", ".join(map(str, segment.segment.values())) or "all clients"
    lines = []
    for comparison in segment.comparisons:
        lines.append(printable(f"{comparison.arm} against {comparison.baseline}, {place}"))
        lines += [
            wrapped(text, f"  {name + ':':<12}")
            for name, text in findings(comparison)
            if name not in ("Verdict", "Failures")
        ]
    return "\n".join(lines)
