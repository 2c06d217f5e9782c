"""`pqmeter import` on server logs, against ClickHouse's own load of the same lines.

Run it on an idle machine: python bench/import_speed.py [LINES]
The logs are simulated. Every line is a connection of its own, which is the slowest case, and each
client makes five. ClickHouse only splits the lines and stores them: it hashes and checks nothing.
"""

import json
import resource
import sys
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path

from measuring import in_own_process, peak_bytes

from pqmeter_ingest.files.importer import import_file
from pqmeter_ingest.files.options import ImportOptions
from pqmeter_store.store import open_store

LINES = 1_000_000
AGENT = (
    "Mozilla/5.0 (Linux; Android 10; K) AppleWebKit/537.36 Chrome/140.0.0.0 Mobile Safari/537.36"
)
CIPHER = "TLS_AES_128_GCM_SHA256"


def log_line(server: str, number: int) -> str:
    client, port = number // 5 * 2654435761 % 2**24, 1024 + number % 60_000
    address = f"10.{client >> 16}.{client >> 8 & 255}.{client & 255}"
    seconds, group = 1_780_000_000 + number / 1000, ("X25519", "X25519MLKEM768")[number % 2]
    rtt_ms = 5 + client % 200
    if server == "ALB":
        moment = f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%dT%H:%M:%S.%fZ}"
        return (
            f'{moment} {address} {port} 443 TLSv1.3 {CIPHER} {rtt_ms / 1000:.3f} "-" - - Success '
            f"TID_{number:032x} {group} app/demo/0123456789abcdef 198.51.100.1"
        )
    members = {
        "nginx": {
            **{"msec": f"{seconds:.3f}", "remote_addr": address, "remote_port": port},
            **{"connection": number, "connection_requests": 1, "ssl_server_name": "a.example"},
            **{"ssl_protocol": "TLSv1.3", "ssl_cipher": CIPHER, "ssl_curve": group},
            **{"ssl_session_reused": ".", "tcpinfo_rtt": rtt_ms * 1000},
            **{"server_protocol": "HTTP/2.0", "http_user_agent": AGENT},
        },
        "HAProxy": {
            **{"time": f"{seconds:.3f}", "src": address, "src_port": port, "reused": "-"},
            **{"Th": rtt_ms + 2, "fc_rtt_us": rtt_ms * 1000, "ssl_fc_sni": "a.example"},
            **{"ssl_fc_protocol": "TLSv1.3", "ssl_fc_cipher": CIPHER, "ssl_fc_curve": group},
            **{"ssl_fc_is_resumed": 0, "HV": "HTTP/2.0", "user_agent": AGENT},
        },
    }[server]
    texts = {"hostname": "edge"} | {name: str(value) for name, value in members.items()}
    return json.dumps(texts, separators=(",", ":"))


def timed(work) -> tuple[float, float]:
    start, start_cpu = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_SELF)[:2])
    work()
    return time.perf_counter() - start, sum(
        resource.getrusage(resource.RUSAGE_SELF)[:2]
    ) - start_cpu


def by_pqmeter(folder: Path, log: Path, count: int) -> tuple[float, float, int]:
    with open_store(folder) as store:
        times = timed(
            lambda: import_file(store, log, ImportOptions(experiment="speed"), source="log")
        )
        if (stored := store.engine.query("SELECT count() FROM records FINAL").item()) != count:
            raise SystemExit(f"{stored} records are stored, not {count}")
    return *times, peak_bytes()


def by_clickhouse(folder: Path, log: Path, form: str) -> float:
    columns = "splitByChar(' ', line) AS fields" if form == "LineAsString" else "*"
    load = (
        "CREATE TABLE lines ENGINE = MergeTree ORDER BY tuple() AS "
        f"SELECT {columns} FROM file('{log}', {form})"
    )
    with open_store(folder) as store:
        return timed(lambda: store.engine.execute(load))[0]


def main() -> None:
    count = int(sys.argv[1]) if len(sys.argv) > 1 else LINES
    print("| Log | Lines | Lines/s | Ratio to ClickHouse | CPU µs/line | Peak MB |")
    print("| --- | ---: | ---: | ---: | ---: | ---: |")
    for server, form in (
        ("nginx", "JSONEachRow"),
        ("HAProxy", "JSONEachRow"),
        ("ALB", "LineAsString"),
    ):
        with tempfile.TemporaryDirectory() as scratch:
            with (log := Path(scratch, "log")).open("w") as file:
                file.writelines(log_line(server, number) + "\n" for number in range(count))
            seconds, cpu, peak = in_own_process(by_pqmeter, Path(scratch, "ours"), log, count)
            reference = in_own_process(by_clickhouse, Path(scratch, "theirs"), log, form)
        figures = f"{count / seconds:,.0f} | {reference / seconds:.2f} | {cpu / count * 1e6:.1f}"
        print(f"| {server} | {count:,} | {figures} | {peak / 1e6:,.0f} |")


if __name__ == "__main__":
    main()
