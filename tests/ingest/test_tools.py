"""The output of curl, k6, JMeter and browsers."""

import gzip
import json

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
