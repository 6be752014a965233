"""Applies routed events to histories, and sends what changed on to the item and sequence stages."""

import time
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any

from aiokafka import TopicPartition

from divrec_core import metrics, wire
from divrec_core.answering.answerer import Answerer
from divrec_core.events import EventBatch
from divrec_core.stages.deltas import Deltas
from divrec_core.stages.users import UserStage
from divrec_core.storage.store import Store
from streams.envelopes import Chain, Envelope, position, source_name
from streams.faust_internals import Fetch
from streams.outbox import allowance
from streams.runtime import Runtime
from streams.shards import Shards
from streams.stateful import StatefulShard


class UserShard(StatefulShard):
    name = "users"
    max_records = 1
    stage: UserStage

    def __init__(
        self, runtime: Runtime, partition: TopicPartition, answerer: Answerer, shards: Shards
    ) -> None:
        super().__init__(runtime, partition)
        self._answerer, self._shards = answerer, shards
        self._chain = Chain(source_name(partition))

    def create_stage(self, store: Store) -> UserStage:
        return self._answerer.user_stage(store)

    def counts(self) -> dict[str, int]:
        users, ratings = self.stage.counts()
        # Every process has the whole index, so one partition speaks for it.
        items = self._answerer.index.count() if self.partition.partition == 0 else 0
        return {"users": users, "ratings": ratings, "items": items}

    def held_back(self) -> bool:
        learned = sum(shard.stage.counts()[1] for shard in self._shards.open())
        return super().held_back() or (self.ready and self.runtime.outbox.ahead() > allowance(learned))

    def reached(self, topic: str, after: dict[int, int]) -> bool:
        """Whether the events up to these offsets of an input topic have been applied."""
        return all(
            self.marks.get(source_name((topic, partition)), 0) >= position(offset + 1)
            for partition, offset in after.items()
        )

    def send(self, deltas: Deltas, offset: int, cause: Envelope) -> None:
        """The same envelope always gives the same pieces, so each has the same position in a replay."""
        runtime = self.runtime
        outputs: dict[str, Any] = {"items": deltas.votes, "sequences": deltas.runs}
        for stage, output in outputs.items():
            pieces = list(output.split(runtime.manifest.partitions))
            for index, (owner, piece) in enumerate(pieces, 1):
                receiver = TopicPartition(runtime.settings.topics.input(stage), owner)
                span, events = (
                    self._chain.span(receiver, position(offset, index), 1),
                    -(-cause.events // len(pieces)),
                )
                runtime.outbox.put(
                    receiver, Envelope([span], cause.produced, events, wire.pack(piece)).pack(), events
                )

    def flush(self) -> Awaitable[None]:
        async def deliver(position: int) -> None:
            await self.runtime.outbox.delivered()
            self.done = self.settled = position

        return deliver(self.position)

    async def upkeep(self) -> None:
        await self.save_when_due()
        await self.flush()


class Users:
    def __init__(self, shards: Shards, answerer: Answerer) -> None:
        self._shards, self._answerer = shards, answerer
        self.on_events: Callable[[EventBatch, float], None] = lambda batch, produced: None
        self.on_advance: Callable[[], None] = lambda: None

    async def agent(self, stream: AsyncIterator[list[Fetch]]) -> None:
        async for shard, fetch in self._shards.each(stream):
            events = 0
            for offset, envelope, batch in shard.admitted(fetch.records):
                shard.send(self._answerer.learn(shard.stage, batch.in_time_order()), offset, envelope)
                metrics.FRESHNESS.labels("user").observe(time.time() - envelope.produced, len(batch))
                self.on_events(batch, envelope.produced)
                events += len(batch)
            shard.advance(fetch.end, events)
            self.on_advance()
