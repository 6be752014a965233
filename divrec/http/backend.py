"""The recommender behind the routes, with a bound on the work that may wait for it."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from time import perf_counter
from typing import Any

from divrec.http.failures import Overloaded
from divrec.http.turns import Turns
from divrec.http.wiring import Remote
from divrec_core import messages as m
from divrec_core import metrics
from divrec_core.errors import InvalidInput
from divrec_core.events import EventBatch
from divrec_core.intake import Intake, Read
from divrec_core.parsing import decode, parse_entries
from divrec_core.service import Service

MAX_LOAD = 2048
"""Calls that may wait at once. A body counts as one more call for each `_LARGE_BODY` bytes."""

_LARGE_BODY = 64 * 1024


class Backend:
    """Lives on the server's event loop. Calls wait until a service is attached."""

    def __init__(self) -> None:
        self.ready = asyncio.Event()
        self.load = 0
        self._remote: Remote | None = None
        # Writes have a thread of their own, which calls that wait for a lagging cluster cannot take.
        self._threads, self._writer = ThreadPoolExecutor(32), ThreadPoolExecutor(1)
        self._writing = asyncio.Lock()
        self._group: tuple[list[EventBatch], asyncio.Task[None]] | None = None

    async def attach(self, service: Service, remote: Remote | None) -> None:
        """`remote` asks a cluster without blocking. It is None for an embedded `service`."""
        self.service, self._remote = service, remote
        if remote:
            await remote.connect()
        self._ask = (remote or Turns(service.ask)).ask
        self._intake, self._weighed_intake = service.intake, Intake()
        self.ready.set()

    @property
    def bulk_width(self) -> int:
        """Bulk requests to ask at once: enough to fill a round trip, and few enough to let live ones by."""
        return 32 if self._remote else 4

    def admit(self, body: bytes) -> int:
        """Adds a call to `load`, or refuses it. The caller takes the result off `load` when it is done."""
        weight = 1 + len(body) // _LARGE_BODY
        if self.load + weight > MAX_LOAD:
            raise Overloaded
        self.load += weight
        return weight

    async def ask(self, request: m.Request) -> Any:
        if not self.ready.is_set():
            await self.ready.wait()
        start = perf_counter()
        answer = await self._ask(request)
        answer.id = request.id
        metrics.observe_request(request, perf_counter() - start)
        return answer

    async def call(self, verb: Callable[[Service], Any]) -> Any:
        """Runs a blocking verb in a thread."""
        await self.ready.wait()
        return await asyncio.wrap_future(self._threads.submit(verb, self.service))

    async def write_events(self, body: bytes, weighed: bool) -> Read:
        """Stores all of a body's events, or none if one is unusable."""
        await self.ready.wait()
        start, intake = perf_counter(), self._weighed_intake if weighed else self._intake
        large = len(body) > _LARGE_BODY
        read = await asyncio.to_thread(_read, intake, body) if large else _read(intake, body)
        if self._group is None:
            batches: list[EventBatch] = []
            self._group = batches, asyncio.create_task(self._write_group(batches))
        self._group[0].append(read.batch)
        await asyncio.shield(self._group[1])
        if not self._remote:  # In a cluster, the workers count.
            metrics.EVENTS.inc(len(read.batch))
            for scope in ("user", "index"):
                metrics.FRESHNESS.labels(scope).observe(perf_counter() - start, len(read.batch))
        return read

    async def _write_group(self, batches: list[EventBatch]) -> None:
        """Calls that arrive during one write share the next, and so its wait for the disk or the broker."""
        async with self._writing:
            self._group = None
            await asyncio.wrap_future(self._writer.submit(self.service.write, EventBatch.join(batches)))

    async def write_catalog(self, body: bytes) -> int:
        entries = await asyncio.to_thread(parse_entries, body)
        await self.call(lambda service: service.write_catalog(entries))
        return len(entries)

    async def close(self) -> None:
        if self._remote:
            await self._remote.close()
        for threads in (self._threads, self._writer):
            threads.shutdown(wait=False, cancel_futures=True)


def _read(intake: Intake, body: bytes) -> Read:
    events = decode(body)
    several = isinstance(events, list)
    read = intake.dicts(events if several else [events])
    for reject in read.rejects:
        metrics.REJECTED.labels(reject.reason).inc()
    if read.rejects:
        first = read.rejects[0]
        message = f"event {first.row}: {first.message}; no event was stored" if several else first.message
        raise InvalidInput(message, first.field)
    return read
