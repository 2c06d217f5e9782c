"""The result tables, against the REST report and the records."""

import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import polars as pl
import pytest
from fastapi.testclient import TestClient

from pqmeter_api.app import create_app
from pqmeter_api.settings import Settings
from pqmeter_lab.simulated_fleet import LARGE_AND_FAST, SMALL_AND_SLOW, Fleet
from pqmeter_reports.publish import refresh
from pqmeter_reports.publish.live import LiveResults
from pqmeter_reports.publish.publisher import Publisher
from pqmeter_reports.render.colours import arm_colours
from pqmeter_store import rollups
from pqmeter_store.engine import StoreError
from pqmeter_store.results import Results, replace_results, store_time
from pqmeter_store.store import open_store
from tests.dashboards.simulated import only, small_fleet, with_downloads

BUDGET = "p50=1%:0.01ms,p95=50%:5ms,failures=0.5pp"
PLAIN = only(small_fleet("plain", connections=400))


@pytest.fixture
def store(shared_store):
    for table in ("records", "samples", "results"):
        shared_store.engine.execute(f"TRUNCATE TABLE {table}")
    return shared_store


def publish(store, budget=BUDGET):
    return Publisher(store.engine, budget=budget).publish()


def table(store, name, **equal):
    rows = store.engine.query(f"SELECT * FROM result_{name}")
    return rows.filter(**equal) if equal else rows


def rest_report(store, experiment, **options):
    client = TestClient(create_app(store, Settings(budget=BUDGET)))
    return client.get(f"/v1/experiments/{experiment}/report", params=options).json()


def test_published_figures_verdicts_and_warnings_equal_the_rest_reports(store):
    store.insert(with_downloads(only(small_fleet("fleet"), "os")))
    assert publish(store) == ["fleet"]
    whole, by_os = rest_report(store, "fleet"), rest_report(store, "fleet", by="os")
    segments = {"all connections": (whole, whole["segments"][0])} | {
        f"os={each['segment']['os']}": (by_os, each) for each in by_os["segments"][1:]
    }
    assert set(table(store, "segments")["segment"]) == set(segments)
    for name, (report, segment) in segments.items():

        def rows(part, *columns, name=name):
            return table(store, part, segment=name).select(columns).rows()

        assert rows("percentiles", "arm", "p", "value", "low", "high") == [
            (arm["arm"], each["p"], each["value"], *each["bootstrap"].values())
            for arm in segment["arms"]
            for each in arm["percentiles"]
        ]
        (comparison,) = segment["comparisons"]
        curves = {
            "differences": (comparison["differences"], ("p", "value", "low", "high", "status")),
            "difference_curve": (comparison["curve"], ("p", "value", "low", "high")),
            "per_client_curve": (comparison["per_client"]["curve"], ("p", "value")),
            "verdicts": ([comparison["verdict"]], ("decision", "time", "failures", "reason")),
        }
        for part, (expected, columns) in curves.items():
            assert rows(part, *columns) == [tuple(map(e.get, columns)) for e in expected] != []
        warnings = table(store, "notes", segment=name, kind="warning")["text"].to_list()
        assert warnings == report["warnings"] != []

    assert table(store, "experiments")["simulated", "budget"].row(0) == (True, BUDGET)
    colours = dict(table(store, "arms")["arm", "colour"].iter_rows())
    assert colours == arm_colours(list(colours), whole["baseline"])
    sizes = rest_report(store, "fleet", metric="ttlb", by="body_bytes", where="outcome=ok")
    assert table(store, "last_byte", p=50)["body_bytes", "arm", "value"].rows() == [
        (segment["segment"]["body_bytes"], arm["arm"], arm["percentiles"][0]["value"])
        for segment in sizes["segments"][1:]
        for arm in segment["arms"]
    ]
    ranked = table(store, "verdicts").sort("rank")["decision"].to_list()
    assert ranked == sorted(ranked, key=["over_budget", "undecided", "within_budget"].index)


def test_a_crossover_is_published_as_the_report_finds_it(store):
    arms = (LARGE_AND_FAST, SMALL_AND_SLOW)
    fleet = Fleet(experiment="crossing", connections=60_000, clients=2000, arms=arms)
    store.insert(only(pl.concat(fleet.batches())))
    publish(store)
    (found,) = rest_report(store, "crossing")["segments"][0]["comparisons"][0]["crossovers"]
    (row,) = table(store, "crossovers").to_dicts()
    assert {name: row[name] for name in found} == found
    assert abs(row["nearest_p"] - found["percentile"]) <= 0.5
    assert f"p{found['percentile']:.1f}" in table(store, "verdicts")["crossover"].item()


def test_only_an_experiment_with_new_records_or_a_new_budget_is_refreshed(store):
    other = PLAIN.with_columns(experiment=pl.lit("other"))
    store.insert(pl.concat([PLAIN[:300], other]))
    publisher = Publisher(store.engine, budget=BUDGET)
    assert publisher.publish() == ["plain", "other"]
    store.insert(other)
    assert publisher.publish() == publish(store) == []
    store.insert(PLAIN)
    assert publisher.publish() == ["plain"]
    assert table(store, "arms", experiment="plain")["connections"].sum() == PLAIN.height
    assert sorted(publish(store, budget="p50=1ms,failures=1pp")) == ["other", "plain"]


def test_results_go_when_their_records_have_gone(store):
    store.insert(PLAIN)
    publish(store)
    assert table(store, "percentiles").height == 10
    store.engine.execute("TRUNCATE TABLE records")
    publish(store)
    assert table(store, "percentiles").height == table(store, "experiments").height == 0


def test_rollups_count_a_redelivered_record_once(store):
    records = only(small_fleet("twice", connections=400), "vantage")
    store.engine.execute("SYSTEM STOP MERGES")
    store.insert(records)
    store.insert(records)
    publish(store)
    store.engine.execute("SYSTEM START MERGES")
    for name in ("traffic", "vantages", "code_paths"):
        counts = table(store, name).group_by("dimension").agg(pl.sum("records"))
        assert dict(counts.iter_rows()) == {"all": 400, "vantage": 400}
    adoption = table(store, "adoption", dimension="all")
    assert adoption["records"].sum() == records["negotiated_group"].count()
    shares = adoption.group_by("period").agg(pl.sum("share"))["share"]
    assert shares.to_list() == pytest.approx([1] * len(shares))
    assert set(table(store, "traffic")["segment"]) == set(table(store, "segments")["segment"])


def test_each_side_is_published_apart_and_with_a_metric_that_it_has(store):
    served = only(small_fleet("plain", connections=200, seed=1))
    served = served.with_columns(side=pl.lit("server"), ttfb_us="handshake_us")
    store.insert(PLAIN)
    store.insert(served.with_columns(handshake_us=pl.lit(None, pl.Float64)))
    publish(store)
    metrics = dict(table(store, "segments")["side", "metric"].iter_rows())
    assert metrics == {"client": "handshake", "server": "ttfb"}
    counts = table(store, "arms").group_by("side").agg(pl.sum("connections"))
    assert dict(counts.iter_rows()) == {"client": 400, "server": 200}


def test_too_many_segments_are_named_as_a_problem_and_the_rest_is_published(store):
    store.insert(PLAIN.with_columns(vantage=pl.format("v{}", pl.int_range(pl.len()) % 101)))
    assert publish(store) == ["plain"]
    (problem,) = table(store, "notes", kind="problem")["text"]
    assert "by vantage" in problem
    assert "more than 100 segments" in problem
    assert table(store, "experiments")["problems"].item() == 1
    assert (table(store, "verdicts").height, table(store, "vantages").height) == (1, 101)
    assert publish(store) == []


def test_a_failing_experiment_is_named_spares_the_others_and_is_tried_again(store, monkeypatch):
    store.insert(pl.concat([PLAIN, PLAIN.with_columns(experiment=pl.lit("broken"))]))
    source = refresh.read_summaries

    def failing(engine, experiment, *others, **named):
        if experiment == "broken":
            raise StoreError("out of memory")
        return source(engine, experiment, *others, **named)

    publisher = Publisher(store.engine, budget=BUDGET)
    with monkeypatch.context() as patch:
        patch.setattr(refresh, "read_summaries", failing)
        publisher.publish()
    assert table(store, "verdicts")["experiment"].to_list() == ["plain"]
    assert "out of memory" in table(store, "notes", experiment="broken")["text"].item()
    assert publisher.publish() == ["broken"]
    assert table(store, "notes", kind="problem").is_empty()


def test_readers_see_whole_refreshes_while_two_publishers_share_a_server(server_url):
    def refreshes(engine, first):
        for size in range(first, 20, 2):
            rows = pl.DataFrame({"records": [size] * size * 100})
            made = Results(
                experiment="raced",
                refreshed_at=store_time(engine),
                fingerprint="",
                simulated=True,
                records=size,
                budget=BUDGET,
                problems=0,
                tables={"traffic": rows},
            )
            replace_results(engine, made)
        return made

    with open_store(server_url) as one, open_store(server_url) as two:
        one.insert(PLAIN)
        assert (publish(one), publish(two)) == (["plain"], [])
        early = store_time(one.engine)
        with ThreadPoolExecutor(2) as threads:
            writers = [threads.submit(refreshes, one.engine, 1)]
            writers.append(threads.submit(refreshes, two.engine, 2))
            seen = []
            while not all(each.done() for each in writers) or not seen:
                seen.append(table(one, "traffic", experiment="raced")["records"].to_list())
        latest = max((each.result() for each in writers), key=lambda made: made.refreshed_at)
        replace_results(one.engine, replace(latest, refreshed_at=early, records=0))
        assert all(rows == rows[:1] * sum(rows[:1]) * 100 for rows in seen)
        assert table(two, "experiments", experiment="raced")["records"].item() == latest.records


def test_the_manual_names_every_result_table_and_column(store):
    manual = (Path(__file__).parents[2] / "docs" / "dashboards.md").read_text()
    columns = store.engine.query(
        "SELECT table, name FROM system.columns "
        "WHERE database = currentDatabase() AND startsWith(table, 'result_')"
    )
    assert {*columns["table"], *columns["name"]} - set(re.findall(r"`(\w+)`", manual)) == set()


def test_a_dimension_waits_until_a_segment_is_large_enough_for_an_interval(store):
    records = only(small_fleet("growing", connections=400), "vantage")
    for count, dimensions in ((200, {"all"}), (400, {"all", "vantage"})):
        store.insert(records[:count])
        publish(store)
        assert set(table(store, "segments")["dimension"]) == dimensions


def test_a_round_with_nothing_new_reads_no_record(store, monkeypatch):
    store.insert(PLAIN)
    publisher = Publisher(store.engine, budget=BUDGET)
    live = LiveResults(store.engine, window_s=3600, budget=BUDGET, at_most=0)
    publisher.publish()
    live.refresh()
    query, asked = store.engine.query, []
    monkeypatch.setattr(store.engine, "query", lambda sql, *a: asked.append(sql) or query(sql, *a))
    publisher.publish()
    live.refresh()
    assert asked and not [sql for sql in asked if "FROM records" in sql]


def test_plain_sums_cover_every_record_and_odd_ones_do_not_bend_adoption(store, monkeypatch):
    monkeypatch.setattr(rollups, "_COUNTED_MINUTES", 100)
    records = only(small_fleet("odd", connections=2000))
    place = pl.int_range(pl.len())
    clocks = pl.when(place == 0).then(datetime(1971, 1, 1, tzinfo=UTC)).when(place > 1).then("ts")
    rates = pl.when(place == 2).then(1e-6).otherwise(1.0)
    store.insert(records := records.with_columns(ts=clocks, sample_rate=rates))
    publish(store)
    counts = table(store, "connections")
    assert counts["failures"].sum() == (records["outcome"] != "ok").sum()
    hours = counts.group_by(pl.from_epoch("minute").dt.truncate("1h")).agg(pl.sum("records"))
    expected = records["ts"].dt.replace_time_zone(None).dt.truncate("1h").value_counts()
    assert dict(hours.rows()) == dict(expected.rows())
    adoption = table(store, "adoption")
    assert adoption["period"].n_unique() == 24 and adoption["share"].max() < 0.8
