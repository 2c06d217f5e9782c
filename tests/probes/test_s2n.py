"""Hybrid TLS 1.2 through the historical s2n."""

import pytest

from tests.probes.middleboxes import HANDSHAKE, relay, tls_records
from tests.probes.peers import curl, s_server
from tests.probes.programs import HISTORICAL, NEW, output_of, run, values

MODULE = f"--historical={HISTORICAL}"
SERVER_KEY_EXCHANGE, CLIENT_KEY_EXCHANGE = 12, 16
# With the record's header, as AWS published them.
PUBLISHED_BYTES = {"P-256": (338, 75), "p256_bike1l1r2": (3288, 3023), "p256_sikep434": (672, 423)}
ARMS = [f"{group},stack=s2n" for group in PUBLISHED_BYTES]


@pytest.fixture(scope="module")
def rsa(tmp_path_factory):
    flags = ("--leaf=RSA-2048", "--intermediate=RSA-2048", "--san=localhost", "--san=127.0.0.1")
    return NEW.chain(tmp_path_factory.mktemp("rsa"), *flags)


@pytest.fixture(scope="module")
def s2n_target(rsa):
    with NEW.server(rsa, MODULE, "--stack=s2n") as server:
        yield server.address


def size_of(kind, data):
    return next(len(each) for each in tls_records(data) if (each[0], each[5]) == (HANDSHAKE, kind))


@pytest.mark.parametrize("group", PUBLISHED_BYTES)
def test_the_key_exchanges_have_the_published_sizes(group, build, s2n_target, rsa):
    with relay(s2n_target) as (address, captures):
        [record] = build.probe(address, rsa, MODULE, arms=[f"{group},stack=s2n"])
    [capture] = captures
    sizes = (
        size_of(SERVER_KEY_EXCHANGE, capture.received),
        size_of(CLIENT_KEY_EXCHANGE, capture.sent),
    )
    assert sizes == PUBLISHED_BYTES[group]
    assert values([record], "outcome", "tls_version", "negotiated_group", "chain_length") == {
        ("ok", "TLSv1.2", group, 2)
    }
    assert record["signature"].startswith("rsa_")
    for way, data in (("sent", capture.sent), ("received", capture.received)):
        before_closing = (each for each in tls_records(data) if each[0] != 21)
        assert record[f"handshake_bytes_{way}"] == sum(map(len, before_closing))


def test_requests_work_and_the_server_records_each_connection(build, rsa):
    with build.server(rsa, MODULE, "--stack=s2n", "--record=all", "--threads=2") as server:
        flags = (MODULE, "--requests=3", "--body=3MB", "--concurrency=3")
        records = build.probe(server.address, rsa, *flags, arms=ARMS)
    fields = ("outcome", "negotiated_group", "cipher", "requests", "body_bytes")
    assert values(records, *fields) == values(server.records, *fields)
    assert values(records, "outcome", "body_bytes") == {("ok", 9_000_000)}
    assert sorted(each["arm"] for each in server.records) == sorted(PUBLISHED_BYTES)


def test_the_chain_and_the_name_are_verified(s2n_target, rsa, chain):
    arms = [f"{ARMS[0]},sni={name}" for name in ("localhost", "wrong.test")]
    records = NEW.probe_arms(s2n_target, rsa, MODULE, arms=arms)
    records += NEW.probe("127.0.0.2", rsa, MODULE, arms=[f"{ARMS[0]},connect-to={s2n_target}"])
    records += NEW.probe(s2n_target, chain, MODULE, arms=ARMS[:1])
    records += NEW.probe(s2n_target, chain, MODULE, "--insecure", arms=ARMS[:1])
    assert [each["outcome"] for each in records] == ["ok", *["certificate"] * 3, "ok"]


def test_it_meets_openssl_on_ecdhe_and_a_fallback_shows(s2n_target, rsa):
    assert curl(s2n_target, rsa) == "pqmeter-server\n"
    with s_server(rsa, "-cert_chain", rsa.cert) as address:
        [record] = NEW.probe(address, rsa, MODULE, arms=ARMS[1:2])
    assert values([record], "outcome", "offered_group", "negotiated_group") == {
        ("ok", "p256_bike1l1r2", "P-256")
    }


def test_the_module_shows_one_symbol_and_says_what_it_is_for():
    symbols = output_of("nm", "--dynamic", "--defined-only", HISTORICAL / "pqmeter-s2n.so")
    assert [line.split()[-1] for line in symbols.splitlines()] == ["pqmeter_s2n"]
    done = run(NEW.program("probe"), "--count=0", MODULE, f"--arm={ARMS[0]}")
    assert "this s2n is out of date, and is here only to be measured" in done.stderr


@pytest.mark.parametrize(
    ("flags", "advice"),
    [
        ("--arm=P-256,stack=s2n", "make historical"),
        ("--arm=X25519,stack=s2n", "choose P-256, p256_bike1l1r2"),
        ("--arm=p256_bike1l1r2", "add stack=s2n"),
        ("--arm=P-256,stack=s2n,transport=quic", "does not go with"),
        ("--arm=P-256,stack=gnutls", "is not a stack"),
        ("--arm=P-256,stack=s2n --resume=1", "takes no"),
    ],
)
def test_a_wrong_call_is_refused(flags, advice):
    done = run(NEW.program("probe"), "--count=0", *flags.split())
    assert (done.returncode, advice in done.stderr) == (2, True), done.stderr


def test_the_server_needs_an_rsa_key(chain):
    done = run(NEW.program("server"), MODULE, "--stack=s2n", *chain.flags)
    assert (done.returncode, "needs an RSA key" in done.stderr) == (2, True)
