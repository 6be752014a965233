"""The services of docker-compose.yml as plain processes, with loopback addresses and temporary folders."""

import os
import re
import signal
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx
import yaml

from streams.broker import LocalBroker, free_port
from tests.tools import require
from tests.workers import START_SECONDS, eventually, without_settings

ROOT = Path(__file__).parents[2]
SERVICES = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
IMAGE_ENVIRONMENT = dict(re.findall(r"(DIVREC_\w+)=(\S+)", (ROOT / "Dockerfile").read_text()))


class Stack(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder = folder
        self.kafka_ports = {port: str(free_port()) for port in ("19092", "9092", "9093")}
        self.broker = f"127.0.0.1:{self.kafka_ports['9092']}"
        self.containers = []

    def _localised(self, text, container):
        ports = self.kafka_ports | container.ports
        text = re.sub(r"\$\{\w+:-\}", "", text)
        text = re.sub(r"\b\d{4,5}\b", lambda number: ports.get(number[0], number[0]), text)
        text = re.sub(r"0\.0\.0\.0|\bkafka(?=:)|(?<=//)(?=:)", "127.0.0.1", text)
        return re.sub(r"^(/var/lib/kafka)?/data", lambda _: str(container.volume), text)

    def start_kafka(self):
        """The image turns each KAFKA_SOME_NAME into the setting some.name."""
        container = Container(self.folder, "kafka")
        container.volume = self.folder / "kafka" / "data"
        settings = {
            name.removeprefix("KAFKA_").lower().replace("_", "."): self._localised(value, container)
            for name, value in SERVICES["kafka"]["environment"].items()
        }
        self.enter_context(LocalBroker(self.folder / "kafka", int(self.kafka_ports["9092"]), settings))

    def start(self, name, *more):
        """Runs one of divrec's services. `more` overrides options of its command."""
        service, container = SERVICES[name], Container(self.folder, name)
        variables = IMAGE_ENVIRONMENT | service["environment"]
        environment = without_settings()
        environment |= {key: self._localised(value, container) for key, value in variables.items()}
        command = [self._localised(word, container) for word in service["command"]]
        self._run(container, [sys.executable, "-m", "divrec", *command, *more], environment)
        return container

    def wait_healthy(self, container):
        form, program, *arguments = SERVICES[container.service]["healthcheck"]["test"]
        assert (form, program) == ("CMD", "python")
        check = [sys.executable, *(self._localised(word, container) for word in arguments)]

        def healthy():
            assert container.process.poll() is None, container.log.read_text()
            return subprocess.run(check, capture_output=True).returncode == 0

        eventually(healthy, START_SECONDS, container.log.read_text)

    def start_prometheus(self):
        """With the shipped configuration, but quicker, and with a list in place of Compose's DNS."""
        shipped = ROOT / "monitoring" / "prometheus"
        config = yaml.safe_load((shipped / "prometheus.yml").read_text())
        config["global"] = dict.fromkeys(config["global"], "1s")
        config["rule_files"] = [str(shipped / name) for name in config["rule_files"]]
        (job,) = config["scrape_configs"]
        (discovery,) = job.pop("dns_sd_configs")
        job["static_configs"] = [
            {"targets": [f"127.0.0.1:{container.ports[str(discovery['port'])]}"]}
            for container in self.containers
            if container.service in discovery["names"]
        ]
        (file := self.folder / "prometheus.yml").write_text(yaml.safe_dump(config))
        container, address = Container(self.folder, "prometheus"), f"127.0.0.1:{free_port()}"
        options = {"config.file": file, "storage.tsdb.path": container.volume, "web.listen-address": address}
        self._run(container, [require("prometheus"), *(f"--{key}={value}" for key, value in options.items())])
        self._prometheus = self.enter_context(httpx.Client(base_url=f"http://{address}", timeout=60))

    def query(self, expression):
        """The values of a PromQL expression now. None while Prometheus starts."""
        with suppress(httpx.TransportError):
            response = self._prometheus.get("/api/v1/query", params={"query": expression})
            if response.status_code != 503:
                return [
                    float(row["value"][1]) for row in response.raise_for_status().json()["data"]["result"]
                ]
        return None

    def _run(self, container, command, environment=None):
        with container.log.open("wb") as log:
            container.process = subprocess.Popen(
                command, env=environment, stdout=log, stderr=log, process_group=0
            )
        self.containers.append(container)
        self.callback(container.kill)


class Container:
    def __init__(self, folder, service):
        self.service, self.ports = service, {port: str(free_port()) for port in ("8000", "9108")}
        self.volume = folder / f"{service}-{self.ports['9108']}"
        self.volume.mkdir()
        self.log = self.volume.with_suffix(".log")

    def signal(self, number):
        os.killpg(self.process.pid, number)

    def kill(self):
        if self.process.returncode is None:
            self.signal(signal.SIGKILL)
        self.process.wait()
