"""The forms of a target, inventories, and STARTTLS."""

import shlex
import time

import pytest

from tests.probes.middleboxes import https_server, serving, stall
from tests.probes.peers import connect
from tests.probes.programs import CLASSICAL, HYBRID, NEW, output_of, parse_records, run, values
from tests.probes.starttls_peers import postgres, smtp_server

INVENTORY = """\ufeff# Production\r
example.com\r
\r
  EXAMPLE.com:443   # the same server again
https://shop.example.com:8443/basket?a=1#top
shop.example.com/login
smtp://mail.example.com
postgresql://app:s%40cret@db.example.com/orders
imaps://mail.example.com
https://[fe80::1%25eth0]/
192.0.2.7:8443"""


def listed(text):
    return run(NEW.program("probe"), "--list-targets", "--targets=-", input=text)


def test_an_inventory_may_have_urls_names_comments_and_blank_lines():
    assert [(each["text"], each["port"]) for each in parse_records(listed(INVENTORY).stdout)] == [
        ("example.com", 443),
        ("shop.example.com:8443", 8443),
        ("shop.example.com", 443),
        ("smtp://mail.example.com:25", 25),
        ("postgres://db.example.com:5432", 5432),
        ("mail.example.com:993", 993),
        ("[fe80::1%eth0]", 443),
        ("192.0.2.7:8443", 8443),
    ]


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("a.test:70000", "from 1 to 65535"),
        ("a.test b.test", "one target a line"),
        ("a.test,443", "HOST:PORT"),
        ("http://a.test", "without TLS"),
        ("10.0.0.0/24", "a whole network"),
        ("2001:db8::1", "[ADDRESS]:PORT"),
        ("bücher.test", "xn--"),
        ("-----", "HOST:PORT"),
        ("postgres://app:hunter2@a.test:none/db", "HOST:PORT"),
        ("postgres://app:hunter2/x@a.test/db", "HOST:PORT"),
        ("a\x1b[2J.test", "HOST:PORT"),
    ],
)
def test_a_bad_line_is_named_with_its_number(line, advice):
    done = listed(f"# servers\r\n\ngood.test\n{line}\n")
    assert (done.returncode, done.stdout) == (2, "")
    assert "line 4" in done.stderr and advice in done.stderr
    assert "hunter2" not in done.stderr and "\x1b" not in done.stderr


@pytest.mark.parametrize(
    ("text", "advice"),
    [("# nothing\n", "lists no target"), ("a\0.\0", "UTF-8")],
)
def test_a_file_without_targets_is_refused(text, advice):
    assert (listed(text).returncode, advice in listed(text).stderr) == (2, True)


def test_too_many_targets_are_refused():
    assert "over 100000" in listed("".join(f"h{n}.test\n" for n in range(100_001))).stderr


def test_the_targets_of_a_file_are_measured_beside_those_of_flags(target, chain, tmp_path):
    named = target.replace("127.0.0.1", "localhost")
    (tmp_path / "list").write_text(f"https://{named}/page\n{target}\n")
    records = NEW.probe(target, chain, f"--targets={tmp_path / 'list'}")
    assert sorted(each["target"] for each in records) == [target, target, named, named]
    assert values(records, "outcome") == {"ok"}


def test_a_final_dot_is_for_the_resolver_and_not_for_the_server(build, chain):
    reply = b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"
    with https_server(chain, lambda tls: tls.sendall(reply)) as (address, requests):
        arms = (f"{CLASSICAL},connect-to={address}", f"P-256,connect-to={address},sni=localhost.")
        records = build.probe("localhost.", chain, "--requests=1", arms=arms)
    assert values(records, "outcome", "target") == {("ok", "localhost.")}
    assert all(b"\r\nHost: localhost\r\n" in request for request in requests)


def test_a_link_local_address_is_reached_through_its_zone(tmp_path):
    chain, place = NEW.chain(tmp_path, "--san=fe80::1"), "[fe80::1%lo]:443"
    server = [NEW.program("server"), f"--listen={place}", "--quic", *chain.flags]
    script = (
        "ip link set lo up && ip address add fe80::1/64 dev lo nodad || exit\n"
        f"{shlex.join(map(str, server))} & trap 'kill $!' EXIT\n"
        "for _ in $(seq 600); do ss -Hlun | grep -q . && break; sleep 0.1; done\n"
    )
    probe = NEW.probe_command(place, chain, arms=(HYBRID, f"{HYBRID},transport=quic"))
    private = ("unshare", "--map-root-user", "--net", "sh", "-c")
    records = parse_records(output_of(*private, script + shlex.join(map(str, probe))))
    assert values(records, "outcome", "target", "target_address") == {("ok", place, "fe80::1")}


@pytest.mark.parametrize(("scheme", "server"), [("smtp", smtp_server), ("postgres", postgres)])
def test_starttls_reaches_a_real_server(scheme, server, chain):
    with server(chain) as address:
        target = f"{scheme}://{address}"
        records = NEW.probe(target, chain, "--resume=1", arms=["P-256"], count=2)
        records += NEW.probe(target, chain, arms=["P-256"])
    assert values(records, "outcome", "target", "negotiated_group", "tls_version") == {
        ("ok", target, "P-256", "TLSv1.3")
    }


def test_the_handshake_s_time_begins_after_starttls(target, chain):
    def slow_mail_server(client):
        time.sleep(2)
        for reply in (b"220-one\r\n220 two\r\n", b"250-hi\r\n250-starttls\r\n250 HELP\r\n"):
            client.sendall(reply)
            client.recv(100)
        client.sendall(b"220 go\r\n")
        with connect(target) as server:
            server.sendall(client.recv(9999))
            client.sendall(server.recv(9999))
            stall(client)

    with serving(slow_mail_server) as address:
        [record] = NEW.probe(f"smtp://{address}", chain, arms=[HYBRID])
    assert (record["outcome"], record["negotiated_group"]) == ("ok", HYBRID)
    assert record["connect_us"] + record["handshake_us"] < 2e6


@pytest.mark.parametrize(
    ("scheme", "said", "outcome", "error"),
    [
        ("smtp", b"421 busy\r\n", "closed", "status 421"),
        ("smtp", b"220 hi\r\n250 HELP\r\n", "protocol", "does not offer STARTTLS"),
        ("smtp", b"220 hi\r\n250 STARTTLS\r\n554 no\r\n", "protocol", "STARTTLS with status 554"),
        ("smtp", b"220 hi\r\n250 STARTTLS\r\n220 go\r\n250 smuggled\r\n", "protocol", "while"),
        ("smtp", b"SSH-2.0\r\n", "protocol", "does not speak SMTP"),
        ("smtp", b"220-more\r\n" * 10_000, "protocol", "does not speak SMTP"),
        ("postgres", b"N", "protocol", "set ssl = on"),
        ("postgres", b"HTTP/1.1 400", "protocol", "does not speak PostgreSQL"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_a_server_that_will_not_start_tls_is_explained(scheme, said, outcome, error, chain):
    with serving(lambda client: client.sendall(said) or stall(client)) as address:
        [record] = NEW.probe(f"{scheme}://{address}", chain, arms=[HYBRID])
    assert (record["outcome"], record["handshake_us"]) == (outcome, None)
    assert error in record["error"]
