"""`pqmeter up superset`, as a user runs it."""

import subprocess

import httpx

from pqmeter_deploy.kafka import free_port
from tests.fleet.services import Service, eventually


class LocalSuperset(Service):
    def __init__(self, store):
        port, superset_port = free_port(), free_port()
        self.api, self.url = f"http://127.0.0.1:{port}", f"http://127.0.0.1:{superset_port}"
        self.home = store.with_name(f"{store.name}.stack") / "superset"
        ports = ("--port", port, "--superset-port", superset_port)
        super().__init__("up", "superset", "--store", store, *ports)

    def start(self, *, store=None):
        # Its addresses go to standard error, to stay out of a benchmark's table.
        self.process = subprocess.Popen(
            [*self._command, *([f"--store={store}"] if store else [])], stdout=2
        )

    @property
    def password(self):
        return (self.home / "admin-password").read_text().strip()

    def wait(self, *, refreshes=0, timeout_s=900):
        """Returns once Superset answers, and the API has published that many experiments."""

        def ready():
            assert self.process.poll() is None, "pqmeter up has ended"
            try:
                httpx.get(f"{self.url}/health", timeout=60).raise_for_status()
                metrics = httpx.get(f"{self.api}/metrics", timeout=60).text.splitlines()
            except httpx.HTTPError:
                return False
            done = 'pqmeter_refreshes_total{result="complete"} '
            return refreshes <= sum(float(m.split()[1]) for m in metrics if m.startswith(done))

        eventually(ready, timeout_s=timeout_s)
