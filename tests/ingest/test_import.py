import bz2
import gzip
import io
import json
import lzma
from datetime import UTC, datetime, timedelta

import polars as pl
import pyarrow as pa
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from pqmeter_ingest.files.importer import import_file
from pqmeter_ingest.files.options import FileError, ImportOptions, TooLargeError
from pqmeter_ingest.pseudonyms import keyed_with, pseudonym
from pqmeter_ingest.tables import sheet
from pqmeter_store.dead_letters import count_dead_letters, latest_dead_letters
from tests.ingest.lines import line, lines, stored

CLEAN = "arm,handshake_ms,site\nA,1.5,Köln\nB,1234.25,Köln\nA,1.5,Köln\nB,2,Oslo\n"
CLEAN_ROWS = [("A", 1500), ("B", 1234250), ("A", 1500), ("B", 2000)]


def timings(records, *others):
    return records.select("arm", "handshake_us", *others).rows()


def parquet(frame):
    buffer = io.BytesIO()
    frame.write_parquet(buffer)
    return buffer.getvalue()


def test_equal_rows_all_count_and_none_gets_a_time(load):
    imported, records = load(CLEAN)
    assert timings(records) == CLEAN_ROWS
    assert records.select("ts", "origin", "outcome").unique().rows() == [(None, "imported", "ok")]
    assert records["labels"][0] == '{"site":"Köln"}'
    assert 'handshake from "handshake_ms"' in imported.notes[0]


def test_ids_are_those_that_earlier_releases_gave(load):
    assert load(CLEAN)[1]["id"][3] == "2eee1989-6ea5-86ab-8a69-000000000003"


SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")
FRAME = pl.read_csv(CLEAN.encode())
SAVED = {
    "again": CLEAN,
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "zstd": pa.compress(CLEAN.encode(), "zstd", asbytes=True),
    "bom-crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "utf-16-no-bom": CLEAN.encode("utf-16-be"),
    "windows-1252": CLEAN.encode("cp1252"),
    "decimal-commas": "sep=;\n" + SEMICOLONS.replace("1234", "1.234"),
    "thousands": CLEAN.replace("1234.25", '"1,234.25"'),
    "title": "Timings, March,\nSamples:,4,\n,,\n" + CLEAN.replace("\nB", "\n\n,,\nB"),
    "total": CLEAN + "Total,1239.25,\n",
    "padded": CLEAN.replace(",", " , ").replace("handshake_ms", "Handshake (ms)"),
    "spaces": CLEAN.replace(",", "   "),
    "concatenated": CLEAN.replace("\nB,2", "\narm,handshake_ms,site\nB,2"),
    "seconds": "arm,handshake_s,site\nA,.0015,Köln\nB,1.23425,Köln\nA,1.5e-3,Köln\nB,2 ms,Oslo",
    "json-lines": FRAME.write_ndjson(),
    "json-array": json.dumps(FRAME.to_dicts(), indent=2),
    "parquet": parquet(FRAME),
    "parquet-duration": parquet(
        FRAME.select("arm", "site", handshake=pl.col("handshake_ms") * timedelta(milliseconds=1))
    ),
}


@pytest.mark.parametrize("saved", SAVED)
def test_a_file_saved_another_way_has_the_same_records_and_counts_once(load, saved):
    _, clean = load(CLEAN)
    imported, records = load(SAVED[saved])
    assert (imported.receipt.accepted, imported.receipt.rejected) == (4, 0)
    assert records.equals(clean)


def test_ids_do_not_depend_on_the_size_of_chunks(load, monkeypatch):
    _, whole = load(CLEAN)
    monkeypatch.setattr(sheet, "CHUNK_ROWS", 1)
    assert load(CLEAN)[1].equals(whole)


def test_wide_columns_may_differ_in_length_and_unit(load):
    _, records = load("#,X25519 (ms),hybrid_us\n1,1.5,1700\n2,1.6,NA\n3,1.7\n", layout="wide")
    assert timings(records) == [
        ("X25519", 1500),
        ("hybrid", 1700),
        ("X25519", 1600),
        ("X25519", 1700),
    ]


def test_a_wide_table_does_not_take_its_counter_for_an_arm(load):
    content = "attempt,A,B\n" + "".join(f"{n},1.{n},2.{n}\n" for n in range(5))
    _, records = load(content, layout="wide", unit="ms", map=("ttlb=*",))
    assert records.group_by("arm").agg(pl.max("ttlb_us")).sort("arm").rows() == [
        ("A", 1400),
        ("B", 2400),
    ]


@pytest.mark.parametrize("content", ["0,1.5,2.5\n0.5,3.5\n", "Loss test\n0;1,5;2,5\n0,5;3,5;\n"])
def test_rows_hold_a_condition_and_then_its_samples(load, content):
    _, records = load(content, layout="rows", row_label="loss", set=("arm=A",), unit="ms")
    assert timings(records, "labels") == [
        ("A", 1500, '{"loss":"0"}'),
        ("A", 2500, '{"loss":"0"}'),
        ("A", 3500, '{"loss":"0.5"}'),
    ]


@pytest.mark.parametrize("content", ["1.5\n2.25\n", "time\n1,5\n2,25\n", "1,5\n2,25\n"])
def test_a_bare_column_of_numbers_is_enough(load, content):
    assert timings(load(content, set=("arm=A",), unit="ms")[1]) == [("A", 1500), ("A", 2250)]


def test_columns_without_a_header_are_named_by_number(load):
    _, records = load("A,1.5\nB,2\n", map=("arm=1", "handshake=2"), unit="s")
    assert timings(records) == [("A", 1.5e6), ("B", 2e6)]


def test_the_arm_may_be_two_columns_and_warm_up_stays_a_label(load):
    content = "kex,auth,t,warmup,id\nX25519,ecdsa,900,1,7\n"
    _, records = load(content, map=("arm=kex,auth", "handshake=t"), unit="us", set=("os=linux",))
    assert timings(records, "os", "labels") == [
        ("X25519,ecdsa", 900, "linux", '{"id":"7","warmup":"1"}')
    ]


def test_typed_fields_and_failures_are_read(load):
    content = (
        "arm,handshake_ms,outcome,resumed,IP version,timestamp\n"
        "A,1,Success,yes,IPv6,2030-01-02 03:04:05.5+01:00\n"
        "A,,timeout,,4,1893549845500\n"
        "A,2,ok,0,4,2030/1/2 2:04\n"
    )
    moment = datetime(2030, 1, 2, 2, 4, tzinfo=UTC)
    later = moment + timedelta(seconds=5.5)
    assert timings(load(content)[1], "outcome", "resumed", "ip_version", "ts") == [
        ("A", 1000, "ok", True, 6, later),
        ("A", None, "timeout", None, 4, later),
        ("A", 2000, "ok", False, 4, moment),
    ]


def test_the_time_that_a_connection_took_to_fail_is_no_duration(load):
    content = (
        "arm,outcome,handshake_ms,ttfb_ms\n"
        "A,timeout,5000,5000\nA,failed,0,0\nA,reset,12,\nA,http,12,30\nA,ok,0,1\n"
    )
    assert load(content)[1]["handshake_us", "ttfb_us"].rows() == [
        (None, None),
        (None, None),
        (12_000, None),
        (12_000, 30_000),
        (None, 1000),
    ]


def test_a_day_first_time_is_read_only_with_its_format(load):
    content = "arm,handshake_ms,ts\nA,1,01/02/2030 10:00\n"
    with pytest.raises(FileError, match="--time-format"):
        load(content)
    _, records = load(content, time_format="%d/%m/%Y %H:%M")
    assert records["ts"][0] == datetime(2030, 2, 1, 10, tzinfo=UTC)


def test_no_client_is_stored_in_the_clear(load, shared_store):
    content = "arm,handshake_ms,user,peer\nA,1,alice,192.0.2.7\nA,bad,alice,192.0.2.7\n"
    _, records = load(content, map=("client=user",))
    with keyed_with(shared_store.pseudonym_key()):
        assert records["client"][0] == pseudonym("alice")
    kept = records.write_csv() + repr(latest_dead_letters(shared_store.engine, limit=1))
    assert "bad" in kept
    assert "alice" not in kept
    assert "192.0.2.7" not in kept


def curl(**changes):
    times = {"namelookup": 0.001, "connect": 0.011, "appconnect": 0.0355, "starttransfer": 0.051}
    members = {f"time_{name}": value for name, value in times.items()} | {
        "time_total": 0.061,
        "exitcode": 0,
        "local_ip": "192.0.2.7",
        "url_effective": "https://user:secret@example.test:8443/a?b",
    }
    return json.dumps(members | changes)


def test_curls_cumulative_seconds_become_phases(load):
    failed = curl(time_appconnect=0.0, time_starttransfer=0.0, exitcode=28)
    _, records = load(curl() + failed, set=("arm=A",))
    assert timings(records, "connect_us", "ttfb_us", "ttlb_us", "outcome", "target", "labels") == [
        ("A", 24500, 10000, 50000, 60000, "ok", "example.test:8443", None),
        ("A", None, 10000, None, None, "timeout", "example.test:8443", None),
    ]


def test_bad_rows_are_refused_by_line_and_the_rest_are_stored(load):
    imported, records = load('arm,handshake_ms\nA,1.5\n"two\nlines",2\nA,n/a\nA,-1\nA,1,5\n,3\n')
    assert timings(records) == [("A", 1500), ("two\nlines", 2000)]
    assert [refusal.line for refusal in imported.receipt.refusals] == [5, 6, 7, 8]
    assert imported.receipt.refusals[0].reason == (
        '"n/a" in column "handshake_ms" is not a duration; leave the cell empty to skip it'
    )


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("arm,handshake\nA,1\n", {}, "add --unit"),
        (CLEAN, {"unit": "s"}, "says ms, but --unit says s"),
        ("kex,t\nA,1\n", {}, r'--map arm=COLUMN.*--map handshake=COLUMN.*"kex", "t"'),
        (CLEAN, {"map": ("arm=kex",)}, 'no column is named "kex".*"site"'),
        (CLEAN, {"map": ("speed=site",)}, "one of: .*handshake"),
        (CLEAN, {"map": ("handshake=site",), "unit": "ms"}, "no row could be read"),
        (CLEAN, {"set": ("resumed=maybe",)}, "true or false"),
        (CLEAN, {"experiment": None}, "--experiment NAME"),
        (CLEAN, {"layout": "rows"}, "--row-label"),
        ("1.5,2.5\n1.6,2.6\n", {"layout": "wide", "unit": "ms"}, "name above it"),
        ('arm,handshake_us\nA,"1,234"\n', {}, "line 2.*--decimal"),
        ("arm;handshake_us\nA;987\nA;1.234\n", {}, "line 3.*--decimal"),
        ("arm,handshake_ms,handshake_us\nA,1,2\n", {}, "both"),
        (CLEAN + '"open,1,x\n' + "A,1,x\n" * 3, {}, "line 6.*quote"),
        (curl(num_redirects=1), {"set": ("arm=A",)}, "redirect"),
        (gzip.compress(CLEAN.encode())[:-9], {}, "cut short"),
        (parquet(FRAME)[:-9], {}, "Parquet"),
        (b"PK\x03\x04....", {}, "save the sheet as CSV"),
        ("", {}, "empty"),
    ],
    ids=lambda value: "",
)
def test_a_file_that_cannot_be_read_says_what_to_do(load, content, options, message):
    with pytest.raises(FileError, match=message):
        load(content, **options)


def test_records_keep_their_ids_and_their_line_numbers(load):
    imported, records = load(b"\xef\xbb\xbf" + lines(range(3)) + b"oops\n" + line(3))
    assert [id_[-1] for id_ in records["id"]] == list("0123")
    assert [refusal.line for refusal in imported.receipt.refusals] == [4]


def test_a_small_file_cannot_unpack_past_the_limit(shared_store, tmp_path):
    (path := tmp_path / "bomb.gz").write_bytes(gzip.compress(b"\n" * 10**7))
    with pytest.raises(TooLargeError):
        import_file(shared_store, path, ImportOptions(), source="bomb", max_bytes=10**6)


def test_an_interrupted_import_leaves_the_store_as_it_was(shared_store, tmp_path):
    def state():
        tables = shared_store.engine.query("SHOW TABLES").rows()
        return stored(shared_store).height, count_dead_letters(shared_store.engine), tables

    def interrupt(step, rows):
        if step == "storing":
            raise KeyboardInterrupt

    before = state()
    (path := tmp_path / "records").write_bytes(lines(range(9), experiment="cut") + b"oops")
    with pytest.raises(KeyboardInterrupt):
        import_file(shared_store, path, ImportOptions(), source="cut", progress=interrupt)
    assert state() == before


_CELLS = st.sampled_from(
    [
        "arm",
        "handshake_ms",
        "ts",
        "client",
        "labels",
        "*",
        "^a$",
        "A",
        "1",
        "1,5",
        "2.5",
        "",
        '"',
        "1e999",
        "-",
        "#",
        "Total",
        "outcome",
        "ok",
        "asn",
        "\0",
        "{",
        '{"a":1}',
        "9" * 30,
        "é",
    ]
)
_TABLES = st.builds(
    lambda start, rows, separator: start + "\n".join(separator.join(row) for row in rows).encode(),
    st.sampled_from([b"", b"arm,handshake_ms,ts\nA,1,\n", b"\xff\xfe", b"PAR1", b'{"arm":"A"}\n']),
    st.lists(st.lists(_CELLS, max_size=4), max_size=5),
    st.sampled_from(",,;\t "),
)
_OPTIONS = st.sampled_from(
    [
        {},
        {"unit": "ms", "set": ("arm=A",), "time_format": "%Q%"},
        {"unit": "ms", "layout": "wide"},
        {"unit": "ms", "layout": "rows", "row_label": "arm"},
        {"unit": "ms", "map": ("arm=1,2", "ttfb=2")},
    ]
)


@settings(
    derandomize=True,
    max_examples=200,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
@given(_TABLES | st.binary(max_size=40), _OPTIONS)
def test_any_file_is_imported_or_refused_without_a_traceback(load, experiment, content, options):
    try:
        imported, records = load(content, **options)
    except FileError as error:
        assert str(error).startswith(f"{experiment}: ") or "--" in str(error)
    else:
        assert 0 < imported.receipt.accepted <= records.height
