"""Applies a `Choice` to each chart's query, and carries it from one dashboard to the next."""

import json
import re
from contextlib import suppress
from typing import Any
from urllib.parse import quote, unquote, urlencode

import prison
from flask import Response, g, jsonify, make_response, redirect, request
from superset import db

from pqmeter_superset import published
from pqmeter_superset.assets import FILTER_PREFIX, data_mask
from pqmeter_superset.choice import COLUMNS, WHOLE, Choice, Values, choose, choose_experiment

_COOKIE = "pqmeter_shown"
_KEPT = ("experiment", "side", "segment")


def complete_filters() -> Response | None:
    """Before a chart is queried or exported, completes its filters."""
    if request.endpoint != "ChartDataRestApi.data" or g.user.is_anonymous:
        return None
    # Flask parses a body once, so Superset will see these changes. An export comes as a form.
    body = request.get_json(silent=True)
    if is_export := body is None:
        with suppress(ValueError):
            body = json.loads(request.form.get("form_data", ""))
    if not isinstance(body, dict):
        return None
    refusal = _apply_choice(body)
    _count_once(body)
    if is_export:
        request.form = request.form.copy()
        request.form["form_data"] = json.dumps(body)
    return refusal


def _count_once(body: dict[str, Any]) -> None:
    """Each connection is in a segment of every dimension, so a chart that says nothing of either
    gets only the segment of all connections.
    """
    # This import needs the application to exist.
    from superset.connectors.sqla.models import SqlaTable

    source = body.get("datasource")
    number = source.get("id") if isinstance(source, dict) else None
    dataset = db.session.query(SqlaTable).filter_by(id=str(number)).one_or_none()
    if not (dataset and dataset.is_managed_externally and "dimension" in dataset.column_names):
        return
    for query in body.get("queries", []):
        parts = [query.get(part) for part in ("columns", "metrics", "filters", "extras")]
        if not re.search(r"(?<!\w)(segment|dimension)(?!\w)", json.dumps(parts)):
            whole = {"col": "segment", "op": "==", "val": WHOLE}
            query["filters"] = [*query.get("filters", []), whole]


def _apply_choice(body: dict[str, Any]) -> Response | None:
    """Replaces the filters of a chart's dashboard with ones that have results."""
    form = body.get("form_data") or {}
    names = _filters_of(form.get("dashboardId"), form.get("slice_id"))
    if "experiment" not in names:
        return None
    columns = [COLUMNS[name] for name in names]
    given = [
        each
        for each in (form.get("extra_form_data") or {}).get("filters", [])
        if each.get("col") in columns and each.get("op") == "IN"
    ]
    wishes = {
        name: [str(value) for each in given if each["col"] == column for value in each["val"]]
        for name, column in zip(names, columns, strict=True)
    }
    if (choice := _choice(wishes)) is None:
        message = "No results can be read yet. They appear soon after the first records are stored."
        return make_response(jsonify(message=message), 400)
    chosen = [
        {"col": COLUMNS[name], "op": "IN", "val": choice.values[name]}
        for name in names
        if choice.values[name]
    ]
    for query in body.get("queries", []):
        query["filters"] = [each for each in query.get("filters", []) if each not in given] + chosen
    g.notices = choice.notices
    if form.get("heads_page"):
        # A side or segment that nobody asked for is not kept, so that it binds no other experiment.
        g.shown = {
            COLUMNS[name]: choice.values[name][0]
            for name in names
            if COLUMNS[name] in _KEPT and choice.values[name]
            if name == "experiment" or wishes[name]
        }
    return None


def remember_choice(response: Response) -> Response:
    if shown := g.get("shown"):
        response.set_cookie(_COOKIE, quote(json.dumps(shown)), httponly=True, samesite="Lax")
    return response


def preset_query(dashboard: object) -> str | None:
    """The query string that starts a dashboard's filters at what this browser was last shown.

    These cannot be the filters' defaults, since "Clear All" would then go back to them.
    """
    filters, last = _filters_in(dashboard), _last_shown()
    wishes = {name: [last[column]] for name, column in COLUMNS.items() if column in last}
    if wishes.get("segments") == [WHOLE]:  # The dashboard of all segments would show just that.
        del wishes["segments"]
    if not (filters and (choice := _choice(wishes))):
        return None
    masks = {
        FILTER_PREFIX + name: data_mask(COLUMNS[name], choice.values[name])
        | {"id": FILTER_PREFIX + name}
        for name in filters.keys() & {"experiment", "segment", *wishes}
    }
    return urlencode({"native_filters": prison.dumps(masks)}, quote_via=quote)


def open_with_last_choice() -> Any:
    """Redirects a link to a dashboard that brings no filters of its own."""
    if request.endpoint != "Superset.dashboard" or request.args or g.user.is_anonymous:
        return None
    query = preset_query((request.view_args or {})["dashboard_id_or_slug"])
    return redirect(f"?{query}") if query else None


def _choice(wishes: Values) -> Choice | None:
    if not (known := published.experiments()):
        return None
    last = _last_shown().get("experiment")
    experiment = choose_experiment(wishes.get("experiment", ()), last, known)
    segments = published.segments(experiment)
    return choose(wishes, experiment, segments) if segments else None


def _last_shown() -> dict[str, str]:
    try:
        last = json.loads(unquote(request.cookies.get(_COOKIE, "{}")))
        return {name: str(last[name]) for name in _KEPT if name in last}
    except (ValueError, TypeError):
        return {}


def _filters_in(dashboard: object) -> dict[str, Any]:
    """Our filters in the dashboard of this number or slug, by name. A user's copy has them too."""
    # This import needs the application to exist.
    from superset.models.dashboard import Dashboard, id_or_slug_filter

    found = db.session.query(Dashboard.json_metadata).filter(id_or_slug_filter(dashboard))
    filters = json.loads(found.scalar() or "{}").get("native_filter_configuration") or []
    by_id = {each.get("id"): each for each in filters}
    return {name: by_id[FILTER_PREFIX + name] for name in COLUMNS if FILTER_PREFIX + name in by_id}


def _filters_of(dashboard_id: object, chart_id: object) -> list[str]:
    # A filter asks for its own options with no chart, and must be offered them all.
    if not (isinstance(dashboard_id, int) and isinstance(chart_id, int) and chart_id):
        return []
    return [
        name
        for name, each in _filters_in(dashboard_id).items()
        if chart_id not in each.get("scope", {}).get("excluded", [])
    ]
