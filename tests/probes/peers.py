"""TLS programs that we did not write, on OpenSSL 3.5 or later."""

import base64
import hashlib
import shutil
import socket
import ssl
import subprocess
from contextlib import contextmanager

from tests.probes.programs import built, output_of, run, running, wait_for

_NGINX = """
daemon off;
user root;  # ignored for anyone else
{processes}
pid nginx.pid;
events {{}}
http {{
    access_log off;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .;
    uwsgi_temp_path .; scgi_temp_path .;
    server {{
        listen {address} ssl;
        ssl_certificate {chain.cert};
        ssl_certificate_key {chain.key};
        {groups}
        {more}
        location / {{ return 200 "nginx"; }}
    }}
}}
"""


_CADDY = """
{{
    admin off
    auto_https off
    ocsp_stapling off
    persist_config off
    storage file_system {folder}
    default_sni localhost
    default_bind 127.0.0.1
    grace_period 1ms
}}
https://:{port} {{
    tls {chain.cert} {chain.key} {{
        {more}
    }}
    respond "caddy"
}}
"""


def peer(name):
    return built(f"peers/{'sbin' if name == 'nginx' else 'bin'}/{name}")


def unused_address():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return f"127.0.0.1:{listener.getsockname()[1]}"


def connect(address):
    host, _, port = address.rpartition(":")
    return socket.create_connection((host, int(port)), timeout=60)


@contextmanager
def listening(address, *command, **options):
    with running(*command, stdout=subprocess.DEVNULL, **options) as process:

        def accepts():
            assert process.poll() is None, f"{command[0]} has ended"
            try:
                connect(address).close()
            except ConnectionRefusedError:
                return False
            return True

        wait_for(accepts)
        yield address


def s_server(chain, *flags, mode="-www"):
    address = unused_address()
    identity = ("-cert", chain.cert, "-key", chain.key)
    return listening(
        address, peer("openssl"), "s_server", "-accept", address, mode, *identity, *flags
    )


def nginx_pid(folder):
    return int(wait_for((folder / "nginx.pid").read_text))


def nginx(chain, folder, groups=(), more="", processes="master_process off;"):
    address = unused_address()
    settings = folder / "nginx.conf"
    curves = f"ssl_ecdh_curve {':'.join(groups)};" * bool(groups)
    settings.write_text(
        _NGINX.format(address=address, chain=chain, groups=curves, more=more, processes=processes)
    )
    return listening(address, peer("nginx"), "-p", folder, "-c", settings, "-e", "stderr")


@contextmanager
def caddy(chain, folder, more="protocols tls1.2 tls1.3"):
    """Go's TLS, over TCP and QUIC."""
    address, settings, log = unused_address(), folder / "Caddyfile", folder / "caddy.log"
    settings.write_text(
        _CADDY.format(port=address.split(":")[1], chain=chain, folder=folder, more=more)
    )
    command = (peer("caddy"), "run", "--config", settings)
    with (
        log.open("w") as messages,
        listening(address, *command, stderr=messages, env={"HOME": str(folder)}),
    ):
        wait_for(lambda: "server running" in log.read_text())
        yield address


def chromium(chain, folder, url, *flags):
    """Opens a page on 127.0.0.1, trusting the chain's key. Gives the finished process."""
    assert shutil.which("chromium"), "install it: sudo apt-get install chromium"
    public_key = output_of(peer("openssl"), "pkey", "-in", chain.key, "-pubout")
    der = ssl.PEM_cert_to_DER_cert(public_key.replace("PUBLIC KEY", "CERTIFICATE"))
    pin = base64.b64encode(hashlib.sha256(der).digest()).decode()
    return run(
        *("chromium", "--headless", "--no-sandbox", "--disable-gpu", "--no-proxy-server"),
        "--disable-background-networking",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        f"--user-data-dir={folder}",
        f"--ignore-certificate-errors-spki-list={pin}",
        *(*flags, "--dump-dom", url),
    )


def s_client(address, chain, *flags):
    """What s_client prints while it fetches the server's front page."""
    return output_of(
        *(peer("openssl"), "s_client", "-connect", address, "-CAfile", chain.ca),
        *("-verify_return_error", "-ign_eof", *flags),
        input="GET / HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n",
    )


def curl(address, chain, *flags, path="/"):
    options = ("--silent", "--show-error", "--noproxy", "*", "--cacert", chain.ca)
    return output_of(peer("curl"), *options, *flags, f"https://{address}{path}")
