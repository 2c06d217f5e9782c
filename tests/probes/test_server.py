"""The server's side: what it records, about whom, and how it serves."""

import re
import resource
import ssl
import time
from contextlib import ExitStack

import pytest
from mmdb_writer import MMDBWriter
from netaddr import IPSet

from tests.probes.middleboxes import read_record, serving, stall
from tests.probes.peers import connect, curl, s_client
from tests.probes.programs import CLASSICAL, HYBRID, NEW, values

AGENTS = {
    "Mozilla/5.0 (Linux; Android 10; K) AppleWebKit/537.36": "Android",
    "Mozilla/5.0 (iPhone; CPU iPhone OS 17_0 like Mac OS X)": "iOS",
    "Mozilla/5.0 (X11; CrOS x86_64 14541.0.0)": "ChromeOS",
    "Mozilla/5.0 (Windows NT 10.0; Win64; x64)": "Windows",
    "Mozilla/5.0 (Macintosh; Intel Mac OS X 10_15_7)": "macOS",
    "curl/8.0": None,
}


def test_the_marker_gives_the_server_the_experiment_and_the_arm(build, chain):
    with build.server(chain, "--experiment=trial") as server:
        flags = ("--marker", "--experiment=trial", "--device=phone")
        build.probe(server.address, chain, *flags, arms=(f"old={CLASSICAL}", f"new={HYBRID}"))
        build.probe(server.address, chain)
    assert len(server.records) == 2
    assert values(server.records, "arm", "baseline", "negotiated_group") == {
        ("old", "old", CLASSICAL),
        ("new", None, HYBRID),
    }
    assert values(server.records, "side", "experiment", "device", "outcome") == {
        ("server", "trial", "phone", "ok")
    }


def test_the_server_s_clock_runs_from_the_hello_to_the_client_s_finished(chain):
    def dawdle(client):
        hello = read_record(client)
        with connect(server.address) as upstream:
            time.sleep(1)
            started = time.monotonic()
            upstream.sendall(hello)
            client.sendall(upstream.recv(65536))
            time.sleep(0.2)
            while data := client.recv(65536):
                upstream.sendall(data)
            stall(upstream)
            spans_us.append((time.monotonic() - started) * 1e6)

    spans_us = []
    with NEW.server(chain) as server, serving(dawdle) as address:
        NEW.probe(address, chain, "--marker", arms=[HYBRID])
    [record] = server.records
    assert 0.2e6 < record["handshake_us"] < spans_us[0]


def test_a_failure_stays_in_the_arm_that_the_client_showed(build, chain, tmp_path):
    with build.server(chain, f"--groups={CLASSICAL}") as server:
        build.probe(server.address, build.chain(tmp_path), "--marker")
    assert values(server.records, "arm", "outcome", "handshake_us") == {
        (CLASSICAL, "alert", None),
        (HYBRID, "alert", None),
    }


def test_a_connection_that_fails_before_it_shows_an_arm_is_unknown(build, chain):
    with build.server(chain, "--timeout=1s", "--experiment=trial", "--record=all") as server:
        connect(server.address).close()
        with connect(server.address) as client, connect(server.address) as plain:
            plain.sendall(b"GET / HTTP/1.1\r\n\r\n")
            client.sendall(b"\x16\x03\x01\x06\x00\x01")
            stall(client)
    assert values(server.records, "experiment", "arm") == {("trial", "unknown")}
    assert sorted(each["outcome"] for each in server.records) == ["closed", "protocol", "timeout"]
    assert [record["labels"] for record in server.records] == [{}] * 3


def test_only_arms_that_nobody_assigned_are_labelled_so(chain):
    with NEW.server(chain, "--record=all", "--label=site=lima") as server:
        NEW.probe(server.address, chain, "--marker", arms=[f"assigned={HYBRID}"])
        curl(server.address, chain, "--curves", HYBRID)
        s_client(server.address, chain, "-tls1_2")
    unassigned = {"site": "lima", "assigned": "false"}
    assert {record["arm"]: record["labels"] for record in server.records} == {
        "assigned": {"site": "lima"},
        HYBRID: unassigned,
        "no_key_share": unassigned,
    }


def test_the_os_comes_from_the_user_agent_which_also_tells_clients_apart(chain):
    with NEW.server(chain, "--record=all") as server:
        for agent in AGENTS:
            curl(server.address, chain, "--user-agent", agent)
    assert values(server.records, "os") == set(AGENTS.values())
    assert len(values(server.records, "client")) == len(AGENTS)


def test_client_and_subnet_are_hashes_that_depend_on_the_key(chain, tmp_path):
    sources = ("127.0.5.1", "127.0.5.2", "127.0.6.1")

    def hashes(key):
        (tmp_path / "key").write_text(key * 32)
        with NEW.server(chain, "--record=all", f"--hash-key={tmp_path / 'key'}") as server:
            for source in sources:
                curl(server.address, chain, "--interface", source)
        assert not any(source in str(server.records) for source in sources)
        return values(server.records, "client"), values(server.records, "subnet")

    (clients, subnets), other = hashes("a"), hashes("b")
    assert (len(clients), len(subnets)) == (3, 2)
    assert hashes("a") == (clients, subnets)
    assert not (clients | subnets) & (other[0] | other[1])


def test_country_and_asn_come_from_maxmind_format_databases(chain, tmp_path):
    entries = {"country": {"iso_code": "PE"}, "autonomous_system_number": 4_200_000_000}
    for name, value in entries.items():
        writer = MMDBWriter()
        writer.insert_network(IPSet(["127.0.5.0/24"]), {name: value})
        writer.to_db_file(str(tmp_path / name))
    databases = [f"--geoip={tmp_path / name}" for name in entries]
    with NEW.server(chain, "--record=all", *databases) as server:
        for source in ("127.0.5.1", "127.0.6.1"):
            curl(server.address, chain, "--interface", source)
    assert values(server.records, "country", "asn") == {("PE", 4_200_000_000), (None, None)}


def test_sampling_keeps_that_share_and_says_so(chain):
    with NEW.server(chain, "--sample=0.25") as server:
        NEW.probe(server.address, chain, "--marker", count=300)
    # Six standard deviations either side of 150.
    assert 86 < len(server.records) < 214
    assert values(server.records, "sample_rate") == {0.25}


def test_bodies_are_served_up_to_the_limit(chain):
    with NEW.server(chain, "--max-body=1MiB") as server:
        records = [
            NEW.probe(server.address, chain, f"--body={size}", arms=[HYBRID])[0]
            for size in (0, 2**20, 2**20 + 1)
        ]
    assert [record["error"] for record in records] == [None, None, "HTTP status 400"]
    assert [record["body_bytes"] for record in records[:2]] == [0, 2**20]


def test_pipelined_requests_are_answered_in_order(chain, target):
    with tls_client(target, chain) as client:
        client.sendall(
            b"GET /bytes/3 HTTP/1.1\r\n\r\nGET /bytes/5 HTTP/1.1\r\nConnection: close\r\n\r\n"
        )
        replies = client.makefile("rb").read()
    assert re.findall(rb"\r\n\r\n(x*)", replies) == [b"xxx", b"xxxxx"]


@pytest.mark.parametrize("threads", [1, 2])
def test_a_thousand_slow_clients_hold_up_no_other(threads, chain):
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    context = client_context(chain)
    with (
        NEW.server(chain, "--timeout=3600s", f"--threads={threads}") as server,
        ExitStack() as held,
    ):

        def established():
            tls = context.wrap_socket(connect(server.address), server_hostname="localhost")
            return held.enter_context(tls)

        established().sendall(b"GET /bytes/16000000 HTTP/1.1\r\n\r\n")
        for _ in range(10):
            held.enter_context(connect(server.address)).sendall(b"\x16\x03\x01")
        halfway = [established() for _ in range(1000)]
        for client in halfway:
            client.sendall(b"GET /bytes/1 HT")
        assert values(NEW.probe(server.address, chain, "--requests=1"), "outcome") == {"ok"}
        for client in halfway:
            client.sendall(b"TP/1.1\r\n\r\n")
        assert {client.recv(1000)[:15] for client in halfway} == {b"HTTP/1.1 200 OK"}


def test_sigterm_writes_the_records_of_connections_that_are_still_open(chain):
    with ExitStack() as held, NEW.server(chain, "--record=all") as server:
        client = held.enter_context(tls_client(server.address, chain))
        client.sendall(b"GET / HTTP/1.1\r\n\r\n")
        assert client.recv(1000)
    assert values(server.records, "outcome", "requests") == {("ok", 1)}


def client_context(chain):
    return ssl.create_default_context(cafile=chain.ca)


def tls_client(address, chain):
    return client_context(chain).wrap_socket(connect(address), server_hostname="localhost")


def test_a_marker_counts_only_in_an_experiment_that_the_operator_named(chain):
    with NEW.server(chain, "--experiment=one", "--experiment=two") as server:
        for name in ("one", "two", "stranger"):
            NEW.probe(server.address, chain, "--marker", f"--experiment={name}")
    assert values(server.records, "experiment") == {"one", "two"}


def test_clients_keep_their_names_across_a_restart(chain):
    names = []
    for _ in range(2):
        with NEW.server(chain, "--record=all") as server:
            NEW.probe(server.address, chain)
        names += values(server.records, "client", "subnet")
    assert names[0] == names[1]
