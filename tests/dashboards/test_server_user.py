"""The read-only user that we ship for Superset, on real ClickHouse servers."""

import clickhouse_connect
import pytest
from clickhouse_connect.driver.exceptions import DatabaseError

from pqmeter_analysis.model.budget import DEFAULT_BUDGET
from pqmeter_ingest.intake import store_lines
from pqmeter_reports.publish.publisher import Publisher
from pqmeter_store.migrate import migrate_cluster
from pqmeter_store.store import open_store
from tests.fleet.clickhouse import CLUSTER, DASHBOARD_PASSWORD
from tests.ingest.lines import lines


@pytest.fixture(scope="module", params=[1, 2], ids=["server", "shards"])
def client(request, clickhouse_nodes):
    """Superset's own driver, logged in as that user."""
    urls = [node.new_database("pqmeter") for node in clickhouse_nodes[: request.param]]
    with open_store(urls[0]) as store:
        if len(urls) > 1:
            migrate_cluster(store.engine, CLUSTER)
        store_lines(store, lines(range(100)) + b"oops\n", source="test")
        Publisher(store.engine, budget=DEFAULT_BUDGET).publish()
    with clickhouse_connect.get_client(
        host="127.0.0.1",
        port=clickhouse_nodes[0].http_port,
        username="dashboards",
        password=DASHBOARD_PASSWORD,
        database="pqmeter",
    ) as connected:
        yield connected


def test_it_reads_every_result_table(client):
    names = [name for (name,) in client.query("SHOW TABLES LIKE 'result\\\\_%'").result_rows]
    rows = {name: client.query(f"SELECT * FROM {name}").row_count for name in names}
    assert (rows["result_arms"], rows["result_verdicts"], rows["result_dead_letters"]) == (2, 1, 1)


def test_it_reads_no_record_and_changes_nothing(client):
    for sql in (
        "SELECT * FROM records",
        "SELECT * FROM samples",
        "SELECT data FROM dead_letters",
        "INSERT INTO results (experiment) SELECT 'x'",
        "DROP TABLE results",
        "SELECT 1 SETTINGS readonly = 0",
    ):
        with pytest.raises(DatabaseError, match=r"ACCESS_DENIED|READONLY"):
            client.command(sql)
