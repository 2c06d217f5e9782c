"""Each start imports our assets again, so a change to one is refused when it is made."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from flask import Response, jsonify, make_response, request
from superset import db

from pqmeter_superset.assets import Asset

_ADVICE = {
    "dashboard": 'Make a copy with "Save as", and change that.',
    "chart": 'Make a copy with "Save as", and change that.',
    "dataset": "Put the metric in your chart as custom SQL, or save a dataset from SQL Lab.",
}
_CHANGES = {
    "DashboardRestApi": ("dashboard", ("put", "put_filters", "put_chart_customizations", "delete")),
    "ChartRestApi": ("chart", ("put", "delete")),
    "DatasetRestApi": ("dataset", ("put", "delete", "refresh")),
    "DatasetMetricRestApi": ("dataset", ("delete",)),
    "DatasetColumnsRestApi": ("dataset", ("delete",)),
}
_ADDITION = {
    "metrics": ("verbose_name", "expression", "description", "d3format"),
    "columns": ("verbose_name", "expression", "description", "type", "is_dttm", "groupby"),
}
# Superset saves these by itself when a chart is opened.
_BOOKKEEPING = {"query_context", "query_context_generation"}


def refuse_changes() -> Response | None:
    view, _, action = (request.endpoint or "").partition(".")
    given = request.view_args or {}
    # A user's chart goes at the end of our dashboards. A place in a tab would change their layout.
    if action == "get_tabs" and _is_ours("dashboard", given.get("id_or_slug")):
        return make_response(jsonify(result={"all_tabs": {}, "tab_tree": []}))
    kind, actions = _CHANGES.get(view, ("", ()))
    body = request.get_json(silent=True)
    is_bookkeeping = isinstance(body, dict) and body and body.keys() <= _BOOKKEEPING
    if action in actions and not is_bookkeeping and _is_ours(kind, given.get("pk")):
        message = f"This {kind} is pqmeter's, and each start restores it. {_ADVICE[kind]}"
        return make_response(jsonify(message=message), 403)
    return None


def keep_additions(files: dict[str, Asset]) -> None:
    """Adds to our datasets the metrics and calculated columns that were saved on them before."""
    for name, asset in files.items():
        if not name.startswith("datasets/"):
            continue
        saved = db.session.query(_models()["dataset"]).filter_by(uuid=asset["uuid"]).one_or_none()
        for part, key in (("metrics", "metric_name"), ("columns", "column_name")):
            ours = {each[key] for each in asset[part]}
            asset[part] += [
                {field: getattr(each, field) for field in (key, *_ADDITION[part])}
                for each in getattr(saved, part, ())
                if each.expression and getattr(each, key) not in ours
            ]


@contextmanager
def keeping_added_charts() -> Iterator[None]:
    """Around an import, which would take users' charts off our dashboards."""
    ours = db.session.query(_models()["dashboard"]).filter_by(is_managed_externally=True).all()
    added = [(each, c) for each in ours for c in each.slices if not c.is_managed_externally]
    yield
    db.session.expire_all()
    for dashboard, chart in added:
        if chart not in dashboard.slices:
            dashboard.slices.append(chart)
    db.session.commit()


def _is_ours(kind: str, number: object) -> bool:
    found = db.session.query(_models()[kind]).filter_by(id=str(number)).one_or_none()
    return bool(found and found.is_managed_externally)


def _models() -> dict[str, Any]:
    # These imports need the application to exist.
    from superset.connectors.sqla.models import SqlaTable
    from superset.models.dashboard import Dashboard
    from superset.models.slice import Slice

    return {"dashboard": Dashboard, "chart": Slice, "dataset": SqlaTable}
