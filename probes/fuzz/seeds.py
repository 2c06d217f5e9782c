"""Write the inputs that each fuzz target starts from: python seeds.py FOLDER."""

import sys
from pathlib import Path


def vector(length_bytes: int, content: bytes) -> bytes:
    return len(content).to_bytes(length_bytes) + content


def extension(kind: int, content: bytes) -> bytes:
    return kind.to_bytes(2) + vector(2, content)


def message(kind: int, body: bytes) -> bytes:
    return bytes([kind]) + vector(3, body)


HELLO_START = b"\x03\x03" + bytes(32) + vector(1, b"")
MARKER = b"\x01\x01" + b"trial".ljust(64, b"\0") + b"X25519".ljust(62 + 32 + 16, b"\0")
CLIENT_EXTENSIONS = (
    extension(0, vector(2, b"\0" + vector(2, b"localhost")))
    + extension(13, vector(2, b"\x04\x03\x09\x04"))
    + extension(51, vector(2, extension(0x2A2A, b"\0") + extension(0x1D, bytes(32))))
    + extension(0xFF71, MARKER)
)
SERVER_EXTENSIONS = extension(43, b"\x03\x04") + extension(51, extension(0x1D, bytes(32)))

SEEDS = {
    "arm": [
        b"hybrid=X25519MLKEM768,share=X25519,fallback=P-256,kem=portable",
        b"X25519,hello=bare,cert=a,key=b,extra-chain=4kB,ciphers=TLS_AES_256_GCM_SHA384,tls=1.1",
        b"X25519,fallback=classical,tls=any,split=1kB,transport=quic",
        b"secp256r1,pad=1KiB,sigalgs=ML-DSA-44:ed25519,sni=a.test,connect-to=[::1]:443,tls=1.2",
    ],
    "hello": [
        message(1, HELLO_START + b"\0\x02\x13\x01\x01\0" + vector(2, CLIENT_EXTENSIONS)),
        message(2, HELLO_START + b"\x13\x01\0" + vector(2, SERVER_EXTENSIONS)),
        message(11, vector(1, b"") + vector(3, (vector(3, b"der") + vector(2, b"")) * 2)),
        message(12, b"\x03\0\x1d" + vector(1, bytes(32)) + b"\x04\x03"),
    ],
    "http": [
        b"GET /bytes/100?x HTTP/1.1\r\nUser-Agent: curl\r\nConnection: close\r\n\r\n",
        b"HEAD / HTTP/1.0\r\nContent-Length: 2\r\n\r\nab",
        b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.0 200 OK\r\nConnection: keep-alive\r\n\r\nabc",
        b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2;x\r\nab\r\n0\r\nA: b\r\n\r\n",
    ],
    "target": [b"postgresql://me:pw@db.test/a?b", b"https://[fe80::1%25lo]:1/", b"a.test.:443"],
    "starttls": [b"\x01220 a\r\n250-a\r\n250-STARTTLS\r\n250 SIZE\r\n220 go\r\n", b"\0S", b"\0N"],
    "spool": [b'{"v":1}\n{"v"\0\0\0{"v":1}\n\n{"v":'],
}

for target, inputs in SEEDS.items():
    folder = Path(sys.argv[1], target)
    folder.mkdir(parents=True, exist_ok=True)
    for number, content in enumerate(inputs):
        (folder / f"seed-{number}").write_bytes(content)
