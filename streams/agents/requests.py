"""Answers requests beside the histories that they are about."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterator
from typing import Any

from aiokafka import ConsumerRecord

from divrec_core import limits, metrics
from divrec_core import messages as m
from divrec_core.answering.answerer import Answerer
from divrec_core.errors import DivrecError, InvalidInput, Unavailable
from divrec_core.keys import partition_of, user_key
from divrec_core.parsing import convert, decode, failure, parse_request
from streams import headers
from streams.agents.tickets import Replies, Ticket
from streams.agents.users import UserShard
from streams.dead_letters import Member, letter_for
from streams.runtime import Runtime
from streams.waiting import happens

log = logging.getLogger(__name__)

_SLICE_SECONDS = 0.001
_MOST_WAITING = 20_000


class Desk:
    def __init__(
        self,
        runtime: Runtime,
        answerer: Answerer,
        replies: Replies,
        serving: Callable[[int], UserShard | None],
    ) -> None:
        """`serving` gives the shard of a user partition, if this process may answer from it."""
        self._runtime, self._answerer, self._replies, self._serving = runtime, answerer, replies, serving
        self._settings, self._topics = runtime.settings, runtime.settings.topics
        self._parked: list[Ticket] = []
        self._bulk: deque[Ticket] = deque()
        self.advanced, self._queued = asyncio.Event(), asyncio.Event()
        self.taken: dict[int, int] = {}
        """For each partition of the requests, the offset after the last one taken."""

    async def agent(self, stream: AsyncIterator[list[ConsumerRecord]]) -> None:
        async for records in stream:
            for record in records:
                self.taken[record.partition] = record.offset + 1
                ticket = Ticket.of(record)
                if self._expired(ticket) or not await self._read(ticket):
                    continue
                if ticket.kind == headers.BULK and len(self._bulk) < _MOST_WAITING:
                    self._bulk.append(ticket)
                    self._queued.set()
                    continue
                if ticket.kind != headers.SYNC:
                    self._runtime.last_request = time.monotonic()
                await self._serve(ticket)
            await self._replies.flush()

    def unanswered(self) -> Iterator[ConsumerRecord]:
        return (ticket.record for waiting in (self._parked, self._bulk) for ticket in waiting)

    async def serve_parked(self) -> None:
        while True:
            await happens(self.advanced, within=0.5)
            parked, self._parked = self._parked, []
            for ticket in parked:
                if not self._expired(ticket):
                    await self._serve(ticket)
            await self._replies.flush()

    async def serve_bulk(self) -> None:
        while await self._queued.wait():
            until = time.monotonic() + _SLICE_SECONDS
            while self._bulk and time.monotonic() < until:
                if not self._expired(ticket := self._bulk.popleft()):
                    await self._serve(ticket)
            if not self._bulk:
                self._queued.clear()
            await self._replies.flush()
            await self._runtime.breathe()

    def _expired(self, ticket: Ticket) -> bool:
        if expired := time.time() - ticket.since > self._settings.request_deadline:
            metrics.REQUEST_ERRORS.labels("expired").inc()
        return expired

    async def _read(self, ticket: Ticket) -> bool:
        """Fills in the request. If there is none to be had, tells its sender or the dead letters."""
        try:
            fields = decode(ticket.record.value)
            ticket.id = _id_of(fields)
            reply_to = fields.get("reply_to")
            if isinstance(reply_to, str) and len(reply_to) < 250:
                if not reply_to.startswith(self._topics.responses):
                    raise InvalidInput(f"reply_to must start with {self._topics.responses}", "reply_to")
                ticket.reply_to = reply_to
            ticket.request = (
                convert(fields, m.Request) if ticket.kind == headers.SYNC else parse_request(fields)
            )
        except InvalidInput as error:
            if ticket.id is None:
                metrics.REQUEST_ERRORS.labels(error.code).inc()
                record, faults = ticket.record, [Member(0, "request", str(error))]
                letter = letter_for(record.topic, record.partition, record, faults)
                self._runtime.outbox.put(self._topics.letters, letter)
            else:
                await self._fail(ticket, error)
        return ticket.request is not None

    async def _serve(self, ticket: Ticket) -> None:
        request, user = ticket.request, getattr(ticket.request, "user", None)
        key = ticket.record.partition if user is None else user_key(str(user))
        home = partition_of(key, self._runtime.manifest.partitions)
        if (shard := self._serving(home)) is None:
            await self._replies.forward(ticket, home)
        elif request.after and not shard.reached(
            self._settings.events_topic if ticket.kind is None else self._topics.ratings, request.after
        ):
            if len(self._parked) < _MOST_WAITING:
                self._parked.append(ticket)
            else:
                await self._fail(ticket, Unavailable("too many requests are waiting for their `after`"))
        elif ticket.kind == headers.SYNC:
            await self._replies.send(ticket, m.Answer())
        else:
            await self._answer(ticket, shard)

    async def _answer(self, ticket: Ticket, shard: UserShard) -> None:
        try:
            answer = self._answerer.answer(ticket.request, shard.stage)
        except DivrecError as error:
            await self._fail(ticket, error)
        except Exception:
            # Answering changes no state, and a restart would only meet the same request again.
            log.exception("Could not answer the request at offset %d", ticket.record.offset)
            await self._fail(ticket, Unavailable("the worker could not answer this request; see its log"))
        else:
            await self._replies.send(ticket, answer)
            if ticket.kind != headers.BULK:
                metrics.observe_request(ticket.request, time.time() - ticket.since)

    async def _fail(self, ticket: Ticket, error: DivrecError) -> None:
        answer = failure(error)
        metrics.REQUEST_ERRORS.labels(answer.error.code).inc()
        await self._replies.send(ticket, answer)


def _id_of(fields: Any) -> str | int:
    found = fields.get("id") if isinstance(fields, dict) else None
    if type(found) not in (str, int) or not 0 < len(str(found)) <= limits.ID_LENGTH:
        raise InvalidInput("a request must be a JSON object with an id", "id")
    return found  # type: ignore[return-value]
