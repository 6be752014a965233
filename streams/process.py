"""One of a worker's processes. `streams.worker` starts it, and sends it its settings."""

import asyncio
import fcntl
import gc
import logging
import os
import signal
import sys
import threading
import time
from collections.abc import Coroutine
from importlib import import_module
from multiprocessing.connection import Connection as Pipe
from pathlib import Path
from typing import Any

import msgspec
import uvloop
from aiokafka import errors

from divrec_core import logs, probes
from divrec_core.errors import InvalidInput, StateError, Unavailable
from streams import manifest
from streams.outbox import Outbox
from streams.progress import HEARTBEAT_SECONDS, Board, Report, reports
from streams.runtime import Runtime
from streams.settings import WorkerSettings
from streams.worker import REFUSED

log = logging.getLogger("streams.process")

_STOP_SECONDS = 20

_NICENESS = {"route": 7, "learn": 10}
"""Requests come first on a shared core, and then the events that users' own lists wait for. Any lower, and a
busy machine would starve learning."""


def _lock(folder: Path) -> None:
    """Holds the folder until the process ends. One that was just killed may take a moment to let go."""
    folder.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(folder / "lock", os.O_CREAT | os.O_RDWR, 0o600)
    for _ in range(20):
        try:
            return fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            time.sleep(0.1)
    raise StateError(f"{folder} is in use by another worker. Give each worker a --state of its own.")


def _load(name: str) -> None:
    if name == "route":  # It runs no compiled code, and saves the memory that numba takes.
        return
    from divrec_core.warmup import warm_up

    began = time.monotonic()
    slow = threading.Timer(8, log.info, ["Still loading. A first start compiles, for a minute or two."])
    slow.daemon = True
    slow.start()
    warm_up(answering=name == "answer")
    slow.cancel()
    log.debug("Loaded the compiled code in %.1f s", time.monotonic() - began)


def _give_way(niceness: int) -> None:
    os.nice(niceness)
    if sys.platform == "linux":  # Such a process does not interrupt another when it wakes up.
        os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))


class Process:
    def __init__(self, name: str, settings: WorkerSettings) -> None:
        self.name, self.settings = name, settings
        self.ended: asyncio.Future[None] = asyncio.Future()
        self._tasks: list[asyncio.Future[None]] = []
        self._role: Any = None

    def spawn(self, work: Coroutine[Any, Any, None] | asyncio.Future[None]) -> asyncio.Future[None]:
        self._tasks.append(task := asyncio.ensure_future(work))
        task.add_done_callback(self._watch)
        return task

    def _watch(self, task: asyncio.Future[None]) -> None:
        if not task.cancelled() and (error := task.exception()) and not self.ended.done():
            self.ended.set_exception(error)

    def stop(self) -> None:
        if not self.ended.done():
            self.ended.set_result(None)

    async def run(self) -> None:
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, self.stop)
        self.spawn(self._start())
        try:
            await self.ended
            if self._role:
                await asyncio.wait_for(self._role.stop(), _STOP_SECONDS)
        finally:
            if self._role:
                await asyncio.wait([asyncio.ensure_future(self._role.app.leave())], timeout=2)

    async def _start(self) -> None:
        settings, connection = self.settings, self.settings.connection
        folder = settings.state / self.name
        _lock(folder)
        found = await manifest.prepare(settings)
        manifest.bind_folder(folder, found)
        trusted_seconds = await manifest.tombstone_seconds(settings)

        producer, reporter = connection.producer(), connection.producer(enable_idempotence=False)
        await asyncio.gather(producer.start(), reporter.start())
        # Compiling comes before joining the group, or this process would own partitions that it cannot serve.
        loading = self.spawn(asyncio.to_thread(_load, self.name))
        while not loading.done():
            await reporter.send(settings.topics.progress, msgspec.json.encode(Report(True, [])), partition=0)
            await asyncio.wait([loading], timeout=HEARTBEAT_SECONDS)
        from streams import housekeeping

        if self.name in _NICENESS:
            _give_way(_NICENESS[self.name])

        board = Board()
        outbox = Outbox(producer, board.done, linger=0.1 if self.name == "answer" else 0)
        runtime = Runtime(settings, found, folder, trusted_seconds, board, outbox)
        role = self._role = import_module(f"streams.roles.{self.name}").Wiring(runtime)
        for work in (runtime.outbox.run(), housekeeping.report(role, reporter), role.shards.failure):
            self.spawn(work)
        await role.start(self.spawn)
        # A full collection would walk all that numba has loaded, and hold requests up for 100 ms.
        gc.freeze()
        gc.set_threshold(20_000)  # A fetch makes thousands of objects, and none of them is in a cycle.
        for chore in (role.app.run_until_failure(), housekeeping.measure(role), housekeeping.trim(role)):
            self.spawn(chore)
        async with reports(connection) as consumer:
            await board.follow(consumer)


def _end_with(supervisor: Pipe) -> None:
    supervisor.poll(None)
    os._exit(1)


async def _exit_code(name: str, settings: WorkerSettings, supervisor: Pipe) -> int:
    try:
        await Process(name, settings).run()
    except (StateError, InvalidInput, OSError, errors.TopicAuthorizationFailedError) as error:
        if not isinstance(error, ConnectionError | TimeoutError):
            supervisor.send(str(error))
            return REFUSED
        log.error("Stopping: %r", error)
    except errors.ProducerFenced:
        log.warning("Stopping: another worker has taken over a partition")
    except (errors.KafkaError, Unavailable) as error:
        log.error("Stopping: %s", settings.connection.explain(error))
    except Exception:
        log.exception("Stopping after an unexpected error")
    else:
        return 0
    return 1


def main(name: str, control: int, metrics_pipe: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The supervisor passes Ctrl-C on as SIGTERM.
    supervisor = Pipe(control)
    settings: WorkerSettings = supervisor.recv()
    logs.configure(name, as_json=settings.log_json, level=settings.log_level)
    for library in ("faust", "mode", "aiokafka", "streams.faust_internals"):
        # They log each step of a rebalance, and each retry during an outage, as an error.
        logging.getLogger(library).setLevel(logging.WARNING if settings.log_level == "debug" else 100)
    threading.Thread(target=_end_with, args=[supervisor], daemon=True).start()
    probes.report(Pipe(metrics_pipe))
    code = uvloop.new_event_loop().run_until_complete(_exit_code(name, settings, supervisor))
    # Faust's thread and a compiler may still be running, and nothing is left to save.
    os._exit(code)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]))
