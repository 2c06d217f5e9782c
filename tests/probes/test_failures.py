"""Each way in which a connection fails gives a record with the right outcome."""

import os
import resource
import time
from collections import Counter

import pytest

from tests.probes import middleboxes
from tests.probes.middleboxes import after_hello, relay, serving, spans_two_packets, stall
from tests.probes.peers import s_server, unused_address
from tests.probes.programs import CLASSICAL, HYBRID, NEW, output_of, parse_records, values


def test_a_closed_port_is_refused_and_has_no_durations(build, chain):
    records = build.probe(unused_address(), chain, count=3)
    assert len(records) == 6
    assert values(records, "outcome", "connect_us", "handshake_us") == {("refused", None, None)}


def test_a_name_that_does_not_resolve_is_dns(chain, unsteady_host):
    assert values(NEW.probe("missing.test", chain, env=unsteady_host), "outcome") == {"dns"}


def test_a_silent_server_is_a_timeout(build, chain):
    with serving(stall) as address:
        records = build.probe(address, chain, "--timeout=300ms", "--concurrency=2")
    assert values(records, "outcome", "error", "handshake_us") == {
        ("timeout", "timed out while waiting for the ServerHello", None)
    }
    assert all(record["connect_us"] > 0 for record in records)


def test_a_server_that_drips_bytes_does_not_extend_the_deadline(build, chain):
    def drip(client):
        client.sendall(b"\x16\x03\x03\x10\x00")
        for _ in range(400):
            client.sendall(b"\x02")
            time.sleep(0.05)

    with after_hello(drip) as address:
        [record] = build.probe(address, chain, "--timeout=500ms", arms=[HYBRID])
    assert record["outcome"] == "timeout"
    assert record["handshake_bytes_received"] < 400


@pytest.mark.parametrize(
    ("by", "outcome"),
    [(middleboxes.reset, "reset"), (middleboxes.close, "closed"), (stall, "timeout")],
)
def test_a_firewall_fails_the_hybrid_and_the_padded_arm_alike(by, outcome, build, target, chain):
    arms = (CLASSICAL, HYBRID, f"{CLASSICAL},pad=1184")
    with relay(target, blocks=spans_two_packets, by=by) as (address, _):
        records = build.probe_arms(address, chain, "--timeout=2s", "--concurrency=3", arms=arms)
    assert [record["outcome"] for record in records] == ["ok", outcome, outcome]
    assert all(record["client_hello_bytes"] > 1184 for record in records[1:])


def test_no_group_in_common_is_an_alert_with_its_name(build, chain):
    with s_server(chain, "-groups", CLASSICAL) as address:
        classical, hybrid = build.probe_arms(address, chain)
    assert classical["outcome"] == "ok"
    assert values([hybrid], "outcome", "error", "offered_group", "negotiated_group") == {
        ("alert", "received the alert: handshake failure", HYBRID, None)
    }
    assert (classical["alert"], hybrid["alert"]) == (None, "handshake failure")


def test_an_untrusted_certificate_fails_unless_that_is_waived(build, target, tmp_path):
    stranger = build.chain(tmp_path)
    assert values(build.probe(target, stranger), "outcome", "handshake_us") == {
        ("certificate", None)
    }
    assert values(build.probe(target, stranger, "--insecure"), "outcome") == {"ok"}


def test_certificates_are_verified_by_default(build, target):
    printed = output_of(build.program("probe"), "--target", target, "--count=1")
    assert values(parse_records(printed), "outcome") == {"certificate"}


def test_the_system_s_authorities_are_trusted_whichever_openssl_runs(build, target, chain):
    install = 'mount -t tmpfs none /etc/ssl && install -D "$0" /etc/ssl/certs/ca-certificates.crt'
    private = ("unshare", "--map-root-user", "--mount", "sh", "-c", f'{install} && exec "$@"')
    probe = (build.program("probe"), "--target", target, "--count=1")
    printed = output_of(*private, chain.ca, *probe, env={"PATH": os.environ["PATH"]})
    assert values(parse_records(printed), "outcome") == {"ok"}


def test_a_certificate_for_another_name_or_address_fails(build, tmp_path):
    chain = build.chain(tmp_path, "--san=right.test")
    arms = (CLASSICAL, f"{CLASSICAL},sni=wrong.test", f"{CLASSICAL},sni=right.test")
    with build.server(chain) as server:
        records = build.probe_arms(server.address, chain, arms=arms)
    assert [each["error"] for each in records] == ["IP address mismatch", "hostname mismatch", None]


def test_a_server_that_does_not_speak_tls_is_a_protocol_failure(build, chain):
    with after_hello(lambda client: client.sendall(b"HTTP/1.1 400 Bad Request\r\n\r\n")) as address:
        assert values(build.probe(address, chain), "outcome") == {"protocol"}


@pytest.mark.parametrize(
    ("greeting", "advice"),
    [(b"220 mail.test ESMTP\r\n", "smtp://HOST:PORT"), (b"SSH-2.0-OpenSSH\r\n", "speaks SSH")],
)
def test_a_greeting_in_another_protocol_is_named(greeting, advice, build, chain):
    with serving(lambda client: client.sendall(greeting) or stall(client)) as address:
        [record] = build.probe(address, chain, arms=[HYBRID])
    assert (record["outcome"], advice in record["error"]) == ("protocol", True)


def test_a_refusal_over_ipv4_is_not_hidden_by_a_machine_without_ipv6(chain, unsteady_host):
    script = 'ip link set lo up && ip address del ::1/128 dev lo && exec "$@"'
    private = ("unshare", "--map-root-user", "--net", "sh", "-c", script, "sh")
    command = NEW.probe_command("dual.test:443", chain, arms=[HYBRID, f"{HYBRID},transport=quic"])
    records = parse_records(output_of(*private, *command, env=unsteady_host))
    assert values(records, "outcome", "target_address") == {("refused", "127.0.0.1")}


def test_a_split_hello_arrives_in_two_reads_and_is_otherwise_the_same(build, target, chain):
    reads = []
    with serving(lambda client: reads.extend(len(client.recv(9999)) for _ in "12")) as address:
        [failed] = build.probe(address, chain, arms=[f"{HYBRID},split=700"])
    whole, split = build.probe_arms(target, chain, arms=(HYBRID, f"{HYBRID},split=700"))
    assert reads == [700, failed["client_hello_bytes"] + 5 - 700]
    assert failed["handshake_bytes_sent"] >= sum(reads)
    assert values([whole, split], "outcome", "handshake_bytes_sent") == {
        ("ok", whole["handshake_bytes_sent"])
    }


def test_only_a_target_on_which_nothing_works_is_given_up(target, chain):
    closed, arms = unused_address(), (CLASSICAL, f"{CLASSICAL},sni=wrong.test")
    records = NEW.probe(target, chain, f"--target={closed}", "--give-up=3", arms=arms, count=20)
    assert Counter(record["target"] for record in records) == {target: 40, closed: 6}
    assert len(NEW.probe(closed, chain, "--give-up=3", count=10**12)) == 6


def test_group_id_is_read_from_the_wire(build, chain):
    def choose_another_code_point(client):
        session = middleboxes.read_record(client)[43:76]
        versions, share = b"\x00\x2b\x00\x02\x03\x04", b"\x00\x33\x00\x05\xfe\xee\x00\x01\x00"
        extensions = len(versions + share).to_bytes(2) + versions + share
        body = b"\x03\x03" + bytes(32) + session + b"\x13\x01\x00" + extensions
        hello = b"\x02" + len(body).to_bytes(3) + body
        client.sendall(b"\x16\x03\x03" + len(hello).to_bytes(2) + hello)
        stall(client)

    with serving(choose_another_code_point) as address:
        records = build.probe(address, chain, arms=["x25519_frodo640aes"])
    assert values(records, "outcome", "group_id", "negotiated_group") == {
        ("protocol", 0xFEEE, "0xfeee")
    }


def test_running_out_of_descriptors_is_the_probe_s_own_fault(chain):
    def few_descriptors():
        resource.setrlimit(resource.RLIMIT_NOFILE, (8, 8))

    with serving(stall) as address:
        command = NEW.probe_command(address, chain, "--timeout=1s", "--concurrency=20", count=10)
        records = parse_records(output_of(*command, preexec_fn=few_descriptors))
    assert values(records, "outcome") == {"timeout", "local"}
