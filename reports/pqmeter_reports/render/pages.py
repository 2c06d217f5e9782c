"""The served pages that are not a report."""

import re
from collections.abc import Sequence

from pqmeter_analysis.model.experiment import Experiment
from pqmeter_analysis.wording.figures import capitalised
from pqmeter_reports.render.site import Site
from pqmeter_reports.render.templating import TEMPLATES
from pqmeter_store.runs import Run

_TITLES = {
    401: "Sign in",
    403: "Not allowed",
    404: "Not found",
    422: "That does not fit the data",
    503: "The store is not answering",
}
_CONTROLS = {
    "by": "Split by",
    "where": "Filter",
    "since": "From",
    "until": "Until",
    "metric": "Metric",
    "baseline": "Baseline",
    "budget": "Budget",
    "side": "Side",
}


def render_index(experiments: Sequence[Experiment]) -> str:
    return TEMPLATES.get_template("index.html").render(experiments=experiments)


def render_runs(site: Site, runs: Sequence[Run]) -> str:
    return TEMPLATES.get_template("runs.html").render(site=site, runs=runs)


def render_problem(site: Site, status: int, detail: str) -> str:
    """A message names the command line's flags, which a page has as the controls of its form."""
    if status == 401:
        detail = "this server needs its read token, which whoever runs it can give you"
    flags = rf"(?:--|^)({'|'.join(_CONTROLS)})\b"
    detail = re.sub(flags, lambda found: f"“{_CONTROLS[found[1]]}”", detail)
    return TEMPLATES.get_template("problem.html").render(
        site=site,
        title=_TITLES.get(status, "That did not work"),
        detail=f"{capitalised(detail).rstrip('.')}.",
        needs_token=status == 401,
    )
