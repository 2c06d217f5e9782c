"""Tables that are easy to misread."""

import io
import json
import tarfile
import zipfile
from pathlib import Path

import pytest

from pqmeter_analysis.model.options import ReportOptions
from pqmeter_ingest.export import encode_records
from pqmeter_ingest.files.options import FileError
from pqmeter_reports.making import make_report
from pqmeter_store.pseudonym_key import KEY_VARIABLE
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
        (tar(), {}, "Tape Archive"),
        (b"\x7fELF\2\1\1" + bytes(200), {}, "ELF executable"),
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


def test_a_column_whose_values_do_not_fit_the_field_of_its_name_is_a_label(load):
    imported, records = load(
        "arm,handshake_ms,transport,side,sample_rate,group_id,rtt,requests\n"
        "A,1,bus,left,44100,90000001,far,3\nA,2,tram,right,48000,90000001,near,4\n"
    )
    fields = records["transport", "side", "sample_rate", "group_id", "rtt_us", "requests"]
    assert fields.row(0) == (None, "client", 1, None, None, 3)
    assert json.loads(records["labels"][0]) == {
        "transport": "bus",
        "side": "left",
        "sample_rate": "44100",
        "group_id": "90000001",
        "rtt": "far",
    }
    assert 'The values of "side" do not fit side, so it is a label.' in imported.notes


def test_one_cell_that_does_not_fit_is_kept_as_a_label_and_the_rest_fill_the_field(load):
    _, records = load("arm,handshake_ms,transport\nA,1,quic\nA,2,sctp\nA,3,tcp\n")
    assert records["transport", "labels"].rows() == [
        ("quic", None),
        (None, '{"transport":"sctp"}'),
        ("tcp", None),
    ]


def test_a_fields_name_means_the_field_and_labels_name_the_label(load, shared_store, experiment):
    load("arm,handshake_ms,a,b\nA,1,quic,tcp\n", map=("transport=a", "labels.transport=b"))
    for name, value in (("transport", "quic"), ("labels.transport", "tcp")):
        report = make_report(shared_store.engine, experiment, ReportOptions(by=(name,)))
        assert [each.segment for each in report.segments if each.segment] == [{name: value}]


def test_names_that_look_the_same_are_the_same(load):
    content = case("labels-nfd.csv")
    assert len({row.split(",")[2] for row in content.splitlines()[1:]}) == 2
    assert load(content)[1]["labels"].unique().to_list() == ['{"city":"S\u00e3o Paulo"}']
    _, records = load(content, experiment="nfd", map=("vantage=city", "client=city"))
    assert records["vantage", "client"].n_unique() == 1


def test_a_long_column_that_nobody_asked_for_refuses_no_row(load):
    imported, records = load(f"arm,handshake_ms,pem\nA,1,{'x' * 2000}\nA,2,y\n")
    assert records["handshake_us", "labels"].rows() == [(1000, None), (2000, None)]
    assert '"pem"' in imported.notes[1]


def test_a_handshake_of_zero_is_never_a_success(load):
    _, records = load("arm,handshake_ms,ttfb_ms\nA,0,0\nA,0,9\nA,3,9\n")
    assert records["outcome", "handshake_us"].rows() == [
        ("other", None),
        ("ok", None),
        ("ok", 3000),
    ]


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (case("ab-percentiles.csv"), {"map": ("handshake=Time in ms",), "set": ("arm=A",)}),
        (case("ab-percentiles.csv"), WIDE),
        (case("ab-percentiles.csv"), ROWS),
        ("arm,stat,handshake_ms\nA,p50,1\nA,p95,2\nB,p50,1.5\nB,p95,3\n", {}),
        ("arm,median_ms\nA,1\nB,2\n", {"map": ("handshake=median_ms",)}),
        ("p50,1.5,1.6\np99,2.5,2.9\n", ROWS),
    ],
)
def test_percentiles_are_not_connections_in_any_layout(load, content, options):
    with pytest.raises(FileError, match="not connections"):
        load(content, **options)


def test_probes_named_like_percentiles_are_connections(load):
    assert load("arm,handshake_ms,probe\nA,1,p1\nA,2,p2\n")[1].height == 2


NESTED = {
    "tool": {"name": "mine"},
    "runs": [
        {"kex": "A", "samples": [{"tls": {"time": {"ms": 1.5}}}, {"tls": {"time": {"ms": 2.5}}}]},
        {"kex": "B", "samples": [{"tls": {"time": {"ms": 3.5}}}], "hosts": [{"name": "x"}]},
    ],
}


@pytest.mark.parametrize("column", ["runs.samples.tls.time.ms", "tls.time.ms"])
@pytest.mark.parametrize("padding", [0, 5_000_000])
def test_a_dotted_name_reaches_into_nested_arrays(load, column, padding):
    content = json.dumps({"notes": "x" * padding, **NESTED}, indent=1)
    _, records = load(content, map=("arm=runs.kex", f"handshake={column}"))
    assert records["arm", "handshake_us"].rows() == [("A", 1500), ("A", 2500), ("B", 3500)]
    assert json.loads(records["labels"][0]) == {"tool.name": "mine"}


def test_nested_names_are_listed_and_separate_arrays_are_not_paired(load):
    with pytest.raises(FileError, match=r"runs\.samples\.tls\.time\.ms"):
        load(json.dumps(NESTED))
    with pytest.raises(FileError, match="separate arrays"):
        load(json.dumps(NESTED), map=("arm=runs.hosts.name", "handshake=tls.time.ms"))


def test_rows_wrapped_in_an_object_need_no_map(load):
    rows = [{"arm": "A", "handshake_ms": 1}, {"arm": "B", "handshake_ms": 2}]
    _, records = load(json.dumps({"os": "linux", "data": {"rows": rows}}))
    assert records["arm", "handshake_us", "os"].rows() == [
        ("A", 1000, "linux"),
        ("B", 2000, "linux"),
    ]


def test_an_array_of_exit_codes_marks_the_samples_that_failed(load):
    _, records = load('{"arm": "A", "times_ms": [40, 4, 41], "exit_codes": [0, 35, 0]}')
    assert records["outcome", "handshake_us"].rows() == [
        ("ok", 40_000),
        ("other", None),
        ("ok", 41_000),
    ]


WORKBOOK = (Path(__file__).parent / "cases" / "timings.xlsx").read_bytes()


def test_a_workbooks_table_is_found_below_its_title(load):
    _, records = load(WORKBOOK)
    assert records.group_by("arm").agg("handshake_us").sort("arm").rows() == [
        ("X25519", [20_500, 21_500, 22_500]),
        ("X25519MLKEM768", [23_500, 24_500, 25_500]),
    ]


def test_a_workbook_with_two_tables_asks_which(load):
    with (
        zipfile.ZipFile(io.BytesIO(WORKBOOK)) as one,
        zipfile.ZipFile(two := io.BytesIO(), "w") as copy,
    ):
        for name in one.namelist():
            second = b'<sheet name="Again" sheetId="2" r:id="rId1" /></sheets>'
            copy.writestr(name, one.read(name).replace(b"</sheets>", second))
    with pytest.raises(FileError, match=r'"Timings", "Again".*--sheet'):
        load(two.getvalue())
    assert load(two.getvalue(), sheet="Again")[1].height == 6


@pytest.mark.parametrize("form", ["csv", "jsonl"])
def test_an_export_steers_no_terminal_and_reads_back_unchanged(load, form):
    odd = "\x1b[2J\x9b\u202e\r"
    _, records = load(line(1, arm=f"={odd}", os='\'"quoted"', error='"', labels={"a": odd}))
    exported = b"".join(encode_records([records], form))
    assert not set(exported.decode()) & set("\x1b\x9b\u202e\r")
    _, again = load(exported, experiment=f"steering-{form}")
    assert again.drop("experiment").equals(records.drop("experiment"))
