from datetime import UTC, datetime

import polars as pl
import pytest

from pqmeter_store.record import FIELDS
from pqmeter_store.store import open_store
from tests.records import batch


@pytest.fixture(scope="module", params=["embedded", "server"])
def store(request, tmp_path_factory, clickhouse_nodes):
    is_embedded = request.param == "embedded"
    place = tmp_path_factory.mktemp("store") if is_embedded else clickhouse_nodes[0].new_database()
    with open_store(place) as opened:
        yield opened


@pytest.fixture(autouse=True)
def emptied(store):
    store.engine.execute("TRUNCATE TABLE records")


def test_the_table_has_the_fields_of_the_record(store):
    columns = store.engine.query("DESCRIBE records").filter(
        pl.col("default_type") != "MATERIALIZED"
    )
    assert set(columns["name"]) == {field.name for field in FIELDS} | {"stored_at"}


def test_a_record_counts_once_before_any_merge_and_its_first_copy_wins(store):
    store.engine.execute("SYSTEM STOP MERGES records")
    first = batch(handshake_us=[1.0, 2.0])
    store.insert(first)
    store.insert(batch(id=first["id"], arm="B", ts=datetime(2031, 1, 1, tzinfo=UTC)))
    assert store.engine.query("SELECT arm FROM records").height == 4
    assert store.engine.query("SELECT arm FROM records FINAL")["arm"].to_list() == ["A", "A"]


@pytest.mark.parametrize("count", [2, 30_000])
def test_copies_within_one_batch_count_once_before_any_merge(store, count):
    """A small batch and a large one are stored in different ways."""
    for table in ("records", "samples"):
        store.engine.execute(f"TRUNCATE TABLE {table}")
        store.engine.execute(f"SYSTEM STOP MERGES {table}")
    failures = batch(outcome=["timeout"] * count)
    store.insert(pl.concat([failures, failures]))
    for table in ("records", "samples"):
        assert store.engine.query(f"SELECT count() FROM {table} FINAL").item() == count


def test_durations_keep_their_third_decimal(store):
    durations = [1.001, 0.29, 14_399_999_999.999]
    store.insert(batch(handshake_us=durations))
    stored = store.engine.query("SELECT toString(handshake_us) AS us FROM records")["us"]
    assert sorted(map(float, stored)) == sorted(durations)


def test_a_query_may_be_as_long_as_a_report_on_many_segments_needs(store):
    assert store.engine.query(f"SELECT length('{'x' * 10**6}') AS size").item() == 10**6


@pytest.mark.parametrize("text", ["a\\b", "a\tb\nc", "'); DROP TABLE records; --", "\\N", "日本"])
def test_bound_text_arrives_unchanged(store, text):
    assert store.engine.query("SELECT {text:String} AS text", {"text": text}).item() == text
