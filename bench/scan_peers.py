"""What `pqmeter scan` finds on four real servers, beside sslscan and testssl.sh.

It takes about a minute, after: sudo apt-get install sslscan testssl.sh
    python -m bench.scan_peers
"""

import json
import re
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from tests.probes.peers import caddy, nginx, s_server
from tests.probes.programs import NEW, run

TOOLS = {
    "pqmeter scan": (sys.executable, "-m", "pqmeter", "scan", "--format=json"),
    "sslscan": ("sslscan", "--no-colour", "--no-heartbleed"),
    "testssl.sh": ("testssl", "--color", "0", "--warnings", "off", "--nodns", "none", "-f", "-S"),
}
SIGNS = {
    "hybrid": "(?i)mlkem|ml-kem",
    "ML-DSA": r"(?i)mldsa\d|ml-dsa-\d",
    "ECDSA": "(?i)ecdsa.with",
}


def found_in(tool: str, printed: str) -> str:
    if tool == "pqmeter scan":
        [endpoint] = json.loads(printed)["endpoints"]
        printed = json.dumps([endpoint["groups"], endpoint["chains"]])
    return ", ".join(name for name, sign in SIGNS.items() if re.search(sign, printed)) or "nothing"


def main(folder: Path, stack: ExitStack) -> None:
    old, new = NEW.chain(folder / "old"), NEW.chain(folder / "new", "--leaf=ML-DSA-65")
    second = f"ssl_certificate {new.cert}; ssl_certificate_key {new.key};"
    servers = {
        "Caddy, ECDSA": caddy(old, folder),
        "OpenSSL, ECDSA": s_server(old, "-quiet"),
        "nginx, both chains": nginx(old, old.folder, more=second),
        "nginx, ML-DSA only": nginx(new, new.folder),
    }
    print(f"| Server | {' | '.join(TOOLS)} |\n{'| --- ' * (1 + len(TOOLS))}|")
    for name, server in servers.items():
        address, cells = stack.enter_context(server), []
        for tool, command in TOOLS.items():
            start = time.monotonic()
            printed = run(*command, address).stdout
            cells.append(f"{found_in(tool, printed)}; {time.monotonic() - start:.1f} s")
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as running:
        main(Path(scratch), running)
