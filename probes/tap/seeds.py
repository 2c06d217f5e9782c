"""Write the inputs that the tap's fuzz targets start from: python seeds.py FOLDER SAMPLES."""

import struct
import sys
from pathlib import Path

FRAMINGS = {1: b"\0", 9: b"\4"}  # Ethernet and PPP, by their numbers in pcap and in packet.h
HELLO = b"\x01\0\0\x29\x03\x03" + bytes(32) + b"\0\0\x02\x13\x01\x01\0"
ACK, PADDING = b"\x03\x01\0\x01\0\0\0\0\0\0", bytes(3)


def frames_of(capture: bytes) -> list[bytes]:
    """The frames of a little-endian pcap file."""
    frames, at = [], 24
    while at < len(capture):
        (length,) = struct.unpack_from("<I", capture, at + 8)
        frames.append(capture[at + 16 : at + 16 + length])
        at += 16 + length
    return frames


def as_run(frames: list[bytes]) -> bytes:
    return b"".join(len(frame).to_bytes(2) + b"\x03" + frame for frame in frames)


def crypto(start: int, end: int) -> bytes:
    return bytes([6, start, end - start]) + HELLO[start:end]


CAPTURES = [path.read_bytes() for path in sorted(Path(sys.argv[2]).glob("*.pcap"))]
SEEDS = {
    "frames": [FRAMINGS[each[20]] + as_run(frames_of(each)) for each in CAPTURES],
    "tunnels": [FRAMINGS[each[20]] + frames_of(each)[0] for each in CAPTURES],
    "quic": [
        crypto(20, len(HELLO)) + PADDING + ACK + crypto(0, 25) + b"\x1c\x41\x28\0\0",
        b"\xc0\0\0\0\x01\x08" + bytes(8) + b"\0\0\x14" + bytes(20),
    ],
}

for target, inputs in SEEDS.items():
    folder = Path(sys.argv[1], target)
    folder.mkdir(parents=True, exist_ok=True)
    for number, content in enumerate(inputs):
        (folder / f"seed-{number}").write_bytes(content)
