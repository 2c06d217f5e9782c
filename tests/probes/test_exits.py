"""A failure after the start reaches main, which finishes what is under way and then exits."""

import json
import subprocess

import pytest

from tests.probes.peers import connect
from tests.probes.programs import CLASSICAL, NEW, PATIENCE_S, parse_records, run, running

PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}


def demand(number, address, arm=CLASSICAL, target="localhost"):
    return f"{number}\t{target}\t{address}\t60s\t{arm}\n"


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"number": "x"}, "a line must be NUMBER"),
        ({"arm": "X1"}, "the arm X1"),
        ({"arm": f"{CLASSICAL},sigalgs=none"}, "does not know sigalgs=none"),
        ({"arm": f"{CLASSICAL},ca=/dev/null"}, "must hold PEM certificates"),
        ({"arm": f"{CLASSICAL},transport=quic", "target": "smtp://localhost"}, "with STARTTLS"),
    ],
)
def test_the_demands_before_a_wrong_one_are_answered(target, wrong, message):
    lines = [demand(number, target) for number in range(4)]
    lines += [demand(**{"number": 4, "address": target} | wrong), demand(5, target)]
    command = (NEW.program("probe"), "--on-demand", "--insecure", "--concurrency=8")
    with running(*command, stdin=subprocess.PIPE, **PIPES) as probe:
        probe.stdin.write("".join(lines))
        probe.stdin.flush()  # and left open, as a scan leaves it
        assert probe.wait(PATIENCE_S) == 2
        assert sorted(each["number"] for each in parse_records(probe.stdout.read())) == [0, 1, 2, 3]
        [said] = probe.stderr.readlines()
    assert message in said


def test_answers_that_cannot_be_written_are_told_once(target):
    command = f"exec {NEW.program('probe')} --on-demand --insecure --concurrency=3 >/dev/full"
    done = run("sh", "-c", command, input="".join(demand(n, target) for n in range(6)))
    assert (done.returncode, done.stderr.count("cannot write to standard output")) == (1, 1)


def test_a_thread_that_cannot_serve_stops_the_server(chain):
    server = (NEW.program("server"), "--listen=127.0.0.1:0", "--threads=16", *chain.flags)
    done = run("prlimit", "--nofile=12", *server)
    assert done.returncode == 1
    assert "cannot make an epoll instance" in done.stderr


def test_a_relay_without_descriptors_ends_with_the_cause(target):
    # One for each standard stream, the stop, the listener and the client; none for the server.
    with running(
        "prlimit", "--nofile=6", NEW.program("link"), f"--relay={target}", **PIPES
    ) as link:
        with connect(json.loads(link.stdout.readline())["address"]):
            assert link.wait(PATIENCE_S) == 1
        assert "too many connections at once" in link.stderr.read()
