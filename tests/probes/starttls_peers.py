"""A real PostgreSQL, and a real SMTP server, both on the system's OpenSSL."""

import os
import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.probes.peers import listening, unused_address
from tests.probes.programs import output_of


def smtp_server(chain=None):
    """aiosmtpd, from Debian's python3-aiosmtpd. Without a chain, it offers no STARTTLS."""
    address = unused_address()
    identity = ("--tlscert", chain.cert, "--tlskey", chain.key) if chain else ()
    command = ("/usr/bin/python3", "-m", "aiosmtpd", "--nosetuid", "--listen", address)
    return listening(address, *command, *identity)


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
