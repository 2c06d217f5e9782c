"""Pages for people: plain links and forms, from the list of experiments to any report."""

from collections.abc import Callable
from dataclasses import replace
from typing import Annotated

from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import HTMLResponse
from pydantic import ValidationError

from pqmeter_analysis.model.adoption import AdoptionOptions
from pqmeter_analysis.model.errors import ReportError
from pqmeter_analysis.model.options import ReportOptions
from pqmeter_api.access import is_signed_in
from pqmeter_api.browsing import root_of
from pqmeter_api.reporting import CurrentReporter
from pqmeter_api.settings import CurrentSettings, CurrentStore
from pqmeter_reports.adoption.making import make_adoption
from pqmeter_reports.adoption.render import adoption_page
from pqmeter_reports.render.pages import render_index, render_problem, render_runs
from pqmeter_reports.render.site import Site
from pqmeter_store.choices import read_choices
from pqmeter_store.experiments import list_experiments
from pqmeter_store.runs import list_runs

router = APIRouter()

_LISTS = ("by", "where", "match", "percentiles")
_OPTIONS = (*ReportOptions.model_fields, "of")


def _site(name: str, request: Request, store: CurrentStore, settings: CurrentSettings) -> Site:
    """A form sends its empty fields too, and its new filter in two parts."""
    query = request.query_params
    asked = {key: [each for each in query.getlist(key) if each.strip()] for key in _OPTIONS}
    if condition := query.get("filter"):
        asked["where"].append(condition.replace("=", query.get("filter_kind", "="), 1))
    return Site(
        root_of(request),
        read_choices(store.engine, name, side=query.get("side")),
        {key: list(dict.fromkeys(values)) for key, values in asked.items() if values},
        budget=settings.budget,
        is_signed_in=is_signed_in(request, settings),
    )


CurrentSite = Annotated[Site, Depends(_site)]


@router.get("/", response_class=HTMLResponse)
def index(request: Request, store: CurrentStore, settings: CurrentSettings) -> str:
    """A page that lists the experiments, and links to their reports."""
    site = Site("", is_signed_in=is_signed_in(request, settings))
    return render_index(site, list_experiments(store.engine, with_fields=False))


@router.get("/experiments/{name}", include_in_schema=False)
def report(site: CurrentSite, make: CurrentReporter) -> Response:
    from pqmeter_reports.render.html import render_html  # Loads Matplotlib, which takes a while.

    # Where the records have no handshake's time, the page shows the time that they do have.
    if site.choices and site.choices.metrics[:1] not in ((), ("handshake",)):
        site = replace(site, asked={"metric": site.choices.metrics[:1], **site.asked})
    given = _given(site, ReportOptions)
    return _page(site, lambda: render_html(make(site.experiment, ReportOptions.of(**given)), site))


@router.get("/experiments/{name}/adoption", include_in_schema=False)
def adoption(site: CurrentSite, store: CurrentStore) -> Response:
    site = replace(site, part="/adoption")

    def page() -> str:
        given = _given(site, AdoptionOptions) | {"by": ReportOptions.of(by=site.asked.get("by")).by}
        try:
            options = AdoptionOptions.model_validate(given)
        except ValidationError as error:
            first = error.errors()[0]
            raise ReportError(f"{first['loc'][0]} {first['input']!r}: {first['msg']}") from None
        return adoption_page(make_adoption(store.engine, site.experiment, options), site)

    return _page(site, page)


@router.get("/experiments/{name}/runs", include_in_schema=False)
def runs(site: CurrentSite, store: CurrentStore) -> Response:
    site = replace(site, part="/runs")
    return HTMLResponse(render_runs(site, list_runs(store.engine, site.experiment)))


def _given(site: Site, model: type[ReportOptions | AdoptionOptions]) -> dict[str, object]:
    """The choices that this page takes. It passes the others on in its links."""
    return {
        key: values if key in _LISTS else values[-1]
        for key, values in site.asked.items()
        if key in model.model_fields
    }


def _page(site: Site, make: Callable[[], str]) -> Response:
    """Options that do not fit bring the form back, so that they can be changed."""
    try:
        return HTMLResponse(make())
    except ReportError as error:
        return HTMLResponse(render_problem(site, 422, str(error)), 422)
