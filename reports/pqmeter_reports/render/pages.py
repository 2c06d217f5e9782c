"""The served pages that are not a report."""

import re
from collections.abc import Sequence

from pqmeter_analysis.model.experiment import Experiment
from pqmeter_analysis.wording.figures import capitalised
from pqmeter_reports.render.site import CONTROLS, Site
from pqmeter_reports.render.templating import TEMPLATES
from pqmeter_store.runs import Run

_TITLES = {
    403: "Not allowed",
    404: "Not found",
    422: "That does not fit the data",
    503: "The store is not answering",
}


def render_index(site: Site, experiments: Sequence[Experiment]) -> str:
    return TEMPLATES.get_template("index.html").render(site=site, experiments=experiments)


def render_runs(site: Site, runs: Sequence[Run]) -> str:
    return TEMPLATES.get_template("runs.html").render(site=site, runs=runs)


def render_sign_in(root: str, wanted: str, *, was_refused: bool = False) -> str:
    """`wanted` is the page to go on to, from the root."""
    return TEMPLATES.get_template("sign_in.html").render(
        root=root, wanted=wanted, was_refused=was_refused
    )


def render_problem(site: Site, status: int, detail: str) -> str:
    """A message names the command line's flags, which a page has as the controls of its form."""
    flags = rf"(?:--|^)({'|'.join(CONTROLS)})\b"
    detail = re.sub(flags, lambda found: f"“{CONTROLS[found[1]]}”", detail)
    return TEMPLATES.get_template("problem.html").render(
        site=site,
        title=_TITLES.get(status, "That did not work"),
        detail=f"{capitalised(detail).rstrip('.')}.",
    )
