"""A scan for a terminal."""

from pqmeter_reports.render.text import aligned, wrapped
from pqmeter_scan.advice import Section, opening, sections
from pqmeter_scan.findings import Scan
from pqmeter_scan.formats.layout import HEADER, cells, changes, has_table, remarks


def render(scan: Scan) -> str:
    parts = sections(scan)
    blocks = ["\n".join(map(wrapped, opening(scan))), *map(wrapped, scan.warnings)]
    if to_do := [part for part in parts if part.fault.advice]:
        width = max(len(f"{len(part.findings):,}") for part in to_do)
        lines = (
            wrapped(f"{part.title}. {part.fault.advice}", f"  {len(part.findings):>{width},}  ")
            for part in to_do
        )
        blocks.append("\n".join(lines))
    for heading, targets in changes(scan).items():
        rows = (wrapped(f"{target}  {'; '.join(own)}", "  ") for target, own in targets.items())
        blocks.append("\n".join([f"== {heading}: {len(targets):,}", *rows]))
    return "\n\n".join([*blocks, *map(_section, parts)]) + "\n"


def _section(section: Section) -> str:
    code = f" ({section.fault.code})" * bool(section.fault.advice)
    lines = [f"== {section.title}{code}: {len(section.findings):,}"]
    rows = [target for target, _ in section.findings]
    if has_table(section):
        table = [cells(*pair) for pair in section.findings]
        header, *rows = aligned(HEADER, table, left=len(HEADER))
        lines.append(f"  {header}")
    for row, (_, finding) in zip(rows, section.findings, strict=True):
        lines += [f"  {row}", *(wrapped(remark, "      ") for remark in remarks(finding))]
    return "\n".join(lines)
