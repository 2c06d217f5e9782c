"""The output of curl, k6, JMeter and browsers."""

import gzip
import json
import re

import polars as pl
import pytest

from pqmeter_ingest.files.options import FileError
from tests.ingest.lines import case
from tests.probes.peers import peer, unused_address
from tests.probes.programs import NEW, run

ARM = {"set": ("arm=A",)}


def said(imported):
    return " ".join(imported.notes)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"tool": "jmeter"},
        {"map": ("arm=label", "handshake=Connect", "outcome=success"), "unit": "ms"},
    ],
)
def test_jmeters_failures_are_failures_and_a_reused_connection_is_no_handshake(load, options):
    imported, records = load(case("jmeter.jtl"), **options)
    assert records["arm", "outcome", "handshake_us", "ttfb_us"].rows() == [
        ("classical", "ok", 40_000, 60_000),
        ("classical", "ok", 42_000, 62_000),
        ("hybrid", "ok", 45_000, 65_000),
        ("hybrid", "closed", None, None),
        ("hybrid", "closed", None, None),
    ]
    assert "TCP connect and the TLS handshake together" in said(imported)
    assert "reused a connection: 1." in said(imported)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("k6.csv", {}),
        ("k6.jsonl", {}),
        ("k6.csv", {"map": ("arm=scenario", "handshake=metric_value"), "unit": "ms"}),
        ("k6.jsonl", {"map": ("handshake=data.value",), "unit": "ms", **ARM}),
    ],
)
def test_only_k6s_handshakes_count(load, name, options):
    imported, records = load(case(name), **options)
    assert records["handshake_us"].to_list() == [21_000, 22_500, 24_000]
    assert records["target", "tls_version", "labels"].unique().rows() == [
        ("a.example", "TLSv1.3", None)
    ]
    assert "reused a connection: 3." in said(imported)


@pytest.mark.parametrize("name", ["k6-real.csv", "k6-real.jsonl"])
def test_k6s_failures_and_tags_are_read(load, name):
    """k6 1.2.3 wrote these: a tagged request, a second one, a closed port and a refusal."""
    _, records = load(case(name))
    assert records["arm", "outcome", "alert"].rows() == [
        ("a", "ok", None),
        ("default", "refused", None),
        ("default", "alert", "handshake failure"),
    ]
    assert records["handshake_us"].to_list() == [2311.197, None, None]


@pytest.mark.parametrize("save", [str, lambda text: json.dumps(json.loads(text)).encode("utf-16")])
def test_a_har_files_connect_holds_its_handshake(load, save):
    _, records = load(save(case("browser.har")), **ARM)
    assert records["handshake_us", "connect_us", "ttlb_us"].rows() == [
        (21_000, 10_000, 53_000),
        (23_000, 10_000, 55_000),
        (25_000, 11_000, 58_000),
    ]


def test_a_har_file_has_failures_but_a_cancelled_request_is_none(load):
    archive = json.loads(case("browser.har"))
    entries = archive["log"]["entries"]
    entries[1]["response"] = {"status": 0, "_error": "net::ERR_CONNECTION_RESET"}
    entries[2]["response"] = {"status": 200, "httpVersion": "h3"}
    entries[3]["response"] = {"status": 0, "_error": "net::ERR_ABORTED"}
    entries[4]["response"]["status"] = 503
    _, records = load(json.dumps(archive), **ARM)
    assert records["outcome", "transport", "labels"].rows() == [
        ("ok", None, None),
        ("reset", None, None),
        ("ok", "quic", None),
        ("http", None, None),
    ]


@pytest.mark.parametrize(
    ("name", "outcomes"),
    [
        ("curl-503.jsonl", ["ok", "http", "http", "http"]),
        ("curl-alert.jsonl", ["ok", "alert"]),
        ("curl-reused.jsonl", ["ok", "reset"]),
    ],
)
def test_curls_outcome_follows_its_status_and_its_message(load, name, outcomes):
    assert load(case(name), **ARM)[1]["outcome"].to_list() == outcomes


def changed_curl(**changes):
    first = case("curl-503.jsonl").splitlines()[0]
    return first + "\n" + json.dumps(json.loads(first) | changes)


def test_an_old_curls_reused_connection_is_no_handshake_of_no_time(load):
    content = changed_curl(num_connects=0, time_connect=2e-5, time_appconnect=2e-5)
    assert load(content, **ARM)[1]["handshake_us"].to_list() == [21_000]


def test_over_http3_the_handshake_begins_after_the_lookup(load):
    _, records = load(changed_curl(http_version="3"), **ARM)
    assert records["transport", "connect_us", "handshake_us"].row(1) == ("quic", None, 31_000)


def test_real_curl_gives_a_record_for_each_connection(load, tmp_path):
    chain = NEW.chain(tmp_path, "--san=127.0.0.1")
    with NEW.server(chain, "--groups=X25519") as server:
        url = f"https://{server.address}/"
        calls = [
            (url, url),
            (url + "bytes/x",),
            ("--curves", "P-384", url),
            (f"https://{unused_address()}",),
        ]
        flags = ("-s", "--noproxy", "*", "--cacert", chain.ca, "-w", "%{stderr}%{json}\n")
        content = "".join(run(peer("curl"), *flags, *call).stderr for call in calls)
    assert load(content, **ARM)[1]["outcome", "alert"].rows() == [
        ("ok", None),
        ("http", None),
        ("alert", "handshake failure"),
        ("refused", None),
    ]


@pytest.mark.parametrize("name", ["jmeter.jtl", "k6.csv", "browser.har", "curl-reused.jsonl"])
def test_a_tools_file_counts_once(load, name):
    _, records = load(case(name), **ARM)
    assert load(gzip.compress(case(name).replace("\n", "\r\n").encode()), **ARM)[1].equals(records)


@pytest.mark.parametrize("name", ["jmeter.jtl", "k6.csv"])
def test_a_header_in_capitals_is_still_the_tools(load, name):
    header, rest = case(name).split("\n", 1)
    _, records = load(case(name))
    assert load(f"{header.upper()}\n{rest}")[1].equals(records)


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (case("curl-proxy.jsonl"), ARM, "line 1: curl went through a proxy"),
        (case("browser.har"), {}, "add --set arm=NAME"),
        (case("browser.har")[:-50], ARM, "not a whole HAR file"),
        (case("jmeter.jtl").replace("Connect", "Other"), {}, "connect_time"),
        (case("jmeter.jtl"), {"tool": "k6"}, "not k6's output"),
        (case("jmeter.jtl"), {"tool": "pcap"}, "not a capture"),
    ],
    ids=lambda value: "",
)
def test_a_tools_file_that_cannot_be_used_says_why(load, content, options, message):
    with pytest.raises(FileError, match=message):
        load(content, **options)


def in_ms(records, field="handshake_us"):
    rows = records.select("arm", "outcome", pl.col(field) / 1000).rows()
    return sorted(rows, key=lambda row: (row[0], row[2] is None, row[2] or 0, row[1]))


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("curl-columns.csv", {"map": ("arm=curve", "handshake=time_appconnect"), "unit": "s"}),
        ("curl-columns-spaced.csv", {"map": ("arm=Curve", "handshake=Time appconnect")}),
        ("curl-columns-spaced.csv", {}),
    ],
)
def test_curls_timers_count_from_the_start_in_any_table(load, name, options):
    assert in_ms(load(case(name), **options)[1]) == [
        *(("X25519", "ok", ms) for ms in (20, 21, 22)),
        *(("X25519MLKEM768", "ok", ms) for ms in (23, 24, 25)),
        ("X25519MLKEM768", "timeout", None),
    ]


def test_curls_appconnect_alone_is_no_handshake(load):
    with pytest.raises(FileError, match="time_connect too"):
        load("time_appconnect\n0.06\n", map=("handshake=time_appconnect",), unit="s", **ARM)


@pytest.mark.parametrize("name", ["firefox.har", "chrome.har"])
def test_each_browsers_connect_is_read_as_that_browser_means_it(load, name):
    assert load(case(name), **ARM)[1]["connect_us", "handshake_us", "ttfb_us"].rows() == [
        (30_000, 26_000, 91_000),
        (32_000, 31_000, 98_000),
        (20_000, 24_000, 79_000),
    ]


@pytest.mark.parametrize("options", [{}, {"map": ("ttlb=results.times",), "unit": "s"}])
def test_hyperfine_times_the_whole_command_and_its_failed_runs_are_failures(load, options):
    _, records = load(case("hyperfine.json"), **options)
    assert records["handshake_us"].count() == 0
    assert in_ms(records, "ttlb_us") == [
        *(("X25519", "ok", ms) for ms in range(40, 45)),
        *(("X25519MLKEM768", "ok", ms) for ms in (45, 46, 47)),
        *[("X25519MLKEM768", "protocol", None)] * 2,
    ]


def test_globalping_gives_a_record_for_each_probe(load):
    _, records = load(case("globalping.json"), map=("vantage=results.probe.region",), **ARM)
    assert records["outcome", "handshake_us", "country", "asn", "vantage"].rows() == [
        ("ok", 18_000, "DE", 64496, "Western Europe"),
        ("ok", 61_000, "BR", 64497, "South America"),
        ("http", 40_000, "JP", 64498, "Eastern Asia"),
        ("timeout", None, "KE", 64499, "Eastern Africa"),
    ]


def test_ooni_gives_a_record_for_each_handshake(load):
    _, records = load(case("ooni.jsonl"), **ARM)
    assert records["outcome", "handshake_us", "connect_us", "country"].rows() == [
        ("ok", 31_000, 25_000, "DE"),
        ("ok", 37_000, 30_000, "DE"),
        ("reset", None, 80_000, "BR"),
        ("timeout", None, 120_000, "KE"),
        ("ok", 125_000, 110_000, "KE"),
    ]


@pytest.mark.parametrize("options", [{}, {"map": ("handshake=rt",), "unit": "ms"}])
def test_an_atlas_handshake_runs_from_the_connect_to_the_certificate(load, options):
    imported, records = load(case("atlas-sslcert.json"), **ARM, **options)
    assert records["outcome", "handshake_us", "alert", "group_id"].rows() == [
        ("ok", 15_500, None, None),
        ("ok", 45_500, None, None),
        ("alert", None, "handshake failure", None),
        ("timeout", None, None, None),
    ]
    assert "ends at the server's certificate" in said(imported)
    assert "198.51.100" not in records.write_csv()


def test_a_tools_whole_numbers_may_be_written_in_other_ways(load):
    runs = json.loads(case("hyperfine.json"))
    for result in runs["results"]:
        result["exit_codes"] = [str(code) for code in result["exit_codes"]]
    assert load(json.dumps(runs))[1]["ttlb_us"].count() == 8
    probes = case("globalping.json").replace('"statusCode": 503', '"statusCode": 503.0')
    assert "http" in load(probes, experiment="probes", set=("arm=a",))[1]["outcome"]


def test_a_line_without_any_of_curls_figures_is_no_failed_connection(load):
    assert load(case("curl-columns.csv") + "done\n")[1].height == 7


def test_a_damaged_document_is_refused_with_the_line_to_mend(load):
    content = case("hyperfine.json").replace('"times":', '"times"', 1)
    line = content[: content.index('"times"')].count("\n") + 1
    with pytest.raises(FileError, match=f"mend line {line} "):
        load(content)


def test_a_fault_at_the_end_of_a_document_is_not_taken_for_a_cut(load):
    content = case("hyperfine.json").rstrip().removesuffix("}").rstrip() + ",\n}\n"
    with pytest.raises(FileError, match=r"is not JSON; mend line \d+"):
        load(content)


@pytest.mark.parametrize("name", ["hyperfine.json", "globalping.json", "atlas-sslcert.json"])
def test_a_tools_json_is_recognised_below_a_title(load, name):
    _, records = load(case(name), **ARM)
    imported, again = load(f"// exported in May\n{case(name)}", **ARM)
    assert (imported.receipt.accepted, imported.receipt.rejected) == (records.height, 1)
    assert again.equals(records)


@pytest.mark.parametrize("name", ["globalping.json", "atlas-sslcert.json"])
def test_a_probe_is_the_same_when_its_numbers_gain_a_point(load, name):
    _, records = load(case(name), **ARM)
    assert load(json.dumps(json.loads(case(name), parse_int=float)), **ARM)[1].equals(records)


def test_k6s_failures_survive_a_status_that_gained_a_point(load):
    content = re.sub(r",(0|200),", r",\1.0,", case("k6-real.csv"))
    assert load(content)[1]["outcome"].to_list() == ["ok", "refused", "alert"]


def test_atlas_results_of_other_types_are_no_failed_handshakes(load):
    first = json.loads(case("atlas-sslcert.json"))[0]
    http = {"type": "http", "msm_id": 1, "prb_id": 2, "result": [{"ttc": 20, "rt": 50}]}
    results = (first, http, first | {"method": "SSL", "ver": "3.0", "prb_id": 3})
    imported, records = load("\n".join(map(json.dumps, results)), **ARM)
    assert sorted(records["outcome", "tls_version"].rows()) == [
        ("ok", "SSLv3.0"),
        ("ok", "TLSv1.2"),
    ]
    assert 'the type "http"' in said(imported)
    with pytest.raises(FileError, match="only sslcert"):
        load(json.dumps(http), **ARM)


@pytest.mark.parametrize(
    ("output", "outcome"),
    [
        ("connect ENETUNREACH 192.0.2.1:443", "unreachable"),
        ("Client network socket disconnected before secure TLS connection was made", "closed"),
        (None, "other"),
    ],
)
def test_a_globalping_probe_fails_in_nodes_words(load, output, outcome):
    measurement = json.loads(case("globalping.json"))
    measurement["results"][0]["result"] = {"status": "failed", "rawOutput": output}
    assert load(json.dumps(measurement), **ARM)[1]["outcome"][0] == outcome


def test_ooni_measurements_without_a_handshake_are_counted(load):
    first, *others = map(json.loads, case("ooni.jsonl").splitlines())
    first["test_keys"]["tls_handshakes"] = None
    imported, records = load("\n".join(map(json.dumps, [first, *others])), **ARM)
    assert records.height == 3
    assert "nothing in test_keys.tls_handshakes: 1." in said(imported)
