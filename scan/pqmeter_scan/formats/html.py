"""A scan as one HTML file."""

from jinja2 import ChoiceLoader, PackageLoader

from pqmeter_reports.render.templating import TEMPLATES
from pqmeter_reports.render.terminal import printable
from pqmeter_scan.advice import opening, sections
from pqmeter_scan.findings import Scan
from pqmeter_scan.formats import layout


def render(scan: Scan) -> str:
    folders = [PackageLoader("pqmeter_scan"), PackageLoader("pqmeter_reports.render")]
    templates = TEMPLATES.overlay(loader=ChoiceLoader(folders))
    return templates.get_template("scan.html").render(
        scan=scan,
        opening=opening(scan),
        sections=sections(scan),
        layout=layout,
        printable=printable,
        chart=_chart(scan) if scan.history else None,
    )


def _chart(scan: Scan) -> bytes:
    from pqmeter_reports.adoption.chart import Line, shares_over_time  # Matplotlib loads slowly.

    points = [(each.scanned_at, each.ready / each.total) for each in scan.history]
    points.append((scan.scanned_at, scan.ready / len(scan.endpoints)))
    line: Line = sorted(points)
    return shares_over_time([line], label="ready")
