"""What Superset has no setting for, done to its replies as they are sent."""

import json
from typing import Any

from flask import Response, g, request

from pqmeter_superset import published
from pqmeter_superset.filters import preset_query

# The edges of a band are paler than its middle.
_PALER = "55"
_WORD_JOINER = rb"\u2060"
_TEXT_TYPE = 1
_NOTICE = "Note"


def complete_dashboard(response: Response) -> Response:
    """Adds what is not known when the dashboards are imported: the arms and the last choice."""
    if request.endpoint == "DashboardRestApi.get_list" and response.status_code == 200:
        reply = response.get_json()
        for each in reply["result"]:
            if "url" in each and (query := preset_query(each.get("id"))):
                each["url"] += f"?{query}"
        response.set_data(json.dumps(reply))
    if request.endpoint == "DashboardRestApi.get" and response.status_code == 200:
        reply = response.get_json()
        if "json_metadata" in reply["result"]:
            metadata = json.loads(reply["result"]["json_metadata"] or "{}")
            metadata["label_colors"] = _arm_colours() | metadata.get("label_colors", {})
            reply["result"]["json_metadata"] = json.dumps(metadata)
            response.set_data(json.dumps(reply))
    return response


def complete_table(response: Response) -> Response:
    """Adds the notices and the sentence for an empty table, and keeps markup as text."""
    if request.endpoint == "ChartDataRestApi.data" and response.is_json:
        form = (request.get_json(silent=True) or {}).get("form_data") or {}
        if form.get("viz_type") == "table" and form.get("allow_render_html") is False:
            reply = response.get_json()
            for result in reply.get("result", []):
                if result.get("data") == [] and "when_empty" in form:
                    _say(result, form["when_empty"])
                elif result.get("data") and form.get("heads_page") and g.get("notices"):
                    _add_notices(result, " ".join(g.notices))
                result["data"] = _as_text(result.get("data"))
            response.set_data(json.dumps(reply))
    return response


def _say(result: dict[str, Any], sentence: str) -> None:
    result.update(colnames=[_NOTICE], coltypes=[_TEXT_TYPE], data=[{_NOTICE: sentence}], rowcount=1)


def _add_notices(result: dict[str, Any], text: str) -> None:
    result["colnames"].insert(0, _NOTICE)
    result["coltypes"].insert(0, _TEXT_TYPE)
    result["data"] = [row | {_NOTICE: text} for row in result["data"]]


def _as_text(rows: object) -> object:
    """Superset strips what it takes for tags, even in a table that renders no HTML, so two names
    could look the same. An invisible character after each `<` leaves nothing to strip.
    """
    return json.loads(json.dumps(rows).encode().replace(b"<", b"<" + _WORD_JOINER))


def _arm_colours() -> dict[str, str]:
    """Superset colours a series by its name. Each arm gets its colour in the HTML report."""
    colours = {}
    for series, colour in published.arm_colours():
        letter = series.partition(":")[0]
        colours[series] = colour
        colours[f"{letter} low"] = colours[f"{letter} high"] = colour + _PALER
    return colours
