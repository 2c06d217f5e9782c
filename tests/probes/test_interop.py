"""Handshakes with programs that we did not write."""

import re

import pytest

from tests.probes.peers import chromium, curl, nginx, peer, s_client, s_server
from tests.probes.programs import HYBRID, NEW, OLD, output_of, values


@pytest.fixture(scope="module")
def shared_groups():
    """The groups that both we and OpenSSL have, with their code points."""
    theirs = output_of(peer("openssl"), "list", "-tls-groups").strip().lower().split(":")
    aliases = {"P-256": "secp256r1", "P-384": "secp384r1"}
    shared = {
        name: group["group_id"]
        for name, group in NEW.groups().items()
        if aliases.get(name, name).lower() in theirs
    }
    assert len(shared) >= 9
    return shared


def test_the_two_builds_run_on_the_openssl_versions_that_they_are_named_for():
    def version(build):
        printed = output_of(build.program("probe"), "--version")
        return tuple(map(int, re.search(r"OpenSSL (\d+)\.(\d+)", printed).groups()))

    assert version(OLD) == (3, 0)
    assert version(NEW) >= (3, 5)


@pytest.mark.parametrize("server", ["s_server", "nginx"])
def test_the_probe_agrees_on_each_shared_group_with(server, build, chain, shared_groups, tmp_path):
    with (
        nginx(chain, tmp_path, shared_groups)
        if server == "nginx"
        else s_server(chain, "-groups", ":".join(shared_groups))
    ) as address:
        records = build.probe(address, chain, "--requests=1", arms=shared_groups)
    assert values(records, "outcome", "hello_retry", "requests") == {("ok", False, 1)}
    assert values(records, "arm", "negotiated_group", "group_id") == {
        (name, name, number) for name, number in shared_groups.items()
    }


def test_s_client_agrees_on_each_shared_group_with_our_server(build, chain, shared_groups):
    with build.server(chain, "--record=all") as server:
        for name in shared_groups:
            assert "200 OK" in s_client(server.address, chain, "-groups", name)
    assert values(server.records, "arm", "group_id") == set(shared_groups.items())
    assert values(server.records, "outcome", "hello_retry") == {("ok", False)}


def test_curl_fetches_a_body_over_a_hybrid_handshake(build, chain):
    with build.server(chain, "--record=all") as server:
        body = curl(server.address, chain, "--curves", HYBRID, path="/bytes/100000")
    assert len(body) == 100_000
    assert values(server.records, "negotiated_group", "body_bytes") == {(HYBRID, 100_000)}


def test_chromium_completes_a_hybrid_handshake_and_appears_in_the_records(chain, tmp_path):
    with NEW.server(chain, "--record=all") as server:
        page = chromium(chain, tmp_path, f"https://{server.address}/").stdout
    assert "pqmeter-server" in page
    served = [record for record in server.records if record["requests"]]
    # Chromium's first key share is GREASE.
    assert values(served, "arm", "negotiated_group", "os") == {(HYBRID, HYBRID, "Linux")}
