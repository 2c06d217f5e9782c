import json

import pytest
from click.testing import CliRunner
from fastapi.testclient import TestClient

from pqmeter.backend_http import HttpBackend
from pqmeter.main import main
from pqmeter_api.app import create_app
from pqmeter_ingest.intake import store_lines
from pqmeter_store.engine import StoreError
from tests.ingest.lines import line

ODD = "=<b>'\x1b[2J"
# How many, and what sets them apart.
KINDS = [
    (3, {"negotiated_group": "X25519MLKEM768", "os": "iOS", "ts": "2030-01-01T00:00:00Z"}),
    (1, {"negotiated_group": "0x11ec", "os": "iOS", "sample_rate": 0.1, "transport": "quic"}),
    (4, {"negotiated_group": "x25519", "os": ODD, "ts": "2030-01-01T12:00:00Z"}),
    (2, {"negotiated_group": "prime256v1", "os": "iOS", "resumed": True}),
    (1, {"tls_version": "TLSv1.2", "os": ODD, "labels": {"site": "Oslo"}}),
    (2, {"negotiated_group": "0x1234"}),
    (5, {"negotiated_group": "X25519MLKEM768", "outcome": "timeout"}),
]


@pytest.fixture(scope="module")
def api(shared_store):
    common = {"side": "server", "handshake_us": None, "ts": "2030-01-09T00:00:00Z"}
    records = [common | fields for count, fields in KINDS for _ in range(count)]
    data = b"\n".join(line(number, **fields) for number, fields in enumerate(records))
    for _ in range(2):
        assert store_lines(shared_store, data, source="test").rejected == 0
    return TestClient(create_app(shared_store))


def ask(api, **parameters):
    return api.get("/v1/experiments/test/adoption", params=parameters)


def shares(rows):
    return [(row["connections"], row["post_quantum_share"]) for row in rows]


def test_the_share_is_of_completed_handshakes_each_weighed_by_its_sample_rate(api):
    answer = ask(api).json()
    [whole] = answer["segments"]
    assert (whole["segment"], whole["failures"], *shares([whole])) == ({}, 5, (22, 13 / 20))
    assert [(each["group"], each["kind"], each["connections"]) for each in whole["groups"]] == [
        ("X25519MLKEM768", "post_quantum", 13),
        ("X25519", "classical", 4),
        ("0x1234", "unknown", 2),
        ("P-256", "classical", 2),
        ("none (TLS 1.2 or older)", "classical", 1),
    ]
    assert answer["answer"] == "In test, 65% of 20 connections were post-quantum."
    assert len(answer["warnings"]) == 3


def test_segments_and_periods_add_up_to_the_whole(api):
    whole, *parts = ask(api, by="os").json()["segments"]
    assert [part["segment"] for part in parts] == [{"os": "iOS"}, {"os": ODD}, {"os": None}]
    assert shares(parts) == [(15, pytest.approx(13 / 15)), (5, 0), (2, None)]
    assert shares(whole["periods"]) == [(3, 1), (4, 0), (15, pytest.approx(10 / 13))]
    assert whole["periods"][1]["start"] == "2030-01-01T12:00:00Z"


def test_a_handful_of_connections_makes_no_laggard(api):
    assert ask(api).json()["still_classical"] == []


@pytest.mark.parametrize(
    ("parameters", "connections"),
    [
        ({"where": f"os={ODD}"}, 5),
        ({"where": "os!=iOS"}, 7),
        ({"where": ["os=iOS", "os=null"]}, 17),
        ({"where": "resumed=yes"}, 2),
        ({"where": "transport=tcp"}, 12),
        ({"where": "site=Oslo", "by": "site,resumed"}, 1),
        ({"since": "2030-01-01T12:00:00Z", "until": "2030-01-09"}, 4),
    ],
)
def test_filters_narrow_it(api, parameters, connections):
    assert ask(api, **parameters).json()["segments"][0]["connections"] == connections


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"by": "os) FROM x --"}, "no field or label is named"),
        ({"where": "os"}, "FIELD=VALUE"),
        ({"side": "client"}, "no record of test is left"),
        ({"since": "lately"}, "an age like 24h"),
    ],
)
def test_a_question_that_does_not_fit_says_why(api, parameters, message):
    reply = ask(api, **parameters)
    assert reply.status_code == 422
    assert message in reply.json()["detail"]
    assert api.get("/v1/experiments/none/adoption").status_code == 404


@pytest.mark.parametrize("form", ["text", "csv", "html"])
def test_a_records_text_stays_text(api, form):
    body = ask(api, by="os", format=form).text
    assert ("<b>" if form == "html" else "\x1b") not in body
    assert ("0.65" if form == "csv" else "65%") in body


def test_the_command_gives_what_the_api_does(api, monkeypatch):
    monkeypatch.setattr("httpx.Client", lambda **_: api)
    monkeypatch.setattr(api, "close", lambda: None)
    arguments = ["adoption", "test", "--by=os", "--format=json", "--server=http://localhost"]
    assert json.loads(CliRunner().invoke(main, arguments).stdout) == ask(api, by="os").json()


@pytest.mark.parametrize(
    "url", ["http://me:secret@127.0.0.1:1", "http://me:secret/x@h", "me:secret@h"]
)
def test_a_password_in_the_servers_url_is_never_shown(url):
    with pytest.raises(StoreError) as raised, HttpBackend(url, use_proxies=False) as backend:
        backend.experiments()
    assert "secret" not in str(raised.value)


def test_a_token_with_a_line_break_is_never_shown(monkeypatch):
    monkeypatch.setenv("PQMETER_TOKEN", "secret\nsecret")
    with pytest.raises(StoreError, match="line break") as raised:
        HttpBackend("http://127.0.0.1:1", use_proxies=False).experiments()
    assert "secret" not in str(raised.value)
