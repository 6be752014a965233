"""The Kafka client for programs without asyncio."""

import asyncio
import threading
from collections.abc import AsyncGenerator, Coroutine, Iterable, Iterator
from itertools import islice
from typing import TYPE_CHECKING, Any, TypeVar

import uvloop

from divrec_core import messages as m
from divrec_core.errors import Unavailable
from divrec_core.service import Service
from streams.client import Client

if TYPE_CHECKING:
    from divrec_core.events import EventBatch

T = TypeVar("T")

_STREAMED_EVENTS = 10_000
"""A larger `write` is part of a replay, which waits once at its end."""

_AT_ONCE = 256


class BlockingClient(Service):
    """Runs a `Client`, which has the options, on a thread of its own. Safe to share between threads."""

    def __init__(self, broker: str, **options: Any) -> None:
        self._client = Client(broker, **options)
        self._loop = uvloop.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="divrec-client", daemon=True)
        self._thread.start()
        try:
            self._run(self._client.connect())
        except BaseException:
            self.close()
            raise

    def _run(self, call: Coroutine[Any, Any, T]) -> T:
        if self._loop.is_closed():
            call.close()
            raise Unavailable("the client is closed")
        future = asyncio.run_coroutine_threadsafe(call, self._loop)
        try:
            return future.result()
        finally:
            future.cancel()  # After Ctrl-C.

    def _iterate(self, source: AsyncGenerator[T, None]) -> Iterator[T]:
        chunk: list[T] = []

        async def fill() -> None:
            async for element in source:
                chunk.append(element)
                if len(chunk) == _AT_ONCE:
                    break

        try:
            while True:
                try:
                    self._run(fill())
                except Exception:
                    yield from chunk
                    raise
                if not chunk:
                    return
                yield from chunk
                chunk.clear()
        finally:
            if not self._loop.is_closed():
                asyncio.run_coroutine_threadsafe(source.aclose(), self._loop)

    def ask(self, request: m.Request) -> Any:
        return self._run(self._client.ask(request))

    def twin(self) -> Client:
        """See `Client.twin`. A caller with an event loop saves two changes of thread for each request."""
        return self._client.twin()

    def ask_many(self, requests: Iterable[m.Request]) -> Iterator[Any]:
        # The caller's iterator may itself use this client, so it must not run on the client's thread.
        waiting = iter(requests)
        while chunk := list(islice(waiting, 16 * _AT_ONCE)):
            yield from self._iterate(self._client.ask_many(chunk))

    def write(self, batch: "EventBatch") -> None:
        self._run(self._client.write(batch, confirm=len(batch) <= _STREAMED_EVENTS))

    def rate_many(self, events: Any) -> None:
        self._run(self._client.write(self.intake.strict(events)))

    def write_catalog(self, entries: list[m.CatalogEntry]) -> None:
        self._run(self._client.write_catalog(entries))

    def status(self) -> m.Status:
        return self._run(self._client.status())

    def wait(self) -> None:
        self._run(self._client.wait())

    def export(self) -> Iterator[dict[str, Any]]:
        return self._iterate(self._client.export())

    def users(self) -> Iterator[str]:
        return self._iterate(self._client.users())

    def close(self) -> None:
        if self._loop.is_closed():
            return
        self._run(self._shut_down())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _shut_down(self) -> None:
        await self._client.close()
        if others := asyncio.all_tasks() - {asyncio.current_task()}:
            for task in others:
                task.cancel()
            await asyncio.wait(others, timeout=2)
        await self._loop.shutdown_asyncgens()
