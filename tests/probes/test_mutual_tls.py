"""In TLS 1.3 the client has finished before the server judges its certificate."""

import socket
import ssl
import time
from contextlib import suppress

import pytest

from tests.probes.middleboxes import read_record, server_context, serving, stall
from tests.probes.programs import CLASSICAL, NEW, run, values

LATE_S = 1.5


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    return NEW.chain(tmp_path_factory.mktemp("client"))


def judging_late(chain, authority, tickets):
    """A server that is given the client's second flight only after a pause."""
    context = server_context(chain)
    context.verify_mode, context.num_tickets = ssl.CERT_REQUIRED, tickets
    context.load_verify_locations(authority.ca)

    def handle(peer):
        incoming, outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        tls = context.wrap_bio(incoming, outgoing, server_side=True)
        incoming.write(read_record(peer))
        with suppress(ssl.SSLWantReadError):
            tls.do_handshake()
        peer.sendall(outgoing.read())
        time.sleep(LATE_S)
        incoming.write(peer.recv(65536))
        with suppress(ssl.SSLError):
            tls.do_handshake()
            tls.unwrap()
        peer.sendall(outgoing.read())
        peer.shutdown(socket.SHUT_WR)
        stall(peer)

    return serving(handle)


@pytest.mark.parametrize("tickets", [0, 2])
def test_a_late_acceptance_ends_the_handshake_and_a_late_refusal_fails_it(
    tickets, chain, client, tmp_path
):
    stranger = NEW.chain(tmp_path)
    arms = [f"{CLASSICAL},cert={each.cert},key={each.key}" for each in (client, stranger)]
    with judging_late(chain, client, tickets) as address:
        accepted, refused = NEW.probe_arms(address, chain, "--concurrency=2", arms=arms)
    assert accepted["outcome"] == "ok" and accepted["handshake_us"] > LATE_S * 1e6
    assert (refused["alert"], refused["handshake_us"]) == ("unknown ca", None)


def test_a_server_that_never_judges_is_a_timeout(chain, client):
    with judging_late(chain, client, 0) as address:
        [record] = NEW.probe(address, chain, *client.flags, "--timeout=500ms", arms=[CLASSICAL])
    assert (record["outcome"], record["handshake_us"]) == ("timeout", None)


@pytest.mark.parametrize("transport", ["tcp", "quic"])
def test_both_sides_record_the_client_s_scheme_and_bytes(transport, chain, tmp_path):
    client = NEW.chain(tmp_path, "--leaf=ML-DSA-65")
    arm = f"a={CLASSICAL},transport={transport},cert={client.cert},key={client.key}"
    with NEW.server(chain, f"--client-ca={client.ca}", "--quic", "--record=all") as server:
        records = NEW.probe(server.address, chain, arms=[arm])
    size = 4 + 1 + 3 + 3 + len(ssl.PEM_cert_to_DER_cert(client.cert.read_text())) + 2
    records += server.records
    assert values(records, "side", "outcome", "client_signature", "client_certificate_bytes") == {
        (side, "ok", "mldsa65", size) for side in ("client", "server")
    }
    assert records[0]["offered_signature"] == records[1]["offered_signature"] == "mldsa65"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("cert={own.cert},key={other.key}", "is not the key of the first certificate"),
        ("cert=missing.pem,key={own.key}", "cannot use the chain missing.pem"),
        ("cert={own.cert}", "go together"),
    ],
)
def test_a_chain_that_cannot_be_used_is_refused_before_any_connection(
    options, message, chain, client
):
    seen, arm = [], f"{CLASSICAL},{options.format(own=client, other=chain)}"
    with serving(seen.append) as address:
        done = run(*NEW.probe_command(address, chain, arms=[arm]))
    assert (done.returncode, message in done.stderr, seen) == (2, True, [])
