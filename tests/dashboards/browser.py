"""Chromium, logged in to Superset."""

import csv
import json
import re
import shutil
import time
from contextlib import contextmanager
from urllib.parse import urlsplit

from playwright.sync_api import sync_playwright

DASHBOARDS = ("experiment", "segments", "bytes-and-failures", "fleet")

_TIMEOUT_S = 120
# A chart has settled once it shows a picture, a table, a number, an error or its empty state.
_STATES = """() => [...document.querySelectorAll('.chart-slice')]
    .filter(chart => chart.offsetParent)
    .map(chart => ({
        title: chart.querySelector('.header-title').textContent.trim(),
        state: chart.querySelector('[role="alert"]') ? 'error'
            : chart.querySelector('.loading') ? 'loading'
            : /No results|No data|No matching/.test(chart.textContent) ? 'empty'
            : chart.querySelector('canvas, tbody td, .header-line') ? 'drawn' : 'loading',
    }))"""


@contextmanager
def logged_in(url, password):
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    assert chromium, "the dashboards' tests need Chromium: sudo apt-get install chromium"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        # Tall enough for any dashboard, since Superset draws only the charts in view.
        page = browser.new_page(viewport={"width": 1500, "height": 2300})
        page.set_default_timeout(_TIMEOUT_S * 1000)
        page.add_init_script("performance.setResourceTimingBufferSize(5000)")
        analyst = Analyst(page, url)
        page.goto(f"{url}/login/?next=/health")
        page.fill("#username", "admin")
        page.fill("#password", password)
        page.press("#password", "Enter")
        page.wait_for_url(lambda now: "/login" not in now)
        yield analyst
        browser.close()


class Analyst:
    """Also notes every host that a page asks, and every dialog that a script opens."""

    def __init__(self, page, url):
        self.page, self.url = page, url
        self.hosts, self.dialogs = set(), []
        self._waiting, self._replies = set(), {}
        page.on("request", self._asked)
        page.on("requestfinished", self._answered)
        page.on("requestfailed", self._answered)
        page.on("dialog", lambda dialog: (self.dialogs.append(dialog.message), dialog.dismiss()))

    def open(self, slug):
        """Opens a dashboard, and gives each chart's state by its title once all have settled."""
        self._waiting.clear()
        self.page.goto(f"{self.url}/superset/dashboard/{slug}/")
        return self.settled()

    def choose(self, name, value):
        """Sets a filter, as a user would."""
        box = self.page.get_by_role("combobox", name=name).first
        box.focus()
        box.press_sequentially(value)
        self.page.locator(".ant-select-dropdown:visible").get_by_text(
            value, exact=True
        ).last.click()
        self.page.keyboard.press("Escape")
        return self.apply()

    def tab(self, name):
        with self.page.expect_request("**/api/v1/chart/data?*slice_id*"):
            self.page.get_by_role("tab", name=name).click()
        return self.settled()

    def clear_all(self):
        """Also applies whatever Superset then leaves in the filters."""
        with self.page.expect_request("**/api/v1/chart/data?*slice_id*"):
            self.page.get_by_role("button", name="Clear all").click()
        self.settled()
        if self.page.get_by_role("button", name="Apply").is_enabled():
            self.page.get_by_role("button", name="Apply").click()

    def apply(self):
        self.settled()
        with self.page.expect_request("**/api/v1/chart/data?*slice_id*"):
            self.page.get_by_role("button", name="Apply").click()
        return self.settled()

    def stop_refreshing(self):
        """Ends the page's timers, so that no chart is drawn anew while it is being read."""
        self.page.evaluate(
            "() => { for (let id = setTimeout(() => {}); id; id--) clearTimeout(id) }"
        )

    def settled(self):
        deadline = time.monotonic() + _TIMEOUT_S
        while True:
            self.page.wait_for_timeout(100)
            states = {each["title"]: each["state"] for each in self.page.evaluate(_STATES)}
            if states and "loading" not in states.values() and not self._waiting:
                return states
            assert time.monotonic() < deadline, f"charts are still loading: {states}"

    def table(self, title):
        """The rows that a table shows, as dictionaries of text."""
        header, *rows = self._chart(title).evaluate(
            """chart => [chart.querySelector('thead tr'), ...chart.querySelectorAll('tbody tr')]
                .map(row => [...row.cells].map(cell =>
                    cell.innerText.replaceAll('\\u2060', '').trim()))"""
        )
        return [dict(zip(header, row, strict=True)) for row in rows]

    def plotted(self, title):
        """The rows that the page was last sent for a chart, since a picture cannot be read."""
        (result,) = self._replies[self._number(title)].response().json()["result"]
        return result["data"]

    def export(self, title):
        """The rows of a chart's CSV file."""
        # Each chart has a menu of its own, and the last one may not have faded yet.
        menu = f"slice_{self._number(title)}-menu"
        self._chart(title).get_by_role("button", name="More Options").click()
        self.page.locator(f'[data-menu-id="{menu}-download"]').hover()
        with self.page.expect_download() as started:
            self.page.locator(f'[data-menu-id="{menu}-export_csv"]').click()
        self.page.keyboard.press("Escape")
        with started.value.path().open(encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file))

    def explore(self, dataset, **chart):
        """Opens a new chart, and gives the result that it draws."""
        known = self.ask("GET", "dataset/?q=(page_size:100)")["result"]
        (number,) = (each["id"] for each in known if each["table_name"] == dataset)
        form = json.dumps({"datasource": f"{number}__table", **chart})
        source = {"datasource_id": number, "datasource_type": "table"}
        key = self.ask("POST", "explore/form_data", form_data=form, **source)["key"]
        with self.page.expect_response("**/api/v1/chart/data*") as answered:
            self.page.goto(f"{self.url}/explore/?form_data_key={key}")
        (result,) = answered.value.json()["result"]
        return result

    def _chart(self, title):
        heading = self.page.locator(".header-title").get_by_text(title, exact=True)
        return self.page.locator(".chart-slice").filter(has=heading)

    def _number(self, title):
        return int(self._chart(title).get_attribute("data-test-chart-id"))

    def pictures(self):
        """What each chart that is not a table has drawn."""
        return self.page.locator(".chart-slice canvas").evaluate_all(
            "canvases => canvases.map(canvas => canvas.toDataURL())"
        )

    def hover_over_pictures(self):
        """Brings up the tooltips, which are HTML and name each series."""
        for canvas in self.page.locator(".chart-slice canvas").all():
            canvas.hover(force=True)

    def ask(self, method, path, **body):
        """Calls Superset's own API, in the browser's session."""
        api = f"{self.url}/api/v1"
        token = self.page.request.get(f"{api}/security/csrf_token/").json()["result"]
        return self.page.request.fetch(
            f"{api}/{path}", method=method, data=body or None, headers={"X-CSRFToken": token}
        ).json()

    def _asked(self, request):
        if "/api/v1/chart/data" in request.url:
            self._waiting.add(request)
            if found := re.search(r"slice_id%22%3A(\d+)", request.url):
                self._replies[int(found[1])] = request

    def _answered(self, request):
        # What the page's security policy blocks never leaves the browser.
        if request.url.startswith("http") and request.failure != "csp":
            self.hosts.add(urlsplit(request.url).netloc)
        self._waiting.discard(request)
