"""Write the inputs that the tap's fuzz targets start from: python seeds.py FOLDER SAMPLES."""

import struct
import sys
from pathlib import Path

ETHERNET = b"\0"
HELLO = b"\x01\0\0\x29\x03\x03" + bytes(32) + b"\0\0\x02\x13\x01\x01\0"
ACK, PADDING = b"\x03\x01\0\x01\0\0\0\0\0\0", bytes(3)


def frames_of(capture: bytes) -> bytes:
    """The frames of a little-endian pcap file, as fuzz_frames.c takes them."""
    seed, at = ETHERNET, 24
    while at < len(capture):
        (length,) = struct.unpack_from("<I", capture, at + 8)
        seed += length.to_bytes(2) + b"\x03" + capture[at + 16 : at + 16 + length]
        at += 16 + length
    return seed


def crypto(start: int, end: int) -> bytes:
    return bytes([6, start, end - start]) + HELLO[start:end]


SEEDS = {
    "frames": [frames_of(path.read_bytes()) for path in sorted(Path(sys.argv[2]).glob("*.pcap"))],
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
