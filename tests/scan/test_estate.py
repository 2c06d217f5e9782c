"""One scan of an estate of real servers and faulty relays, which has every status."""

import itertools
import json
import ssl
import time
from contextlib import ExitStack, contextmanager

import pytest

from pqmeter_scan.findings import STATUSES
from tests.lab.running import pqmeter
from tests.probes import middleboxes
from tests.probes.middleboxes import after_hello, serving, spans_two_packets, stall
from tests.probes.peers import caddy, nginx, s_server, unused_address
from tests.probes.programs import CLASSICAL, HYBRID, NEW, OLD
from tests.probes.starttls_peers import postgres, smtp_server
from tests.probes.udp_relay import udp_relay
from tests.scan import relays

BREAKS = "breaks_on_large_hello"
EXPECTED = {
    "nginx": ("post_quantum", None),
    "Caddy": ("post_quantum", None),
    "every group": ("post_quantum", None),
    "hybrid only": ("post_quantum", None),
    "untrusted": ("post_quantum", None),
    "client certificate": ("post_quantum", None),
    "drops its first two": ("post_quantum", None),
    "drops every other": ("post_quantum", None),
    "one datagram only": ("post_quantum", None),
    "another hybrid first": ("after_retry", None),
    "another hybrid only": ("after_retry", None),
    "classical first": ("prefers_classical", None),
    "balancer": ("mixed", None),
    "balancer, mostly old": ("mixed", None),
    "balancer with TLS 1.2": ("mixed", None),
    "OpenSSL 3.0": ("classical", None),
    "P-256 only": ("classical", None),
    "P-521 only": ("classical", None),
    "PostgreSQL": ("classical", None),
    "SMTP": ("classical", None),
    "TLS 1.2": ("tls12_only", None),
    "TLS 1.0": ("tls12_only", None),
    "resets large": (BREAKS, "size"),
    "stalls on large": (BREAKS, "size"),
    "blocks the hybrid": (BREAKS, "algorithm"),
    "one read": (BREAKS, "split"),
    "one read, classical": (BREAKS, "split"),
    "early name": (BREAKS, "late_name"),
    "early name, or default": (BREAKS, "late_name"),
    "balancer, one broken": (BREAKS, "some_connections"),
    "HTTP": ("not_tls", None),
    "SMTP, unannounced": ("not_tls", None),
    "SMTP without TLS": ("not_tls", None),
    "closed": ("unreachable", None),
    "silent": ("unreachable", None),
    "hangs up": ("unreachable", None),
}


@contextmanager
def address_of(server):
    with server as started:
        yield started.address


def real_servers(start, chain, stranger, folder):
    def ours(identity, *flags, build=NEW):
        return start(address_of(build.server(identity, *flags)))

    def engine(name, *groups):
        (folder / name).mkdir()
        return start(nginx(chain, folder / name, groups))

    mail = start(smtp_server(chain))
    legacy = ("-tls1", "-cipher", "DEFAULT:@SECLEVEL=0")
    return {
        "nginx": engine("a", HYBRID, CLASSICAL, "SecP384r1MLKEM1024"),
        "Caddy": start(caddy(chain, folder)),
        "every group": ours(chain),
        "hybrid only": ours(chain, f"--groups={HYBRID}"),
        "untrusted": ours(stranger, f"--groups={HYBRID},{CLASSICAL}"),
        "client certificate": ours(chain, f"--groups={HYBRID}", f"--client-ca={chain.ca}"),
        "another hybrid first": engine("b", f"SecP256r1MLKEM768/{CLASSICAL}"),
        "another hybrid only": engine("c", "SecP384r1MLKEM1024"),
        "classical first": engine("d", f"{CLASSICAL}/{HYBRID}"),
        "OpenSSL 3.0": ours(chain, f"--groups={CLASSICAL},P-256", build=OLD),
        "P-256 only": engine("e", "P-256"),
        "P-521 only": engine("f", "P-521"),
        "PostgreSQL": f"postgres://{start(postgres(chain))}",
        "SMTP": f"smtp://{mail}",
        "SMTP, unannounced": mail,
        "SMTP without TLS": f"smtp://{start(smtp_server())}",
        "TLS 1.2": start(s_server(chain, "-tls1_2")),
        "TLS 1.0": start(s_server(chain, *legacy)),
    }


def only_hellos_in_one_datagram():
    """Drops the rest of a connection whose second datagram comes before any answer."""
    state = {"answered": False, "blocked": False}

    def drops(sent, number):
        if sent and number == 0:
            state.update(answered=False, blocked=False)
            time.sleep(0.1)  # So that a second datagram is here before the first is answered.
        state["blocked"] |= sent and number == 1 and not state["answered"]
        state["answered"] |= not sent
        return state["blocked"]

    return drops


def faulty_paths(start, ready, classical, real):
    def named(address):
        return address.replace("127.0.0.1", "localhost")

    first_two = itertools.chain([None, None], itertools.repeat(ready))
    resets_large = start(relays.blocking(ready, spans_two_packets))
    narrow = start(relays.in_turn(ready))
    port = int(narrow.split(":")[1])
    start(udp_relay(ready, port=port, drops=only_hellos_in_one_datagram()))
    return {
        "drops its first two": start(relays.routing(lambda first: next(first_two))),
        "drops every other": start(relays.in_turn(None, ready)),
        "one datagram only": narrow,
        "balancer": start(relays.in_turn(ready, classical)),
        "balancer, mostly old": start(relays.in_turn(*[classical] * 5, ready)),
        "balancer with TLS 1.2": start(relays.in_turn(ready, ready, real["TLS 1.2"])),
        "resets large": resets_large,
        "stalls on large": start(relays.blocking(ready, spans_two_packets, by=stall)),
        "blocks the hybrid": start(
            relays.blocking(ready, lambda hello: b"\x11\xec\x04\xc0" in hello)
        ),
        "one read": start(relays.wanting_one_read(ready)),
        "one read, classical": start(relays.wanting_one_read(classical)),
        "early name": named(start(relays.by_early_name(ready))),
        "early name, or default": named(start(relays.by_early_name(ready, real["untrusted"]))),
        "balancer, one broken": start(relays.in_turn(ready, resets_large)),
        "HTTP": start(after_hello(lambda client: client.sendall(b"HTTP/1.1 400 No\r\n\r\n"))),
        "closed": unused_address(),
        "silent": start(serving(stall)),
        "hangs up": start(after_hello(middleboxes.close)),
    }


@pytest.fixture(scope="module")
def scanned(chain, ready, classical, tmp_path_factory):
    folder = tmp_path_factory.mktemp("estate")
    stranger = NEW.chain(folder / "stranger", "--san=other.test", "--leaf=RSA-2048")
    with ExitStack() as stack:
        targets = real_servers(stack.enter_context, chain, stranger, folder)
        targets |= faulty_paths(stack.enter_context, ready, classical, targets)
        inventory = "".join(f"{target}  # {name}\n" for name, target in targets.items())
        (folder / "inventory").write_text(inventory)
        flags = ("--ca", str(chain.ca), "--quic", "--timeout=3s", "--format=json", "--check")
        done = pqmeter("scan", "--targets", str(folder / "inventory"), *flags, status=3)
    scan = json.loads(done.stdout)
    assert [each["target"] for each in scan["endpoints"]] == list(targets.values())
    return scan, dict(zip(targets, scan["endpoints"], strict=True))


@pytest.mark.parametrize("name", EXPECTED)
def test_each_endpoint_gets_its_status(name, scanned):
    endpoint = scanned[1][name]
    assert (endpoint["status"], endpoint["cause"]) == EXPECTED[name], endpoint["reason"]


def test_the_estate_has_every_status_and_the_counts_say_so(scanned):
    statuses = [status for status, _ in EXPECTED.values()]
    assert scanned[0]["counts"] == {status: statuses.count(status) for status in STATUSES}
    assert all(scanned[0]["counts"].values())
    # One of them is post_quantum over TCP, and breaks over QUIC.
    assert scanned[0]["answer"].startswith(f"8 of {len(EXPECTED)} are ready")


def test_the_accepted_groups_and_the_browser_s_are_found(scanned):
    found = {name: (each["groups"], each["browser_group"]) for name, each in scanned[1].items()}
    every = [name for name, group in NEW.groups().items() if group["kem_path"]]
    assert found["nginx"] == ([HYBRID, "SecP384r1MLKEM1024"], HYBRID)
    assert found["every group"] == (every, HYBRID)
    assert found["classical first"] == ([HYBRID], CLASSICAL)
    assert found["another hybrid first"] == (["SecP256r1MLKEM768"], CLASSICAL)
    assert found["another hybrid only"] == (["SecP384r1MLKEM1024"], None)
    assert found["P-256 only"] == ([], "P-256")
    assert found["resets large"] == ([], None)


def test_an_untrusted_certificate_is_a_note_and_hides_nothing(scanned, chain):
    trusted, untrusted = scanned[1]["nginx"], scanned[1]["untrusted"]
    # The message's header, its two lengths, and the leaf with its own two.
    size = 4 + 1 + 3 + 3 + len(ssl.PEM_cert_to_DER_cert(chain.cert.read_text())) + 2
    assert (trusted["signature"], trusted["certificate_bytes"]) == ("ecdsa_secp256r1_sha256", size)
    assert (trusted["notes"], trusted["chain_length"]) == ([], 1)
    assert (untrusted["signature"], untrusted["groups"]) == ("rsa_pss_rsae_sha256", [HYBRID])
    assert "not trusted" in untrusted["notes"][0]
    assert "client certificate" in scanned[1]["client certificate"]["notes"][0]


def test_the_advice_fits_the_kind_of_server(scanned):
    assert "PostgreSQL 18" in scanned[1]["PostgreSQL"]["advice"]
    assert scanned[1]["SMTP"]["authentication"] == "classical"


def test_quic_gets_a_status_of_its_own(scanned):
    over_quic = {name: each["quic"] for name, each in scanned[1].items()}
    assert (over_quic["Caddy"]["status"], over_quic["Caddy"]["browser_group"]) == (
        "post_quantum",
        HYBRID,
    )
    assert (over_quic["nginx"]["status"], over_quic["SMTP"]) == ("unreachable", None)
    assert (over_quic["one datagram only"]["status"], over_quic["one datagram only"]["cause"]) == (
        BREAKS,
        "size",
    )
    assert [scanned[1][name]["ready"] for name in ("nginx", "one datagram only")] == [True, False]
