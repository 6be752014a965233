"""A client's connection to one namespace: what it writes, what it asks, and what it waits for."""

import asyncio
import contextlib
import logging
import random
import time
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterator, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Self

import msgspec
from aiokafka import AIOKafkaProducer, TopicPartition, errors

from divrec_core import limits
from divrec_core import messages as m
from divrec_core.errors import InvalidInput, Unavailable
from divrec_core.keys import partition_of, user_key
from divrec_core.parsing import parse_answer
from streams import headers
from streams.connection import Connection, partition_counts, send_all
from streams.exchange import Exchange
from streams.manifest import Manifest, read_manifest
from streams.topics import Topics

if TYPE_CHECKING:
    from divrec_core.events import EventBatch

log = logging.getLogger(__name__)

_MEMBERS = 500
"""Events or entries in one message."""

_SYNC_SECONDS = 5
"""A worker drops a request at its deadline, so a longer wait for a confirmation has to ask again."""

_BULK_WINDOW = 256
_encode = msgspec.json.Encoder().encode


class Session:
    def __init__(
        self,
        connection: Connection,
        manifest: Manifest,
        counts: dict[str, int],
        timeout: float,
        unconfirmed: dict[int, int],
    ) -> None:
        self.connection, self.manifest, self._timeout = connection, manifest, timeout
        self._topics = Topics(connection.namespace)
        self._inputs = counts[self._topics.ratings]
        self._writer: AIOKafkaProducer = connection.producer()
        self._asker: AIOKafkaProducer = connection.producer(enable_idempotence=False)
        self._exchange = Exchange(connection, self._asker, counts)
        self._unconfirmed = unconfirmed
        """For each partition of the ratings, the last offset written that may not have been applied."""
        self._writing = asyncio.Lock()

    @classmethod
    async def open(
        cls, connection: Connection, timeout: float, patience: float, unconfirmed: dict[int, int]
    ) -> Self:
        """Waits up to `patience` seconds for the broker, and for a worker to create the namespace."""
        began, said = time.monotonic(), False
        while True:
            try:
                async with asyncio.timeout(max(patience, 5)), connection.admin() as admin:
                    manifest = await read_manifest(connection, await partition_counts(admin))
                    if manifest:
                        session = cls(
                            connection, manifest, await partition_counts(admin), timeout, unconfirmed
                        )
                        break
                problem = f"no `divrec worker` has set up {connection.namespace}.* at {connection.broker}"
            except (errors.KafkaError, TimeoutError) as error:
                problem = connection.explain(error)
            if time.monotonic() - began > patience:
                raise Unavailable(problem)
            if not said and (said := time.monotonic() - began > 5):
                log.warning("Waiting: %s", problem)
            await asyncio.sleep(0.25)
        try:
            async with session.explained("did not answer"):
                await asyncio.gather(session._writer.start(), session._asker.start())
        except BaseException:
            await session.close()
            raise
        return session

    async def close(self) -> None:
        await self._exchange.close()
        for producer in (self._writer, self._asker):
            # With the broker down, a producer would try to deliver for ever.
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(producer.stop(), 2)
            await producer.client.close()

    @contextlib.asynccontextmanager
    async def explained(self, failing: str, limited: bool = True) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(self._timeout if limited else None):
                yield
        except TimeoutError:
            where = f"namespace {self.connection.namespace} at {self.connection.broker}"
            raise Unavailable(f"{where} {failing} within {self._timeout:g} s") from None
        except errors.KafkaError as error:
            raise Unavailable(self.connection.explain(error)) from error

    async def write(self, batch: "EventBatch") -> dict[int, int]:
        """Returns the last offset written to each partition. A user's events keep their order."""
        written = {}
        async with self._writing:
            for partition, piece in batch.split(self._inputs):
                written[partition] = await self._send(self._topics.ratings, partition, piece.to_dicts()) - 1
                self._unconfirmed[partition] = written[partition]
        return written

    async def write_catalog(self, entries: list[m.CatalogEntry]) -> None:
        await self._send(self._topics.catalog, 0, entries)

    async def _send(self, topic: str, partition: int, members: Sequence[Any]) -> int:
        arrays = (members[start : start + _MEMBERS] for start in range(0, len(members), _MEMBERS))
        records = ((None, message) for array in arrays for message in _messages(array))
        async with self.explained("did not acknowledge a write"):
            return await send_all(
                self._writer, TopicPartition(topic, partition), records, [(headers.CANONICAL, b"")]
            )

    async def confirm(self, batch: "EventBatch", written: dict[int, int], seconds: float) -> bool:
        """Waits until the answers to any client reflect a write, and says whether they do."""
        homes = set(partition_of(batch.records["user"], self.manifest.partitions).tolist())
        tries: list[asyncio.Task[bool]] = []
        try:
            async with asyncio.timeout(seconds):
                while not (answered := [one for one in tries if one.done()]):
                    tries.append(asyncio.create_task(self._sync(homes, written)))
                    await asyncio.wait(tries, timeout=_SYNC_SECONDS, return_when=asyncio.FIRST_COMPLETED)
            if not all(one.result() for one in answered):
                return False
        except (TimeoutError, errors.KafkaError):
            return False
        finally:
            for one in tries:
                one.cancel()
        for partition, offset in written.items():
            # With other counts, earlier writes to this partition may be for user partitions not asked.
            if self._inputs == self.manifest.partitions and self._unconfirmed.get(partition) == offset:
                del self._unconfirmed[partition]
        return True

    async def _sync(self, homes: set[int], written: dict[int, int]) -> bool:
        responses = []
        try:
            for home in homes:
                sync = {"id": (name := self._exchange.next_id()), "after": written}
                responses.append(await self._exchange.send(name, _encode(sync), home, headers.SYNC))
            return not any(b'"error"' in body for body in await asyncio.gather(*responses))
        finally:
            for response in responses:
                response.cancel()

    async def _post(self, request: m.Request, kind: bytes) -> asyncio.Future[bytes]:
        user, after = getattr(request, "user", None), request.after
        try:
            key = random.getrandbits(16) if user is None else user_key(str(user))
            source = partition_of(key, self._inputs)
            if user is not None and (offset := self._unconfirmed.get(source)) is not None:
                after = {**(after or {}), source: max(offset, (after or {}).get(source, -1))}
            name = self._exchange.next_id()
            body = _encode(msgspec.structs.replace(request, id=name, after=after, reply_to=None))
        except UnicodeError as error:
            raise InvalidInput(f"the request has text that is not valid Unicode: {error}", "user") from None
        if len(body) > limits.MESSAGE_BYTES:
            field = max(
                ("exclude", "candidates", "recent"), key=lambda f: len(getattr(request, f, None) or ())
            )
            raise InvalidInput(f"{field} makes the request larger than {limits.MESSAGE_BYTES} bytes", field)
        return await self._exchange.send(name, body, partition_of(key, self.manifest.partitions), kind)

    async def ask(self, request: m.Request) -> Any:
        async with self.explained(_NO_ANSWER):
            return _answer(request, await (await self._post(request, headers.LIVE)))

    async def ask_many(self, requests: Iterable[m.Request]) -> AsyncGenerator[Any, None]:
        """Keeps a bounded number in flight, so that none of them waits out its deadline."""
        flying: deque[tuple[m.Request, asyncio.Future[bytes]]] = deque()
        waiting = iter(requests)
        try:
            while True:
                async with self.explained(_NO_ANSWER):
                    if len(flying) <= _BULK_WINDOW // 2:
                        for _, request in zip(range(_BULK_WINDOW // 2), waiting, strict=False):
                            flying.append((request, await self._post(request, headers.BULK)))
                    if not flying:
                        return
                    body = await flying[0][1]
                yield _answer(flying.popleft()[0], body)
        finally:
            for _, response in flying:
                response.cancel()


_NO_ANSWER = "gave no answer (is a worker running, and is it ready?)"


def _answer(request: m.Request, body: bytes) -> Any:
    answer = parse_answer(request, body)
    answer.id = request.id
    return answer


def _messages(members: Sequence[Any]) -> Iterator[bytes]:
    if len(message := _encode(members[0] if len(members) == 1 else members)) <= limits.MESSAGE_BYTES:
        yield message
    else:
        yield from _messages(members[: len(members) // 2])
        yield from _messages(members[len(members) // 2 :])
