"""Pages for people: plain links and forms, from the list of experiments to any report."""

from collections.abc import Callable
from urllib.parse import parse_qs

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse

from pqmeter_analysis.model.adoption import AdoptionOptions
from pqmeter_analysis.model.errors import ReportError
from pqmeter_analysis.model.options import ReportOptions
from pqmeter_api.access import COOKIE, may_read, pass_for
from pqmeter_api.reporting import CurrentReporter
from pqmeter_api.settings import CurrentSettings, CurrentStore
from pqmeter_reports.adoption.making import make_adoption
from pqmeter_reports.adoption.render import adoption_page
from pqmeter_reports.render.pages import render_index, render_problem, render_runs
from pqmeter_reports.render.site import Site
from pqmeter_store.experiments import list_experiments
from pqmeter_store.runs import list_runs
from pqmeter_store.store import Store

router = APIRouter()

_LISTS = ("by", "where", "match", "percentiles")
_MOST_FORM_BYTES = 4096


@router.get("/", response_class=HTMLResponse)
def index(store: CurrentStore) -> str:
    """A page that lists the experiments, and links to their reports."""
    return render_index(list_experiments(store.engine))


@router.get("/experiments/{name}", include_in_schema=False)
def report(name: str, request: Request, store: CurrentStore, make: CurrentReporter) -> Response:
    from pqmeter_reports.render.html import render_html  # Loads Matplotlib, which takes a while.

    site = _site(request, store, name)
    given = {key: own if key in _LISTS else own[-1] for key, own in site.asked.items()}
    return _page(site, lambda: render_html(make(name, ReportOptions.of(**given)), site))


@router.get("/experiments/{name}/adoption", include_in_schema=False)
def adoption(name: str, request: Request, store: CurrentStore) -> Response:
    site = _site(request, store, name)

    def page() -> str:
        options = AdoptionOptions.model_validate(
            {"by": ReportOptions.of(by=site.asked.get("by")).by}
        )
        return adoption_page(make_adoption(store.engine, name, options), site)

    return _page(site, page)


@router.get("/experiments/{name}/runs", include_in_schema=False)
def runs(name: str, request: Request, store: CurrentStore) -> Response:
    return HTMLResponse(render_runs(_site(request, store, name), list_runs(store.engine, name)))


@router.post("/login", include_in_schema=False)
async def login(request: Request, settings: CurrentSettings) -> Response:
    """A browser cannot send a bearer token, so it gets a cookie that lets it read."""
    body = b""
    async for chunk in request.stream():
        body += chunk
        if len(body) > _MOST_FORM_BYTES:
            break
    token = parse_qs(body[:_MOST_FORM_BYTES].decode("latin-1")).get("token", [""])[0].strip()
    if not may_read(token, settings):
        return HTMLResponse(render_problem(Site(""), 401, ""), 401)
    reply = RedirectResponse("./", 303)
    is_secure = request.url.scheme == "https"
    reply.set_cookie(COOKIE, pass_for(token), httponly=True, samesite="strict", secure=is_secure)
    return reply


def _site(request: Request, store: Store, name: str) -> Site:
    """A form sends its empty fields too, and its new filter in three parts."""
    query = request.query_params
    asked = {
        key: values
        for key in ReportOptions.model_fields
        if (values := [each for each in query.getlist(key) if each])
    }
    if field := query.get("filter_field"):
        condition = f"{field}{query.get('filter_kind', '=')}{query.get('filter_value', '')}"
        asked["where"] = [*asked.get("where", ()), condition]
    root = "../" * (request.scope["path"].count("/") - 1)
    return Site(root, list_experiments(store.engine, name)[0], asked)


def _page(site: Site, make: Callable[[], str]) -> Response:
    """Options that do not fit bring the form back, so that they can be changed."""
    try:
        return HTMLResponse(make())
    except ReportError as error:
        return HTMLResponse(render_problem(site, 422, str(error)), 422)
