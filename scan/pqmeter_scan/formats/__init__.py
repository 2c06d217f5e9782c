"""A scan in each format. A format's module, and so its libraries, load only when it is used."""

import importlib
from typing import Literal

from pqmeter_scan.findings import Scan

Format = Literal["text", "json", "csv", "html", "markdown", "junit", "cbom"]


def render_scan(scan: Scan, form: Format) -> str:
    rendered: str = importlib.import_module(f"{__name__}.{form}").render(scan)
    return rendered
