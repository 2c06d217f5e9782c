"""Two real servers as shards, without a Keeper, against the embedded store."""

import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import UTC, datetime

import httpx
import polars as pl
import pytest
from click.testing import CliRunner

from pqmeter.backend_local import LocalBackend
from pqmeter.main import main
from pqmeter_analysis.model.adoption import AdoptionOptions
from pqmeter_analysis.model.budget import DEFAULT_BUDGET
from pqmeter_analysis.model.options import ReportOptions
from pqmeter_deploy.kafka import free_port
from pqmeter_ingest.files.options import ImportOptions
from pqmeter_ingest.intake import store_lines
from pqmeter_lab.simulated_fleet import Fleet
from pqmeter_reports.publish import live as live_results
from pqmeter_reports.publish.live import LiveResults
from pqmeter_reports.publish.publisher import Publisher
from pqmeter_store.engine import StoreError
from pqmeter_store.retention import retention_days
from pqmeter_store.store import open_store
from tests.fleet.clickhouse import CLUSTER, DASHBOARD_PASSWORD, servers
from tests.fleet.services import pqmeter
from tests.ingest.lines import lines, stored


def migrate(url, *flags):
    return CliRunner().invoke(main, ["migrate", "--store", url, *flags])


def count(store, source):
    return store.engine.query(f"SELECT count() FROM {source}").item()


def new_databases(nodes):
    name = f"test_{uuid.uuid4().hex}"
    return [node.new_database(name) for node in nodes]


@pytest.fixture(scope="module")
def urls(clickhouse_nodes):
    urls = new_databases(clickhouse_nodes)
    open_store(urls[1]).close()  # As a worker does that starts too early.
    for url in urls:
        result = migrate(url, "--cluster", CLUSTER)
        assert result.exit_code == 0, result.output
    return urls


@pytest.fixture
def shards(urls):
    with open_store(urls[0]) as one, open_store(urls[1]) as two:
        yield one, two


def test_copies_sent_to_either_node_give_the_embedded_stores_answers(shards, store):
    records = pl.concat(Fleet(connections=4000, clients=100).batches())
    name = records["experiment"][0]
    for each, part in ((store, records), (shards[0], records[:3000]), (shards[1], records[1000:])):
        each.insert(part)
    assert all(1000 < count(each, "records_local FINAL") < 3000 for each in shards)
    sharded, embedded = LocalBackend(shards[1]), LocalBackend(store)
    for options in (ReportOptions(by=("ip_version",)), ReportOptions(at_most=2000)):
        assert sharded.report(name, options) == embedded.report(name, options)
    by_os = AdoptionOptions(by=("os",))
    assert sharded.adoption(name, by_os) == embedded.adoption(name, by_os)
    assert sharded.runs(name) == embedded.runs(name)
    assert list(sharded.export(name, "jsonl")) == list(embedded.export(name, "jsonl"))
    assert count(shards[0], "samples FINAL") == count(store, "samples FINAL") > 0
    sharded.delete(name, run=None)


def test_an_imported_outage_is_found_as_in_the_embedded_store(shards, store, tmp_path):
    place = {"experiment": "outage", "client": "c", "target": "t:443"}
    (path := tmp_path / "records").write_bytes(
        lines(range(200), ip_version=4, **place)
        + lines(range(200, 300), outcome="dns", handshake_us=None, **place)
        + lines(range(300, 500), ip_version=4, **place)
        + b"oops\n"
    )
    backends = [LocalBackend(each) for each in (*shards, store)]
    for backend in backends:
        backend.import_file(path, ImportOptions(), source="f", progress=lambda *_: None)
    report = backends[0].report("outage", ReportOptions())
    assert report == backends[2].report("outage", ReportOptions())
    assert report.method.exclusions.outage == 100
    assert count(shards[0], "samples FINAL WHERE experiment = 'outage'") == count(store, "samples")
    assert backends[1].dead_letters(limit=5)[0] == 1
    backends[0].delete("outage", run=None)


def test_results_are_published_to_both_nodes_and_deletion_reaches_every_table(shards, monkeypatch):
    one, two = shards
    store_lines(one, lines(range(100), run="good"), source="test")
    store_lines(one, lines(range(100, 140), run="bad", outcome="reset"), source="test")
    store_lines(two, lines(range(40), experiment="other", run="bad"), source="test")
    assert Publisher(one.engine, budget=DEFAULT_BUDGET).publish() == ["other", "test"]
    assert Publisher(two.engine, budget=DEFAULT_BUDGET).publish() == []
    assert count(two, "result_verdicts") == 2
    assert count(two, "result_experiments WHERE problems = 0") == 2
    monkeypatch.setattr(live_results, "store_time", lambda _: datetime(2030, 1, 2, tzinfo=UTC))
    live = LiveResults(two.engine, window_s=2 * 86400, budget=DEFAULT_BUDGET, at_most=0)
    live.refresh()
    assert [len(each.samples) for each in live.collect() if each.name == "pqmeter_verdict"] == [6]

    assert LocalBackend(two).delete("test", run="bad").records == 40
    assert count(one, "records FINAL") == 140
    for table in ("records", "samples"):
        assert count(one, f"{table} WHERE experiment = 'test' AND run = 'bad'") == 0
    assert one.engine.query("SELECT experiment FROM results").rows() == [("other",)]
    for name in ("test", "other"):
        LocalBackend(one).delete(name, run=None)
    assert [count(two, table) for table in ("records", "samples", "results")] == [0, 0, 0]


def test_retention_set_on_one_node_holds_on_both(urls, shards):
    assert "kept for 30 days" in migrate(urls[0], "--retention-days=30").output
    for each in shards:
        expiring = "system.tables WHERE database = currentDatabase() AND engine_full LIKE '% TTL %'"
        assert (retention_days(each.engine), count(each, expiring)) == (30, 3)
    assert migrate(urls[1], "--retention-days=0").exit_code == 0
    assert retention_days(shards[0].engine) is None


def test_with_a_shard_down_nothing_answers_from_half_the_data(shards, clickhouse_nodes):
    backend = LocalBackend(shards[0])
    backend.store_lines(lines(range(50), experiment="halved"), source="test")
    clickhouse_nodes[1].kill()
    try:
        for work in (
            lambda: backend.report("halved", ReportOptions()),
            lambda: backend.delete("halved", run=None),
            shards[0].check,
        ):
            with pytest.raises(StoreError, match="a shard does not answer"):
                work()
        with pytest.raises(StoreError):
            backend.store_lines(lines(range(50), experiment="halved"), source="test")
    finally:
        clickhouse_nodes[1].start()
    assert backend.delete("halved", run=None).records == 50


def test_workers_that_start_together_share_one_key_that_superset_cannot_read(clickhouse_nodes):
    urls = new_databases(clickhouse_nodes)
    assert migrate(urls[0], "--cluster", CLUSTER).exit_code == 0
    with ExitStack() as stack, ThreadPoolExecutor(8) as threads:
        stores = [stack.enter_context(open_store(url)) for url in urls * 4]
        [key] = set(threads.map(lambda each: each.pseudonym_key(), stores))
        assert len(key) == 64 and count(stores[0], "secrets") == 1
    with open_store(clickhouse_nodes[0].new_database("pqmeter")) as other:
        assert other.pseudonym_key() != key
    url = clickhouse_nodes[0].url("pqmeter", user="dashboards", password=DASHBOARD_PASSWORD)
    reply = httpx.get(
        url.removesuffix("pqmeter"), params={"query": "FROM pqmeter.secrets SELECT *"}
    )
    assert "ACCESS_DENIED" in reply.text


@pytest.mark.parametrize("before", [[0], [1, 0]], ids=["added", "swapped"])
def test_nothing_is_written_to_a_cluster_whose_shards_have_changed(tmp_path, before):
    with servers(tmp_path, 2) as nodes:
        for node in nodes:
            node.shards = [nodes[number] for number in before]
        urls = new_databases(nodes)
        assert migrate(urls[0], "--cluster", CLUSTER).exit_code == 0
        with open_store(urls[0]) as store:
            store_lines(store, lines(range(50)), source="test")
        for node in nodes:
            node.kill()
            node.shards = nodes
            node.start()
        for url in urls:
            assert "Put remote_servers back" in migrate(url, "--cluster", CLUSTER).output
        worker = ["ingest", "--store", urls[0], "--kafka", f"127.0.0.1:{free_port()}"]
        assert b"Put remote_servers back" in pqmeter(*worker, timeout=60).stderr
        with pytest.raises(StoreError), open_store(urls[0]) as store:
            store_lines(store, lines(range(50)), source="test")
        for node in nodes:
            node.kill()
            node.shards = [nodes[number] for number in before]
            node.start()
        with open_store(urls[0]) as store:
            assert store_lines(store, lines(range(50)), source="test").accepted == 50
            assert stored(store).height == 50


def test_what_cannot_become_a_cluster_is_refused_and_left_as_it_was(server_url, tmp_path):
    with open_store(server_url) as store:
        store_lines(store, lines(range(3)), source="test")
        for url, cluster, cause in (
            (server_url, CLUSTER, "not sharded"),
            (server_url, "mian'", f"It has: {CLUSTER}"),
            (str(tmp_path), CLUSTER, "embedded"),
        ):
            refused = migrate(url, "--cluster", cluster)
            assert (refused.exit_code, cause in refused.output) == (1, True)
        assert stored(store).height == 3
    assert "up to date" in migrate(server_url).output
