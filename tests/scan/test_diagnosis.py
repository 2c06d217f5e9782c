"""`pqmeter run` on a target where nothing works."""

import json

import pytest

from tests.lab.running import exported, pqmeter
from tests.probes.middleboxes import serving, stall
from tests.probes.peers import s_server, unused_address
from tests.probes.programs import NEW
from tests.probes.starttls_peers import postgres, smtp_server


@pytest.fixture(autouse=True)
def own_store(tmp_path, monkeypatch):
    monkeypatch.setenv("PQMETER_STORE", str(tmp_path / "store"))


def said(*words, **how):
    return " ".join(pqmeter("run", *map(str, words), **how).stdout.split())


@pytest.mark.parametrize(
    ("server", "cause", "remedy"),
    [
        (lambda chain: s_server(chain, "-tls1_2"), "TLS 1.2 only", "--arm X25519,tls=1.2"),
        (lambda chain: s_server(chain, "-groups", "P-256"), "chooses P-256", "--arm P-256"),
        (smtp_server, "greets as SMTP", "smtp://"),
        (postgres, "a PostgreSQL server", "postgres://"),
    ],
    ids=["TLS 1.2", "P-256", "SMTP", "PostgreSQL"],
)
def test_the_cause_comes_with_a_remedy_that_works(server, cause, remedy, chain):
    with server(chain) as address:
        text = said(address, "--ca", chain.ca)
        again = [address, *remedy.split()] if "--" in remedy else [remedy + address, "--arm=P-256"]
        said(*again, "--ca", chain.ca, "--count=2")
    assert cause in text and remedy in text
    assert [record["outcome"] for record in exported("run")] == ["ok", "ok"]


def test_a_wrong_ca_stops_after_a_few_rounds_and_spoils_nothing(chain):
    with NEW.server(chain, "--record=all") as server:
        text = said(server.address)
        said(server.address, "--ca", chain.ca, "--count=5")
    assert "not trusted" in text and "--ca" in text and "p50" not in text
    assert len(server.records) == 20
    assert [record["outcome"] for record in exported("run")] == ["ok"] * 10
    assert [record["outcome"] for record in exported("run-failed")] == ["certificate"] * 10


def test_a_named_experiment_keeps_its_failures_and_check_fails():
    text = said(unused_address(), "--experiment=watch", "--check", status=3)
    assert "the connection was refused" in text
    assert len(exported("watch")) == 10


def test_json_stays_a_report_and_the_diagnosis_goes_to_standard_error():
    done = pqmeter("run", unused_address(), "--format=json")
    assert "refused" in " ".join(json.loads(done.stdout)["answer"])
    assert "Nothing works on" in done.stderr


def test_a_silent_server_is_left_after_half_as_many_connections():
    with serving(stall) as address:
        assert "all 5 connections failed" in said(address, "--timeout", "100ms")


def test_a_dead_target_in_an_inventory_leaves_the_others_alone(ready, chain, tmp_path):
    closed = unused_address()
    (file := tmp_path / "hosts").write_text(f"https://{ready}/\n{closed}\n", encoding="utf-16")
    flags = ("--targets", str(file), "--ca", str(chain.ca), "--count=30", "--format=json")
    done = pqmeter("run", *flags, "--budget=p50=1s,failures=50pp", "--check", status=3)
    arms = json.loads(done.stdout)["segments"][0]["arms"]
    assert [(arm["connections"], arm["failures"]) for arm in arms] == [(30, 0), (30, 0)]
    assert f"Nothing works on {closed}" in done.stderr


def test_a_server_without_quic_and_one_that_wants_a_certificate_are_told_apart(classical, chain):
    assert "serves QUIC" in said(classical, "--arm=X25519,transport=quic")
    with NEW.server(chain, f"--client-ca={chain.ca}") as server:
        assert "--cert and --key" in said(server.address, "--ca", chain.ca)
