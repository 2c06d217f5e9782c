from pathlib import Path

from pqmeter_store.store import open_store
from tests.records import batch


def test_files_in_the_working_directory_are_not_taken_for_tables(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("records", "results", "migrations", "samples", "dead_letters", "config.xml"):
        Path(name).write_text("name,v\nsomething,1\n")
    with open_store("store") as store:
        store.insert(batch(outcome=["reset", "reset"]))
        for table, rows in {"records": 2, "samples": 2, "results": 0}.items():
            assert store.engine.query(f"SELECT count() FROM {table}").item() == rows
    assert Path.cwd() == tmp_path


def test_a_store_that_such_a_file_left_without_a_table_is_mended(tmp_path):
    with open_store(tmp_path) as store:
        store.insert(batch(handshake_us=[1.0]))
        store.engine.execute("DROP TABLE results SYNC")
    with open_store(tmp_path) as store:
        assert store.engine.query("SELECT count() FROM result_hotspots").item() == 0
        assert store.engine.query("SELECT count() FROM records").item() == 1
