"""Runs the tap, and the programs whose traffic it watches."""

import json
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from pqmeter_probes.programs import find_program
from tests.probes.peers import peer, unused_address
from tests.probes.programs import built, parse_records, run, running, wait_for


def read(capture, *flags, status=0):
    """The records and the messages of the sanitized tap, for a capture file."""
    done = run(built("checks/bin/pqmeter-tap"), "--read", capture, *flags)
    assert done.returncode == status, done.stderr
    assert "Sanitizer" not in done.stderr
    return sorted(parse_records(done.stdout), key=lambda record: record["ts"]), done.stderr


@dataclass
class Tap:
    """A running tap. Its records and messages are complete once it has stopped."""

    process: subprocess.Popen
    records: list = field(default_factory=list)
    messages: str = ""


@contextmanager
def announcing(command, words, **options):
    """A process, once its standard error has these words. Gives that file too."""
    with (
        tempfile.NamedTemporaryFile("w") as log,
        running(*command, stderr=log, **options) as process,
    ):
        messages = Path(log.name)

        def is_ready():
            assert process.poll() is None, messages.read_text()
            return words in messages.read_text()

        wait_for(is_ready)
        yield process, messages


@contextmanager
def watching(ports, *flags, interface="lo", wrap=list):
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "records")
        command = [find_program("pqmeter-tap"), f"--interface={interface}", f"--output={output}"]
        command += [*(f"--port={port}" for port in ports), *flags]
        with announcing(wrap(command), "listening on") as (process, log):
            tap = Tap(process)
            yield tap
            process.terminate()
            assert process.wait(60) == 0, log.read_text()
            tap.messages = log.read_text()
        tap.records = parse_records(output.read_text()) if output.exists() else []


@contextmanager
def capturing(ports, path):
    """Saves the loopback traffic of these ports, with Wireshark's dumpcap."""
    mark = b"the end of the capture"
    with socket.socket(type=socket.SOCK_DGRAM) as marker, path.open("wb") as file:
        marker.bind(("127.0.0.1", 0))
        wanted = " or ".join(f"port {port}" for port in (*ports, marker.getsockname()[1]))
        command = ["dumpcap", "-q", "-i", "lo", "-B", "32", "-f", wanted, "-w", "-"]
        with running(*command, stdout=file, stderr=subprocess.DEVNULL) as process:

            def has_passed(text):
                assert process.poll() is None, "dumpcap has ended; capturing needs CAP_NET_RAW"
                marker.sendto(text, marker.getsockname())
                return text in path.read_bytes()

            wait_for(lambda: has_passed(b"the start of the capture"))
            yield
            wait_for(lambda: has_passed(mark))


def port_of(address):
    return int(address.rpartition(":")[2])


@contextmanager
def serving(address, *command, **options):
    """A server, once it listens. No connection is made to find that out."""

    def listens():
        assert process.poll() is None, f"{command[0]} has ended"
        table = Path(f"/proc/{process.pid}/net/tcp").read_text()
        return f":{port_of(address):04X} 00000000:0000 0A" in table

    with running(*command, **options) as process:
        wait_for(listens)
        yield address


def nginx(chain, folder, *, address=None, settings="access_log off;", wrap=list):
    address = address or unused_address()
    folder.mkdir(exist_ok=True)
    (folder / "nginx.conf").write_text(f"""
        daemon off; user root; master_process off; pid nginx.pid; events {{}}
        http {{
            client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .;
            uwsgi_temp_path .; scgi_temp_path .;
            {settings}
            server {{
                listen {address} ssl; http2 on;
                ssl_certificate {chain.cert}; ssl_certificate_key {chain.key};
                location / {{ return 200 "nginx"; }}
            }}
        }}""")
    command = [peer("nginx"), "-p", folder, "-c", folder / "nginx.conf", "-e", "stderr"]
    return serving(address, *wrap(list(map(str, command))))


def caddy(chain, folder):
    """Caddy, on one port over both TCP and QUIC."""
    address = unused_address()
    server = {
        "listen": [address],
        "automatic_https": {"disable": True},
        "tls_connection_policies": [{"default_sni": "localhost"}],
        "routes": [{"handle": [{"handler": "static_response", "body": "caddy"}]}],
    }
    files = [{"certificate": str(chain.cert), "key": str(chain.key)}]
    settings = {
        "admin": {"disabled": True, "config": {"persist": False}},
        "storage": {"module": "file_system", "root": str(folder)},
        "apps": {
            "http": {"grace_period": "1s", "servers": {"test": server}},
            "tls": {"certificates": {"load_files": files}, "disable_ocsp_stapling": True},
        },
    }
    (folder / "caddy.json").write_text(json.dumps(settings))
    command = (peer("caddy"), "run", "--config", folder / "caddy.json")
    return serving(address, *command, stderr=subprocess.DEVNULL, env={"HOME": str(folder)})
