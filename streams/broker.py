"""A real single-node Apache Kafka on loopback, run from the jars that Apache publishes for Maven."""

import base64
import contextlib
import ctypes
import json
import logging
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
import uuid
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Self

import platformdirs

from divrec_core.errors import Unavailable

log = logging.getLogger(__name__)

KAFKA_VERSION = "4.4.0"
_HOST = "127.0.0.1"
_START_SECONDS = 120
_PR_SET_PDEATHSIG = 1
_POM = f"""<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>divrec</groupId><artifactId>broker</artifactId><version>1</version>
  <dependencies>
    <dependency>
      <groupId>org.apache.kafka</groupId><artifactId>kafka_2.13</artifactId><version>{KAFKA_VERSION}</version>
    </dependency>
    <dependency>
      <groupId>org.slf4j</groupId><artifactId>slf4j-simple</artifactId><version>1.7.36</version>
    </dependency>
  </dependencies>
</project>
"""
# The broker shares its cores with the workers, and a concurrent collector would take more of them than it
# gives back. Each collection holds every request up, so a large young generation keeps them few.
_JVM = (
    "-Xmx768m",
    "-Xmn512m",
    "-XX:+UseSerialGC",
    "-XX:MaxTenuringThreshold=1",
    "-XX:-UsePerfData",
    # The optimising compiler saves a third of the broker's CPU, but must not hold requests up meanwhile.
    "-XX:ThreadPriorityPolicy=1",
    "-XX:CompilerThreadPriority=10",
)
_SINGLE_NODE = {
    "process.roles": "broker,controller",
    "node.id": 1,
    "controller.listener.names": "CONTROLLER",
    "offsets.topic.replication.factor": 1,
    "offsets.topic.num.partitions": 1,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
    "transaction.state.log.num.partitions": 1,
    "share.coordinator.state.topic.replication.factor": 1,
    "share.coordinator.state.topic.min.isr": 1,
    "group.initial.rebalance.delay.ms": 0,
    # Lingering for a batch of records adds 5 ms to each step of a transaction.
    "group.coordinator.append.linger.ms": 0,
    # More threads than the cores that it shares would only take turns.
    "num.io.threads": 2,
    "num.network.threads": 2,
    # Answered fetches stay in memory until a purge, and lengthen those collections.
    "fetch.purgatory.purge.interval.requests": 50,
    "log.cleaner.dedupe.buffer.size": 32 << 20,
    "log.retention.check.interval.ms": 30_000,
}


def free_port() -> int:
    with socket.create_server((_HOST, 0)) as listener:
        return listener.getsockname()[1]


def ending_with_parent() -> Callable[[], object] | None:
    """A `preexec_fn` by which Linux kills a child when its parent dies, even of `kill -9`."""
    # Linux takes the thread that starts the child for its parent.
    if sys.platform != "linux" or threading.current_thread() is not threading.main_thread():
        return None
    return partial(ctypes.CDLL(None).prctl, _PR_SET_PDEATHSIG, int(signal.SIGKILL))


def _jar_folder() -> Path:
    return platformdirs.user_cache_path("divrec") / f"kafka-{KAFKA_VERSION}"


def missing_tools() -> str | None:
    """Why no broker can run on this machine, or None if one can."""
    if not shutil.which("java"):
        return "a local broker needs Java 17 or later, and `java` is not on the PATH"
    if not _jar_folder().exists() and not shutil.which("mvn"):
        return "a local broker needs Maven to fetch Kafka once, and `mvn` is not on the PATH"
    return None


def _run(command: list[str], failure: str, cwd: str | None = None) -> None:
    result = subprocess.run(command, cwd=cwd, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if result.returncode:
        raise Unavailable(f"{failure}:\n{result.stdout[-1500:]}")


def _class_path() -> str:
    if reason := missing_tools():
        raise Unavailable(reason)
    jars = _jar_folder()
    if not jars.exists():
        log.info("Fetching Apache Kafka %s with Maven into %s (43 MB, once)", KAFKA_VERSION, jars)
        jars.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=jars.parent) as scratch:
            Path(scratch, "pom.xml").write_text(_POM)
            fetch = ["mvn", "-B", "-q", "dependency:copy-dependencies", "-DoutputDirectory=jars"]
            _run(fetch, "Maven could not fetch Kafka", cwd=scratch)
            with contextlib.suppress(OSError):  # Another process got there first.
                Path(scratch, "jars").rename(jars)
    return str(jars / "*")


class LocalBroker:
    """Keeps its data in `folder`. `properties` adds to or overrides Kafka's server settings."""

    def __init__(self, folder: Path | str, port: int = 0, properties: Mapping[str, object] = {}) -> None:
        self.folder = Path(folder).resolve()
        self.port = port or free_port()
        self.address = f"{_HOST}:{self.port}"
        self.log_file = self.folder / "kafka.log"
        self._properties = properties
        self.process: subprocess.Popen[bytes]

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> None:
        """Returns once clients can connect."""
        java = ["java", *_JVM, "-cp", _class_path()]
        try:
            socket.create_server((_HOST, self.port)).close()
        except OSError as error:
            raise Unavailable(f"cannot use port {self.port}: {os.strerror(error.errno or 0)}") from None
        settings = str(self._write_settings())
        if not (self.folder / "data" / "meta.properties").exists():
            cluster = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
            tool = ["kafka.tools.StorageTool", "format", f"--cluster-id={cluster}", "-c", settings]
            _run([*java, *tool], "Kafka could not format its folder (it needs Java 17 or later)")
        quiet = [
            "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
            "-Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info",
        ]
        self.log_file.unlink(missing_ok=True)
        with self.log_file.open("wb") as output:
            self.process = subprocess.Popen(
                [*java, *quiet, "kafka.Kafka", settings],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                preexec_fn=ending_with_parent(),
            )
        try:
            self._await_start()
        except BaseException:
            self.kill()
            raise

    def stop(self) -> None:
        self.process.terminate()
        try:
            self.process.wait(30)
        except subprocess.TimeoutExpired:
            self.kill()

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def _write_settings(self) -> Path:
        controller = f"{_HOST}:{free_port()}"
        settings = {
            **_SINGLE_NODE,
            "controller.quorum.voters": f"1@{controller}",
            "listeners": f"CLIENTS://{self.address},CONTROLLER://{controller}",
            "listener.security.protocol.map": "CLIENTS:PLAINTEXT,CONTROLLER:PLAINTEXT",
            "inter.broker.listener.name": "CLIENTS",
            "log.dirs": self.folder / "data",
            **self._properties,
        }
        self.folder.mkdir(parents=True, exist_ok=True)
        path = self.folder / "server.properties"
        path.write_text("".join(f"{name}={_escaped(value)}\n" for name, value in settings.items()))
        return path

    def _await_start(self) -> None:
        deadline = time.monotonic() + _START_SECONDS
        while "Kafka Server started" not in (output := self.log_file.read_text(errors="replace")):
            if self.process.poll() is not None or time.monotonic() > deadline:
                causes = [line for line in output.splitlines() if "Exception" in line or "Error" in line]
                raise Unavailable(f"Kafka did not start; see {self.log_file}. {' '.join(causes[:1])}")
            time.sleep(0.05)


def _escaped(value: object) -> str:
    """A folder's name can hold anything. Java reads a properties file as Latin-1, with JSON's escapes."""
    return json.dumps(str(value))[1:-1]
