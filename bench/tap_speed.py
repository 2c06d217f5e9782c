"""pqmeter-tap against tshark, on one capture file and one core.

Run it on an idle machine: python bench/tap_speed.py [HANDSHAKES]
Each capture is one real connection, repeated from many simulated addresses at 20,000 a second.
"""

import heapq
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from pqmeter_probes.programs import find_program

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.tap.captures import from_client, sample, write

HANDSHAKES = 100_000
GAP_US = 50
# tshark keeps every connection in memory, so it is compared on a smaller file.
TSHARK_SHARE = 5
GROUP = "tls.handshake.extensions_key_share_group"


def make_capture(path: Path, name: str, count: int) -> None:
    frames = sample(name)

    def wave(first: int):
        numbers = range(first, min(first + 1000, count))
        connections = (from_client(frames, n, later_us=n * GAP_US) for n in numbers)
        return heapq.merge(*connections, key=lambda frame: frame.microseconds)

    write(path, (frame for first in range(0, count, 1000) for frame in wave(first)))


def measure(command: list[str], expected_lines: int, folder: Path) -> tuple[float, int]:
    """The seconds and the peak bytes of a command that is held to one core."""
    output, peak = folder / "output", 0
    one_core = ["taskset", "--cpu-list", str(min(os.sched_getaffinity(0)))]
    with output.open("wb") as file:
        start = time.perf_counter()
        process = subprocess.Popen([*one_core, *command], stdout=file, stderr=subprocess.DEVNULL)
        while process.poll() is None:
            status = Path(f"/proc/{process.pid}/status").read_text().partition("VmHWM:")[2]
            peak = max(peak, int(status.split()[0]) * 1024 if status else 0)
            time.sleep(0.005)
        seconds = time.perf_counter() - start
    with output.open("rb") as file:
        if process.returncode or sum(1 for _ in file) != expected_lines:
            raise SystemExit(f"{command[0]} failed, or did not find {expected_lines} handshakes")
    return seconds, peak


def row(transport: str, count: int, program: str, result: tuple[float, int], ratio: str) -> str:
    rate, megabytes = count / result[0], result[1] / 1e6
    return f"| {transport} | {count:,} | {program} | {rate:,.0f} | {ratio} | {megabytes:,.0f} |"


def main() -> None:
    count = int(sys.argv[1]) if len(sys.argv) > 1 else HANDSHAKES
    print("| Transport | Handshakes | Program | Handshakes/s | Times tshark's speed | Peak MB |")
    print("| --- | ---: | --- | ---: | ---: | ---: |")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        capture = folder / "capture.pcap"
        tap = [find_program("pqmeter-tap"), "--read", str(capture)]
        tshark = ["tshark", "-n", "-r", str(capture), "-Y", "tls.handshake.type == 2"]
        tshark += ["-T", "fields", "-e", GROUP]
        make_capture(capture, "hybrid", small := count // TSHARK_SHARE)
        theirs, ours = measure(tshark, small, folder), measure(tap, small, folder)
        print(row("TCP", small, "tshark", theirs, "1"))
        print(row("TCP", small, "pqmeter-tap", ours, f"{theirs[0] / ours[0]:.0f}"))
        # The copies of a QUIC connection share its ids, so tshark takes them for one.
        for transport, name in (("TCP", "hybrid"), ("QUIC", "quic")):
            make_capture(capture, name, count)
            print(row(transport, count, "pqmeter-tap", measure(tap, count, folder), ""))


if __name__ == "__main__":
    main()
