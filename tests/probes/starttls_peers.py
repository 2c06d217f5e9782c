"""A real PostgreSQL, and real SMTP servers."""

import os
import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.probes.peers import listening, peer, unused_address
from tests.probes.programs import output_of

_SMTP_WITH_CHAINS = """
import ssl, sys, threading
from aiosmtpd.controller import Controller
from aiosmtpd.handlers import Sink

context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
for cert, key in zip(sys.argv[2::2], sys.argv[3::2]):
    context.load_cert_chain(cert, key)
Controller(Sink(), "127.0.0.1", int(sys.argv[1]), tls_context=context).start()
threading.Event().wait()
"""


def smtp_server(chain=None):
    """aiosmtpd, from Debian's python3-aiosmtpd. Without a chain, it offers no STARTTLS."""
    address = unused_address()
    identity = ("--tlscert", chain.cert, "--tlskey", chain.key) if chain else ()
    command = ("/usr/bin/python3", "-m", "aiosmtpd", "--nosetuid", "--listen", address)
    return listening(address, *command, *identity)


def post_quantum_smtp_server(*chains):
    """The same on the peers' OpenSSL, which chooses among the chains by the client's offer."""
    address, libraries = unused_address(), peer("openssl").parents[1] / "lib"
    files = [path for each in chains for path in (each.cert, each.key)]
    command = ("/usr/bin/python3", "-c", _SMTP_WITH_CHAINS, address.split(":")[1], *files)
    return listening(address, *command, env={"LD_LIBRARY_PATH": str(libraries)})


@contextmanager
def postgres(chain=None):
    """Without a chain, it has ssl = off."""
    programs = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    assert programs, "install it: sudo apt-get install postgresql"
    as_root = os.geteuid() == 0  # PostgreSQL refuses to run as root.
    user = ("setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups") * as_root
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        data, address = Path(folder, "data"), unused_address()
        settings = ["-h", "127.0.0.1", "-p", address.split(":")[1], "-k", folder, "-F"]
        for name, source in (("cert", chain.cert), ("key", chain.key)) if chain else ():
            Path(shutil.copy(source, Path(folder, name))).chmod(0o600)
            settings += ["-c", f"ssl_{name}_file={folder}/{name}", "-c", "ssl=on"]
        for path in (folder, *Path(folder).iterdir()) if as_root else ():
            shutil.chown(path, "nobody")
        output_of(*user, programs[-1], "--no-sync", "--auth=reject", "-D", data, cwd=folder)
        server = programs[-1].with_name("postgres")
        with listening(address, *user, server, "-D", data, *settings, cwd=folder):
            yield address
