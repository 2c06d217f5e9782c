"""Mirrored traffic, which comes inside tunnels, and links other than Ethernet."""

import socket

import pytest

from tests.tap.captures import SAMPLES, sample, write
from tests.tap.watching import read, watching

TCP = sample("hybrid")


def in_ip(protocol, payload):
    header = b"\x45\0" + (20 + len(payload)).to_bytes(2) + bytes(5) + bytes([protocol]) + bytes(10)
    return bytes(12) + b"\x08\0" + header + payload


def in_udp(port, payload):
    return in_ip(
        17, b"\xc0\0" + port.to_bytes(2) + (8 + len(payload)).to_bytes(2) + b"\0\0" + payload
    )


def vxlan(frame):
    return in_udp(4789, b"\x08" + bytes(7) + frame)


WRAPPINGS = {
    "ERSPAN I": lambda frame: in_ip(47, b"\0\0\x88\xbe" + frame),
    "ERSPAN III": lambda frame: in_ip(47, b"\x10\0\x22\xeb" + bytes(15) + b"\1" + bytes(8) + frame),
    "GRE with a key": lambda frame: in_ip(47, b"\x20\0\x08\0" + bytes(4) + frame[14:]),
    "IP in IP": lambda frame: in_ip(4, frame[14:]),
    "Geneve without Ethernet": lambda frame: in_udp(6081, b"\0\0\x08\0" + bytes(4) + frame[14:]),
    "VXLAN twice": lambda frame: vxlan(vxlan(frame)),
    "PPPoE": lambda frame: bytes(12) + b"\x88\x64" + bytes(6) + b"\0\x21" + frame[14:],
    "MPLS": lambda frame: bytes(12) + b"\x88\x47" + bytes(6) + b"\1\0" + frame[14:],
}


@pytest.mark.parametrize("name", ["vxlan", "geneve", "erspan", "ppp"])
def test_a_mirrored_handshake_is_read(name):
    [record], _ = read(SAMPLES / f"{name}.pcap")
    assert (record["outcome"], record["group_id"]) == ("ok", 4588)
    assert record["handshake_us"] == pytest.approx(21_520, abs=5)


@pytest.mark.parametrize("name", ["hybrid", "quic"])
@pytest.mark.parametrize("wrapping", WRAPPINGS)
def test_a_tunnel_changes_nothing_in_the_record(name, wrapping, tmp_path):
    frames = [frame.changed(data=WRAPPINGS[wrapping](frame.data)) for frame in sample(name)]
    [plain], _ = read(SAMPLES / f"{name}.pcap", "--run=1")
    assert read(write(tmp_path / "pcap", frames), "--run=1")[0] == [plain]


def test_a_live_interface_lets_tunnels_through_its_filter():
    with (
        watching([int.from_bytes(TCP[0].data[36:38])]) as tap,
        socket.socket(type=socket.SOCK_DGRAM) as mirror,
    ):
        mirror.bind(("127.0.0.1", 4789))
        for frame in TCP:
            mirror.sendto(b"\x08" + bytes(7) + frame.data, mirror.getsockname())
    assert [record["outcome"] for record in tap.records] == ["ok"]
