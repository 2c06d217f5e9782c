"""Each start imports our assets again, so a change to one is refused when it is made."""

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
    if request.method == "GET":
        return None
    body = request.get_json(silent=True)
    body = body if isinstance(body, dict) else {}
    view, _, action = (request.endpoint or "").partition(".")
    number = (request.view_args or {}).get("pk")
    kind, actions = _CHANGES.get(view, ("", ()))
    touched = []
    if action in actions and not (body and body.keys() <= _BOOKKEEPING):
        touched.append((kind, number))
    if kind == "chart" and action in ("post", "put") and isinstance(body.get("dashboards"), list):
        touched += [("dashboard", each) for each in body["dashboards"]]
    for kind, number in touched:
        if _is_ours(kind, number):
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


def disown_dashboards() -> None:
    """The dialog for saving a chart offers the dashboards that its user owns."""
    for dashboard in db.session.query(_models()["dashboard"]).filter_by(is_managed_externally=True):
        dashboard.owners = []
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
