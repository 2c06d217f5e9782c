"""The report for a terminal: the answer, then the tables, then the warnings."""

import textwrap
from collections.abc import Iterator, Sequence

from rich.cells import cell_len

from pqmeter_analysis.decisions.ranking import worst_first
from pqmeter_analysis.model.report import Report, Segment
from pqmeter_analysis.wording.names import segment_name
from pqmeter_reports.render.layout import (
    MOST_ROWS,
    Table,
    findings,
    resampled,
    tables,
)
from pqmeter_reports.render.overview import summary_tables
from pqmeter_reports.render.setting import measured_in_brief
from pqmeter_reports.render.terminal import printable

_WIDTH = 100


def render_text(report: Report, *, detail: bool = False) -> str:
    whole, *parts = report.segments
    blocks = [*map(wrapped, report.answer), wrapped(measured_in_brief(report))]
    if detail:
        for segment in (whole, *(worst_first(parts) if len(parts) > MOST_ROWS else parts)):
            blocks += _segment(report, segment)
    else:
        blocks += map(_table, summary_tables(report))
    if report.warnings:
        warnings = (wrapped(warning, "  - ") for warning in report.warnings)
        blocks.append("\n".join(["Warnings", *warnings]))
    if not detail:
        blocks.append("--detail shows every table, with intervals, crossovers and bytes.")
    return "\n\n".join(blocks) + "\n"


def aligned(header: Sequence[str], rows: Sequence[Sequence[str]], *, left: int = 1) -> list[str]:
    """Lines of a table whose first `left` columns are set left, and the others right."""
    cells = [[printable(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]

    def padded(at: int, cell: str) -> str:
        space = " " * (widths[at] - cell_len(cell))
        return cell + space if at < left else space + cell

    return ["  ".join(padded(*each) for each in enumerate(row)).rstrip() for row in cells]


def _table(table: Table) -> str:
    lines = [*aligned(table.header, table.rows), *([table.note] if table.note else [])]
    return "\n  ".join([printable(table.title), *lines])


def _segment(report: Report, segment: Segment) -> Iterator[str]:
    name = f"{report.experiment}{' (simulated)' if report.simulated else ''}"
    yield printable(f"== {name}, {report.side} side, {segment_name(segment)}; {resampled(segment)}")
    yield from map(_table, tables(report, segment))
    for comparison in segment.comparisons:
        lines = [wrapped(text, f"  {name + ':':<12}") for name, text in findings(comparison)]
        yield "\n".join([printable(f"{comparison.arm} against {comparison.baseline}"), *lines])


def wrapped(text: str, lead: str = "") -> str:
    """A paragraph that starts with `lead`, and is indented as far."""
    return textwrap.fill(
        printable(text),
        _WIDTH,
        initial_indent=lead,
        subsequent_indent=" " * len(lead),
        break_on_hyphens=False,
        break_long_words=False,
    )
