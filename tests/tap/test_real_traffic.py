"""Real servers and clients, with tshark as the oracle."""

import base64
import hashlib
import os
import re
import signal
import socket
import ssl
from collections import Counter, defaultdict
from contextlib import nullcontext, suppress
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.probes.middleboxes import read_record, serving
from tests.probes.peers import connect, curl, peer, s_client
from tests.probes.programs import CLASSICAL, HYBRID, NEW, PATIENCE_S, output_of, run, values
from tests.tap.watching import caddy, capturing, nginx, port_of, read, watching

FIELDS = ("client_hello_bytes", "server_hello_bytes", "group_id", "hello_retry", "transport")


def chromium(address, chain, folder, *flags):
    key = output_of(peer("openssl"), "pkey", "-in", chain.key, "-pubout").split("-----")[2]
    pin = base64.b64encode(hashlib.sha256(base64.b64decode(key)).digest()).decode()
    return output_of(
        *("chromium", "--headless", "--disable-gpu", "--no-first-run", "--no-proxy-server"),
        *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
        "--host-resolver-rules=MAP localhost 127.0.0.1, MAP * ~NOTFOUND",
        *(f"--user-data-dir={folder}", f"--ignore-certificate-errors-spki-list={pin}"),
        *(["--no-sandbox"] if os.geteuid() == 0 else []),
        *(*flags, "--dump-dom", f"https://localhost:{port_of(address)}/"),
    )


def python_twice(address, chain, version):
    """A full handshake, and then one that resumes it."""
    context, session = ssl.create_default_context(cafile=chain.ca), None
    context.maximum_version = version
    for _ in range(2):
        with context.wrap_socket(
            connect(address), server_hostname="localhost", session=session
        ) as stream:
            stream.sendall(b"GET / HTTP/1.0\r\nHost: localhost\r\n\r\n")
            assert b"200" in stream.recv(4096)
            session, resumed = stream.session, stream.session_reused
    assert resumed


def quic(address, chain, groups):
    flags = ("-quic", "-alpn", "h3", "-groups", groups, "-servername", "localhost")
    command = (peer("openssl"), "s_client", "-connect", address, "-CAfile", chain.ca, *flags)
    done = run(*command, errors="replace")
    assert "Verification: OK" in done.stdout


@pytest.fixture(scope="module")
def traffic(chain, tmp_path_factory):
    folder = tmp_path_factory.mktemp("traffic")
    capture = folder / "traffic.pcapng"
    with nginx(chain, folder) as first, caddy(chain, folder) as second:
        ports = [port_of(first), port_of(second)]
        with capturing(ports, capture), watching(ports) as tap:
            for address in (first, second):
                for curves in (CLASSICAL, HYBRID, f"ffdhe8192:{CLASSICAL}"):
                    curl(address, chain, "--curves", curves)
                python_twice(address, chain, ssl.TLSVersion.TLSv1_3)
                python_twice(address, chain, ssl.TLSVersion.TLSv1_2)
            for groups in (CLASSICAL, HYBRID, f"ffdhe2048:{CLASSICAL}"):
                quic(second, chain, groups)
            assert "nginx" in chromium(first, chain, folder / "tcp")
            over_quic = f"--origin-to-force-quic-on=localhost:{ports[1]}"
            assert "caddy" in chromium(second, chain, folder / "quic", over_quic)
    return SimpleNamespace(capture=capture, ports=ports, live=tap.records)


def by_tshark(capture, ports):
    """For each connection with a ServerHello, the values of FIELDS."""
    names = "tcp.stream udp.stream tls.handshake.type tls.handshake.length "
    names += "tls.handshake.extensions_key_share_group tls.handshake.server_named_curve"
    rows = output_of(
        *("tshark", "-r", capture, "-Y", "tls.handshake.type", "-T", "fields"),
        *(f"-dtcp.port=={port},tls" for port in ports),
        *(f"-e{name}" for name in names.split()),
    )
    connections = defaultdict(lambda: {"1": [], "2": [], "group": None})
    for row in rows.splitlines():
        tcp, udp, kinds, lengths, share, curve = row.split("\t")
        seen = connections["tcp" if tcp else "quic", tcp or udp]
        for kind, length in zip(kinds.split(","), lengths.split(","), strict=False):
            seen.setdefault(kind, []).append(int(length) + 4)
        if curve or (share and "2" in kinds.split(",")):
            seen["group"] = int(curve or share, 0)
    return Counter(
        (sum(seen["1"]), sum(seen["2"]), seen["group"], len(seen["2"]) > 1, transport)
        for (transport, _), seen in connections.items()
        if seen["2"]
    )


def counted(records, *names):
    return Counter(tuple(record[name] for name in names) for record in records)


def test_groups_sizes_and_counts_are_tsharks(traffic):
    answered = [record for record in traffic.live if record["server_hello_bytes"]]
    assert counted(answered, *FIELDS) == by_tshark(traffic.capture, traffic.ports)


def test_the_offered_signature_is_the_first_post_quantum_one_in_tshark_s_list(traffic):
    rows = output_of(
        *("tshark", "-r", traffic.capture, "-Y", "tls.handshake.type == 1", "-T", "fields"),
        *(f"-dtcp.port=={port},tls" for port in traffic.ports),
        *("-etcp.stream", "-eudp.stream", "-etls.handshake.sig_hash_alg"),
    )
    names = {"0x0904": "mldsa44", "0x0905": "mldsa65", "0x0403": "ecdsa_secp256r1_sha256"}
    offers = {}
    for tcp, udp, codes in (row.split("\t") for row in rows.splitlines()):
        listed = [code for code in codes.split(",") if not code.endswith("a")]  # GREASE
        offers[tcp, udp] = names[next((c for c in listed if c.startswith("0x09")), listed[0])]
    seen = Counter(record["offered_signature"] for record in traffic.live)
    del seen[None]
    assert seen == Counter(offers.values()) and len(seen) == 3


def test_it_sees_what_each_client_did(traffic):
    good = [record for record in traffic.live if record["outcome"] == "ok"]
    assert counted(good, "resumed", "tls_version")[True, "TLSv1.3"] >= 2
    assert counted(good, "resumed", "tls_version")[True, "TLSv1.2"] == 2
    assert counted(good, "hello_retry", "transport")[True, "tcp"] >= 2
    assert counted(good, "transport", "arm", "negotiated_group", "target") >= Counter(
        {
            ("quic", CLASSICAL, CLASSICAL, "localhost"): 1,
            ("quic", "ffdhe2048", CLASSICAL, "localhost"): 1,
            ("quic", HYBRID, HYBRID, "localhost"): 2,
            ("tcp", HYBRID, HYBRID, "localhost"): 1,
        }
    )
    assert values(good, "side") == {"server"}
    assert all(record["labels"]["assigned"] == "false" for record in good)
    assert all(record["rtt_us"] > 0 and record["handshake_us"] > 0 for record in good)


def test_a_file_gives_the_same_records_as_the_interface(traffic):
    names = (*FIELDS, "arm", "outcome", "resumed", "handshake_bytes_sent", "cipher")
    assert counted(read(traffic.capture)[0], *names) == counted(traffic.live, *names)


def test_a_randomised_rollout_records_only_those_who_offer_the_group(traffic):
    records, _ = read(traffic.capture, "--arm=on", f"--offering={HYBRID}", "--baseline=off")
    offering = [record for record in traffic.live if record["arm"] == HYBRID]
    assert len(records) == len(offering) >= 5
    assert values(records, "arm", "baseline", "offered_group") == {("on", "off", None)}
    assert {record["labels"]["assigned"] for record in records} == {"server"}


def test_failures_get_their_outcomes(chain, tmp_path):
    stranger = NEW.chain(tmp_path / "other")
    with nginx(chain, tmp_path) as address, watching([port_of(address)]) as tap:
        connect(address).close()
        with connect(address) as plain:
            plain.sendall(b"GET / HTTP/1.0\r\n\r\n")
            plain.recv(1)
        NEW.probe(address, chain, arms=["x25519_bikel1"])
        NEW.probe(address, stranger, arms=[HYBRID])
        with connect(address) as halting:
            halting.sendall(b"\x16\x03\x01\x06\x00\x01\x00\x05\xfc\x03\x03" + bytes(1400))
            halting.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, b"\1\0\0\0\0\0\0\0")
    records = sorted(tap.records, key=lambda record: record["ts"])
    assert [(record["arm"], record["outcome"]) for record in records] == [
        ("unknown", "closed"),
        ("unknown", "protocol"),
        ("x25519_bikel1", "alert"),
        (HYBRID, "alert"),
        ("unknown", "reset"),
    ]
    assert records[2]["alert"] == "handshake failure"
    assert values(records, "handshake_us") == {None}


def test_a_refused_client_certificate_is_a_failure(chain):
    with (
        NEW.server(chain, f"--client-ca={chain.ca}") as server,
        watching([port_of(server.address)]) as tap,
        suppress(AssertionError),
    ):
        s_client(server.address, chain)
    assert values(tap.records, "outcome", "error") == {("alert", "sent an encrypted alert")}


def with_late_early_data(address):
    """A relay whose early data acknowledges the ServerHello, as a busy client's does. The server
    then answers the request before the Finished comes.
    """

    def handle(client):
        with connect(address) as server:
            # The hello; ChangeCipherSpec and the early data; EndOfEarlyData and Finished.
            for count in (1, 2, 2):
                server.sendall(b"".join(read_record(client) for _ in range(count)))
                server.settimeout(PATIENCE_S)
                with suppress(TimeoutError):
                    while answer := server.recv(65536):
                        client.sendall(answer)
                        server.settimeout(0.3)

    return serving(handle)


@pytest.mark.parametrize("route", [nullcontext, with_late_early_data])
def test_early_data_is_not_taken_for_the_finished(chain, tmp_path, route):
    request = b"GET / HTTP/1.0\r\nX: " + b"x" * 5000 + b"\r\n\r\n"
    (early := tmp_path / "early").write_bytes(request)
    session = tmp_path / "session"
    with (
        nginx(chain, tmp_path, settings="access_log off; ssl_early_data on;") as address,
        watching([port_of(address)]) as tap,
        route(address) as entrance,
    ):
        s_client(address, chain, "-sess_out", session)
        said = s_client(entrance, chain, "-sess_in", session, "-early_data", early)
    assert "Early data was accepted" in said
    record = max(tap.records, key=lambda record: record["ts"])
    assert (record["outcome"], record["resumed"]) == ("ok", True)
    # The hello and ChangeCipherSpec; then the early data, EndOfEarlyData and Finished, each sealed.
    sealed = (len(request), 4, 4 + 48)
    expected = 5 + record["client_hello_bytes"] + 6 + sum(5 + size + 17 for size in sealed)
    assert record["handshake_bytes_received"] == expected


def test_no_thread_keeps_a_privilege_and_no_address_is_written(chain):
    with NEW.server(chain) as server, watching([port_of(server.address)]) as tap:
        curl(server.address, chain, "--interface", "127.0.0.77")
        threads = [
            each.read_text() for each in Path(f"/proc/{tap.process.pid}/task").glob("*/status")
        ]
    assert len(threads) > 1
    for status in threads:
        assert "CapPrm:\t0000000000000000" in status and "NoNewPrivs:\t1" in status
        assert "Uid:\t0" not in status
    assert len(tap.records) == 1
    assert "127.0.0.77" not in str(tap.records) + tap.messages


def test_packets_that_came_too_fast_are_counted():
    with socket.socket(type=socket.SOCK_DGRAM) as own:
        own.bind(("127.0.0.1", 0))
        with watching([own.getsockname()[1]]) as tap:
            tap.process.send_signal(signal.SIGSTOP)
            for _ in range(4000):  # several times what the kernel holds for the tap
                own.sendto(bytes(60_000), own.getsockname())
            tap.process.send_signal(signal.SIGCONT)
    assert int(re.search(r"lost (\d+) packets", tap.messages)[1]) > 1000
    assert tap.records == []
