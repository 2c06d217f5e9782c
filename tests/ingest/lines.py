"""Record lines for the tests."""

import json
import uuid
from pathlib import Path


def case(name: str) -> str:
    """A made-up file in the shape of a real tool's output."""
    return (Path(__file__).parent / "cases" / name).read_text()


def record(number: int, **fields) -> dict:
    """A valid record whose id and timing follow from `number`."""
    return {
        "v": 1,
        "id": str(uuid.UUID(int=number)),
        "ts": f"2030-01-01T00:{number // 60 % 60:02}:{number % 60:02}.000001Z",
        "experiment": "test",
        "arm": ("X25519", "X25519MLKEM768")[number % 2],
        "outcome": "ok",
        "handshake_us": 1000.125 + number * 37 % 500 + 200 * (number % 2),
    } | fields


def line(number: int, **fields) -> bytes:
    return json.dumps(record(number, **fields), separators=(",", ":")).encode()


def lines(numbers, **fields) -> bytes:
    return b"".join(line(number, **fields) + b"\n" for number in numbers)


def stored(store, columns: str = "toString(id) AS uuid"):
    """The stored records' columns, in the order of their ids."""
    return store.engine.query(f"SELECT {columns} FROM records FINAL ORDER BY toUInt128(id)")
