"""pqmeter-link on its own, with plain sockets at its ends."""

import math
import os
import socket
import statistics
import struct
import subprocess
from pathlib import Path

import pytest

from bench.link_accuracy import lost_numbers, round_trips, stream_pair, throughput
from pqmeter_lab.link import Link, open_link
from pqmeter_probes.programs import ProgramUsageError, find_program, run_program

_SND_MSS, _SND_CWND = 16, 80  # Offsets in struct tcp_info.


def test_the_round_trip_is_within_two_percent_and_never_short():
    trips = round_trips(Link(rtt=0.2), count=100)
    assert min(trips) > 0.1999
    assert statistics.median(trips) == pytest.approx(0.2, rel=0.02)


def test_throughput_is_within_two_percent():
    link = Link(rtt=0.02, rate=4e6)
    assert throughput(link, warm_up_s=0.5, length_s=2) == pytest.approx(4e6, rel=0.02)


def test_loss_is_within_sampling_error_and_a_seed_repeats_it():
    # Few enough that no buffer could overflow, however late the receiver is scheduled.
    count, link = 200, Link(loss=0.3)
    first, again, other = (lost_numbers(link, count=count, seed=seed) for seed in (1, 1, 2))
    assert first == again != other
    assert abs(len(first) - 0.3 * count) < 3 * math.sqrt(count * 0.3 * 0.7)


@pytest.mark.parametrize(
    ("link", "mss"),
    [
        (Link(), 1448),
        (Link(mtu=1400, initcwnd=35, congestion="reno"), 1348),
        (Link(mtu=1280, initcwnd=4, ipv6=True), 1208),
    ],
)
def test_tcp_at_both_ends_has_the_mtu_window_and_congestion_control(link, mss):
    with open_link(link) as running, stream_pair(running) as ends:
        for end in ends:
            info = end.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 104)
            name = end.getsockopt(socket.IPPROTO_TCP, socket.TCP_CONGESTION, 16)
            assert struct.unpack_from("I", info, _SND_MSS) == (mss,)
            assert struct.unpack_from("I", info, _SND_CWND) == (link.initcwnd,)
            assert name.rstrip(b"\0").decode() == link.congestion


def test_the_host_gains_no_device_route_or_setting():
    def host():
        files = ["net/route", "sys/net/ipv4/tcp_no_metrics_save"]
        return socket.if_nameindex(), [Path("/proc", file).read_text() for file in files]

    before = host()
    with open_link(Link()) as running:
        assert host() == before
        ours = Path("/proc/self/ns/net").readlink()
        assert len({ours, Path(running.client).readlink(), Path(running.server).readlink()}) == 3


def test_a_user_with_no_rights_at_all_gets_a_link():
    nobody = {"user": 65534, "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}
    # By its descriptor, since that user may be unable to enter the folders above the program.
    with Path(find_program("pqmeter-link")).open("rb") as program:
        command = [f"/proc/self/fd/{program.fileno()}"]
        with subprocess.Popen(
            command, stdout=subprocess.PIPE, pass_fds=[program.fileno()], cwd="/", **nobody
        ) as link:
            announcement = link.stdout.readline()
            link.terminate()
    assert b'"kind":"user_namespace"' in announcement


@pytest.mark.parametrize(
    ("flags", "advice"),
    [
        (["--loss=3"], "with the sign"),
        (["--rate=1mb"], "such as 500kbit or 1mbit"),
        (["--rtt=10ms", "--jitter=6ms"], "at most half of --rtt"),
        (["--congestion=cubik"], 'no congestion control "cubik"'),
        (["--ipv6", "--mtu=1000"], "at least 1280"),
        (["--relay=127.0.0.1:1", "--loss=1%"], "cannot lose"),
        (["--enter=/proc/self/ns/net"], "needs a command"),
    ],
)
def test_a_wrong_call_names_its_fix(flags, advice):
    with pytest.raises(ProgramUsageError, match=advice):
        run_program("pqmeter-link", flags)
