"""A scan as Markdown, for a pipeline's summary."""

import re
from collections.abc import Iterable, Sequence

from pqmeter_reports.render.terminal import printable
from pqmeter_scan.advice import opening, sections
from pqmeter_scan.findings import Scan
from pqmeter_scan.formats.layout import HEADER, cells, changes, remarks


def render(scan: Scan) -> str:
    parts = sections(scan)
    count, *lines = map(_escaped, [*opening(scan), *scan.warnings])
    blocks = [f"**{count}**", *lines]
    if to_do := [part for part in parts if part.fault.advice]:
        rows = [[f"{len(part.findings):,}", part.title, part.fault.advice] for part in to_do]
        blocks.append(_table(["endpoints", "fault", "what to do"], rows))
    for heading, targets in changes(scan).items():
        rows = [[target, "; ".join(own)] for target, own in targets.items()]
        blocks += [f"### {heading}", _table(["target", "change"], rows)]
    for part in parts:
        rows = [[*cells(*pair), " ".join(remarks(pair[1]))] for pair in part.findings]
        blocks += [f"### {_escaped(part.title)}", _table([*HEADER, "notes"], rows)]
    return "\n\n".join(blocks) + "\n"


def _escaped(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~#!$@]|(?<=www)\.|:(?=//)", r"\\\g<0>", printable(text))


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *([*map(_escaped, row)] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
