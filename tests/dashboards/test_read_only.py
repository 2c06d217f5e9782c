"""Superset's connection: its driver, on the API's ClickHouse interface and files of our own."""

import socket

import clickhouse_connect
import httpx
import pytest
from click.testing import CliRunner
from clickhouse_connect.driver.exceptions import DatabaseError

from pqmeter.main import main
from pqmeter_analysis.model.budget import DEFAULT_BUDGET
from pqmeter_deploy.sql_interface import PASSWORD_VARIABLE, USER, serving_sql
from pqmeter_reports.publish.publisher import Publisher
from tests.dashboards.simulated import only, small_fleet

PASSWORD = "for the tests"
SECRET = "what the file holds"


@pytest.fixture(scope="module")
def port(shared_store):
    shared_store.insert(only(small_fleet("plain", connections=400)))
    Publisher(shared_store.engine, budget=DEFAULT_BUDGET).publish()
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        serving_sql(shared_store.engine, listener, PASSWORD),
    ):
        yield listener.getsockname()[1]


@pytest.fixture(scope="module")
def client(port):
    return clickhouse_connect.get_client(
        host="127.0.0.1", port=port, username=USER, password=PASSWORD
    )


def post(port, sql, *, password=PASSWORD, **parameters):
    url = f"http://127.0.0.1:{port}"
    return httpx.post(url, content=sql, params=parameters, auth=(USER, password), timeout=60)


def test_result_tables_can_be_listed_described_and_read_in_order(client):
    tables = {name for (name,) in client.query("SHOW TABLES FROM `default`").result_rows}
    assert ("result_percentiles" in tables, "records" in tables) == (True, False)
    described = client.query("DESCRIBE TABLE `default`.`result_percentiles`").result_rows
    assert "maritz_jarrett_low" in [row[0] for row in described]
    rows = client.query(
        "SELECT p AS `a\\nb`, COUNT(DISTINCT arm) FROM default.result_percentiles AS t -- note\n"
        "WHERE p IN (50, 99) AND arm != 'x\\ny' GROUP BY p ORDER BY p DESC"
    ).result_rows
    assert rows == [(99, 2), (50, 2)]


@pytest.mark.parametrize(
    "sql",
    [
        "INSERT INTO results (experiment) VALUES ('added')",
        "INSERT INTO results (experiment) SELECT 'added'",
        "ALTER TABLE results DELETE WHERE 1 SETTINGS mutations_sync = 1",
        "DELETE FROM results WHERE 1",
        "TRUNCATE TABLE results",
        "DROP VIEW result_arms",
        "CREATE TABLE added ENGINE = Memory AS SELECT 1",
        "SELECT 1; TRUNCATE TABLE results",
        "SELECT 1); TRUNCATE TABLE results; SELECT (1",
    ],
)
def test_it_cannot_write_to_a_table(port, shared_store, sql):
    def state():
        queries = ("SELECT experiment FROM results", "SHOW TABLES")
        return [shared_store.engine.query(each).rows() for each in queries]

    before = state()
    assert post(port, sql).status_code == 400
    assert state() == before


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT 1 INTO OUTFILE '{}'",
        "SELECT 1 INTO OUTFILE '{}' TRUNCATE FORMAT CSV",
        "SELECT 1) INTO OUTFILE '{}' --",
        "SHOW TABLES INTO OUTFILE '{}'",
        "DESCRIBE TABLE result_arms INTO OUTFILE '{}'",
        "INSERT INTO FUNCTION file('{}', CSV) SELECT 1",
    ],
)
def test_it_cannot_write_to_a_file(port, tmp_path, sql):
    assert post(port, sql.format(tmp_path / "written.csv")).status_code == 400
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT file('{}')",
        "SELECT * FROM file('{}')",
        "SELECT * FROM '{}'",
        "SELECT * FROM `{}` AS result_arms",
        "SELECT (SELECT * FROM file('{}'))",
        "SELECT 1 UNION ALL SELECT length(file('{}'))",
        "SELECT * FROM result_arms AS a JOIN `{}` AS b ON 1",
        "SELECT 'x' IN `{}`",
        "SELECT * APPLY file FROM (SELECT '{}')",
        "SELECT arrayMap(file, ['{}'])",
        "WITH result_arms AS (SELECT * FROM `{}`) SELECT * FROM result_arms",
        "DESCRIBE TABLE file('{}')",
    ],
)
def test_it_cannot_read_a_local_file(port, tmp_path, sql):
    path = tmp_path / "private.csv"
    path.write_text(f"{SECRET}\n")
    reply = post(port, sql.format(path))
    assert (reply.status_code, SECRET in reply.text) == (400, False)
    assert "read-only" in reply.text


@pytest.mark.parametrize(
    "sql",
    [
        "SET readonly = 0",
        "SELECT 1 SETTINGS readonly = 0",
        "SELECT * FROM (SELECT 1 SETTINGS max_execution_time = 0)",
    ],
)
def test_it_cannot_change_its_settings(port, sql):
    assert post(port, sql).status_code == 400
    asked = (
        "SELECT value FROM system.settings WHERE name IN ('max_execution_time', 'readonly') "
        "ORDER BY name"
    )
    assert post(port, asked, readonly=0, max_execution_time=0).text.split() == ["30", "1"]


@pytest.mark.parametrize("table", ["records", "dead_letters", "system.processes"])
def test_it_reads_nothing_but_results(client, table):
    with pytest.raises(DatabaseError, match=f"does not allow the table {table}"):
        client.query(f"SELECT * FROM {table}")


def test_its_limits_do_not_stay_on_the_stores_own_connections(client, shared_store):
    client.query("SELECT count() FROM result_arms")
    assert shared_store.engine.query("SELECT getSetting('readonly')").item() == 0


def test_it_needs_the_password(port):
    assert post(port, "SELECT 1", password="wrong").status_code == 403


@pytest.mark.parametrize(
    "words",
    [
        ["serve", "--sql-port=8124", "--store=unused"],
        ["up", "superset", "--store=http://127.0.0.1:1/pqmeter"],
    ],
)
def test_there_is_no_default_password(words):
    result = CliRunner().invoke(main, words, env={PASSWORD_VARIABLE: None})
    assert (result.exit_code, PASSWORD_VARIABLE in result.output) == (2, True)
