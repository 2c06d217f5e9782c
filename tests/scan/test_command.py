"""`pqmeter scan` as a user runs it: its inventory, formats, manners and exit status."""

import csv
import io
import json
import socket
import sysconfig
from contextlib import ExitStack

import pytest

from pqmeter_scan.findings import Endpoint, Finding, Scan, combined
from pqmeter_scan.formats import render_scan
from pqmeter_scan.policy import load_policy
from tests.lab.running import pqmeter
from tests.probes.middleboxes import serving, stall
from tests.probes.peers import unused_address
from tests.probes.programs import HYBRID, NEW, OLD
from tests.scan.relays import counting


def scanned(*words, **how):
    return json.loads(pqmeter("scan", "--format=json", *words, **how).stdout)["endpoints"]


def test_the_text_opens_with_the_counts_and_puts_the_worst_first(ready, classical, chain):
    closed = unused_address()
    text = pqmeter("scan", ready, classical, closed, "--ca", str(chain.ca)).stdout
    assert text.startswith("1 of 3 is ready")
    assert text.index("Check the name") < text.index("Update its TLS library") < text.index("==")
    assert text.index(closed) < text.index(classical) < text.index(ready)


def test_check_passes_when_all_are_post_quantum_though_untrusted(ready):
    pqmeter("scan", f"https://me:hunter2@{ready}/page", "--check", "--quic")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_an_inventory_saved_on_windows_is_read(encoding, tmp_path):
    closed, file = unused_address(), tmp_path / "my hosts.txt"
    file.write_bytes(
        f"# Büro\r\n\r\npostgres://me:hunter2@{closed}/db\r\n{closed}".encode(encoding)
    )
    endpoints = scanned(closed, "--targets", str(file))
    assert [each["target"] for each in endpoints] == [closed, f"postgres://{closed}"]
    assert "hunter2" not in json.dumps(endpoints)


def test_a_bad_line_stops_the_scan_before_any_connection(tmp_path):
    starts = []
    with serving(starts.append) as address:
        (file := tmp_path / "hosts").write_text(f"{address}\n\na b\nftp://a.test\n")
        said = pqmeter("scan", "--targets", str(file), status=2).stderr
    assert f'{file}, line 3: "a b"' in said and f"{file}, line 4" in said
    assert starts == []


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        ("", "name the servers"),
        ("--targets missing.txt", "missing.txt: No such file"),
        ("--targets /dev/zero", "over 16 MiB"),
        ("127.0.0.1:0", "from 1 to 65535"),
        ("127.0.0.1:9 --ca missing.pem", "missing.pem"),
        ("127.0.0.1:9 --timeout soon", "a time such as"),
        ("127.0.0.1:9 --rate nan", "from 0.01"),
    ],
)
def test_a_wrong_call_is_refused(words, advice):
    assert advice in pqmeter("scan", *words.split(), status=2).stderr


def test_each_address_of_a_name_is_scanned(chain, monkeypatch):
    def resolve(host, *_, **__):
        addresses = {"dual.test": ["127.0.0.1", "::1"], "localhost": ["127.0.0.1", "127.0.0.2"]}
        if host not in addresses:
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return [(0, 0, 0, "", (address, 0)) for address in addresses[host]]

    with NEW.server(chain, f"--groups={HYBRID},X25519") as new:
        port = new.address.split(":")[1]
        with NEW.server(chain, "--groups=X25519", listen=f"[::1]:{port}"):
            monkeypatch.setattr(socket, "getaddrinfo", resolve)
            names = (f"dual.test:{port}", f"localhost:{port}", "missing.test")
            dual, half_dead, missing = scanned(*names, "--ca", str(chain.ca))
    assert [(each["address"], each["status"]) for each in dual["addresses"]] == [
        ("127.0.0.1", "post_quantum"),
        ("::1", "classical"),
    ]
    assert (dual["status"], dual["groups"], dual["notes"]) == ("mixed", [HYBRID], [])
    assert (half_dead["status"], "127.0.0.2" in half_dead["notes"][0]) == ("post_quantum", True)
    assert (missing["status"], "does not resolve" in missing["reason"]) == ("unreachable", True)


def test_a_ready_endpoint_gets_twelve_connections_at_no_more_than_the_rate(ready):
    starts = []
    with counting(ready, starts) as address:
        scanned(address, "--rate=4")
    assert len(starts) == 12
    assert starts[-1] - starts[0] > 6 / 4


def test_the_help_says_that_the_rate_is_for_an_address():
    assert "a second to one address" in " ".join(pqmeter("scan", "--help").stdout.split())


def test_no_more_connections_are_open_than_the_concurrency():
    opened, peers = [], []

    def hold(client):
        def is_open(peer):
            try:
                return peer.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 1) == b"\1"
            except OSError:
                return False

        peers.append(client)
        opened.append(sum(map(is_open, list(peers))))
        stall(client)

    with ExitStack() as stack:
        silent = [stack.enter_context(serving(hold)) for _ in range(6)]
        scanned(*silent, "--concurrency=3", "--timeout=200ms")
    assert max(opened) <= 3 < len(opened)


def test_text_stays_text_in_every_format():
    nasty = "=cmd|<script>\x1b[2J"
    finding = Finding(status="not_tls", reason=nasty, notes=(nasty,), unmet=("answers",))
    result = combined({"192.0.2.1": finding})
    scan = Scan(
        endpoints=(Endpoint(target="a.test", tcp=result, quic=result),),
        policy=load_policy("browser"),
    )
    [row] = csv.DictReader(io.StringIO(render_scan(scan, "csv")))
    assert (row["target"], row["status"], row["quic_status"]) == ("a.test", "not_tls", "not_tls")
    assert row["reason"].startswith("'=cmd")
    assert "<script>" not in render_scan(scan, "html")
    assert "\x1b" not in render_scan(scan, "text") + render_scan(scan, "json")


def test_on_an_older_openssl_it_scans_with_a_warning_and_refuses_quic(
    ready, classical, monkeypatch
):
    folder, usual = str(OLD.program("probe").parent), sysconfig.get_path
    monkeypatch.setattr(
        sysconfig,
        "get_path",
        lambda name, *more: folder if name == "scripts" else usual(name, *more),
    )
    scan = json.loads(pqmeter("scan", ready, classical, "--format=json").stdout)
    assert [each["status"] for each in scan["endpoints"]] == ["post_quantum", "classical"]
    assert "one key share" in scan["warnings"][0]
    assert "--quic needs OpenSSL 3.5" in pqmeter("scan", ready, "--quic", status=2).stderr
