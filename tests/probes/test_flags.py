"""A wrong call is refused before any connection, in words that say what to change."""

import re

import pytest

from tests.probes.programs import NEW, ROOT, output_of, run, values


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--arm=X25519 --arm=x25519", "two arms are named X25519"),
        ("--arm=X25519MLKEM769", "--list-groups"),
        ("--arm=X25519,colour=red", "is not an option"),
        ("--arm=X25519,pad=3", "from 4"),
        ("--arm=X25519,kem=portable", "needs a post-quantum group"),
        ("--arm=X25519MLKEM768,tls=1.2", "tls=1.2"),
        ("--arm=X25519,sigalgs=nonsense", "sigalgs=nonsense"),
        ("--arm=X25519,transport=udp", "tcp or quic"),
        ("--arm=X25519,transport=quic,tls=1.2", "TLS 1.3 only"),
        ("--arm=p384_frodo976aes,transport=quic", "choose a smaller group"),
        ("--target=localhost --arm=X25519,transport=quic --path=/", "HTTP/3 requests"),
        ("--target=smtp://localhost --arm=X25519,transport=quic", "over TCP"),
        ("--target=smtp://localhost --requests=1", "does not speak HTTP"),
        ("--targets=missing.txt", "missing.txt"),
        ("--target=https://localhost/", "no scheme or path"),
        ("--target=127.0.0.1:1 --ip=6", "is an IPv4 address"),
        ("--target=127.0.0.1:1 --target=127.0.0.1:1", "given twice"),
        ("--ip=5", "--ip"),
        ("--experiment=a/b", "letters, digits"),
        ("--resume=2", "--resume"),
        ("--timeout=soon", "--timeout"),
        ("--ca=missing.pem", "missing.pem"),
        ("--output=ftp://localhost", "kafka://"),
        ("--colour", "--colour"),
    ],
)
def test_the_probe_refuses(flags, words):
    done = run(NEW.program("probe"), "--count=0", *flags.split())
    assert (done.returncode, done.stdout) == (2, "")
    assert words in done.stderr


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--groups=X25519,nonsense", "nonsense"),
        ("--record=all", "add --output"),
        ("--record=all --output=- --label=assigned=true", "assigned"),
        ("--output=- --hash-key=/dev/null", "under 16 bytes"),
        ("--output=- --geoip=/dev/null", ".mmdb"),
        ("--cert=another.pem", "a key for each chain"),
    ],
)
def test_the_server_refuses(flags, words, chain):
    done = run(NEW.program("server"), "--listen=127.0.0.1:0", *chain.flags, *flags.split())
    assert (done.returncode, words in done.stderr) == (2, True), done.stderr


def test_group_names_match_in_any_case_and_are_recorded_in_the_table_s(target, chain):
    records = NEW.probe(target, chain, arms=["x25519mlkem768,pad=4"])
    assert values(records, "arm", "offered_group") == {("X25519MLKEM768,pad=4", "X25519MLKEM768")}


@pytest.mark.parametrize("program", ["probe", "server"])
def test_the_manual_names_every_flag(program):
    flags = re.findall(r"^  (--[a-z-]+)", output_of(NEW.program(program), "--help"), re.MULTILINE)
    manual = (ROOT / f"docs/{program}.md").read_text()
    assert len(flags) > 20
    assert [flag for flag in flags if not re.search(f"`{flag}[ `]", manual)] == []
