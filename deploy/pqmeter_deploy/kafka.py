"""A one-node Apache Kafka broker on loopback, run from the project's own jars without Docker."""

import contextlib
import fcntl
import logging
import os
import shutil
import socket
import subprocess
import tempfile
import time
import uuid
from pathlib import Path
from typing import Self

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient

from pqmeter_probes.cache import cache_directory
from pqmeter_probes.programs import ProgramError

KAFKA_VERSION = "4.2.0"
START_TIMEOUT_S = 120
STOP_TIMEOUT_S = 30

_POM = f"""\
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>pqmeter</groupId><artifactId>broker</artifactId><version>1</version>
  <dependencies>
    <dependency>
      <groupId>org.apache.kafka</groupId><artifactId>kafka_2.13</artifactId>
      <version>{KAFKA_VERSION}</version>
    </dependency>
    <dependency>
      <groupId>org.slf4j</groupId><artifactId>slf4j-simple</artifactId><version>1.7.36</version>
    </dependency>
  </dependencies>
</project>
"""

_PROPERTIES = """\
process.roles=broker,controller
node.id=1
controller.quorum.voters=1@127.0.0.1:{controller_port}
controller.listener.names=CONTROLLER
listeners=PLAINTEXT://127.0.0.1:{port},CONTROLLER://127.0.0.1:{controller_port}
advertised.listeners=PLAINTEXT://127.0.0.1:{port}
log.dirs=data
num.partitions=4
log.message.timestamp.type=LogAppendTime
offsets.topic.replication.factor=1
offsets.topic.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
share.coordinator.state.topic.replication.factor=1
share.coordinator.state.topic.min.isr=1
log.cleaner.dedupe.buffer.size=8388608
group.initial.rebalance.delay.ms=0
group.min.session.timeout.ms=1000
# A broker that was killed cannot register again until its old session has run out.
broker.session.timeout.ms=3000
broker.heartbeat.interval.ms=500
"""

_JAVA_OPTIONS = (
    "-Xmx512m",
    "-XX:+UseSerialGC",
    "-XX:TieredStopAtLevel=1",
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
    "-Dorg.slf4j.simpleLogger.showDateTime=true",
)

# Refused connections are expected while the broker starts, so the readiness check is silent.
_SILENT = logging.Logger("pqmeter.broker", level=logging.CRITICAL + 1)


class BrokerError(ProgramError):
    """The broker could not be fetched or started. The message says what to do."""


def free_port() -> int:
    """A loopback port that nothing listens on at this moment."""
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return int(listener.getsockname()[1])


def require_free_port(port: int, *, needed_by: str) -> None:
    """Refuse a port that is taken, where a readiness check would reach the wrong program."""
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError as error:
        raise ProgramError(
            f"{needed_by} cannot listen on 127.0.0.1:{port} ({os.strerror(error.errno or 0)}); "
            "stop what uses that port, or choose another"
        ) from error


def _required(program: str, *, package: str) -> str:
    path = shutil.which(program)
    if path is None:
        raise BrokerError(
            f"a local Kafka broker needs {program}, which is not on the PATH; "
            f"install it with: sudo apt-get install {package}"
        )
    return path


def kafka_jars() -> Path:
    """The folder of Kafka's jars. Maven fetches them on first use, about 45 MB."""
    cache = cache_directory()
    jars = cache / f"kafka-{KAFKA_VERSION}"
    with (cache / "kafka.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if jars.is_dir():
            return jars
        maven = _required("mvn", package="maven")
        with tempfile.TemporaryDirectory(dir=cache) as work:
            Path(work, "pom.xml").write_text(_POM)
            command = [maven, "-B", "-q", "dependency:copy-dependencies", "-DoutputDirectory=jars"]
            fetch = subprocess.run(command, cwd=work, capture_output=True, text=True, check=False)
            if fetch.returncode != 0:
                raise BrokerError(
                    f"Maven could not fetch Kafka {KAFKA_VERSION}; check the network and try "
                    f"again:\n{(fetch.stdout + fetch.stderr)[-2000:]}"
                )
            Path(work, "jars").rename(jars)
    return jars


class Broker:
    """A broker whose topics live in `directory`, so they outlast `stop` and `kill`.

    As a context manager it starts on entry and stops on exit. `properties` are lines that add
    to the broker's own, or replace them.
    """

    def __init__(self, directory: Path, *, port: int | None = None, properties: str = "") -> None:
        self.directory = directory.resolve()
        self.port = port or free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.log = self.directory / "kafka.log"
        self._properties = properties
        self._process: subprocess.Popen[bytes] | None = None

    @property
    def running(self) -> bool:
        """Whether the process is alive."""
        return self._process is not None and self._process.poll() is None

    def start(self) -> None:
        """Start the broker unless it is running, and return once clients can use it."""
        if self.running:
            return
        java = _required("java", package="default-jre-headless")
        require_free_port(self.port, needed_by="Kafka")
        command = [java, *_JAVA_OPTIONS, "-cp", f"{kafka_jars()}{os.sep}*"]
        self.directory.mkdir(parents=True, exist_ok=True)
        (self.directory / "server.properties").write_text(
            _PROPERTIES.format(port=self.port, controller_port=free_port()) + self._properties
        )
        if not (self.directory / "data" / "meta.properties").exists():
            arguments = ["format", "-t", uuid.uuid4().hex[:21] + "A", "-c", "server.properties"]
            if self._spawn([*command, "kafka.tools.StorageTool", *arguments]).wait() != 0:
                raise self._failure("could not format its storage")
        self._process = self._spawn([*command, "kafka.Kafka", "server.properties"])
        try:
            self._wait_until_ready()
        except BaseException:
            self.kill()
            raise

    def stop(self) -> None:
        """Shut down cleanly, or by force if that takes too long."""
        if self._process is not None:
            self._process.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(STOP_TIMEOUT_S)
        self.kill()

    def kill(self) -> None:
        """End the process at once, as a crash would. `start` brings it back on the same port."""
        if self._process is not None:
            self._process.kill()
            self._process.wait()
            self._process = None

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def _spawn(self, command: list[str]) -> subprocess.Popen[bytes]:
        # Its own session keeps a Ctrl-C from stopping the broker before its clients.
        with self.log.open("ab") as log:
            return subprocess.Popen(
                command,
                cwd=self.directory,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def _wait_until_ready(self) -> None:
        admin = AdminClient(
            {"bootstrap.servers": self.address, "reconnect.backoff.max.ms": 200}, logger=_SILENT
        )
        deadline = time.monotonic() + START_TIMEOUT_S
        while time.monotonic() < deadline:
            if not self.running:
                raise self._failure("stopped while starting")
            with contextlib.suppress(KafkaException):
                if admin.list_topics(timeout=1).brokers:
                    return
            time.sleep(0.1)
        raise self._failure(f"was not ready after {START_TIMEOUT_S} s")

    def _failure(self, what: str) -> BrokerError:
        ending = self.log.read_text(errors="replace")[-2000:]
        return BrokerError(f"Kafka {what} (it needs Java 17 or later). {self.log} ends:\n{ending}")
