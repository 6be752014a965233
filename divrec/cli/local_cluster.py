"""A broker and a worker in a temporary folder, for `divrec demo --kafka`."""

import os
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from divrec.cli.kafka_options import KafkaOptions
from divrec.cli.terminal import progress, say
from divrec_core.errors import Unavailable
from divrec_core.service import Service
from streams.broker import LocalBroker, ending_with_parent, free_port


@contextmanager
def local_cluster() -> Iterator[Service]:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="divrec-")))
        say("Starting Apache Kafka. On a first run, Maven fetches it.")
        with progress("Starting Kafka"):
            broker = stack.enter_context(LocalBroker(folder / "kafka"))
        say(f"Starting a worker on {broker.address}. On a first run, it compiles for a while.")
        with progress("Starting the worker"):
            stack.enter_context(_worker(broker.address, folder))
        yield stack.enter_context(KafkaOptions(broker=broker.address).client())


@contextmanager
def _worker(broker: str, folder: Path) -> Iterator[None]:
    port, log = free_port(), folder / "worker.log"
    command = ["worker", "--broker", broker, "--state", str(folder / "state"), "--metrics-port", str(port)]
    # The user's settings are meant for their own cluster.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("DIVREC_")}
    with open(log, "wb") as output:
        process = subprocess.Popen(
            [sys.executable, "-m", "divrec", *command],
            env=environment,
            stdout=output,
            stderr=output,
            preexec_fn=ending_with_parent(),
        )
    try:
        while not _is_ready(port):
            if process.poll() is not None:
                raise Unavailable(f"the worker stopped: {log.read_text(errors='replace')[-500:]}")
            time.sleep(0.2)
        yield
    finally:
        process.terminate()
        with suppress(subprocess.TimeoutExpired):
            process.wait(30)
        process.kill()


def _is_ready(port: int) -> bool:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        direct.open(f"http://127.0.0.1:{port}/readyz", timeout=5).close()
    except OSError:
        return False
    return True
