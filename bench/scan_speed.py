"""How long a scan of a large estate takes, against a loop over `openssl s_client`.

Run it on an idle machine, after `make build test-peers`: python bench/scan_speed.py [ENDPOINTS]
It takes about a minute for the default of 1,000 loopback endpoints. Of them, 5% accept a connection
and stay silent, 20% are classical, and the rest are ready. The scan has its default settings. The
peer makes one handshake with each endpoint, as many at once and with the same timeout, and so
learns much less; the ratio of handshakes a second allows for that.
"""

import json
import resource
import socket
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from pqmeter_scan.handshakes import DEFAULT_CONCURRENCY, DEFAULT_TIMEOUT_S
from tests.probes.peers import peer
from tests.probes.programs import CLASSICAL, HYBRID, NEW, Chain, output_of

GROUPS = {"post_quantum": f"{HYBRID},{CLASSICAL}", "classical": CLASSICAL}
MOST_SECONDS_FOR_1000 = 60


def status_of(number: int) -> str:
    return (
        "unreachable" if number % 20 == 19 else "classical" if number % 5 == 0 else "post_quantum"
    )


def start_estate(stack: ExitStack, chain: Chain, count: int) -> tuple[dict[str, str], list]:
    """Each endpoint has a loopback address of its own. Gives their statuses, and the servers."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    estate = {f"127.1.{n // 250}.{n % 250 + 1}:{port}": status_of(n) for n in range(count)}
    servers = []
    for status, groups in GROUPS.items():
        first, *others = (address for address, own in estate.items() if own == status)
        flags = [f"--groups={groups}", "--record=all", *(f"--listen={each}" for each in others)]
        servers.append(stack.enter_context(NEW.server(chain, *flags, listen=first)))
    for address in (address for address, own in estate.items() if own == "unreachable"):
        stack.enter_context(socket.create_server((address.split(":")[0], port)))
    return estate, servers


def time_scan(estate: dict[str, str], chain: Chain) -> float:
    command = (sys.executable, "-m", "pqmeter", "scan", "--targets=-", "--format=json")
    start = time.monotonic()
    printed = output_of(*command, f"--ca={chain.ca}", input="\n".join(estate))
    seconds = time.monotonic() - start
    found = {each["target"]: each["status"] for each in json.loads(printed)["endpoints"]}
    assert found == estate, Counter((estate[target], found[target]) for target in estate)
    return seconds


def time_s_client(estate: dict[str, str], chain: Chain) -> tuple[float, int]:
    def shakes_hands(address: str) -> bool:
        command = [peer("openssl"), "s_client", "-connect", address, "-CAfile", chain.ca, "-brief"]
        try:
            done = subprocess.run(
                command, input=b"", capture_output=True, timeout=DEFAULT_TIMEOUT_S
            )
        except subprocess.TimeoutExpired:
            return False
        return b"CONNECTION ESTABLISHED" in done.stderr

    start = time.monotonic()
    with ThreadPoolExecutor(DEFAULT_CONCURRENCY) as pool:
        handshakes = sum(pool.map(shakes_hands, estate))
    return time.monotonic() - start, handshakes


def main() -> None:
    count = int(sys.argv[1]) if sys.argv[1:] else 1000
    if not 20 <= count <= 5000:
        sys.exit("ENDPOINTS must be from 20 to 5000")
    resource.setrlimit(resource.RLIMIT_NOFILE, [resource.getrlimit(resource.RLIMIT_NOFILE)[1]] * 2)
    with tempfile.TemporaryDirectory() as folder:
        chain = NEW.chain(Path(folder))
        with ExitStack() as stack:
            estate, servers = start_estate(stack, chain, count)
            scan_s = time_scan(estate, chain)
        ours = sum(len(server.records) for server in servers)
        with ExitStack() as stack:
            peer_s, theirs = time_s_client(start_estate(stack, chain, count)[0], chain)
    silent = sum(status == "unreachable" for status in estate.values())
    print(f"{count:,} endpoints, of which {silent:,} are silent. Every status was right.\n")
    print("| | Seconds | Handshakes | Handshakes a second |\n| --- | --- | --- | --- |")
    print(f"| `pqmeter scan` | {scan_s:.1f} | {ours:,} | {ours / scan_s:,.0f} |")
    print(f"| `openssl s_client`, once each | {peer_s:.1f} | {theirs:,} | {theirs / peer_s:,.0f} |")
    print(f"| Ratio | {scan_s / peer_s:.2f} | | {ours / scan_s / (theirs / peer_s):.2f} |")
    if count == 1000:
        is_met = scan_s < MOST_SECONDS_FOR_1000
        print(f"\nUnder {MOST_SECONDS_FOR_1000} s: {'yes' if is_met else 'no'}")


if __name__ == "__main__":
    main()
