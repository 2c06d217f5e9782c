"""One estate of real servers with every kind of authentication, scanned in several ways."""

import csv
import hashlib
import io
import json
import re
import ssl
from contextlib import ExitStack
from pathlib import Path

import pytest
from cyclonedx.schema import SchemaVersion
from cyclonedx.validation.json import JsonStrictValidator
from junitparser import JUnitXml

from pqmeter_scan.advice import NGINX_GROUPS
from pqmeter_scan.findings import AUTHENTICATIONS
from pqmeter_scan.hellos import BROWSER_HELLO_BYTES, BROWSER_SIGNATURES, ML_DSA, find_hellos
from tests.lab.running import pqmeter
from tests.probes.peers import caddy, nginx, peer, s_client, s_server, unused_address
from tests.probes.programs import CLASSICAL, HYBRID, NEW, Chain, output_of
from tests.probes.starttls_peers import post_quantum_smtp_server
from tests.probes.udp_relay import udp_relay
from tests.scan import relays
from tests.scan.test_estate import address_of

CONNECT = "browsers.connect"
NASTY = "=cmd|<script>\x1b[2J"
EXPECTED = {
    "nginx, both": ("dual", []),
    "OpenSSL, both": ("dual", []),
    "ours, both": ("dual", []),
    "SMTP, both": ("dual", []),
    "prefers its classical chain": ("dual", []),
    "ML-DSA only": ("post_quantum_only", [CONNECT]),
    "SMTP, ML-DSA only": ("post_quantum_only", [CONNECT]),
    "SLH-DSA only": ("post_quantum_only", [CONNECT]),
    "CNSA 2.0": ("post_quantum_only", [CONNECT, "browsers.hybrid_at_once"]),
    "classical issuer": ("partial", []),
    "classical issuer only": ("partial", [CONNECT]),
    "Caddy": ("classical", []),
    "Ed25519": ("classical", [CONNECT]),
    "TLS 1.3 only": ("classical", []),
    "nginx, asking": ("classical", []),
    "OpenSSL, demanding": ("classical", []),
    "nasty name": ("classical", []),
    "malformed": ("classical", []),
    "resets on ML-DSA": ("breaks", [CONNECT]),
    "stalls in its flight": ("breaks", [CONNECT]),
    "stalls in its only chain": ("breaks", ["answers"]),
}


def scan(*words, **how):
    return pqmeter("scan", "--rate=1000", "--timeout=2s", *map(str, words), **how).stdout


def endpoints(*words, **how):
    return json.loads(scan("--format=json", *words, **how))["endpoints"]


def self_signed(folder, subject, change=lambda der: der):
    folder.mkdir()
    made = Chain(folder)
    key = ("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", made.key)
    pem = output_of(peer("openssl"), "req", "-x509", *key, "-subj", subject)
    made.cert.write_text(ssl.DER_cert_to_PEM_cert(change(ssl.PEM_cert_to_DER_cert(pem))))
    return made


@pytest.fixture(scope="module")
def estate(chain, tmp_path_factory):
    folder = tmp_path_factory.mktemp("authentication")

    def made(leaf, issuer=None):
        flags = (f"--leaf={leaf}", f"--intermediate={issuer or leaf}")
        return NEW.chain(folder / f"{leaf}-{issuer}", *flags)

    def engine(name, more):
        (folder / name).mkdir()
        return start(nginx(chain, folder / name, more=more))

    def ours(*identities):
        others = [flag for each in identities[1:] for flag in each.flags]
        server = NEW.server(identities[0], *others, "--quic", f"--groups={HYBRID},{CLASSICAL}")
        return start(address_of(server))

    large, partial = made("ML-DSA-87"), made("ML-DSA-44", "ECDSA-P256")
    second = ("-dcert", large.cert, "-dkey", large.key, "-dcert_chain", folder / "issuer.pem")
    (folder / "issuer.pem").write_text(large.cert.read_text().split("END CERTIFICATE-----\n", 1)[1])
    cnsa = f"ssl_certificate {large.cert}; ssl_certificate_key {large.key};"
    with ExitStack() as stack:
        start = stack.enter_context
        both = engine("both", cnsa)
        (folder / "cnsa").mkdir()
        yield {
            "nginx, both": both,
            "OpenSSL, both": start(s_server(chain, *second)),
            "ours, both": ours(large, chain),
            "SMTP, both": f"smtp://{start(post_quantum_smtp_server(chain, large))}",
            "SMTP, ML-DSA only": f"smtp://{start(post_quantum_smtp_server(large))}",
            "prefers its classical chain": start(
                s_server(chain, *second, "-serverpref", "-sigalgs=ecdsa_secp256r1_sha256:mldsa87")
            ),
            "ML-DSA only": ours(made("ML-DSA-65")),
            "SLH-DSA only": ours(made("SLH-DSA-SHA2-128f")),
            "CNSA 2.0": start(nginx(large, folder / "cnsa", ["MLKEM1024"])),
            "classical issuer": ours(partial, chain),
            "classical issuer only": ours(partial),
            "Caddy": start(caddy(chain, folder)),
            "Ed25519": ours(made("Ed25519")),
            "TLS 1.3 only": engine("new", "ssl_protocols TLSv1.3;"),
            "nginx, asking": engine(
                "a", f"ssl_verify_client on; ssl_client_certificate {chain.ca};"
            ),
            "OpenSSL, demanding": start(
                s_server(chain, "-Verify", "3", "-verify_return_error", "-CAfile", chain.ca)
            ),
            "nasty name": ours(self_signed(folder / "nasty", f"/CN={NASTY}")),
            # X.509 has no version 6, which OpenSSL lets pass.
            "malformed": ours(
                self_signed(
                    folder / "bad",
                    "/CN=bad",
                    lambda der: der.replace(b"\xa0\3\2\1\2", b"\xa0\3\2\1\5", 1),
                )
            ),
            "resets on ML-DSA": start(relays.blocking(both, lambda hello: b"\t\4\t\5" in hello)),
            "stalls in its flight": start(relays.stalling_after(both, 16_700)),
            "stalls in its only chain": start(relays.stalling_after(ours(large), 16_700)),
        }


@pytest.fixture(scope="module")
def found(estate, chain):
    return dict(zip(estate, endpoints(*estate.values(), "--ca", chain.ca, "--quic"), strict=True))


@pytest.mark.parametrize("name", EXPECTED)
def test_each_endpoint_gets_its_authentication_and_its_verdict(name, found):
    endpoint = found[name]
    assert (endpoint["authentication"], endpoint["unmet"]) == EXPECTED[name], endpoint
    assert endpoint["ready"] == (endpoint["advice"] is None) == (not endpoint["unmet"])
    assert {kind for kind, _ in EXPECTED.values()} == set(AUTHENTICATIONS)


def test_quic_has_the_same_chains(found):
    endpoint = found["ours, both"]
    assert (endpoint["quic"]["authentication"], endpoint["quic"]["chains"]) == (
        "dual",
        endpoint["chains"],
    )


def test_a_breakage_has_its_size_and_the_key_exchange_of_a_classical_client(found):
    assert "after 16,700 bytes" in found["stalls in its flight"]["authentication_reason"]
    reset = found["resets on ML-DSA"]
    assert (reset["status"], reset["browser_group"]) == ("post_quantum", HYBRID)


@pytest.mark.parametrize(
    "name", ["nginx, both", "OpenSSL, both", "SMTP, both", "classical issuer", "Caddy"]
)
def test_each_chain_agrees_with_s_client(name, estate, found):
    protocol, _, address = estate[name].rpartition("://")
    server = ("-connect", address, *("-starttls", protocol) * bool(protocol))
    offers = {"post_quantum": ML_DSA + BROWSER_SIGNATURES, "classical": BROWSER_SIGNATURES}
    assert len(found[name]["chains"]) == (1 if name == "Caddy" else 2)
    for ours in found[name]["chains"]:
        flags = ("-showcerts", "-nameopt", "RFC2253", "-sigalgs", ":".join(offers[ours["offered"]]))
        printed = output_of(peer("openssl"), "s_client", *server, *flags)
        pattern = r"(?s) s:(.*?)\n +i:(.*?)\n.*?sigalg: (\S+).*?(-----BEGIN.*?END CERTIFICATE-----)"
        theirs = [
            (subject, issuer, signature, hashlib.sha256(ssl.PEM_cert_to_DER_cert(pem)).hexdigest())
            for subject, issuer, signature, pem in re.findall(pattern, printed)
        ]
        fields = ("subject", "issuer", "signature", "sha256")
        assert [tuple(map(each.get, fields)) for each in ours["certificates"]] == theirs
        assert f"Peer signature type: {ours['signature']}" in printed


def test_a_demand_for_a_client_certificate_is_found_and_answered(estate, found, chain):
    names = ("Caddy", "nginx, asking", "OpenSSL, demanding")
    answered = endpoints(*map(estate.get, names), "--ca", chain.ca, *chain.flags)
    for scanned in ([found[name] for name in names], answered):
        assert [each["client_certificate"] for each in scanned] == ["none", "requested", "required"]
        assert all(each["cipher"].startswith("TLS_AES") for each in scanned)
    assert (bool(found["OpenSSL, demanding"]["notes"]), answered[2]["notes"]) == (True, [])


def test_lost_old_clients_and_a_malformed_certificate_are_notes(found):
    assert found["TLS 1.3 only"]["notes"] == ["It does not serve clients that have only TLS 1.2."]
    assert "Certificate 1 of its chain is malformed." in found["malformed"]["notes"]


@pytest.mark.parametrize("name", ["nginx, both", "ML-DSA only", "CNSA 2.0", "resets on ML-DSA"])
def test_an_endpoint_gets_at_most_15_connections(name, estate):
    starts = []
    with relays.counting(estate[name], starts) as address:
        scan(address)
    assert len(starts) <= 15


def test_the_hello_is_as_large_as_chromium_s(ready, chain):
    hello = find_hellos().browser.signed(ML_DSA + BROWSER_SIGNATURES)
    [record] = NEW.probe(ready.replace("127.0.0.1", "localhost"), chain, arms=[hello])
    assert record["client_hello_bytes"] == pytest.approx(BROWSER_HELLO_BYTES, abs=10)


def test_cnsa2_asks_for_its_own_algorithms_and_advises_no_others(estate):
    names = ("CNSA 2.0", "nginx, both", "ML-DSA only")
    ready, lacks_group, lacks_both = endpoints(*map(estate.get, names), "--policy=cnsa2")
    assert (ready["ready"], ready["advice"]) == (True, None)
    assert lacks_group["unmet"] == ["groups.required.MLKEM1024"]
    assert lacks_both["unmet"] == ["groups.required.MLKEM1024", "signatures.required.mldsa87"]
    assert HYBRID not in lacks_group["advice"]


def test_a_policy_of_one_s_own_finds_what_is_forbidden(estate, tmp_path):
    (policy := tmp_path / "ours.toml").write_text(
        'versions.forbidden = ["TLS 1.2", "1.0"]\ngroups.forbidden = ["prime256v1"]\n'
        'signatures = { required = "post_quantum", forbidden = ["classical"] }\n'
        'ciphers.forbidden = ["TLS_ECDHE_ECDSA_WITH_AES_128_CBC_SHA"]\n'
    )
    names = ("nginx, both", "classical issuer only", "ML-DSA only")
    assert [each["unmet"] for each in endpoints(*map(estate.get, names), "--policy", policy)] == [
        [
            *("versions.forbidden.TLSv1.2", "groups.forbidden.P-256"),
            "signatures.forbidden.classical",
            "ciphers.forbidden.TLS_ECDHE_ECDSA_WITH_AES_128_CBC_SHA",
        ],
        ["signatures.required.post_quantum", "signatures.forbidden.classical"],
        [],
    ]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ('# MLKEM1025\n[groups]\nrequired = [\n"X25519",\n"MLKEM1025"]', 'line 5: "MLKEM1025"'),
        ("[groups]\nrequired = []\n[ciphers]\nrequierd = []", 'line 4: "requierd"'),
        ('\n[cipher]\nrequired = ["a"]', 'line 2: "cipher"'),
        ('[ciphers]\nforbidden = ["RC5"]', "line 2: this build's OpenSSL has no cipher"),
        ('[versions]\nrequired = "1.2"\nforbidden = "TLSv1.2"', "line 3: TLSv1.2 is both"),
        ("[versions]\nrequired = [1.3]", "line 2: required must be a list of names"),
        ("[groups]\nrequired = X25519", "line 2"),
        ("", "no rules"),
    ],
)
def test_a_wrong_policy_is_refused_with_its_line(text, complaint, tmp_path):
    (policy := tmp_path / "ours.toml").write_text(text)
    assert complaint in pqmeter("scan", unused_address(), f"--policy={policy}", status=2).stderr


def test_an_endpoint_with_quic_alone_has_one_count_and_no_false_advice(ready):
    with udp_relay(ready, port=int((address := unused_address()).split(":")[1])):
        text = scan(address, "--quic", "--check")
    assert text.startswith("1 of 1 is ready") and "== Ready: 1" in text
    assert "QUIC only" in text and "No answer" not in text


def test_the_line_that_is_advised_for_nginx_locks_nobody_out(chain, tmp_path):
    with nginx(chain, tmp_path, more=NGINX_GROUPS) as address:
        scan(address, "--check")
        for group in ("X25519", "P-256", "P-384", "P-521", "X448", "ffdhe2048", "ffdhe3072"):
            assert "nginx" in s_client(address, chain, "-tls1_3", "-groups", group)


def test_a_certificate_s_text_stays_text(estate, found):
    address = estate["nasty name"]
    assert "\x1b[2J" in found["nasty name"]["chains"][0]["certificates"][0]["subject"]
    html = scan(address, "--format=html")
    assert "&lt;script" in html and "<script" not in html
    [row] = csv.DictReader(io.StringIO(scan(address, "--format=csv")))
    assert row["subject"].startswith("CN=") and "\x1b" not in row["subject"] + scan(address) + html


def test_the_bill_of_materials_is_valid_and_whole(estate):
    names = ("nginx, both", "ours, both", "malformed", "nasty name")
    text = scan(*map(estate.get, names), unused_address(), "--quic", "--format=cbom")
    assert JsonStrictValidator(SchemaVersion.V1_7).validate_str(text) is None
    bom = json.loads(text)
    named = {each["bom-ref"]: each["name"] for each in bom["components"]}
    [needs] = [e["dependsOn"] for e in bom["dependencies"] if e["ref"] == f"tcp/{estate[names[0]]}"]
    assert {HYBRID, "ML-DSA-87", "CN=pqmeter test leaf"} <= {named[each] for each in needs}


def test_junit_fails_where_check_does(estate):
    targets = (estate["Caddy"], estate["ML-DSA only"])
    [suite] = JUnitXml.fromstring(scan(*targets, "--format=junit", "--check", status=3))
    assert [(case.name, case.is_passed) for case in suite] == [
        *zip(targets, (True, False), strict=True)
    ]
    assert suite.failures == 1


def test_changes_come_worse_first_and_only_the_worse_fail_the_check(estate, tmp_path):
    stays, falls, rises = (estate[name] for name in ("Ed25519", "ML-DSA only", "nginx, both"))
    earlier = json.loads(scan(stays, rises, estate["Caddy"], unused_address(), "--format=json"))
    earlier["endpoints"][1]["target"], earlier["endpoints"][2]["target"] = falls, rises
    (file := tmp_path / "last week.json").write_text(json.dumps(earlier), encoding="utf-16")
    scan(stays, rises, "--against", file, "--check")
    new = estate["Caddy"], estate["SLH-DSA only"]
    words = (rises, stays, falls, *new, "--against", file, "--check")
    changes = json.loads(scan(*words, "--format=json", status=3))["changes"]
    assert [(each["target"], each["field"]) for each in changes if each["worse"]] == [
        *((falls, field) for field in ("ready", "authentication", "unmet")),
        (new[1], "target"),
    ]
    better = {"field": "authentication", "before": "classical", "after": "dual", "worse": False}
    assert changes.index({"target": rises, **better}) >= 4
    assert "ready over time" in scan(*words, "--format=html", status=3)


def test_a_scan_of_release_0_2_0_can_be_compared_with(classical, ready, tmp_path):
    kept = (Path(__file__).parent / "scan-0.2.0.json").read_text()
    file, was = tmp_path / "old.json", json.loads(kept)["endpoints"][0]["target"]
    file.write_text(kept.replace(was, ready))
    assert json.loads(scan(ready, "--against", file, "--format=json"))["changes"] == []
    file.write_text(kept.replace(was, classical))
    assert "status: post_quantum → classical" in scan(classical, "--against", file)
    file.write_text('{"experiment": "run"}')
    assert "is not the output" in pqmeter("scan", ready, f"--against={file}", status=2).stderr


@pytest.mark.parametrize("trusted", [True, False])
def test_the_limits_of_real_stacks_are_found(trusted, estate, chain, tmp_path):
    demand = f"client_auth {{\nmode require_and_verify\ntrust_pool file {chain.ca}\n}}"
    with (
        caddy(chain, tmp_path, demand) as go,
        relays.blocking(estate["Caddy"], lambda hello: len(hello) > 2200) as narrow,
    ):
        targets = (estate["OpenSSL, demanding"], estate["nginx, asking"], go, narrow)
        limits = [
            each["limits"] for each in endpoints(*targets, "--limits", *chain.flags * trusted)
        ]
    assert [(each["hello_bytes"], each["client_chain_bytes"]) for each in limits] == [
        *[(None, pytest.approx(100 * 1024, rel=0.02))] * 2,
        (None, pytest.approx(256 * 1024, rel=0.02)),
        (pytest.approx(2200, rel=0.02), None),
    ]
    assert limits[3]["too_large"][0] == "SecP384r1MLKEM1024"
