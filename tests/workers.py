"""Real `divrec worker` processes in a namespace of their own, for tests and benchmarks."""

import os
import signal
import subprocess
import sys
import time
import urllib.request
import uuid
from contextlib import suppress
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from streams import BlockingClient
from streams.broker import ending_with_parent, free_port
from streams.connection import Connection
from streams.topics import Topics

START_SECONDS = 400
"""A first start compiles, perhaps on a loaded machine."""

DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def without_settings():
    """The environment, less whatever would point a command at the developer's own cluster."""
    return {name: value for name, value in os.environ.items() if not name.startswith("DIVREC_")}


def eventually(check, seconds=90, what=None):
    """The first true result of `check`."""
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, f"still not true after {seconds} s: {what() if what else check}"
        time.sleep(0.05)
    return result


class Worker:
    def __init__(self, arguments, state, environment=None):
        self.arguments, self.state, self.metrics_port = arguments, Path(state), free_port()
        self.log_file = self.state.with_name(f"{self.state.name}-{self.metrics_port}.log")
        self.environment = without_settings() | (environment or {})
        self.start()

    def start(self):
        """Returns at once: see `wait_ready`."""
        own = ["--state", self.state, "--metrics-port", self.metrics_port]
        command = [sys.executable, "-m", "divrec", "worker", *map(str, [*self.arguments, *own])]
        self.state.parent.mkdir(parents=True, exist_ok=True)
        with self.log_file.open("ab") as output:
            self.process = subprocess.Popen(
                command,
                stdout=output,
                stderr=output,
                env=self.environment,
                process_group=0,
                preexec_fn=ending_with_parent(),
            )
        return self

    @property
    def log(self):
        return self.log_file.read_text(errors="replace")

    def get(self, path):
        """The body from the metrics port, or None without a 200."""
        with (
            suppress(OSError),
            DIRECT.open(f"http://127.0.0.1:{self.metrics_port}{path}", timeout=10) as reply,
        ):
            return reply.read().decode()
        return None

    def metric(self, name, **labels):
        """The sum of a metric's samples that have these labels."""
        families = text_string_to_metric_families(eventually(lambda: self.get("/metrics")))
        samples = (sample for family in families for sample in family.samples)
        return sum(s.value for s in samples if s.name == name and labels.items() <= s.labels.items())

    def wait_ready(self):
        def ready():
            assert self.process.poll() is None, f"the worker ended:\n{self.log}"
            return self.get("/readyz")

        eventually(ready, START_SECONDS, lambda: self.log)
        return self

    def children(self):
        """The id of each process that is running, by its name."""
        listing = subprocess.run(
            ["ps", "-A", "-ww", "-o", "pgid=,pid=,args="], capture_output=True, text=True
        )
        rows = [line.split() for line in listing.stdout.splitlines() if "streams.process" in line]
        return {row[-3]: int(row[1]) for row in rows if int(row[0]) == self.process.pid}

    def signal(self, number, role=None):
        """Signals the process of one role, or all of the worker's."""
        with suppress(ProcessLookupError):
            if role is None:
                os.killpg(self.process.pid, number)
            elif pid := self.children().get(role):
                os.kill(pid, number)

    def stop(self):
        self.process.terminate()
        return self.process.wait(60)

    def kill(self):
        if self.process.returncode is None:
            self.signal(signal.SIGKILL)
        self.process.wait()


class Cluster:
    """A fresh namespace on a broker. `options` go to each of its workers."""

    def __init__(self, broker, folder, *options):
        self.broker, self.folder, self.options = broker, Path(folder), options
        self.namespace = f"test-{uuid.uuid4().hex[:8]}"
        self.topics, self.connection = Topics(self.namespace), Connection(broker, self.namespace)
        self.arguments = ["--broker", broker, "--namespace", self.namespace]
        """What a `divrec` command needs to reach it."""
        self.workers = []

    def start_worker(self, *options, state=None, environment=None):
        """Returns at once: see `Worker.wait_ready`."""
        state = state or self.folder / f"{self.namespace}-{len(self.workers)}"
        self.workers.append(Worker([*self.arguments, *self.options, *options], state, environment))
        return self.workers[-1]

    def start(self, workers=1):
        """Starts workers together, and returns once they are ready."""
        for worker in [self.start_worker() for _ in range(workers)]:
            worker.wait_ready()
        return self

    def client(self, **options):
        return BlockingClient(self.broker, **{"namespace": self.namespace, "timeout": 90} | options)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for worker in self.workers:
            worker.kill()
