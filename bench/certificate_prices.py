"""Holds the prices of certificates to other accounts of them. It takes about two minutes.

python -m bench.certificate_prices cores      nginx's processor time, against its own accounting
python -m bench.certificate_prices browsers   real browsers against --extra-chain, on a link

The second needs: sudo apt-get install chromium firefox-esr libnss3-tools
"""

import json
import os
import re
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import psutil

from pqmeter_lab.link import Link, open_link, tethered
from tests.probes.peers import nginx, nginx_pid, peer
from tests.probes.programs import HYBRID, NEW, output_of, parse_records, run
from tests.tap.watching import announcing

PQMETER = (sys.executable, "-m", "pqmeter")
SIGNING = {"ECDSA-P256": "ecdsap256", "RSA-2048": "rsa2048", "ML-DSA-65": "ML-DSA-65"}
COUNT, TRIALS = 3000, 14
SIZES = ("0", "4kB", "9kB", "15kB")
VISITS = 60
PAGE = """<body><script>
function next(left) {
  const pixel = document.body.appendChild(new Image());
  pixel.onload = pixel.onerror = () => left > 1 && next(left - 1);
  pixel.src = "https://%s/pixel?" + left;
}
next(%d);
</script>"""


def signing_ms(name: str) -> float:
    printed = output_of(peer("openssl"), "speed", "-seconds", "1", "-mr", name)
    columns = re.search(r"(?m)^\+F(2|4|10):.*", printed)[0].split(":")
    return 1e3 / float(columns[3])


def cores(folder: Path) -> None:
    print("| Chain | pqmeter, ms | nginx's workers, ms | Ratio | `openssl speed`, signing, ms |")
    print("| --- | --- | --- | --- | --- |")
    for signature, name in SIGNING.items():
        chain = NEW.chain(
            own := folder / name, f"--leaf={signature}", f"--intermediate={signature}"
        )
        with nginx(chain, own, processes="worker_processes 1;") as address:
            time.sleep(0.5)
            server = (f"--target={address}", f"--ca={chain.ca}", f"--server-pid={nginx_pid(own)}")
            load = (f"--arm={HYBRID}", f"--count={COUNT}", "--format=json", f"--store={folder}/s")
            [found] = json.loads(output_of(*PQMETER, "lab", *server, *load))["load"]
            ticks = [each.cpu_times() for each in psutil.Process(nginx_pid(own)).children()]
        theirs = 1e3 * sum(each.user + each.system for each in ticks) / (COUNT + TRIALS)
        ours = found["processor_ms"]
        print(
            f"| {signature} | {ours['value']:.3f} ({ours['low']:.3f} to {ours['high']:.3f}) | "
            f"{theirs:.3f} | {ours['value'] / theirs:.2f} | {signing_ms(name):.3f} |"
        )


def visitors(folder: Path, ca: Path, address: str) -> dict[str, list]:
    """Each client trusts the root in its usual way, and so checks the chain with its filler."""
    (page := folder / "page.html").write_text(PAGE % (address, VISITS))
    for database in (folder / ".pki/nssdb", folder / "firefox"):
        database.mkdir(parents=True)
        output_of("certutil", "-N", "--empty-password", "-d", f"sql:{database}")
        output_of("certutil", "-A", "-n", "test", "-t", "C,,", "-i", ca, "-d", f"sql:{database}")
    (folder / "firefox/user.js").write_text('user_pref("network.proxy.type", 0);')
    quiet = ["--no-proxy-server", "--disable-background-networking", "--disable-gpu"]
    quiet += ["--no-sandbox"] * (os.geteuid() == 0)
    firefox = ["--profile", folder / "firefox", "--screenshot", folder / "page.png"]
    pixels = f"https://{address}/pixel?[1-{VISITS}]"
    return {
        "Chromium": ["chromium", "--headless", *quiet, "--dump-dom", page.as_uri()],
        "Firefox": ["firefox-esr", "--headless", *firefox, page.as_uri()],
        "curl": [peer("curl"), "--silent", "--noproxy", "*", "--cacert", ca, pixels],
    }


def browsers(folder: Path) -> None:
    print(f"| Client | Failed | {' | '.join(f'+{size}, ms' for size in SIZES)} |")
    print("| --- " * (2 + len(SIZES)) + "|")
    with open_link(Link(rtt=0.08, rate=20e6)) as link:
        chain = NEW.chain(folder / "chain", f"--san={link.address}", "--intermediate=ECDSA-P256")
        address, store = f"{link.address}:443", f"--store={folder}/store"
        server = [NEW.program("server"), f"--listen={address}", *chain.flags]
        server += [f"--extra-chain={','.join(SIZES)}", f"--hash-key={chain.key}"]
        for name, command in visitors(folder, chain.ca, address).items():
            recording = [f"--output={folder / name}", "--experiment=sizes", "--origin=emulated"]
            with announcing(tethered([*server, *recording], namespace=link.server), "listening"):
                home = os.environ | {"HOME": str(folder)}
                run(*tethered(command, namespace=link.client), env=home)
            records, times = parse_records((folder / name).read_text()), defaultdict(list)
            for record in records:
                times[record["arm"]] += [record["handshake_us"] / 1e3] if record["requests"] else []
            failed = sum(record["outcome"] != "ok" for record in records)
            medians = " | ".join(f"{statistics.median(times[size]):.0f}" for size in SIZES)
            print(f"| {name} | {failed} of {len(records)} | {medians} |")
            output_of(*PQMETER, "import", folder / name, store)
    print(f"\n{output_of(*PQMETER, 'report', 'sizes', store)}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for part in sys.argv[1:] or ("cores", "browsers"):
            {"cores": cores, "browsers": browsers}[part](Path(scratch))
