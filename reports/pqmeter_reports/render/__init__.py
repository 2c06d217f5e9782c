"""Renderings of the one report model."""

from typing import Literal

from pqmeter_analysis.model.report import Report

Format = Literal["text", "json", "html", "csv"]

MEDIA_TYPES: dict[Format, str] = {
    "text": "text/plain",
    "json": "application/json",
    "html": "text/html",
    "csv": "text/csv",
}


def render(report: Report, form: Format, *, detail: bool = False) -> str:
    """Each renderer is imported when it is used, since Matplotlib takes a while to load.

    `detail` adds every table to the text. The other formats always have them.
    """
    match form:
        case "json":
            return report.model_dump_json(indent=2) + "\n"
        case "text":
            from pqmeter_reports.render.text import render_text

            return render_text(report, detail=detail)
        case "csv":
            from pqmeter_reports.render.csv import render_csv

            return render_csv(report)
        case "html":
            from pqmeter_reports.render.html import render_html

            return render_html(report)
