"""Reads and writes pcap files, so that a test can change a real capture in one way."""

import struct
from dataclasses import dataclass, replace
from pathlib import Path

from tests.probes.programs import ROOT

SAMPLES = ROOT / "probes/tap/samples"
ETHERNET, RAW, COOKED, COOKED_2 = 1, 101, 113, 276


@dataclass(frozen=True)
class Frame:
    microseconds: int
    data: bytes
    cut: int = 0

    def changed(self, **changes):
        return replace(self, **changes)


def sample(name):
    """The frames of one connection, on Ethernet and IPv4."""
    content, at, frames = (SAMPLES / f"{name}.pcap").read_bytes(), 24, []
    while at < len(content):
        seconds, fraction, length, _ = struct.unpack_from("<4I", content, at)
        frames.append(Frame(seconds * 10**6 + fraction, content[at + 16 : at + 16 + length]))
        at += 16 + length
    return frames


def write(path: Path, frames, link=ETHERNET) -> Path:
    with path.open("wb") as file:
        file.write(struct.pack("<IHH4I", 0xA1B2C3D4, 2, 4, 0, 0, 262144, link))
        for frame in frames:
            sizes = len(frame.data), len(frame.data) + frame.cut
            file.write(struct.pack("<4I", *divmod(frame.microseconds, 10**6), *sizes) + frame.data)
    return path


def from_client(frames, number, *, later_us=0):
    """The same connection from another address, and later."""
    port, address = frames[0].data[34:36], (10 << 24 | number).to_bytes(4)
    for frame in frames:
        at = 26 if frame.data[34:36] == port else 30
        data = frame.data[:at] + address + frame.data[at + 4 :]
        yield Frame(frame.microseconds + later_us, data)


def payload_of(frame):
    return frame.data[34 + (frame.data[46] >> 4) * 4 :]


def in_segments(frame, size):
    """A TCP segment as smaller ones."""
    payload = payload_of(frame)
    head, sequence = frame.data[: len(frame.data) - len(payload)], frame.data[38:42]
    for at in range(0, max(len(payload), 1), size):
        part = payload[at : at + size]
        length = (len(head) - 14 + len(part)).to_bytes(2)
        number = ((int.from_bytes(sequence) + at) % 2**32).to_bytes(4)
        yield frame.changed(data=head[:16] + length + head[18:38] + number + head[42:] + part)
