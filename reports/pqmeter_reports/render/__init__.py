"""Renderings of the one report model."""

from typing import Literal

from pqmeter_analysis.model.report import Report

Format = Literal["text", "json", "html", "csv"]
ReportFormat = Literal[Format, "markdown", "junit"]

MEDIA_TYPES: dict[ReportFormat, str] = {
    "text": "text/plain",
    "json": "application/json",
    "html": "text/html",
    "csv": "text/csv",
    "markdown": "text/markdown",
    "junit": "application/xml",
}


def render(
    report: Report, form: ReportFormat, *, detail: bool = False, allow_undecided: bool = False
) -> str:
    """Each renderer is imported when it is used, since Matplotlib takes a while to load.

    `detail` adds every table to the text. `allow_undecided` is for JUnit.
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
        case "markdown":
            from pqmeter_reports.render.markdown import render_markdown

            return render_markdown(report)
        case "junit":
            from pqmeter_reports.render.junit import render_junit

            return render_junit([report], allow_undecided=allow_undecided)
