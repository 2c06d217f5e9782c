"""QUIC handshakes: with ourselves, Caddy and Chromium, under loss, and against tshark."""

import random
import socket

import pytest

from tests.probes.peers import caddy, chromium
from tests.probes.programs import (
    CLASSICAL,
    HYBRID,
    NEW,
    OLD,
    ROOT,
    built,
    output_of,
    run,
    running,
    values,
    wait_for,
)
from tests.probes.udp_relay import as_pcap, udp_relay

OVER_QUIC = (f"{CLASSICAL},transport=quic", f"{HYBRID},transport=quic")


@pytest.fixture(scope="module")
def quic_target(chain):
    with NEW.server(chain, "--quic") as server:
        yield server.address


@pytest.fixture(scope="module")
def caddy_target(chain, tmp_path_factory):
    with caddy(chain, tmp_path_factory.mktemp("caddy")) as address:
        yield address


def test_every_group_that_fits_shakes_hands_through_liboqs(quic_target, chain):
    groups = {name: each for name, each in NEW.groups().items() if name != "p384_frodo976aes"}
    records = NEW.probe_arms(quic_target, chain, arms=[f"{name},transport=quic" for name in groups])
    assert [(each["negotiated_group"], each["kem_path"]) for each in records] == [
        (name, group["kem_path"]) for name, group in groups.items()
    ]
    assert values(records, "outcome", "transport", "connect_us") == {("ok", "quic", None)}


def test_both_sides_record_each_connection_once_and_agree(chain):
    with NEW.server(chain, "--quic", "--threads=2", f"--portable={OVER_QUIC[1]}") as server:
        arms = (*OVER_QUIC, HYBRID)
        records = NEW.probe(
            server.address, chain, "--marker", "--concurrency=8", arms=arms, count=40
        )
    assert len(records) == len(server.records) == 120
    fields = ("arm", "outcome", "transport", "client_hello_bytes", "server_hello_bytes")
    assert values(records, *fields) == values(server.records, *fields)
    assert values(records, "arm", "transport") == set(
        zip(arms, ("quic", "quic", "tcp"), strict=True)
    )
    assert values(server.records, "arm", "kem_path") >= {(arms[0], None), (arms[1], "portable")}
    assert all(each["handshake_us"] > 0 for each in server.records)


def test_the_probe_shakes_hands_with_caddy_and_resumes(caddy_target, chain):
    records = NEW.probe(caddy_target, chain, "--resume=1", arms=OVER_QUIC, count=3)
    assert values(records, "outcome", "hello_retry") == {("ok", False)}
    for group in (CLASSICAL, HYBRID):
        own = [each for each in records if each["negotiated_group"] == group]
        assert [each["resumed"] for each in own] == [False, True, True]
        assert all(bool(each["decaps_us"]) == (group == HYBRID) for each in own)


@pytest.mark.parametrize(("arm", "first_flight"), [(OVER_QUIC[0], 1), (OVER_QUIC[1], 2)])
@pytest.mark.parametrize("server", ["caddy_target", "quic_target"])
def test_sizes_equal_tshark_s(server, arm, first_flight, chain, tmp_path, request):
    with udp_relay(request.getfixturevalue(server)) as (address, seen):
        [record] = NEW.probe(address, chain, arms=[arm])
    (tmp_path / "quic.pcap").write_bytes(as_pcap(seen))
    fields = ("udp.dstport", "udp.length", "tls.handshake.type", "tls.handshake.length")
    command = ("tshark", "-r", tmp_path / "quic.pcap", "-Tfields", *(f"-e{f}" for f in fields))
    rows = [line.split("\t") for line in output_of(*command).splitlines()]
    hellos = {kind: (at, int(size) + 4) for at, (_, _, kind, size) in enumerate(rows) if kind}
    assert (record["client_hello_bytes"], record["server_hello_bytes"]) == (
        hellos["1"][1],
        hellos["2"][1],
    )
    assert sum(row[0] == "443" for row in rows[: hellos["1"][0] + 1]) == first_flight
    for way, to_server in (("sent", True), ("received", False)):
        payloads = [int(row[1]) - 8 for row in rows if (row[0] == "443") == to_server]
        assert record[f"handshake_bytes_{way}"] == sum(payloads[: record[f"segments_{way}"]])
    assert record["segments_sent"] > first_flight


def test_chromium_shakes_hands_with_the_server(chain, tmp_path):
    with NEW.server(chain, "--quic", "--record=all") as server:
        forced = ("--enable-quic", f"--origin-to-force-quic-on={server.address}")
        chromium(chain, tmp_path, f"https://{server.address}/", *forced)
    over_quic = [record for record in server.records if record["transport"] == "quic"]
    assert values(over_quic, "outcome", "arm", "negotiated_group") == {("ok", HYBRID, HYBRID)}


@pytest.mark.parametrize("lost", [(True, 1), (True, 2), (False, 0), (False, 1)], ids=str)
def test_a_lost_datagram_is_sent_again_and_both_sides_still_succeed(lost, chain):
    with (
        NEW.server(chain, "--quic") as server,
        udp_relay(server.address, drops=lambda *datagram: datagram == lost) as (address, _),
    ):
        records = NEW.probe(address, chain, "--marker", arms=OVER_QUIC[1:])
    assert [each["outcome"] for each in records + server.records] == ["ok", "ok"]
    assert len(values(records + server.records, "client_hello_bytes", "server_hello_bytes")) == 1


def test_a_refusal_reaches_the_client_and_is_recorded_once_though_it_is_lost_at_first(chain):
    with (
        NEW.server(chain, "--quic", "--groups=P-256") as server,
        udp_relay(server.address, drops=lambda sent, number: not sent and number < 2) as (lossy, _),
    ):
        records = NEW.probe(server.address, chain, "--marker", arms=OVER_QUIC)
        records += NEW.probe(lossy, chain, "--marker", arms=OVER_QUIC[:1])
    assert len(records) == len(server.records) == 3
    assert values(records + server.records, "outcome", "alert") == {("alert", "handshake failure")}


def test_a_hello_retry_and_a_chosen_chain_work_as_over_tcp(chain, tmp_path):
    large = NEW.chain(tmp_path, "--san=large.test", "--leaf=ML-DSA-65", "--intermediate=Falcon-512")
    arms = [f"{arm},transport=quic,sni=large.test" for arm in (f"P-256,fallback={HYBRID}", HYBRID)]
    with NEW.server(chain, *large.flags, "--quic", f"--groups={HYBRID}") as server:
        records = NEW.probe_arms(server.address, large, arms=arms)
        [limited] = NEW.probe(server.address, large, "--max-chain=2kB", arms=arms[1:])
        [stranger] = NEW.probe(server.address, chain, arms=arms[1:])
    assert [each["hello_retry"] for each in records] == [True, False]
    assert values(records, "outcome", "signature", "chain_length") == {("ok", "mldsa65", 2)}
    assert (limited["outcome"], stranger["outcome"]) == ("too_large", "certificate")


def test_a_retry_for_the_client_s_address_is_labelled(chain, tmp_path):
    program, openssl = tmp_path / "server", built("peers")
    libraries = (f"-L{openssl}/lib", f"-Wl,-rpath,{openssl}/lib", "-lssl", "-lcrypto")
    source = ROOT / "probes/tests/retrying_server.c"
    output_of("cc", f"-I{openssl}/include", "-o", program, source, *libraries)
    with socket.socket(type=socket.SOCK_DGRAM) as bound:
        bound.bind(("127.0.0.1", 0))
        bound.setblocking(False)
        with running(program, bound.fileno(), chain.cert, chain.key, pass_fds=[bound.fileno()]):
            address = f"127.0.0.1:{bound.getsockname()[1]}"
            records = NEW.probe(address, chain, "--label=a=b", arms=OVER_QUIC)
    assert values(records, "outcome", "hello_retry") == {("ok", False)}
    assert [each["labels"] for each in records] == [{"a": "b", "quic_retry": "true"}] * 2


def test_a_refused_client_certificate_is_a_failure(chain):
    with NEW.server(chain, "--quic", f"--client-ca={chain.ca}") as server:
        [record] = NEW.probe(server.address, chain, arms=OVER_QUIC[1:])
    assert (record["alert"], record["handshake_us"]) == ("certificate required", None)


def test_a_closed_port_is_refused_and_a_silent_one_times_out(target, chain):
    assert values(NEW.probe(target, chain, arms=OVER_QUIC), "outcome") == {"refused"}
    with udp_relay(target, drops=lambda *_: True) as (address, _):
        records = NEW.probe(address, chain, "--timeout=200ms", arms=OVER_QUIC)
    assert values(records, "outcome", "handshake_us", "segments_received") == {("timeout", None, 0)}


@pytest.mark.parametrize("address", ["127.0.0.1", "::1"])
def test_a_name_s_next_address_is_tried_after_a_refusal(address, chain, unsteady_host):
    with NEW.server(
        chain, "--quic", listen=f"[{address}]:0" if ":" in address else f"{address}:0"
    ) as server:
        port = server.address.rpartition(":")[2]
        records = NEW.probe(f"dual.test:{port}", chain, arms=OVER_QUIC[1:], env=unsteady_host)
    assert values(records, "outcome", "target_address") == {("ok", address)}


def test_half_a_hello_times_out_at_the_server_and_stray_datagrams_leave_no_record(chain, tmp_path):
    chance, output = random.Random(1), tmp_path / "records"
    with NEW.server(chain, "--quic", "--timeout=300ms", f"--output={output}") as server:
        with socket.socket(type=socket.SOCK_DGRAM) as stray:
            for start in (b"", b"\x40", b"\xc0\0\0\0\1\x08", b"\xc0\0\0\0\1\xff", b"\xc0junk\0"):
                for size in (0, 9, 1250):
                    port = int(server.address.split(":")[1])
                    stray.sendto(start + chance.randbytes(size), ("127.0.0.1", port))
        with udp_relay(server.address, drops=lambda sent, number: number > 0) as (address, _):
            NEW.probe(address, chain, "--timeout=200ms", arms=OVER_QUIC[1:])
        wait_for(output.read_text)
    [line] = output.read_text().splitlines()
    assert '"arm":"unknown"' in line and '"outcome":"timeout"' in line


def test_an_older_openssl_says_what_quic_needs(chain):
    probe = run(OLD.program("probe"), "--count=0", f"--arm={OVER_QUIC[0]}")
    server = run(OLD.program("server"), "--quic", *chain.flags)
    for done in (probe, server):
        assert (done.returncode, "needs OpenSSL 3.5" in done.stderr) == (2, True)
