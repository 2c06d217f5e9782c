"""A real nginx that ends TLS, and serves another server below a prefix."""

import subprocess
from contextlib import contextmanager, suppress

import httpx

from pqmeter_deploy.kafka import free_port
from tests.fleet.services import eventually
from tests.probes.programs import NEW, built

_CONFIG = """
user nobody nogroup; daemon off; master_process off; pid nginx.pid; error_log stderr; events {{}}
http {{
    access_log off; {temporary}
    server {{
        listen 127.0.0.1:{port} ssl; ssl_certificate chain.pem; ssl_certificate_key key.pem;
        location /team/pq/ {{ proxy_pass http://{upstream}/; proxy_buffering off; }}
    }}
}}
"""


@contextmanager
def behind_proxy(upstream, folder):
    """Gives the URL of the server's root."""
    NEW.chain(folder, "--san=127.0.0.1")
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    temporary = " ".join(f"{kind}_temp_path {kind};" for kind in kinds)
    url = f"https://127.0.0.1:{(port := free_port())}/team/pq/"
    config = folder / "nginx.conf"
    config.write_text(_CONFIG.format(port=port, upstream=upstream, temporary=temporary))

    def answers():
        with suppress(httpx.HTTPError):
            return httpx.get(f"{url}healthz", verify=False).is_success

    command = [built("peers/bin/nginx"), "-e", "stderr", "-p", folder, "-c", config]
    with subprocess.Popen(command) as nginx:
        try:
            eventually(answers)
            yield url
        finally:
            nginx.terminate()
