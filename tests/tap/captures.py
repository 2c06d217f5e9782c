"""Reads and writes pcap files, so that a test can change a real capture in one way."""

import struct
from dataclasses import dataclass, replace
from pathlib import Path

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF, HKDFExpand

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


def from_client(frames, number, *, later_us=0, port=None):
    """The same connection from another address, and later."""
    port, address = port or frames[0].data[34:36], (10 << 24 | number).to_bytes(4)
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


def client_initial(first, number, frames):
    """Another Initial packet after a client's first, with its number cut to one byte (RFC 9001)."""

    def info(label, size):
        return bytes([0, size, 6 + len(label)]) + b"tls13 " + label + b"\0"

    packet = first.data[42:]
    ids = packet[5 : 7 + packet[5] + packet[6 + packet[5]]]
    salt = bytes.fromhex("38762cf7f55934b34d179ae6a4c80cadccbb7f0a")
    secret = HKDF(SHA256(), 32, salt, info(b"client in", 32)).derive(ids[1 : 1 + ids[0]])
    key, iv, header_key = (
        HKDFExpand(SHA256(), size, info(label, size)).derive(secret)
        for label, size in ((b"quic key", 16), (b"quic iv", 12), (b"quic hp", 16))
    )
    header = b"\xc0\0\0\0\1" + ids + b"\0" + bytes([1 + 20 + 16, number % 256])
    nonce = (int.from_bytes(iv) ^ number).to_bytes(12)
    sealed = AESGCM(key).encrypt(nonce, frames.ljust(20, b"\0"), header)
    mask = Cipher(algorithms.AES(header_key), modes.ECB()).encryptor().update(sealed[3:19])
    body = bytes([0xC0 ^ mask[0] & 0x0F, *header[1:-1], header[-1] ^ mask[1]]) + sealed
    sizes = (28 + len(body)).to_bytes(2), (8 + len(body)).to_bytes(2)
    return first.data[:16] + sizes[0] + first.data[18:38] + sizes[1] + b"\0\0" + body
