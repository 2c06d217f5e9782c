"""Pricing certificates: twins, mutual TLS, the user's own server, and its cores."""

import json
import os
import subprocess

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding

from tests.lab.public_chains import public_chain
from tests.lab.running import UNPRIVILEGED, exported, least_ms, pqmeter
from tests.probes.middleboxes import serving
from tests.probes.peers import nginx, nginx_pid, s_server, unused_address
from tests.probes.programs import NEW, values, wait_for

SLOW = ("--rtt=150ms", "--rate=750kbit")


def lab(*words, **how):
    return pqmeter("lab", *map(str, words), **how)


@pytest.fixture(scope="module")
def chain(tmp_path_factory):
    return NEW.chain(tmp_path_factory.mktemp("chain"))


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    folder = tmp_path_factory.mktemp("large")
    return NEW.chain(folder, "--leaf=ML-DSA-65", "--intermediate=ML-DSA-65")


@pytest.mark.parametrize(
    ("bits", "shape"),
    [
        ((3072, 2048, 2048), {"names": 100}),
        ((2048, 384, 384, 256), {"names": 40}),
        ((384, 256), {}),
        ((384, 256, 256), {"sends_root": True}),
    ],
    ids=["RSA", "ECDSA under RSA", "no intermediate", "with its root"],
)
def test_a_twin_has_its_original_s_size_names_and_extensions(bits, shape, tmp_path):
    original = public_chain(file := tmp_path / "our chain.pem", *bits, **shape)
    lab("--chain-from", file, "--count=2")
    records = exported("lab")
    size = 8 + sum(5 + len(each.public_bytes(Encoding.DER)) for each in original)
    assert values(records, "outcome", "chain_length") == {("ok", len(original))}
    [same] = {each["certificate_bytes"] for each in records if each["arm"] == "today"}
    assert same == pytest.approx(size, rel=0.02)
    assert {("ML-DSA-44", "mldsa44"), ("ML-DSA-65", "mldsa65")} < values(
        records, "arm", "signature"
    )

    made = NEW.chain(tmp_path / "twin", f"--like={file}", "--leaf=ML-DSA-87")
    twins = x509.load_pem_x509_certificates(made.cert.read_bytes())
    for twin, real in zip(twins, original, strict=True):
        assert (twin.subject, twin.issuer) == (real.subject, real.issuer)
        assert [*twin.extensions] == [*real.extensions]
        assert twin.signature_algorithm_oid == x509.SignatureAlgorithmOID.ML_DSA_87


def test_a_scenario_finds_its_original_beside_it_and_may_change_one_level(scenario_file, tmp_path):
    public_chain(tmp_path / "ours.pem", 256, 256, 256)
    text = """count = 1
        arms = ["a=X25519,chain=today", "b=X25519,chain=root"]
        chains.today = { from = "ours.pem" }
        chains.root = { from = "ours.pem", root = "ML-DSA-44" }"""
    lab(scenario_file(text), "--experiment=e")
    sizes = dict(values(exported("e"), "arm", "certificate_bytes"))
    assert sizes["b"] - sizes["a"] == pytest.approx(2420 - 71, abs=20)


def test_a_chain_that_cannot_be_read_is_refused(tmp_path):
    leaf, issuer = (
        each.public_bytes(Encoding.PEM) for each in public_chain(tmp_path / "a", 256, 256, 256)
    )
    faults = {
        "holds no certificate": b"hello",
        "certificate 2 of": leaf + issuer[:200],
        "put the leaf first": issuer + leaf,
    }
    for complaint, content in faults.items():
        (tmp_path / "a").write_bytes(content)
        assert complaint in lab("--chain-from", tmp_path / "a", status=2).stderr
    assert "No such file" in lab("--chain-from", tmp_path / "b", status=2).stderr


def added_ms(records, field):
    return least_ms(records, field, "large") - least_ms(records, field, "small")


def test_the_lab_s_client_chains_cost_their_bytes():
    arms = ("--arm=small=X25519", "--arm=large=X25519,client-chain=ML-DSA-65")
    lab(*SLOW, *arms, "--count=3")
    records = exported("lab")
    assert values(records, "client_signature") == {"ecdsa_secp256r1_sha256", "mldsa65"}
    sent = dict(values(records, "arm", "client_certificate_bytes"))
    assert added_ms(records, "handshake_us") > 8 * (sent["large"] - sent["small"]) / 750


@pytest.mark.parametrize("stack", ["nginx", "OpenSSL"])
def test_a_client_chain_adds_to_the_handshake_what_it_adds_to_the_first_byte(
    stack, chain, large, tmp_path
):
    small = NEW.chain(tmp_path / "small")
    (trusted := tmp_path / "ca.pem").write_text(small.ca.read_text() + large.ca.read_text())
    demand = f"ssl_verify_client on; ssl_verify_depth 2; ssl_client_certificate {trusted};"
    server = (
        nginx(chain, tmp_path, more=demand)
        if stack == "nginx"
        else s_server(
            chain, "-Verify", "3", "-verify_return_error", "-CAfile", trusted, mode="-WWW"
        )
    )
    chains = {"small": small, "large": large}
    arms = [f"--arm={name}=X25519,cert={own.cert},key={own.key}" for name, own in chains.items()]
    with server as address:
        words = ("--target", address, "--ca", chain.ca, *SLOW, *arms, "--count=3")
        lab(*words, "--requests=0", "--requests=1", "--metric=handshake")
    records = exported("lab")
    bare, asking = ([each for each in records if bool(each["ttfb_us"]) == has] for has in (0, 1))
    assert values(records, "outcome") == {"ok"}
    first_byte_ms = added_ms(asking, "ttfb_us")
    assert added_ms(asking, "handshake_us") == pytest.approx(first_byte_ms, rel=0.1)
    # The tickets end at the edge of the congestion window, and chance decides on which side.
    assert added_ms(bare, "handshake_us") == pytest.approx(first_byte_ms, rel=0.2)


def test_nginx_behind_the_link_costs_what_our_server_does_without_root(chain, large, tmp_path):
    arms = ("--arm=small=X25519,sigalgs=ECDSA-P256", "--arm=large=X25519,sigalgs=ML-DSA-65")
    link = ("--rtt=60ms", "--rate=5mbit", "--initcwnd=6", "--count=5")
    (trusted := tmp_path / "ca.pem").write_text(chain.ca.read_text() + large.ca.read_text())
    second = f"ssl_certificate {large.cert}; ssl_certificate_key {large.key};"
    with nginx(chain, tmp_path, more=second) as address:
        target = address.replace("127.0.0.1", "localhost")
        lab("--target", target, "--ca", trusted, *link, *arms, under=UNPRIVILEGED)
    (file := tmp_path / "ours.toml").write_text('chains.leaf.leaf = "ECDSA-P256"')
    lab(file, *link, "--arm=small=X25519,chain=leaf", "--arm=large=X25519,chain=ML-DSA-65")
    theirs, ours = exported("lab"), exported("ours")
    assert values(theirs, "origin", "target", "outcome") == {("emulated", target, "ok")}
    assert added_ms(ours, "handshake_us") > 60
    assert added_ms(theirs, "handshake_us") == pytest.approx(
        added_ms(ours, "handshake_us"), rel=0.1
    )


@pytest.mark.parametrize(
    "flag", ["--transport=quic", "--ipv6=100%", "--network=relay"], ids=["QUIC", "IPv6", "relay"]
)
def test_two_servers_of_one_s_own_are_reached_in_every_way(flag, chain, large, tmp_path):
    (trusted := tmp_path / "ca.pem").write_text(chain.ca.read_text() + large.ca.read_text())
    with NEW.server(chain, "--quic") as old, NEW.server(large, "--quic") as new:
        arms = ("--arm=old=X25519", f"--arm=new=X25519,connect-to={new.address}")
        lab("--target", old.address, "--ca", trusted, *arms, "--rtt=20ms", "--count=3", flag)
    records = exported("lab")
    assert values(records, "arm", "signature", "outcome") == {
        ("old", "ecdsa_secp256r1_sha256", "ok"),
        ("new", "mldsa65", "ok"),
    }
    assert least_ms(records, "handshake_us", "old") > 20


def own_accounting_s(master):
    """The kernel's count for nginx's workers, in ticks."""
    children = subprocess.check_output(["pgrep", "-P", str(master)], text=True).split()
    stats = [open(f"/proc/{pid}/stat").read().split() for pid in children]  # noqa: PTH123, SIM115
    return sum(int(each[13]) + int(each[14]) for each in stats) / os.sysconf("SC_CLK_TCK")


def test_the_cores_agree_with_the_accounting_of_nginx_s_workers(large, tmp_path):
    with nginx(large, tmp_path, processes="worker_processes 2;") as address:
        pid = nginx_pid(tmp_path)
        wait_for(lambda: subprocess.run(["pgrep", "-P", str(pid)], capture_output=True).stdout)
        words = ("--target", address, "--ca", large.ca, "--server-pid", pid, "--at=20000")
        done = lab(*words, "--arm=X25519", "--count=600", "--format=json")
        each_s = own_accounting_s(pid) / 614  # With the lab's trials.
    [load] = json.loads(done.stdout)["load"]
    assert load["processor_ms"]["value"] == pytest.approx(1e3 * each_s, rel=0.15)
    assert load["cores"]["low"] < load["cores"]["value"] == pytest.approx(20_000 * each_s, rel=0.15)


def test_mistakes_are_refused_before_any_connection(chain, large):
    with subprocess.Popen(["true"]) as gone:
        pass
    mistakes = {
        f"no process {gone.pid}": f"--server-pid={gone.pid}",
        "runs the lab itself": f"--server-pid={os.getpid()}",
        "is not the key of": f"--arm=X25519,cert={chain.cert},key={large.key}",
        "has its own chains": "--arm=X25519,chain=ML-DSA-44",
        "add --server-pid": "--at=100",
        "with --path": "--body=1kB",
    }
    seen = []
    with serving(seen.append) as address:
        for complaint, flag in mistakes.items():
            assert complaint in lab("--target", address, flag, status=2).stderr
    assert seen == []


def test_a_target_or_a_process_that_is_wrong_stops_the_lab_at_once(chain):
    assert "refused" in lab("--target", unused_address(), status=2).stderr
    with NEW.server(chain) as server, NEW.server(chain) as idle:
        assert "with --ca" in lab("--target", server.address, status=2).stderr
        words = ("--target", server.address, "--ca", chain.ca, "--server-pid", idle.process.pid)
        assert "did no work" in lab(*words, status=2).stderr


def test_the_help_fits_in_70_lines_and_leaves_the_historical_to_the_studies():
    text = lab("--help").stdout
    assert len(text.splitlines()) <= 70 and "historical" not in text
