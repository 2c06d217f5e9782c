"""Input far past a stated limit is refused before it can take memory."""

import gzip
import re
from pathlib import Path

import httpx

from pqmeter_deploy.kafka import free_port
from tests.fleet.services import Service, eventually, get
from tests.ingest.lines import line, lines

MIB = 2**20
CAP_BYTES = 400 * MIB


def peak_bytes(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", status)[1])


def test_every_kind_of_excess_is_refused_within_a_cap_on_memory(tmp_path):
    url = f"http://127.0.0.1:{(port := free_port())}/v1"
    bomb = gzip.compress(b" " * MIB) * 8192
    table = {"experiment": "e", "unit": "ms"}
    wide = ",".join(f"c{n}" for n in range(20_000)) + "\n" + ",".join(["1"] * 20_000) + "\n"
    excesses = [
        ("records", {}, bomb, "33554432 bytes"),
        ("records", {}, b"x\n" * 10**7, "100000 lines"),
        ("records", {}, line(1, error="x" * 20 * MIB), "65536"),
        ("records", {}, line(1, labels=dict.fromkeys(map(str, range(2000)), "x")), "limit of 64"),
        ("imports", table, wide, "1000"),
    ]
    with Service("serve", "--port", port, "--store", tmp_path, "--refresh=0") as server:
        eventually(lambda: get(f"{url}/experiments") is not None)
        httpx.post(f"{url}/records", content=lines(range(2000)), timeout=60).raise_for_status()
        usual = peak_bytes(server.process)
        for route, options, body, limit in excesses:
            reply = httpx.post(f"{url}/{route}", params=options, content=body, timeout=120)
            assert limit in reply.text.replace(",", ""), reply.text[:300]
        refused = httpx.get(f"{url}/experiments/test/report?by=id", timeout=60)
        assert "more than 1,000 segments" in refused.text
        assert peak_bytes(server.process) - usual < CAP_BYTES
