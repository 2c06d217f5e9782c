"""The report as one HTML file that needs no network and no script."""

import base64
import threading
from collections.abc import Sequence

from jinja2 import Environment, PackageLoader, StrictUndefined

from pqmeter_analysis.model.experiment import Experiment
from pqmeter_analysis.model.report import Report
from pqmeter_analysis.wording.names import segment_name
from pqmeter_reports.render.charts import arm_colours, charts
from pqmeter_reports.render.layout import findings, resampled, tables

# A chart takes a tenth of a second, so a report with many segments charts only its first ones.
_CHARTED_SEGMENTS = 13
_MATPLOTLIB = threading.Lock()  # It is not safe for threads.

_TEMPLATES = Environment(
    loader=PackageLoader("pqmeter_reports.render"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters["base64"] = lambda data: base64.b64encode(data).decode()


def render_html(report: Report) -> str:
    colours = arm_colours([arm.arm for arm in report.segments[0].arms], report.baseline)
    with _MATPLOTLIB:
        drawn = [
            list(charts(segment, colours, brief=at > 0)) if at < _CHARTED_SEGMENTS else []
            for at, segment in enumerate(report.segments)
        ]
    return _TEMPLATES.get_template("report.html").render(
        report=report,
        colours=colours,
        charts=drawn,
        tables=tables,
        findings=findings,
        resampled=resampled,
        segment_name=segment_name,
    )


def render_index(experiments: Sequence[Experiment]) -> str:
    return _TEMPLATES.get_template("index.html").render(experiments=experiments)
