"""The report as Markdown, for a pull request or a CI job's summary."""

import re
from collections.abc import Iterable, Sequence

from pqmeter_analysis.model.report import Report
from pqmeter_reports.gate import Gate
from pqmeter_reports.render.layout import Table
from pqmeter_reports.render.overview import summary_tables
from pqmeter_reports.render.setting import measured_in_brief
from pqmeter_reports.render.terminal import printable

# Markup anywhere, what GitHub would turn into a link or an emoji, and what would begin a list.
_MARKUP = re.compile(r"[\\`*_\[\]<>&|~#$@]|:(?=[/A-Za-z])|(?<=www)\.|^[-+](?![\d])")


def escaped(text: str) -> str:
    r"""Text that shows as it is written.

    >>> print(escaped("- a|b <i> [c](http://d)"))
    \- a\|b \<i\> \[c\](http\://d)
    """
    text = _MARKUP.sub(r"\\\g<0>", printable(text).strip())
    return re.sub(r"^(\d+)([.)])(?= |$)", r"\1\\\2", text)


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[str]], *, left: int = 1) -> str:
    """The first `left` columns are set left, and the others right."""
    first, *others = ([escaped(cell) for cell in row] for row in (header, *rows))
    rule = ["---" if at < left else "---:" for at in range(len(header))]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (first, rule, *others))


def render_markdown(report: Report) -> str:
    decision = Gate.of(report).decision.replace("_", " ")
    blocks = [f"## {escaped(report.experiment)}{' (simulated)' * report.simulated}: {decision}"]
    blocks += map(escaped, (*report.answer, measured_in_brief(report)))
    blocks += map(_table, summary_tables(report))
    if report.warnings:
        blocks += ["**Keep in mind**", "\n".join(f"- {escaped(each)}" for each in report.warnings)]
    return "\n\n".join(blocks) + "\n"


def _table(table: Table) -> str:
    parts = [f"**{escaped(table.title)}**", markdown_table(table.header, table.rows)]
    return "\n\n".join([*parts, *([escaped(table.note)] if table.note else [])])
