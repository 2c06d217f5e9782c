"""Many probes that each post 2 records a second to one `pqmeter serve`, on an embedded store.

Run it on an idle machine: python bench/posts_speed.py [PROBES [SECONDS]]
Each probe is a connection that stays open. A wait counts from when its post was due, so a server
that falls behind cannot hide it. The server publishes results meanwhile, as it does by default.
"""

import asyncio
import json
import random
import subprocess
import sys
import tempfile
import time
import uuid
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np

from pqmeter.backend import SERVER_URL_FILE
from pqmeter_store.store import open_store

PROBES = 500
SECONDS = 60


def request(probe: int) -> bytes:
    records = (
        {
            "v": 1,
            "id": str(uuid.uuid4()),
            "ts": datetime.now(UTC).isoformat(),
            "experiment": "posts",
            "arm": arm,
            "vantage": f"probe-{probe}",
            "client": f"probe-{probe}",
            "outcome": "ok",
            "handshake_us": round(random.lognormvariate(10, 0.3), 3),
        }
        for arm in ("X25519", "X25519MLKEM768")
    )
    body = "".join(json.dumps(each, separators=(",", ":")) + "\n" for each in records)
    head = f"POST /v1/records HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n"
    return (head + body).encode()


async def post_steadily(port: int, probe: int, first_s: float, posts: int) -> list[float]:
    """An HTTP library would take more of the machine than the server does."""
    await asyncio.sleep(first_s - time.monotonic())
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    waits = []
    for due_s in (first_s + number for number in range(posts)):
        await asyncio.sleep(due_s - time.monotonic())
        writer.write(request(probe))
        reply = await asyncio.wait_for(reader.readuntil(b"}"), 120)
        assert b'"accepted":2' in reply, reply
        waits.append(time.monotonic() - due_s)
    writer.close()
    return waits


async def load(port: int, probes: int, seconds: int) -> list[list[float]]:
    began = time.monotonic() + 0.5
    return await asyncio.gather(
        *(post_steadily(port, each, began + each / probes, seconds) for each in range(probes))
    )


def main() -> None:
    probes, seconds = [*map(int, sys.argv[1:]), *(PROBES, SECONDS)[len(sys.argv) - 1 :]]
    with tempfile.TemporaryDirectory(prefix="pqmeter-posts-") as folder:
        command = [sys.executable, "-m", "pqmeter", "serve", "--port=0", f"--store={folder}"]
        with subprocess.Popen(command) as server:
            try:
                note = Path(folder, SERVER_URL_FILE)
                while server.poll() is None and not (note.exists() and note.read_text()):
                    time.sleep(0.1)
                waits = np.ravel(
                    asyncio.run(load(urlsplit(note.read_text()).port, probes, seconds))
                )
            finally:
                server.kill()  # What was acknowledged must be there all the same.
        with open_store(folder) as store:
            active = "SELECT count() FROM system.parts WHERE active AND database = 'default'"
            parts = store.engine.query(active).item()
            records = store.engine.query("SELECT count() FROM records FINAL").item()
    assert records == 2 * len(waits), f"{2 * len(waits)} were acknowledged, and {records} stored"
    median, late = np.percentile(waits, [50, 99])
    print("| Probes | Records | Median wait | 99th percentile | Within 1 s | Active parts |")
    print("| --- " * 6 + "|")
    print(
        f"| {probes} | {records:,} | {median:.2f} s | {late:.2f} s | "
        f"{np.mean(waits <= 1):.2%} | {parts} |"
    )


if __name__ == "__main__":
    main()
