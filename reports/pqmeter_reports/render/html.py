"""The report as one HTML file that needs no network and no script."""

import threading
from collections.abc import Iterator
from itertools import zip_longest

from pqmeter_analysis.decisions.ranking import worst_first
from pqmeter_analysis.model.report import Report, Segment
from pqmeter_analysis.wording.figures import percent
from pqmeter_analysis.wording.names import filter_words, segment_name, span_words
from pqmeter_analysis.wording.opening import worst_arm_first
from pqmeter_reports.gate import Gate
from pqmeter_reports.render.charts import Chart, charts, path_charts, size_charts
from pqmeter_reports.render.colours import Colours, arm_colours
from pqmeter_reports.render.layout import (
    Table,
    by_segment,
    filled,
    findings,
    resampled,
    signed,
    tables,
)
from pqmeter_reports.render.overview import in_words, overview
from pqmeter_reports.render.setting import measured
from pqmeter_reports.render.site import Site
from pqmeter_reports.render.templating import TEMPLATES

# A chart takes a tenth of a second, so of many segments only the worst get a section.
_MOST_SECTIONS = 12
_MATPLOTLIB = threading.Lock()  # It is not safe for threads.


def render_html(report: Report, site: Site | None = None) -> str:
    """With a `site`, it has the links and the form of a page that is served."""
    whole, *parts = report.segments
    sections = [whole, *(parts if len(parts) <= _MOST_SECTIONS else worst_first(parts))]
    sections = sections[: _MOST_SECTIONS + 1]
    colours = arm_colours([arm.arm for arm in whole.arms], report.baseline)
    decisions = [each.verdict.decision for each in worst_arm_first(whole)]
    answer = report.answer[bool(report.extra_chain) :]
    alone = [by_segment(report)] if parts and not whole.comparisons else []
    with _MATPLOTLIB:
        drawn = [list(_charts(each, colours, is_whole=each is whole)) for each in sections]
        by_size = list(size_charts(report.extra_chain)) if report.extra_chain else []
    return TEMPLATES.get_template("report.html").render(
        report=report,
        site=site,
        paragraphs=list(zip_longest(answer, decisions[: len(answer)], fillvalue="")),
        overviews=list(overview(report)),
        costs=list(filled([*alone, _other_costs(whole, report.baseline)])),
        measured=list(measured(report)),
        sections=sections,
        colours=colours,
        charts=drawn,
        by_size=by_size,
        tables=tables,
        findings=findings,
        resampled=resampled,
        segment_name=segment_name,
        in_words=in_words,
        filters=filter_words(report.method.filters),
        window=span_words(report.method.since, report.method.until),
        decision=Gate.of(report).decision if decisions else "",
    )


def _charts(segment: Segment, colours: Colours, *, is_whole: bool) -> Iterator[Chart]:
    if is_whole:
        yield from (each for own in segment.comparisons[:3] for each in path_charts(own))
    yield from charts(segment, colours, brief=not is_whole)


def _other_costs(whole: Segment, baseline: str) -> Table:
    def more(arm_bytes: dict[str, float], way: str) -> str:
        ours, theirs = arm_bytes.get(way), whole.arms[0].bytes.get(way)
        is_known = ours is not None and theirs is not None and arm_bytes is not whole.arms[0].bytes
        return signed((ours or 0) - (theirs or 0), 0) if is_known else ""

    return Table(
        "Failures and extra bytes" if any(arm.bytes for arm in whole.arms) else "Failures",
        ["arm", "connections", "failed", "bytes sent", "bytes received"],
        [
            [
                f"{arm.arm} (the baseline)" if arm.arm == baseline else arm.arm,
                f"{arm.connections:,}",
                "" if arm.failure_rate is None else percent(arm.failure_rate, 2),
                more(arm.bytes, "handshake_sent"),
                more(arm.bytes, "handshake_received"),
            ]
            for arm in whole.arms
        ],
    )
