"""Holds each chart's CSV file to what the chart shows."""

import re
from datetime import UTC, datetime
from pathlib import Path

import yaml

PAGES = Path(__file__).parents[2] / "dashboards" / "pages"
# Not every simulated store has a hotspot or a dead letter. A sentence then stands in for the rows.
MAY_BE_EMPTY = ("Hotspots, and everyone else", "Why they were refused")


def number(text):
    return float(text.replace(",", ""))


def assert_every_export_equals_its_chart(analyst, slug):
    """Goes through a dashboard and each of its tabs."""
    page = yaml.safe_load((PAGES / f"{slug}.yaml").read_text())
    tabs = [*page.get("tabs", {}).items()] or [("", [])]
    states = analyst.open(slug)
    if "refresh_s" in page:
        analyst.stop_refreshing()
    for at, (tab, rows) in enumerate(tabs):
        states = analyst.tab(tab) if at else states
        assert set(states.values()) == {"drawn"}, states
        for row in rows if at else page["rows"] + rows:
            for chart in row["charts"]:
                is_table = chart["kind"] in ("table", "heading")
                check = assert_export_equals_table if is_table else _assert_export_equals_plot
                check(analyst, chart["title"])


def assert_export_equals_table(analyst, title):
    on_screen, exported = analyst.table(title), analyst.export(title)
    if title in MAY_BE_EMPTY and list(on_screen[0]) == ["Note"]:
        on_screen = []
    assert len(exported) == len(on_screen), title
    for seen, written in zip(on_screen, exported, strict=True):
        assert list(seen) == list(written), title
        for column, text in seen.items():
            assert _is_shown_as(written[column], text), (title, column, written[column], text)


def _is_shown_as(written, shown):
    # A quote in front keeps a spreadsheet from taking text for a formula.
    if written.removeprefix("'") == ("" if shown == "N/A" else shown):
        return True
    if found := re.fullmatch(r"([-+]?[\d,]+\.?(\d*))(%?)", shown):
        figure, decimals, percent = found.groups()
        rounding = 0.501 / 10 ** len(decimals)
        return abs(float(written) * (100 if percent else 1) - number(figure)) <= rounding
    is_time = re.fullmatch(r"\d{4}-\d\d-\d\d [\d:]{8}", shown)
    return bool(is_time) and written.partition(".")[0] == shown


def _assert_export_equals_plot(analyst, title):
    """The file names its axis by the label, and a lone series by its metric's label."""
    plotted, exported = analyst.plotted(title), analyst.export(title)
    assert len(exported) == len(plotted) > 0, title
    if len(plotted[0]) > 2:
        assert list(exported[0])[1:] == list(plotted[0])[1:], title
    for drawn, written in zip(plotted, exported, strict=True):
        values = [_as_plotted(text) for text in written.values()]
        assert values == list(drawn.values()), title


def _as_plotted(text):
    if re.fullmatch(r"\d{4}-\d\d-\d\d( [\d:]{8})?", text):
        return datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp() * 1000
    try:
        return float(text)
    except ValueError:
        return text or None
