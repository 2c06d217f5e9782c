"""A scan as Markdown, for a pipeline's summary."""

from collections.abc import Sequence

from pqmeter_reports.render.markdown import escaped, markdown_table
from pqmeter_scan.advice import opening, sections
from pqmeter_scan.findings import Scan
from pqmeter_scan.formats.layout import HEADER, cells, changes, remarks


def render(scan: Scan) -> str:
    parts = sections(scan)
    count, *lines = map(escaped, [*opening(scan), *scan.warnings])
    blocks = [f"**{count}**", *lines]
    if to_do := [part for part in parts if part.fault.advice]:
        rows = [[f"{len(part.findings):,}", part.title, part.fault.advice] for part in to_do]
        blocks.append(_table(["endpoints", "fault", "what to do"], rows))
    for heading, targets in changes(scan).items():
        rows = [[target, "; ".join(own)] for target, own in targets.items()]
        blocks += [f"### {heading}", _table(["target", "change"], rows)]
    for part in parts:
        rows = [[*cells(*pair), " ".join(remarks(pair[1]))] for pair in part.findings]
        blocks += [f"### {escaped(part.title)}", _table([*HEADER, "notes"], rows)]
    return "\n\n".join(blocks) + "\n"


def _table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    return markdown_table(header, rows, left=len(header))
