"""The real Superset, in Chromium. One installation serves all of these tests."""

import json
import stat

import polars as pl
import pytest

from bench.calibration.rollouts import more_resumption
from pqmeter_store.dead_letters import DeadLetter, store_dead_letters
from pqmeter_store.store import open_store
from tests.dashboards.browser import DASHBOARDS, logged_in
from tests.dashboards.simulated import MARKUP, only, rollout, small_fleet, with_downloads
from tests.dashboards.stack import LocalSuperset
from tests.fleet.services import get

pytestmark = [pytest.mark.timeout(1200), pytest.mark.xdist_group("superset")]

PERCENTILES = "Percentiles, with bootstrap intervals"
COUNT = "SELECT count(*) AS n FROM result_experiments"
# Where each dashboard shows a name that holds markup.
NAMED = {
    "experiment": ("What is shown", "Baseline", MARKUP),
    "segments": (
        "Verdicts with 95% intervals, the worst affected first",
        "Segment",
        f"vantage={MARKUP}",
    ),
    "bytes-and-failures": ("Outcomes", "Arm", f"A: {MARKUP}"),
    "fleet": ("Vantages, the longest silent first", "Vantage", MARKUP),
}


@pytest.fixture(scope="module")
def superset(tmp_path_factory):
    store = tmp_path_factory.mktemp("superset") / "store"
    first = with_downloads(small_fleet("first", connections=6000)).with_columns(
        pl.col("arm", "baseline").replace("X25519", MARKUP),
        pl.col("vantage").replace("simulated-east", MARKUP),
        labels=pl.lit(f'{{"{MARKUP}": "{MARKUP}"}}'),
    )
    with open_store(store) as opened:
        opened.insert(first)
        opened.insert(only(small_fleet("second", seed=1)))
        opened.insert(rollout("server", more_resumption, side="server"))
        store_dead_letters(opened.engine, [DeadLetter(MARKUP, 1, MARKUP, b"simulated")])
    with LocalSuperset(store) as running:
        running.wait(refreshes=3)
        yield running


@pytest.fixture(scope="module")
def analyst(superset):
    with logged_in(superset.url, superset.password) as browser:
        yield browser


def shown_percentiles(analyst):
    return {
        (row["Arm"].partition(": ")[2], float(row["Percentile"])): [
            row[column] for column in ("Time (ms)", "95% low", "95% high")
        ]
        for row in analyst.table(PERCENTILES)
        if not row["Remark"]
    }


def rest_percentiles(superset, experiment):
    report = get(f"{superset.api}/v1/experiments/{experiment}/report")
    return {
        (arm["arm"], each["p"]): [
            "N/A" if value is None else f"{value:,.3f}"
            for value in (each["value"], *each["bootstrap"].values())
        ]
        for arm in report["segments"][0]["arms"]
        for each in arm["percentiles"]
        if each["status"] == "ok"
    }


@pytest.mark.parametrize("slug", DASHBOARDS[::-1])
def test_every_chart_draws_with_markup_as_text_and_no_outside_request(superset, analyst, slug):
    states = analyst.open(slug)
    assert len(states) >= 6
    assert {title: state for title, state in states.items() if state != "drawn"} == {}
    assert [row["Data"] for row in analyst.table(next(iter(states)))] == ["SIMULATED"]
    title, column, name = NAMED[slug]
    assert name in [row[column] for row in analyst.table(title)]
    analyst.hover_over_pictures()
    assert analyst.page.locator("script", has_text="alert(1)").count() == 0
    assert analyst.dialogs == []
    assert analyst.hosts == {superset.url.removeprefix("http://")}


def test_percentiles_equal_the_rest_reports_and_follow_the_filters(superset, analyst):
    if "/dashboard/experiment/" not in analyst.page.url:
        analyst.open("experiment")
    analyst.tab("Each arm")
    assert shown_percentiles(analyst) == rest_percentiles(superset, "first") != {}
    warnings = get(f"{superset.api}/v1/experiments/first/report")["warnings"]
    assert set(warnings) <= {row["Text"] for row in analyst.table("Answer and warnings")}
    before = analyst.pictures()

    states = analyst.choose("Experiment", "second")
    assert set(states.values()) == {"drawn"}
    assert shown_percentiles(analyst) == rest_percentiles(superset, "second") != {}
    assert before[0] != analyst.pictures()[0]


def test_a_segment_that_the_next_experiment_lacks_gives_way_to_all_connections(analyst):
    analyst.choose("Experiment", "first")
    analyst.choose("Segment", "os=android")
    assert set(analyst.choose("Experiment", "server").values()) == {"drawn"}
    (shown,) = analyst.table("What is shown")
    assert (shown["Side"], shown["Segment"]) == ("server", "all connections")
    (verdict,) = analyst.table("Verdict, with 95% intervals")
    assert verdict["Verdict"] == "Over budget"
    assert "like for like, by resumption" in verdict["Why"]
    analyst.open("bytes-and-failures")
    assert analyst.table("What is shown")[0]["Experiment"] == "server"


def test_choosing_a_system_and_clearing_all_leave_no_chart_empty(analyst):
    analyst.open("segments")
    if analyst.table("What is shown")[0]["Experiment"] != "first":
        analyst.choose("Experiment", "first")
    assert set(analyst.choose("Segment", "os=android").values()) == {"drawn"}
    analyst.page.get_by_role("button", name="Clear all").click()
    assert set(analyst.settled().values()) == {"drawn"}
    assert set(analyst.apply().values()) == {"drawn"}


def test_an_own_chart_over_time_draws_at_the_default_grain(analyst):
    datasets = analyst.ask("GET", "dataset/?q=(page_size:100)")["result"]
    (traffic,) = (each["id"] for each in datasets if each["table_name"] == "result_traffic")
    records = {"expressionType": "SQL", "sqlExpression": "max(records)", "label": "records"}
    chart = {
        "datasource": f"{traffic}__table",
        "viz_type": "echarts_timeseries_line",
        "x_axis": "minute",
        "metrics": [records],
    }
    source = {"datasource_id": traffic, "datasource_type": "table"}
    key = analyst.ask("POST", "explore/form_data", form_data=json.dumps(chart), **source)["key"]
    with analyst.page.expect_response("**/api/v1/chart/data*") as answered:
        analyst.page.goto(f"{analyst.url}/explore/?form_data_key={key}")
    (result,) = answered.value.json()["result"]
    assert (result["error"], result["rowcount"] > 0) == (None, True)
    assert "dateTrunc" in result["query"] or "toStartOfDay" in result["query"]
    analyst.page.locator(".chart-container canvas").wait_for()


def test_a_change_that_a_restart_would_undo_is_refused(analyst):
    dataset = analyst.ask("GET", "dataset/")["ids"][0]
    dashboard = analyst.ask("GET", "dashboard/fleet")["result"]["id"]
    chart = {"slice_name": "Added", "datasource_id": dataset, "datasource_type": "table"}
    for reply in (
        analyst.ask("PUT", f"dataset/{dataset}", description="mine"),
        analyst.ask("POST", "chart/", dashboards=[dashboard], **chart),
    ):
        assert "each start restores it" in reply["message"]


def test_arms_have_the_html_reports_colours(analyst):
    colours = analyst.ask("GET", "dashboard/experiment")["result"]["json_metadata"]
    assert f'"A: {MARKUP}": "#333333"' in colours
    assert '"B: X25519MLKEM768": "#0072B2"' in colours


def sql_lab(analyst, sql):
    (database,) = analyst.ask("GET", "database/")["ids"]
    return analyst.ask("POST", "sqllab/execute/", database_id=database, sql=sql)


def test_sql_lab_reads_results_but_not_a_file(superset, analyst):
    assert sql_lab(analyst, COUNT)["data"] == [{"n": 3}]
    reply = str(sql_lab(analyst, f"SELECT file('{superset.home / 'admin-password'}')"))
    assert ("read-only" in reply, superset.password in reply) == (True, False)


def test_sql_lab_has_everyday_functions(analyst):
    sql = (
        "SELECT replace(left('abc', 2), 'a', 'x') AS s, stddevPop(1) AS d, "
        "count(DISTINCT dateTrunc('year', minute)) AS n FROM result_traffic "
        "WHERE experiment = 'first'"
    )
    assert sql_lab(analyst, sql)["data"] == [{"s": "xb", "d": 0, "n": 1}]


def test_starting_again_keeps_a_users_chart_and_the_generated_secrets(superset, analyst):
    secrets = [superset.home / name for name in ("admin-password", "secret-key")]
    before = [path.read_text() for path in secrets]
    assert [stat.S_IMODE(path.stat().st_mode) for path in secrets] == [0o600, 0o600]
    dataset = analyst.ask("GET", "dataset/")["ids"][0]
    chart = {"slice_name": "Mine", "datasource_id": dataset, "datasource_type": "table"}
    mine = analyst.ask("POST", "chart/", viz_type="table", **chart)["id"]
    charts = analyst.ask("GET", "chart/")["count"]

    analyst.page.goto("about:blank")
    assert superset.stop() == 0
    superset.start()
    superset.wait()
    assert [path.read_text() for path in secrets] == before
    assert analyst.ask("GET", f"chart/{mine}")["result"]["slice_name"] == "Mine"
    assert analyst.ask("GET", "chart/")["count"] == charts
    assert analyst.ask("GET", f"dataset/{dataset}")["id"] == dataset
    assert sql_lab(analyst, COUNT)["data"] == [{"n": 3}]
