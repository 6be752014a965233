"""The verbs of a recommender, over Kafka, for asyncio."""

import asyncio
import copy
import time
from collections.abc import AsyncGenerator, AsyncIterator, Iterable
from contextlib import aclosing, asynccontextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from divrec_core import messages as m
from divrec_core.errors import Unavailable
from divrec_core.parsing import parse_entries
from divrec_core.service import build, bulk_requests
from streams.connection import Connection
from streams.lag import Watch, watch
from streams.session import Session

if TYPE_CHECKING:
    from divrec_core.events import EventBatch
    from divrec_core.intake import Intake

TIMEOUT = 30.0
_CONFIRM_SECONDS = 2
_CONFIRM_EVENTS_PER_SECOND = 10_000


class Client:
    """A cluster's recommender. The verbs are those of `divrec.Recommender`, to be awaited.

        async with Client("localhost:9092") as client:
            await client.rate("42", "1193", 5)
            hits = await client.recommend("42")

    A call that gets no answer within `timeout` seconds raises `Unavailable`. `connect_timeout` is how long
    to wait at first for the broker and the namespace. The other options are those of `Connection`.
    """

    def __init__(
        self, broker: str, *, timeout: float = TIMEOUT, connect_timeout: float | None = None, **options: Any
    ) -> None:
        self.connection, self.timeout = Connection(broker, **options), timeout
        self._patience = timeout if connect_timeout is None else connect_timeout
        self._session: Session | None = None
        self._opening = asyncio.Lock()
        self._lagging_until = 0.0
        self._unconfirmed: dict[int, int] = {}

    async def __aenter__(self) -> Self:
        await self.connect()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def connect(self) -> Session:
        if self._session is None:
            async with self._opening:
                self._session = self._session or await Session.open(
                    self.connection, self.timeout, self._patience, self._unconfirmed
                )
        return self._session

    def twin(self) -> Self:
        """A client for another event loop, whose requests reflect this one's writes."""
        twin = copy.copy(self)
        twin._session, twin._opening = None, asyncio.Lock()
        return twin

    async def close(self) -> None:
        session, self._session, self._unconfirmed = self._session, None, {}
        if session:
            await session.close()

    async def ask(self, request: m.Request) -> Any:
        """The answer to a request. It reflects all that this client has written about the request's user."""
        return await (await self.connect()).ask(request)

    async def ask_many(self, requests: Iterable[m.Request]) -> AsyncGenerator[Any, None]:
        """The answers in the requests' order. Workers put live requests first."""
        async with aclosing((await self.connect()).ask_many(requests)) as answers:
            async for answer in answers:
                yield answer

    async def write(self, batch: "EventBatch", confirm: bool = True) -> None:
        """Returns once Kafka has the events and, with `confirm`, once other clients see them too.

        Kafka is there so that writes go on while workers are down or behind. So events that add are
        confirmed only if that is quick, and this client's requests then wait for them instead. An erasure
        that is not confirmed in time raises `Unavailable`, though it is stored.
        """
        from divrec_core.events import FORGET

        session = await self.connect()
        written = await session.write(batch)
        if not written or not confirm:
            return
        if FORGET in batch.records["op"]:
            if not await session.confirm(batch, written, self.timeout):
                raise Unavailable(
                    f"Kafka has the erasure, but no worker applied it within {self.timeout:g} s"
                )
        elif time.monotonic() > self._lagging_until:
            seconds = min(self.timeout, _CONFIRM_SECONDS + len(batch) / _CONFIRM_EVENTS_PER_SECOND)
            if not await session.confirm(batch, written, seconds):
                self._lagging_until = time.monotonic() + 5 * _CONFIRM_SECONDS

    async def write_catalog(self, entries: list[m.CatalogEntry]) -> None:
        """Returns once every answer obeys the entries."""
        if entries:
            await (await self.connect()).write_catalog(entries)
            async with self._watch() as watching:
                await watching.catalog_reflected()

    @asynccontextmanager
    async def _watch(self) -> AsyncIterator[Watch]:
        session = await self.connect()
        async with (
            session.explained("did not answer", limited=False),
            watch(self.connection, self.timeout) as found,
        ):
            yield found

    async def status(self) -> m.Status:
        """`lag` is 0 only when answers reflect every event produced before the call."""
        async with self._watch() as watching:
            return await watching.status()

    async def wait(self) -> None:
        """Returns once answers reflect every event produced before the call, by anyone."""
        async with self._watch() as watching:
            await watching.reflected()

    async def export(self) -> AsyncGenerator[dict[str, Any], None]:
        """All catalog entries, events and erasures. A catalog entry has the `op` "catalog"."""
        from streams import snapshot

        session = await self.connect()
        async with session.explained("did not answer", limited=False):
            await snapshot.settle(self.connection, self.timeout)
            for entry in await snapshot.catalog(self.connection, session.manifest):
                yield entry
            async for event in snapshot.histories(
                self.connection, session.manifest, lambda users: users.export()
            ):
                yield event

    async def users(self) -> AsyncGenerator[str, None]:
        """The id of every user with a history."""
        from streams import snapshot

        session = await self.connect()
        async with session.explained("did not answer", limited=False):
            await snapshot.settle(self.connection, self.timeout)
            async for name in snapshot.histories(
                self.connection, session.manifest, lambda users: users.names()
            ):
                yield name

    @cached_property
    def _intake(self) -> "Intake":
        from divrec_core.intake import Intake

        return Intake()

    async def rate(
        self,
        user: str | int,
        item: str | int,
        rating: float | None = None,
        timestamp: Any = None,
        type: str | None = None,
    ) -> None:
        await self.rate_many(
            [{"user": user, "item": item, "rating": rating, "timestamp": timestamp, "type": type}]
        )

    async def rate_many(self, events: Any) -> None:
        await self.write(self._intake.strict(events))

    async def retract(self, user: str | int, item: str | int, timestamp: Any = None) -> None:
        await self.rate_many([{"op": "retract", "user": user, "item": item, "timestamp": timestamp}])

    async def forget(self, user: str | int, timestamp: Any = None) -> None:
        await self.rate_many([{"op": "forget", "user": user, "timestamp": timestamp}])

    async def put_items(self, entries: Iterable[dict[str, Any]]) -> None:
        await self.write_catalog(parse_entries(entries))

    async def recommend(self, user: str | int | None = None, n: int = 10, **options: Any) -> m.Hits:
        return m.Hits(await self.ask(build(m.Recommend, user=user, n=n, **options)))

    async def recommend_many(self, users: Iterable[str | int], n: int = 10, **options: Any) -> list[m.Hits]:
        return [m.Hits(listing) async for listing in self.ask_many(bulk_requests(users, n, options))]

    async def similar(self, item: str | int, n: int = 10, **options: Any) -> m.Hits:
        return m.Hits(await self.ask(build(m.Similar, item=item, n=n, **options)))

    async def predict(self, user: str | int, item: str | int, **options: Any) -> float | None:
        return (await self.ask(build(m.Predict, user=user, item=item, **options))).rating

    async def history(self, user: str | int) -> list[m.Choice]:
        return (await self.ask(build(m.History, user=user))).events

    async def item(self, item: str | int) -> m.ItemFacts:
        return await self.ask(build(m.Item, item=item))

    async def search(self, text: str, n: int = 10) -> m.Hits:
        return m.Hits(await self.ask(build(m.Search, text=text, n=n)))
