"""The pages' templates. Whatever goes into one is escaped."""

import base64

from jinja2 import Environment, PackageLoader, StrictUndefined

from pqmeter_reports.render.site import CONTROLS

TEMPLATES = Environment(
    loader=PackageLoader("pqmeter_reports.render"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.filters["base64"] = lambda data: base64.b64encode(data).decode()
TEMPLATES.globals |= {"site": None, "controls": CONTROLS}
