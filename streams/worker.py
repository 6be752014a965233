"""A worker: the processes of its roles, and the supervisor that restarts them and serves their metrics."""

import logging
import os
import signal
import subprocess
import sys
import threading
import time
from collections import deque
from multiprocessing import Pipe

from divrec_core import probes
from divrec_core.errors import StateError, Unavailable
from streams.settings import PROCESSES, WorkerSettings

log = logging.getLogger(__name__)

REFUSED = 3
"""The exit code by which a process says that starting it again would not help."""

_FAILURES, _FAILURE_SECONDS = 10, 120
"""So many failures of one process within so long end the worker."""

_STOP_SECONDS = 25


class Child:
    def __init__(self, name: str, settings: WorkerSettings) -> None:
        self.name, self._settings = name, settings
        self._failures: deque[float] = deque(maxlen=_FAILURES)
        self._start()

    def _start(self) -> None:
        (self._control, control), (metrics, metrics_end) = Pipe(), Pipe()
        descriptors = control.fileno(), metrics_end.fileno()
        # Arrays here are small, and a pool of BLAS threads would only spin beside the other process.
        # With one heap, the main thread reuses what the compiler's and RocksDB's threads have freed.
        ones = dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MALLOC_ARENA_MAX"), "1")
        environment = {**ones, **os.environ}
        # -P keeps a folder named `streams` in the current directory from standing in for this package.
        command = [sys.executable, "-P", "-m", "streams.process", self.name, *map(str, descriptors)]
        self.process = subprocess.Popen(
            command, pass_fds=descriptors, stdin=subprocess.DEVNULL, env=environment
        )
        control.close()
        metrics_end.close()
        # Through a pipe, since the settings may hold a password and command lines are public.
        self._control.send(self._settings)
        self._metrics = probes.Remote(metrics)

    def metrics(self) -> list | None:
        return self._metrics()

    def keep_alive(self) -> None:
        if (code := self.process.poll()) is None:
            return
        if code == REFUSED:
            raise StateError(self._control.recv())
        if code > 0:  # A signal comes from outside, and says nothing about the next start.
            self._failures.append(time.monotonic())
        if len(self._failures) == _FAILURES and self._failures[-1] - self._failures[0] < _FAILURE_SECONDS:
            raise Unavailable(f"the {self.name} process keeps failing; its log has the cause")
        cause = signal.Signals(-code).name if code < 0 else f"exit code {code}"
        log.warning("The %s process ended with %s. Starting it again.", self.name, cause)
        self._start()


def run(settings: WorkerSettings, metrics_host: str = "127.0.0.1", metrics_port: int = 0) -> None:
    """Runs until SIGTERM or Ctrl-C. Raises what a process refuses to run with."""
    stopping = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stopping.set())
    children: list[Child] = []
    try:
        children += (Child(name, settings) for role in settings.roles for name in PROCESSES[role])
        server = probes.listen(metrics_host, metrics_port, {child.name: child.metrics for child in children})
        log.info("Metrics at http://%s:%d/metrics", metrics_host, server.server_port)
        while not stopping.is_set():
            for child in children:
                child.keep_alive()
            time.sleep(0.05)
    finally:
        _stop(children)


def _stop(children: list[Child]) -> None:
    deadline = time.monotonic() + _STOP_SECONDS
    for child in children:
        child.process.terminate()
    for child in children:
        try:
            child.process.wait(max(0, deadline - time.monotonic()))
        except subprocess.TimeoutExpired:
            child.process.kill()
            child.process.wait()
