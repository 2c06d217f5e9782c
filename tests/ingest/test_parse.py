import json
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pqmeter_ingest.intake import replay_dead_letters, store_lines
from pqmeter_ingest.json_types import ordinary
from pqmeter_ingest.parse import parse_lines
from pqmeter_ingest.pseudonyms import keyed_with, pseudonym
from pqmeter_store.dead_letters import DeadLetter, latest_dead_letters, store_dead_letters
from pqmeter_store.pseudonym_key import KEY_FILE, KEY_VARIABLE
from pqmeter_store.record import FIELDS, MAX_LINE_BYTES, SCHEMA
from pqmeter_store.store import open_store
from tests.ingest.lines import line, lines, record, stored


def parse(data):
    return parse_lines(data, source="test.jsonl")


def test_a_minimal_record_gets_the_defaults_and_null_phases():
    batch = parse(line(1, handshake_us=None))
    assert batch.records.schema == SCHEMA
    row = batch.records.row(0, named=True)
    assert (row["side"], row["sample_rate"], row["origin"]) == ("client", 1.0, None)
    assert (row["handshake_us"], row["connect_us"], row["labels"]) == (None, None, None)
    assert row["ts"] == datetime(2030, 1, 1, 0, 0, 1, 1, tzinfo=UTC)


def test_no_lines_give_an_empty_batch():
    batch = parse(b"\n \r\n")
    assert (batch.records.schema, batch.records.height, batch.refused) == (SCHEMA, 0, ())


def test_a_time_in_another_zone_is_the_same_instant():
    batch = parse(line(1, ts="2030-01-01T02:00:00+02:00"))
    assert batch.records["ts"][0] == datetime(2030, 1, 1, tzinfo=UTC)


def test_ordinary_lines_need_no_mending():
    usual = [line(1, labels={"a": "b"}, error='a "b"'), line(2), json.dumps(record(3)).encode()]
    assert all(map(ordinary, usual))


def test_an_unknown_field_first_seen_on_the_last_line_becomes_a_label():
    batch = parse(lines(range(500)) + line(500, novel=7, deep={"a": [1]}, labels={'q"': "x\\"}))
    assert batch.records["labels"].null_count() == 500
    assert json.loads(batch.records["labels"][-1]) == {
        "novel": "7",
        "deep": '{"a":[1]}',
        'q"': "x\\",
    }


@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        (b"garbage", "not JSON"),
        (b"\xff\xfe\x00", "UTF-8"),
        (b"[1]", "not a JSON object"),
        (b"[" * 50_000, "nested too deeply"),
        (line(9)[:-20], "truncated"),
        (line(9) + line(10), "Extra data"),
        (line(9)[:-1] + b',"handshake_us":5}', "appears twice"),
        (line(9)[:-1] + b',"labels":{"a":"1","a":"2"}}', "appears twice"),
        (line(9, v=2, arm={"new": "shape"}), "version 2 is newer"),
        (line(9, v=0), '"v" is 0'),
        (line(9, v=True), '"v" is true'),
        (line(9, arm=7), '"arm" is 7, but must be a string'),
        (line(9, arm=None), '"arm" is missing'),
        (line(9, arm=""), "must not be empty"),
        (line(9, arm="\ud800"), "UTF-8"),
        (line(9, id="9"), "must be a UUID"),
        (line(9, experiment="a/b"), "letters, digits"),
        (line(9, experiment=".."), "letters, digits"),
        (line(9, outcome="fine"), "must be one of: ok, dns"),
        (line(9, handshake_us="12"), "must be a number"),
        (line(9, handshake_us=-1), "must be from 0"),
        (line(9, handshake_us=float("nan")), "NaN"),
        (line(9, mss=1.5), "whole number"),
        (line(9, mss=2**32), "whole number"),
        (line(9, resumed=1), "true or false"),
        (line(9, ip_version=5), "must be one of: 4, 6"),
        (line(9, sample_rate=0), '"sample_rate"'),
        (line(9, ts="2030-01-01T00:00:00"), "RFC 3339"),
        (line(9, ts="9999-01-01T00:00:00Z"), "clock"),
        (line(9, error="x" * 1025), "at most 1024 bytes"),
        (line(9, labels={str(n): "x" for n in range(65)}), "limit of 64"),
        (line(9, labels={"a": "x" * 1025}), "limit of 1024"),
        (line(9, labels={"a": "1"}, a="2"), "both a field and a label"),
        (line(9, error="x" * MAX_LINE_BYTES), "over the limit of 65536"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_line_is_refused_with_its_number_and_its_neighbours_are_kept(bad, reason):
    batch = parse_lines(line(1) + b"\n\n" + bad + b"\n" + line(2), source="f", first_line=10)
    assert batch.records.equals(parse(lines([1, 2])).records)
    [letter] = batch.refused
    assert (letter.source, letter.line, letter.data) == ("f", 12, bad)
    assert reason in letter.reason


_VALUES = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8)


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(
    st.dictionaries(
        st.sampled_from([field.name for field in FIELDS]) | st.text(max_size=3),
        _VALUES | st.dictionaries(st.text(max_size=3), _VALUES, max_size=2),
        max_size=2,
    )
)
def test_the_fast_and_the_careful_reading_agree(fields):
    text = json.dumps(record(1) | fields, ensure_ascii=False).encode()
    fast, careful = parse(text), parse(b"\xef\xbb\xbf" + text)
    assert not ordinary(b"\xef\xbb\xbf" + text)
    assert fast.records.height + len(fast.refused) == 1
    assert fast.records.equals(careful.records)


def test_no_client_address_is_stored(store):
    fields = {"client": "192.0.2.7", "peer": "[2001:db8::1]:443", "target_address": "192.0.2.99"}
    store_lines(store, line(1, **fields) + b"\n" + line(2, v=2, **fields), source="http")
    row = stored(store, "client, labels['peer'] AS peer, target_address").row(0)
    with keyed_with(store.pseudonym_key()):
        assert row == (pseudonym("192.0.2.7"), f"[{pseudonym('2001:db8::1')}]:443", "192.0.2.99")
    [letter] = latest_dead_letters(store.engine, limit=9)
    kept = json.loads(letter.data)
    assert (kept["client"], kept["peer"], kept["target_address"]) == row


def test_each_store_makes_and_keeps_a_key_of_its_own_unless_it_is_given_one(tmp_path, monkeypatch):
    def client_in(name):
        with open_store(tmp_path / name) as store:
            store.engine.execute("TRUNCATE TABLE records")
            store_lines(store, line(1, client="192.0.2.7"), source="http")
            return stored(store, "client").item()

    monkeypatch.delenv(KEY_VARIABLE, raising=False)
    with keyed_with(b""):
        keyless = pseudonym("192.0.2.7")
    assert len({client_in("one"), client_in("one"), client_in("two"), keyless}) == 3
    assert (tmp_path / "one" / KEY_FILE).stat().st_mode & 0o077 == 0
    monkeypatch.setenv(KEY_VARIABLE, "secret")
    assert client_in("one") == client_in("two")


def test_a_redelivery_adds_no_record_and_no_dead_letter(store):
    data = lines(range(3)) + b"\xff\\bad\n"
    for _ in range(2):
        receipt = store_lines(store, data, source="f")
        assert (receipt.accepted, receipt.rejected, receipt.refusals[0].line) == (3, 1, 4)
    assert stored(store).height == 3
    assert [letter.data for letter in latest_dead_letters(store.engine, limit=9)] == [b"\xff\\bad"]


def test_a_replay_stores_what_is_now_valid_and_keeps_the_rest(store):
    letters = [DeadLetter("f", 1, "by an older program", line(1)), DeadLetter("f", 2, "bad", b"x")]
    store_dead_letters(store.engine, letters)
    receipt = replay_dead_letters(store)
    assert (receipt.accepted, receipt.rejected) == (1, 1)
    store_dead_letters(store.engine, letters)
    assert [letter.line for letter in latest_dead_letters(store.engine, limit=9)] == [2]
    assert stored(store)["uuid"].to_list() == [record(1)["id"]]
