"""A scan as text, JSON, CSV or HTML."""

import json
from dataclasses import asdict
from typing import Any

import polars as pl
from jinja2 import ChoiceLoader, PackageLoader

from pqmeter_analysis.wording.spreadsheet import guarded
from pqmeter_reports.render import Format
from pqmeter_reports.render.templating import TEMPLATES
from pqmeter_reports.render.text import aligned, wrapped
from pqmeter_scan.advice import Section, advice_for, opening, sections
from pqmeter_scan.findings import Endpoint, Finding, Result, Scan

_HEADER = ("target", "a browser gets", "signature", "chain", "post-quantum groups")
_MOST_NAMED_GROUPS = 3


def render_scan(scan: Scan, form: Format) -> str:
    return {"text": _text, "json": _json, "csv": _csv, "html": _html}[form](scan)


def _cells(target: str, finding: Finding) -> list[str]:
    chain = f"{finding.certificate_bytes:,} bytes" if finding.certificate_bytes else "-"
    groups = ", ".join(finding.groups[:_MOST_NAMED_GROUPS]) or "-"
    if (more := len(finding.groups) - _MOST_NAMED_GROUPS) > 0:
        groups += f" and {more} more"
    return [target, finding.browser_group or "-", finding.signature or "-", chain, groups]


def _remarks(finding: Finding) -> list[str]:
    """The reason is left out where it would only repeat the section's title."""
    is_plain = finding.status in ("post_quantum", "classical")
    return [*[finding.reason] * (not is_plain), *finding.notes]


def _has_table(section: Section) -> bool:
    return any(finding.certificate_bytes for _, finding in section.findings)


def _text(scan: Scan) -> str:
    parts = sections(scan)
    blocks = [wrapped(opening(scan)), *map(wrapped, scan.warnings)]
    if to_do := [part for part in parts if part.advice]:
        width = max(len(f"{len(part.findings):,}") for part in to_do)
        lines = (
            wrapped(f"{part.title}. {part.advice}", f"  {len(part.findings):>{width},}  ")
            for part in to_do
        )
        blocks.append("\n".join(lines))
    return "\n\n".join([*blocks, *map(_section_text, parts)]) + "\n"


def _section_text(section: Section) -> str:
    lines = [f"== {section.title} ({section.status}): {len(section.findings):,}"]
    rows = [target for target, _ in section.findings]
    if _has_table(section):
        cells = [_cells(*pair) for pair in section.findings]
        header, *rows = aligned(_HEADER, cells, left=len(_HEADER))
        lines.append(f"  {header}")
    for row, (_, finding) in zip(rows, section.findings, strict=True):
        lines += [f"  {row}", *(wrapped(remark, "      ") for remark in _remarks(finding))]
    return "\n".join(lines)


def _result_json(result: Result) -> dict[str, Any]:
    addresses = [{"address": at, **asdict(each)} for at, each in result.addresses.items()]
    advice = advice_for(result.whole.status)
    return {**asdict(result.whole), "advice": advice, "addresses": addresses}


def _json(scan: Scan) -> str:
    endpoints = [
        {
            "target": endpoint.target,
            **_result_json(endpoint.tcp),
            "ready": endpoint.is_ready,
            "quic": endpoint.quic and _result_json(endpoint.quic),
        }
        for endpoint in scan.endpoints
    ]
    whole = {"answer": opening(scan), "total": len(endpoints), "ready": scan.ready}
    whole |= {"counts": scan.counts, "warnings": scan.warnings, "endpoints": endpoints}
    return json.dumps(whole, indent=2) + "\n"


def _csv_row(endpoint: Endpoint) -> dict[str, Any]:
    def flat(finding: Finding | None, prefix: str) -> dict[str, Any]:
        values = asdict(finding or endpoint.tcp.whole)
        joined = {name: " ".join(values[name]) or None for name in ("groups", "notes")}
        return {prefix + name: finding and value for name, value in (values | joined).items()}

    return {
        "target": endpoint.target,
        **flat(endpoint.tcp.whole, ""),
        "ready": endpoint.is_ready,
        "addresses": " ".join(endpoint.tcp.addresses) or None,
        **flat(endpoint.quic.whole if endpoint.quic else None, "quic_"),
    }


def _csv(scan: Scan) -> str:
    table = pl.DataFrame(map(_csv_row, scan.endpoints), infer_schema_length=None)
    if not any(endpoint.quic for endpoint in scan.endpoints):
        table = table.drop("^quic_.*$")
    return table.with_columns(guarded(pl.col(pl.String))).write_csv()


def _html(scan: Scan) -> str:
    folders = [PackageLoader("pqmeter_scan"), PackageLoader("pqmeter_reports.render")]
    templates = TEMPLATES.overlay(loader=ChoiceLoader(folders))
    return templates.get_template("scan.html").render(
        opening=opening(scan),
        warnings=scan.warnings,
        sections=sections(scan),
        header=_HEADER,
        cells=_cells,
        remarks=_remarks,
        has_table=_has_table,
    )
