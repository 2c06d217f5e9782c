"""Tables that are easy to misread."""

import io
import json
import tarfile

import pytest

from pqmeter_ingest.export import encode_records
from pqmeter_ingest.files.options import FileError
from pqmeter_ingest.pseudonyms import KEY_VARIABLE
from pqmeter_store.record import SCHEMA
from tests.ingest.lines import case, line

WIDE = {"layout": "wide", "unit": "ms"}


def medians(records):
    rows = records.group_by("arm").agg("handshake_us").iter_rows()
    return {arm: (len(times), sorted(times)[len(times) // 2] / 1000) for arm, times in rows}


@pytest.mark.parametrize(("name", "arm"), [("zeek-fields.log", "curve"), ("w3c-fields.log", "kex")])
def test_a_fields_line_names_the_columns(load, name, arm):
    _, records = load(case(name).replace("5100\n", "-\n"), map=(f"arm={arm}",))
    assert records["handshake_us", "connect_us"].rows() == [
        (21_000, 10_000),
        (22_000, 11_000),
        (24_000, 10_000),
        (25_000, 11_000),
    ]


@pytest.mark.parametrize(
    "options", [{}, {"unit": "s"}, {"map": ("handshake=handshake_raw",), "unit": "s"}]
)
def test_samples_in_an_array_are_read_and_not_their_mean(load, options):
    stated = options | {"map": ("arm=algorithm", *options.get("map", ()))}
    _, records = load(case("samples-in-array.json"), **stated)
    assert medians(records) == {"X25519": (5, 10), "mlkem768": (5, 12)}


def test_an_array_with_quotes_or_a_bad_sample_is_still_the_samples(load):
    content = '{"arm": "A", "handshake_ms": 9, "times": ["1", 2, null, "n/a"]}'
    imported, records = load(content, unit="ms")
    assert (records["handshake_us"].to_list(), imported.receipt.rejected) == ([1000, 2000], 1)


def test_arrays_may_be_the_arms(load):
    _, records = load('{"A": [1, 2, 3], "B": [4.5]}', **WIDE)
    assert medians(records) == {"A": (3, 2), "B": (1, 4.5)}


def test_an_array_of_something_else_stays_a_label(load):
    _, records = load('{"arm": "A", "handshake_ms": 2, "groups": [29, 23]}')
    assert records["handshake_us", "labels"].rows() == [(2000, '{"groups":"[29,23]"}')]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (case("numeric-header.csv"), {"x25519_Time": (3, 2.2), "mlkem512_Time": (3, 2.6)}),
        ("3G,4G\n100,20\n110,21\n", {"3G": (2, 110), "4G": (2, 21)}),
        ("X25519,768\n1.5,2.5\n1.6,2.6\n", {"X25519": (2, 1.6), "768": (2, 2.6)}),
    ],
)
def test_a_name_that_looks_like_a_number_does_not_hide_the_header(load, content, expected):
    assert medians(load(content, **WIDE)[1]) == expected


@pytest.mark.parametrize(
    ("column", "good", "bad", "outcome"),
    [
        ("error", "", "connection reset", "reset"),
        ("error", "none", "i/o timeout", "timeout"),
        ("error", "0", "104", "other"),
        ("success", "True", "False", "other"),
        ("failed", "0", "1", "other"),
        ("status", "OK", "timeout", "timeout"),
        ("outcome", "true", "false", "other"),
    ],
)
def test_a_failure_is_not_the_fastest_success(load, column, good, bad, outcome):
    _, records = load(f"arm,handshake_ms,{column}\nB,2,{good}\nB,0,{bad}\nB,,{bad}\n")
    assert records["outcome", "handshake_us"].rows() == [("ok", 2000), *[(outcome, None)] * 2]


def test_a_table_of_groups_needs_no_times(load):
    _, records = load("curve,n\nx25519,1\n0x11ec,1\n", map=("arm=curve", "negotiated_group=curve"))
    assert records["negotiated_group"].to_list() == ["x25519", "0x11ec"]


def tar():
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as archive:
        archive.addfile(tarfile.TarInfo("a.csv"))
    return buffer.getvalue()


TWO_ARRAYS = json.dumps({"arm": "A", "cold_times": [1, 2], "warm_times": [3, 4]})
ROWS = {"layout": "rows", "row_label": "loss", "set": ("arm=A",), "unit": "ms"}


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (case("percentile-table.csv"), ROWS, "names percentiles"),
        ("loss,p50,p95\n0,60.1,61.5\n", WIDE, "names percentiles"),
        (TWO_ARRAYS, {"unit": "ms"}, "each hold samples; choose with --map"),
        ("arm,t,rtt\nA,0.02,900\n", {"map": ("handshake=t",), "unit": "s"}, 'unit of "rtt"'),
        ("arm,handshake,rtt\nA,0.02,900\n", {"unit": "s"}, 'unit of "rtt"'),
        ("arm,handshake_s,rtt\nA,0.02,900\n", {"unit": "s"}, 'unit of "rtt"'),
        (b"PK\x05\x06" + bytes(18), {}, "ZIP archive"),
        (tar(), {}, "tar archive"),
        (b"\x7fELF\2\1\1" + bytes(200), {}, "not text"),
    ],
    ids=lambda value: "",
)
def test_what_would_be_a_guess_is_refused(load, content, options, message):
    with pytest.raises(FileError, match=message):
        load(content, **options)


PRIVATE = (
    "arm,handshake_ms,client,observer_ip,agent_ip,peer,serverIp,user_agent,error,transport\n"
    "A,1,alice,192.0.2.1,192.0.2.2,192.0.2.3,198.51.100.1,Chrome/120.0.0.0,,quic\n"
    "A,0,bob,,,,,,reset by 192.0.2.4:443 and 2001:db8::4: twice,sctp\n"
)


def test_only_a_servers_address_and_a_version_are_stored_as_written(load):
    stored = load(PRIVATE)[1].write_csv()
    assert "192.0.2." not in stored and "2001:db8" not in stored
    assert "198.51.100.1" in stored and "Chrome/120.0.0.0" in stored


def test_a_file_counts_once_under_another_pseudonym_key(load, monkeypatch):
    for key in ("one", "two", ""):
        monkeypatch.setenv(KEY_VARIABLE, key)
        assert load(PRIVATE)[1].height == 2


# The first id that release 0.1.0 gave each file, under the key "secret".
FIRST_RELEASE = {
    "private": (PRIVATE, {}, "ec2d7e20-0a1f-858b-8135-000000000000"),
    "curl": (
        case("curl-reused.jsonl"),
        {"set": ("arm=A",)},
        "5a612a08-4d91-8670-8b47-000000000000",
    ),
    "jmeter": (
        case("jmeter.jtl"),
        {"map": ("arm=label", "handshake=Connect"), "unit": "ms"},
        "b96b42e6-480f-893a-877f-000000000000",
    ),
    "w3c": (
        case("w3c-fields.log"),
        {"map": ("arm=1", "handshake=2"), "unit": "ms"},
        "3d9836e3-280a-881b-86b0-000000000000",
    ),
    "alb": (
        case("alb-connection.log"),
        {"map": ("arm=13", "handshake=7"), "unit": "s"},
        "ac1e302b-9a0e-8787-844f-000000000000",
    ),
}


@pytest.mark.parametrize("name", FIRST_RELEASE)
def test_a_file_that_the_first_release_imported_is_not_added_again(load, monkeypatch, name):
    content, options, first_id = FIRST_RELEASE[name]
    monkeypatch.setenv(KEY_VARIABLE, "secret")
    load(line(1, id=first_id))
    imported, records = load(content, **options)
    assert records.height == 1
    assert "An earlier release imported this file" in imported.notes[0]


def test_a_column_named_like_a_later_field_is_still_a_label(load):
    _, records = load("arm,handshake_ms,transport,alert\nA,1,quic,\nA,2,bus,yes\n")
    assert records["transport", "alert", "labels"].rows() == [
        ("quic", None, '{"transport":"quic"}'),
        (None, "yes", '{"alert":"yes","transport":"bus"}'),
    ]


def test_a_value_that_a_later_field_cannot_take_stays_a_label(load):
    lines = [
        line(1, transport="quic", labels={"transport": "bus"}),
        line(2, transport="sctp", alert=True),
        line(3, transport=6, alert="bad certificate"),
    ]
    _, records = load(b"\n".join(lines))
    assert records["transport", "alert", "labels"].rows() == [
        ("quic", None, '{"transport":"bus"}'),
        (None, None, '{"alert":"true","transport":"sctp"}'),
        (None, "bad certificate", '{"transport":"6"}'),
    ]
    exported = records.with_columns(transport=records["transport"].fill_null("tcp"))
    _, again = load(exported.drop("ts").write_csv(), experiment="exported-again")
    assert again.drop("ts", "experiment").equals(
        exported.select(SCHEMA.names()).drop("ts", "experiment")
    )


@pytest.mark.parametrize("form", ["csv", "jsonl"])
def test_an_export_steers_no_terminal_and_reads_back_unchanged(load, form):
    odd = "\x1b[2J\x9b\u202e\r"
    _, records = load(line(1, arm=f"={odd}", os='\'"quoted"', error='"', labels={"a": odd}))
    exported = b"".join(encode_records([records], form))
    assert not set(exported.decode()) & set("\x1b\x9b\u202e\r")
    _, again = load(exported, experiment=f"steering-{form}")
    assert again.drop("experiment").equals(records.drop("experiment"))
