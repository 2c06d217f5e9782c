"""The real Superset, in Chromium. One installation serves all of these tests."""

import shutil
import stat
from datetime import UTC, datetime

import polars as pl
import pytest

from bench.calibration.rollouts import more_resumption, one_hour_pays
from pqmeter_store.dead_letters import DeadLetter, store_dead_letters
from pqmeter_store.store import open_store
from tests.dashboards.browser import DASHBOARDS, logged_in
from tests.dashboards.exports import (
    assert_every_export_equals_its_chart,
    assert_export_equals_table,
    number,
)
from tests.dashboards.simulated import MARKUP, only, rollout, small_fleet, with_downloads
from tests.dashboards.stack import LocalSuperset
from tests.fleet.clickhouse import DASHBOARD_PASSWORD
from tests.fleet.services import get

pytestmark = [pytest.mark.timeout(1200), pytest.mark.xdist_group("superset")]

PERCENTILES = "Percentiles, with bootstrap intervals"
COUNT = "SELECT count(*) AS n FROM result_experiments"
VERDICTS = "Verdicts with 95% intervals, the worst affected first"
HOTSPOTS = "Hotspots, and everyone else"
FIRST = with_downloads(small_fleet("first", connections=6000)).with_columns(
    pl.col("arm", "baseline").replace("X25519", MARKUP),
    pl.when(pl.int_range(pl.len()) % 10 > 0).then(
        pl.col("vantage").replace("simulated-east", MARKUP)
    ),
    labels=pl.lit(f'{{"{MARKUP}": "{MARKUP}"}}'),
)
# Where each dashboard shows a name that holds markup.
NAMED = {
    "experiment": ("What is shown", "Baseline", MARKUP),
    "segments": (VERDICTS, "Segment", f"vantage={MARKUP}"),
    "bytes-and-failures": ("Outcomes", "Arm", f"A: {MARKUP}"),
    "fleet": ("Vantages, the longest silent first", "Vantage", MARKUP),
}


@pytest.fixture(scope="module")
def superset(tmp_path_factory):
    store = tmp_path_factory.mktemp("superset") / "store"
    with open_store(store) as opened:
        opened.insert(FIRST)
        opened.insert(rollout("hour", one_hour_pays))
        opened.insert(only(small_fleet("second", seed=1)))
        opened.insert(rollout("server", more_resumption, side="server"))
        store_dead_letters(opened.engine, [DeadLetter(MARKUP, 1, MARKUP, b"simulated")])
    with LocalSuperset(store) as running:
        running.wait(refreshes=4)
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


@pytest.mark.parametrize("slug", DASHBOARDS[::-1])
def test_each_charts_csv_equals_what_it_shows(analyst, slug):
    assert_every_export_equals_its_chart(analyst, slug)


def test_percentiles_equal_the_rest_reports_and_follow_the_filters(superset, analyst):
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


def shown(analyst, *columns):
    (row,) = analyst.table("What is shown")
    return tuple(row[column] for column in columns)


def test_a_choice_goes_from_dashboard_to_dashboard_and_clearing_keeps_the_experiment(analyst):
    analyst.open("experiment")
    analyst.choose("Experiment", "first")
    analyst.choose("Segment", "os=android")
    assert set(analyst.open("segments").values()) == {"drawn"}
    assert {row["Segment"] for row in analyst.table(VERDICTS)} == {"os=android"}
    analyst.page.get_by_role("button", name="Dashboards").click()
    analyst.page.get_by_role("link", name="Fleet", exact=True).click()
    analyst.settled()
    assert shown(analyst, "Experiment", "Segment") == ("first", "os=android")
    analyst.choose("Experiment", "second")
    analyst.clear_all()
    assert set(analyst.settled().values()) == {"drawn"}
    assert shown(analyst, "Experiment", "Segment") == ("second", "all connections")


def test_the_fleets_total_is_the_vantages_sum_and_refreshes_by_itself(analyst):
    analyst.open("fleet")
    analyst.choose("Experiment", "first")
    analyst.choose("Segment", "ip_version=4")
    counts = [number(row["Records"]) for row in analyst.table(NAMED["fleet"][0])]
    assert len(counts) == 3 and sum(counts) == number(*shown(analyst, "Records")) < 6000
    with analyst.page.expect_request("**/api/v1/chart/data?*slice_id*"):
        pass
    analyst.clear_all()


def test_segments_sort_as_numbers(analyst):
    analyst.open("segments")
    analyst.page.get_by_role("columnheader").filter(has_text="Added at p95").click()
    cells = [row["Added at p95 (ms)"] for row in analyst.table(VERDICTS)]
    added = [number(cell) for cell in cells if cell != "N/A"]
    assert len(added) > 8 and added in (sorted(added), sorted(added, reverse=True))


def assert_sums_equal_the_records(analyst, dataset):
    """The range begins and ends inside an hour."""
    start, end = datetime(2026, 1, 1, 2, 30, tzinfo=UTC), datetime(2026, 1, 1, 22, 10, tzinfo=UTC)
    times = FIRST["ts"].filter(FIRST["ts"].is_between(start, end, closed="left"))
    simple = {"clause": "WHERE", "expressionType": "SIMPLE"}
    span = f"{start:%Y-%m-%dT%H:%M:%S} : {end:%Y-%m-%dT%H:%M:%S}"
    total = {"expressionType": "SIMPLE", "aggregate": "SUM", "column": {"column_name": "records"}}
    for grain, every in (("PT1H", "1h"), ("P1D", "1d")):
        result = analyst.explore(
            dataset,
            viz_type="echarts_timeseries_line",
            x_axis="minute",
            time_grain_sqla=grain,
            metrics=[total | {"label": "sum"}, "the_records"],
            adhoc_filters=[
                simple | {"subject": "minute", "operator": "TEMPORAL_RANGE", "comparator": span},
                simple | {"subject": "experiment", "operator": "==", "comparator": "first"},
            ],
        )
        expected = times.dt.truncate(every).dt.epoch("ms").value_counts().sort("ts").rows()
        for metric in ("sum", "the_records"):
            assert [(row["minute"], row[metric]) for row in result["data"]] == expected
        analyst.page.locator(".chart-container canvas").wait_for()


def test_everyone_else_is_beside_the_hotspots_on_the_screen_and_in_the_export(analyst):
    analyst.open("experiment")
    analyst.choose("Experiment", "hour")
    rest, hotspot = analyst.table(HOTSPOTS)
    assert (rest["Who"], rest["Verdict"]) == ("everyone else", "Within budget")
    assert ("13:00" in hotspot["Who"], hotspot["Verdict"]) == (True, "Over budget")
    assert_export_equals_table(analyst, HOTSPOTS)


@pytest.mark.parametrize("dataset", ["result_connections", "result_traffic"])
def test_an_own_charts_sums_by_hour_and_by_day_equal_the_records(analyst, dataset):
    assert_sums_equal_the_records(analyst, dataset)


def test_a_copy_of_a_chart_is_saved_to_the_dashboard_that_the_dialog_offers(analyst):
    analyst.open("bytes-and-failures")
    analyst.choose("Experiment", "second")  # An earlier choice lasts, and may have no bytes.
    with analyst.page.expect_response("**/api/v1/chart/data*"):
        analyst.page.get_by_role("link", name="Bytes in a full handshake").click()
    analyst.page.get_by_role("button", name="Save").click()
    dialog = analyst.page.get_by_role("dialog")
    dialog.get_by_text("Bytes and failures").wait_for()
    dialog.get_by_placeholder("Name").fill("A copy")
    dialog.get_by_role("button", name="Save & go to dashboard").click()
    analyst.page.wait_for_url("**/dashboard/**")
    states = analyst.settled()
    assert states["A copy"] == states["Bytes in a full handshake"] == "drawn", states


def test_a_change_that_a_restart_would_undo_is_refused(analyst):
    dataset = analyst.ask("GET", "dataset/")["ids"][0]
    dashboard = analyst.ask("GET", "dashboard/fleet")["result"]["id"]
    for reply in (
        analyst.ask("PUT", f"dataset/{dataset}", description="mine"),
        analyst.ask("PUT", f"dashboard/{dashboard}", dashboard_title="Mine"),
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
    assert sql_lab(analyst, COUNT)["data"] == [{"n": 4}]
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
    charts_on_ours = analyst.ask("GET", "dashboard/bytes-and-failures")["result"]["charts"]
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
    kept = analyst.ask("GET", "dashboard/bytes-and-failures")["result"]["charts"]
    assert sorted(kept) == sorted(charts_on_ours)
    assert analyst.ask("GET", f"dataset/{dataset}")["id"] == dataset
    assert sql_lab(analyst, COUNT)["data"] == [{"n": 4}]


def test_on_a_clickhouse_server_charts_draw_and_sums_and_exports_are_right(
    superset, analyst, clickhouse_nodes, monkeypatch
):
    """It goes on from the same Superset home, since setting one up takes a minute."""
    with open_store(url := clickhouse_nodes[0].new_database("pqmeter")) as opened:
        opened.insert(only(FIRST, "os"))
    analyst.page.goto("about:blank")
    assert superset.stop() == 0
    data = superset.home.parents[1] / "data"
    shutil.copytree(superset.home, data / "pqmeter" / "server.stack" / "superset")
    monkeypatch.setenv("XDG_DATA_HOME", str(data))
    monkeypatch.setenv("PQMETER_DASHBOARD_PASSWORD", DASHBOARD_PASSWORD)
    superset.start(store=url)
    superset.wait(refreshes=1)
    for slug in DASHBOARDS[::-1]:
        assert_every_export_equals_its_chart(analyst, slug)
    assert_sums_equal_the_records(analyst, "result_connections")
    assert "ACCESS_DENIED" in str(sql_lab(analyst, "SELECT count() FROM records"))
