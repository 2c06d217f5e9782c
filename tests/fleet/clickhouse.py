"""Real ClickHouse servers on loopback.

chDB holds clickhouse-local, which can open ClickHouse's own HTTP and native listeners. That is for
tests only: on such a server the function file() reads any file, whatever the user's grants.
"""

import os
import shutil
import subprocess
import sys
import uuid
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from urllib.parse import quote

import httpx

from pqmeter_deploy.kafka import free_port
from pqmeter_store.server import ServerEngine
from tests.fleet.services import eventually

PASSWORD = "p@ss/word"
DASHBOARD_PASSWORD = "only-reads"
CLUSTER = "main"

_DASHBOARD_USER = Path(__file__).parents[2] / "deploy" / "clickhouse-dashboards.xml"
# It serves until the query ends. The second argument becomes the server's default format.
_SERVE = """
import os
from chdb import _chdb
_chdb.query("SYSTEM START LISTEN TCP; SYSTEM START LISTEN HTTP; "
    "SELECT sleepEachRow(1) FROM numbers(14400) SETTINGS max_block_size = 1",
    "TabSeparated", path=os.path.abspath("data"))
"""
_CONFIG = """<clickhouse>
    <listen_host>127.0.0.1</listen_host>
    <http_port>{http_port}</http_port>
    <tcp_port>{tcp_port}</tcp_port>
    <users_config>users.xml</users_config>
    <remote_servers><{cluster}>{shards}</{cluster}></remote_servers>
</clickhouse>"""
_SHARD = """<shard><replica>
    <host>127.0.0.1</host><port>{port}</port><user>tester</user><password>{password}</password>
</replica></shard>"""
_USERS = f"""<clickhouse>
    <profiles><default/></profiles>
    <quotas><default/></quotas>
    <users>
        <default><password/><networks><ip>127.0.0.1</ip></networks></default>
        <tester><password>{PASSWORD}</password><networks><ip>127.0.0.1</ip></networks></tester>
    </users>
</clickhouse>"""


class ClickHouse:
    """A server whose data outlasts `kill`. It has the dashboards' user as we ship it."""

    def __init__(self, directory):
        self.directory = directory
        self.http_port, self.tcp_port = free_port(), free_port()
        self.shards = [self]
        self._process = None

    def url(self, database, *, user="tester", password=PASSWORD):
        return f"http://{user}:{quote(password, safe='')}@127.0.0.1:{self.http_port}/{database}"

    def new_database(self, name=None):
        """Starts the server if need be, makes an empty database, and returns its URL."""
        name = name or f"test_{uuid.uuid4().hex}"
        self.start()
        with closing(ServerEngine(self.url("default"))) as engine:
            engine.execute(f"DROP DATABASE IF EXISTS {name} SYNC")
            engine.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def start(self):
        """Starts the server unless it is running, and returns once it answers."""
        if self._process is None:
            self._configure()
            self._process = subprocess.Popen(
                [sys.executable, "-c", _SERVE],
                cwd=self.directory,
                env=os.environ | {"PQMETER_DASHBOARD_PASSWORD": DASHBOARD_PASSWORD},
                stdin=subprocess.DEVNULL,
            )
            eventually(self._answers)

    @property
    def pid(self):
        return self._process.pid

    def kill(self):
        if self._process is not None:
            self._process.kill()
            self._process.wait()
            self._process = None

    def _answers(self):
        assert self._process.poll() is None, "ClickHouse ended while it was starting"
        with suppress(httpx.HTTPError):
            return httpx.get(f"http://127.0.0.1:{self.http_port}/ping", verify=False).is_success

    def _configure(self):
        (self.directory / "users.d").mkdir(parents=True, exist_ok=True)
        shutil.copy(_DASHBOARD_USER, self.directory / "users.d")
        (self.directory / "users.xml").write_text(_USERS)
        shards = "".join(_SHARD.format(port=n.tcp_port, password=PASSWORD) for n in self.shards)
        (self.directory / "config.xml").write_text(
            _CONFIG.format(
                http_port=self.http_port, tcp_port=self.tcp_port, cluster=CLUSTER, shards=shards
            )
        )


@contextmanager
def servers(directory, count):
    """Servers that know each other as the shards of CLUSTER. `new_database` starts them."""
    nodes = [ClickHouse(directory / f"node-{number}") for number in range(count)]
    for node in nodes:
        node.shards = nodes
    try:
        yield nodes
    finally:
        for node in nodes:
            node.kill()
