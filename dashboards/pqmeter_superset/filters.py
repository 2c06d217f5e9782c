"""Applies a `Choice` to each chart's query, and carries it from one dashboard to the next."""

import json
from typing import Any
from urllib.parse import quote, unquote

from flask import Response, g, jsonify, make_response, request
from superset import db

from pqmeter_superset import published
from pqmeter_superset.assets import FILTER_PREFIX, data_mask
from pqmeter_superset.choice import COLUMNS, Choice, Values, choose, choose_experiment

_COOKIE = "pqmeter_shown"
_KEPT = ("experiment", "side", "segment")


def complete_filters() -> Response | None:
    """Before a chart is queried, replaces its dashboard's filters with ones that have results."""
    if request.endpoint != "ChartDataRestApi.data" or g.user.is_anonymous:
        return None
    # Flask parses a body once, so Superset will see these changes.
    body = request.get_json(silent=True) or {}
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
        kept = [name for name in _KEPT if name == "experiment" or wishes.get(name)]
        g.shown = {name: choice.values[name][0] for name in kept if choice.values[name]}
    return None


def remember_choice(response: Response) -> Response:
    if shown := g.get("shown"):
        response.set_cookie(_COOKIE, quote(json.dumps(shown)), httponly=True, samesite="Lax")
    return response


def preset_filters(metadata: dict[str, Any]) -> None:
    """Starts a dashboard's filters at what this browser was last shown."""
    filters = _ours(metadata)
    last = _last_shown()
    if filters and (choice := _choice({name: [value] for name, value in last.items()})):
        for name in filters.keys() & {*_KEPT}:
            if name != "side" or name in last:
                filters[name]["defaultDataMask"] = data_mask(COLUMNS[name], choice.values[name])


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


def _ours(metadata: dict[str, Any]) -> dict[str, Any]:
    """Our filters by their names. A user's copy of a dashboard has them too."""
    by_id = {each.get("id"): each for each in metadata.get("native_filter_configuration") or []}
    return {name: by_id[FILTER_PREFIX + name] for name in COLUMNS if FILTER_PREFIX + name in by_id}


def _filters_of(dashboard_id: object, chart_id: object) -> list[str]:
    # This import needs the application to exist.
    from superset.models.dashboard import Dashboard

    # A filter asks for its own options with no chart, and must be offered them all.
    if not (isinstance(dashboard_id, int) and isinstance(chart_id, int) and chart_id):
        return []
    metadata = db.session.query(Dashboard.json_metadata).filter_by(id=dashboard_id).scalar()
    filters = _ours(json.loads(metadata or "{}"))
    return [
        name
        for name, each in filters.items()
        if chart_id not in each.get("scope", {}).get("excluded", [])
    ]
