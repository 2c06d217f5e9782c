"""How a report reads the store: from a first look, from samples and from one snapshot."""

import json
import threading
import time

import numpy as np
import polars as pl
import pytest

from bench.calibration import rollouts
from pqmeter_analysis.model.errors import ReportError
from pqmeter_analysis.model.options import ReportOptions
from pqmeter_analysis.planning import planner
from pqmeter_ingest.generated import time_ordered_ids
from pqmeter_lab.simulated_fleet import CLASSICAL, LARGE_AND_FAST, Fleet
from pqmeter_reports.making import make_report
from pqmeter_reports.render import render
from pqmeter_store.cancelling import CancellableEngine, CancelledError
from pqmeter_store.queries import contents, first_look
from pqmeter_store.sampling import IS_KEPT
from pqmeter_store.staging import staged
from tests.analysis.timings import compared, lognormal, timings
from tests.records import batch


def stored(model):
    """The ids decide what a first look holds, so they are seeded too."""
    rng = np.random.default_rng(1)
    records = model(rng)
    return batch(**records.to_dict(), id=time_ordered_ids(np.arange(records.height) * 1000, rng))


def in_brief(report):
    comparison = compared(report)
    return (
        [(arm.connections, arm.failures, arm.clients) for arm in report.segments[0].arms],
        comparison.verdict.code,
        comparison.matched and comparison.matched.fields[0],
        sorted((each.field, each.value) for each in comparison.hotspots),
    )


def values(report):
    return [each.value for each in compared(report).differences]


@pytest.fixture
def small_look(monkeypatch):
    """Makes some thousands of rows take the way of many millions."""
    monkeypatch.setattr(first_look, "LOOK_ROWS", 7000)
    monkeypatch.setattr(first_look, "_MOST_ROWS", 7000)
    monkeypatch.setattr(first_look, "_FAILURES", 2000)
    monkeypatch.setattr(planner, "EXACT_ROWS", 0)
    monkeypatch.setattr(contents, "_WORTH_THE_SAMPLES", 0)


MODELS = [
    rollouts.one_hour_pays,
    rollouts.three_probes_fail,
    rollouts.more_of_the_near_target,
    rollouts.more_resumption,
    rollouts.sampled_successes,
]


@pytest.mark.parametrize("model", MODELS)
def test_planning_on_a_sample_gives_the_figures_of_planning_on_all(report_on, model, request):
    records = stored(model)
    on_all = report_on(records, percentiles="50,75")
    request.getfixturevalue("small_look")
    on_a_sample = report_on(records, percentiles="50,75")
    assert in_brief(on_a_sample) == in_brief(on_all)
    assert values(on_a_sample) == pytest.approx(values(on_all), abs=0.5)


def test_the_noise_of_a_small_first_look_is_taken_out_on_all_rows(report_on, small_look):
    """Without that step, the error would be that of 7,000 rows: about 0.5 ms."""
    errors = []
    for seed in range(3):
        rng = np.random.default_rng(seed)
        country = rng.integers(30, size=150_000)
        in_arm = rng.random(150_000) < np.where(country % 2, 0.3, 0.7)
        ms = 30 + 2 * country + rng.normal(0, 2, 150_000) + 3 * in_arm
        records = timings(np.where(in_arm, "B", "A"), ms, country=country)
        errors += [each - 3 for each in values(report_on(records, percentiles="25,50,75"))]
    assert np.sqrt(np.mean(np.square(errors))) < 0.2


def test_what_leaves_the_store_does_not_grow_with_the_rows(shared_store, small_look):
    def bytes_read(count):
        fleet = Fleet(connections=count, clients=200, experiment=f"of-{count}", failure_rate=0)
        shared_store.insert(next(fleet.batches()))
        sizes = []

        class Measured:
            def query(self, sql, parameters=None):
                frame = shared_store.engine.query(sql, parameters)
                sizes.append(frame.estimated_size())
                return frame

        make_report(Measured(), fleet.experiment, ReportOptions())
        return sum(sizes)

    assert bytes_read(600_000) < 1.5 * bytes_read(150_000)


def test_a_small_segment_of_a_large_experiment_is_looked_at_whole(report_on, small_look):
    """Its arms differ in their countries. Its share of the first look, 47 rows, would hide that."""
    place = np.arange(60_000)
    is_rare, in_arm = place < 400, place % 2
    is_abroad = place // 2 % 100 < np.where(is_rare, 35 + 30 * in_arm, 50)
    records = timings(
        np.where(in_arm, "B", "A"),
        lognormal(1, 60_000),
        country=np.where(is_abroad, "FR", "DE"),
        os=np.where(is_rare, "a", "b"),
    )
    assert compared(report_on(records, by="os"), 1).matched.fields == ("country",)


@pytest.mark.parametrize(("clients", "by"), [(300, "id"), (30_000, "client")])
def test_a_sample_keeps_the_counts_exact_and_says_so(shared_store, small_look, clients, by):
    arms = (CLASSICAL, LARGE_AND_FAST)
    fleet = Fleet(connections=120_000, clients=clients, arms=arms, experiment=by, failure_rate=0.01)
    [records] = fleet.batches()
    shared_store.insert(records[:60_000])
    with staged(shared_store) as staging:
        staging.add(records[50_000:], [])
        staging.commit()

    def report(**given):
        return make_report(shared_store.engine, by, ReportOptions.of(percentiles="50,75", **given))

    exact = report()
    for at_most in (3000, 10_000):  # From the stored sample, and from all records.
        sampled = report(at_most=at_most)
        sample = sampled.method.sample
        assert (sample.by, sample.of, sample.records) == (
            by,
            120_000,
            pytest.approx(at_most, rel=0.2),
        )
        for ours, theirs in zip(sampled.segments[0].arms, exact.segments[0].arms, strict=True):
            counts = {"connections", "failures", "failure_rate"}
            assert ours.model_dump(include=counts) == theirs.model_dump(include=counts)
            median = ours.percentiles[0].bootstrap
            assert (
                abs(theirs.percentiles[0].value - ours.percentiles[0].value)
                < median.high - median.low
            )
        assert compared(sampled).failure_difference.value == pytest.approx(
            compared(exact).failure_difference.value
        )
    shared_store.insert(records[:30_000])
    assert report(at_most=10_000) == sampled
    for form in ("text", "html", "csv"):
        assert str(sample.records) in render(sampled, form).replace(",", "")
    assert report(at_most=120_000) == exact
    kept = f"SELECT count() FROM records FINAL WHERE {IS_KEPT} AND experiment = '{by}'"
    assert (
        shared_store.engine.query(kept).item()
        == shared_store.engine.query(
            f"SELECT count() FROM samples FINAL WHERE experiment = '{by}'"
        ).item()
    )


def test_samples_that_lack_records_are_not_used(shared_store, small_look):
    [records] = Fleet(connections=60_000, clients=100, experiment="damaged").batches()
    shared_store.insert(records)
    options = ReportOptions.of(at_most=1500)
    before = make_report(shared_store.engine, "damaged", options)
    shared_store.engine.execute("DELETE FROM samples WHERE experiment = 'damaged' AND os = 'linux'")
    assert make_report(shared_store.engine, "damaged", options) == before


class Interrupted:
    """An engine that does something before one of its queries."""

    def __init__(self, engine, before, interruption):
        self.engine, self.left, self.interruption = engine, before, interruption
        self.lock = threading.Lock()

    def query(self, sql, parameters=None):
        with self.lock:
            self.left -= 1
            if self.left == 0:
                self.interruption()
        return self.engine.query(sql, parameters)


@pytest.mark.parametrize("before", [2, 3, 4])
def test_an_import_that_commits_during_a_report_is_in_all_of_it_or_none(shared_store, before):
    def records(count, ms):
        rows = (timings(arm, np.full(count, ms), client=np.arange(count)) for arm in "AB")
        return pl.concat(rows).with_columns(experiment=pl.lit(f"raced-{before}"))

    with staged(shared_store) as staging:
        staging.add(records(300, 90), [])
        shared_store.insert(records(100, 10))  # A probe posts while the import is under way.
        staging.add(records(300, 90), [])
        engine = Interrupted(shared_store.engine, before, staging.commit)
        arm = make_report(engine, f"raced-{before}", ReportOptions()).segments[0].arms[0]
    assert (arm.connections, arm.clients, arm.percentiles[0].value) == (700, 300, 90)


def test_an_experiment_that_begins_during_its_first_report_is_reported(shared_store):
    records = timings("A", np.full(30, 10)).with_columns(experiment=pl.lit("beginning"))
    engine = Interrupted(shared_store.engine, 2, lambda: shared_store.insert(records))
    assert make_report(engine, "beginning", ReportOptions()).segments[0].arms[0].connections == 30


def test_cancelling_ends_a_query_that_is_running(shared_store):
    engine = CancellableEngine(shared_store.engine)
    running = "SELECT count() FROM system.processes WHERE query LIKE '%sleepEach' || 'Row%'"

    def cancel_once_running():
        for _ in range(200):
            if shared_store.engine.query(running).item():
                break
            time.sleep(0.05)
        engine.cancel()

    threading.Thread(target=cancel_once_running).start()
    with pytest.raises(CancelledError):
        engine.query("SELECT sum(sleepEachRow(0.1)) FROM numbers(600) SETTINGS max_block_size = 1")


def test_leaving_out_a_value_keeps_nulls_and_cannot_hide_failures(report_on):
    records = timings("A", [1, 2, 3, np.inf], os=["ios", "linux", None, "linux"])
    assert report_on(records, where=["os!=ios"]).segments[0].arms[0].connections == 3
    assert report_on(records, where=["os!=ios", "os!=linux"]).segments[0].arms[0].connections == 1
    assert report_on(records, where=["outcome!=timeout"]).method.exclusions.filtered_failures == 1


def test_a_name_means_the_field_and_the_label_needs_its_prefix(report_on):
    labels = [json.dumps({"transport": "wifi"}), None]
    records = timings("A", [1, 2], transport=[None, "quic"], labels=labels)
    for name, values in (("transport", ["quic", "tcp"]), ("labels.transport", ["wifi", None])):
        assert [each.segment[name] for each in report_on(records, by=name).segments[1:]] == values


def test_a_label_can_be_matched_on_and_what_the_arm_decides_cannot(report_on):
    place = np.arange(6000)
    is_mobile, in_arm = place % 3 == 0, np.where(place % 3 == 0, place % 30 == 0, place % 2)
    labels = [json.dumps({"link": "mobile" if each else "fixed"}) for each in is_mobile]
    ms = lognormal(1, 6000, spread=0.02) + 100 * is_mobile + 9 * in_arm
    records = timings(np.where(in_arm, "B", "A"), ms, labels=labels)
    assert values(report_on(records, match="link", percentiles=50)) == pytest.approx([9], abs=0.2)
    with pytest.raises(ReportError, match="hide the arm's cost"):
        report_on(records, match="negotiated_group")


def test_of_many_segments_the_worst_come_first_and_text_cuts_the_list(report_on):
    place = np.arange(120 * 60)
    vantage, in_arm = place // 60, place % 2
    ms = lognormal(1, len(place), spread=0.01) + 30 * in_arm * (vantage == 77)
    records = timings(np.where(in_arm, "B", "A"), ms, vantage=[f"v{each}" for each in vantage])
    report = report_on(records, by="vantage", percentiles=50, budget="p50=5ms")
    assert (len(report.segments), report.segments[1].segment) == (121, {"vantage": "v77"})
    for form in ("text", "html"):
        assert 0 < render(report, form).count("vantage=v") < 100


def test_the_opening_blames_the_failures_that_were_counted_and_not_an_outage(report_on):
    place = np.arange(1000)

    def arm(name, fails):
        outcome = np.where(place < 400, "refused", np.where(fails, "reset", "ok"))
        ms = np.where(outcome == "ok", 5.001, np.inf)
        return timings(name, ms, outcome=outcome, second=place + (name == "B") / 2, client="x")

    answer = report_on(arm("A", False), arm("B", place % 5 == 3)).answer[0]
    assert "the connection was reset" in answer
    assert "refused" not in answer


def test_a_handshake_failure_alert_shows_that_the_group_is_not_offered(report_on):
    refused = timings("B", np.full(50, np.inf), outcome="alert", alert="handshake failure")
    report = report_on(timings("A", lognormal(1, 50)), refused)
    assert report.answer[0].startswith("Undecided. The target does not offer this group")


def test_the_samples_get_every_column_of_the_records(shared_store):
    def columns(table):
        described = shared_store.engine.query(f"DESCRIBE {table}")
        return set(described.filter(pl.col("default_type") != "MATERIALIZED")["name"])

    assert columns("samples") == columns("sampling") == columns("records")
