import shutil
from contextlib import closing
from pathlib import Path

import polars as pl
import pytest
from click.testing import CliRunner

from pqmeter.backend_local import LocalBackend
from pqmeter.main import main
from pqmeter_analysis.model.options import ReportOptions
from pqmeter_deploy.kafka import free_port
from pqmeter_ingest.files.options import ImportOptions
from pqmeter_lab.simulated_fleet import Fleet
from pqmeter_store.engine import StoreError
from pqmeter_store.pages import record_pages
from pqmeter_store.server import PASSWORD_VARIABLE
from pqmeter_store.store import Store, open_engine, open_store
from tests.fleet.clickhouse import PASSWORD
from tests.ingest.lines import line, lines, stored
from tests.records import batch


def test_a_report_is_the_same_on_both_engines(server_url, store):
    fleet = Fleet(connections=6000, clients=100)
    options = ReportOptions(by=("ip_version",), where=("resumed=false",))
    with open_store(server_url) as server:
        for records in fleet.batches():
            server.insert(records)
            store.insert(records)
        rows, same_rows = (
            pl.concat(record_pages(each.engine, fleet.experiment)) for each in (server, store)
        )
        assert rows.equals(same_rows)
        report = LocalBackend(server).report(fleet.experiment, options)
    assert report.segments[0].comparisons[0].differences[0].value is not None
    assert report == LocalBackend(store).report(fleet.experiment, options)


def test_imports_dead_letters_and_vantages_work_on_a_server(server_url, tmp_path):
    (path := tmp_path / "records").write_bytes(
        lines(range(3), vantage="v") + line(3, experiment="other") + b"\n\xff\\\n"
    )
    with open_store(server_url) as store:
        backend = LocalBackend(store)
        backend.import_file(path, ImportOptions(), source="f", progress=lambda *_: None)
        assert [(each.name, each.records) for each in backend.experiments()] == [
            ("other", 1),
            ("test", 3),
        ]
        assert backend.dead_letters(limit=5)[1][0].data == b"\xff\\"
        assert [(each.records, each.quiet) for each in backend.vantages(quiet_after_s=0)] == [
            (3, True)
        ]


def test_a_parameter_stays_text_on_a_server(server_url):
    with closing(open_engine(server_url)) as engine:
        for text in ("a'b\\n\t\n\r`%s{x:String}é", "\\N", "é" * 5000):
            assert engine.query("SELECT {text:String}", {"text": text}).item() == text
            assert engine.query("SELECT 7 % 4", {"unused": text}).item() == 3


def test_the_password_may_come_from_the_environment(server_url, monkeypatch):
    url = "http://tester@" + server_url.partition("@")[2]
    with pytest.raises(StoreError, match="Authentication failed"):
        open_store(url)
    monkeypatch.setenv(PASSWORD_VARIABLE, PASSWORD)
    with open_store(url) as store:
        assert stored(store).is_empty()


@pytest.mark.parametrize("url", ["http://u:secret@127.0.0.1:{}", "ftp://u:secret@127.0.0.1:{}"])
def test_a_store_that_cannot_be_reached_does_not_show_its_password(url):
    with pytest.raises(StoreError) as raised:
        open_store(url.format(free_port()))
    assert "secret" not in str(raised.value)


def test_a_server_that_has_gone_is_named_in_a_short_message(clickhouse, server_url):
    with open_store(server_url) as store:
        clickhouse.kill()
        try:
            with pytest.raises(StoreError, match="Connection refused") as raised:
                store.insert(batch(handshake_us=[1.0]))
        finally:
            clickhouse.start()
    assert len(str(raised.value)) < 500


@pytest.fixture
def engine(server_url):
    with closing(open_engine(server_url)) as opened:
        yield opened


def migrate(url, *flags):
    return CliRunner().invoke(main, ["migrate", "--store", url, *flags])


def test_migrations_run_twice_and_refuse_a_newer_store(server_url, engine):
    assert "applied 0001_records" in migrate(server_url).output
    assert migrate(server_url).output == "the store is up to date\nrecords are kept for ever\n"
    engine.execute("TRUNCATE TABLE migrations")  # as after a crash before the entry
    assert migrate(server_url).exit_code == 0
    engine.execute("INSERT INTO migrations VALUES ('9999_future')")
    refused = migrate(server_url)
    assert (refused.exit_code, "newer than this program" in refused.output) == (1, True)


def test_retention_deletes_by_arrival_and_can_be_turned_off(server_url, engine):
    def arrive(arm, days_ago):
        engine.execute(
            "INSERT INTO records (id, experiment, arm, ts, stored_at) SELECT generateUUIDv4(), "
            f"'test', '{arm}', toDateTime(0), now() - INTERVAL {days_ago} DAY"
        )

    def arms():
        engine.execute("OPTIMIZE TABLE records FINAL")
        return set(stored(Store(engine), "arm")["arm"])

    assert "kept for 30 days" in migrate(server_url, "--retention-days=30").output
    assert "kept for 30 days" in migrate(server_url).output
    arrive("old", 31)
    arrive("new", 29)
    assert arms() == {"new"}
    assert "kept for ever" in migrate(server_url, "--retention-days=0").output
    arrive("ancient", 999)
    assert arms() == {"new", "ancient"}


def test_a_retention_that_was_lifted_blocks_no_deletion_after_a_crash(
    clickhouse, server_url, engine, tmp_path
):
    """After a crash, ClickHouse takes back a part that it had dropped but not yet removed."""
    with open_store(server_url) as store:
        LocalBackend(store).store_lines(lines(range(3)), source="test")
    own = "system.parts WHERE database = currentDatabase() AND table = 'records'"
    name, path = engine.query(f"SELECT name, path FROM {own}").row(0)
    shutil.copytree(path, tmp_path / "part")
    engine.execute(f"ALTER TABLE records DROP PART '{name}'")
    for days in (30, 0):
        assert migrate(server_url, f"--retention-days={days}").exit_code == 0
    clickhouse.kill()
    for each in Path(path).parent.glob(f"{name.split('_')[0]}_*"):
        shutil.rmtree(each)
    shutil.copytree(tmp_path / "part", path)
    clickhouse.start()
    with open_store(server_url) as store:
        assert LocalBackend(store).delete("test", run=None).records == 3
