"""The item and sequence stages: they apply the users' deltas, and publish summaries of what changed."""

import time
from collections.abc import AsyncIterator, Awaitable
from typing import ClassVar

from aiokafka import TopicPartition

from divrec_core import metrics
from divrec_core.stages.deltas import Runs, Votes
from divrec_core.stages.items import ItemStage
from divrec_core.stages.sequences import SequenceStage
from divrec_core.stages.summaries import to_records
from divrec_core.storage.store import Store
from streams.changelog import FencedWriter, pieces
from streams.faust_internals import Fetch
from streams.outbox import allowance
from streams.runtime import Runtime
from streams.shards import Shards
from streams.stateful import StatefulShard

_QUIET_SECONDS, _QUIET_BYTES = 0.15, 4 << 20
"""Once the stream has paused for so long, all that is waiting goes out, this much at a time."""
_PAUSE, _BACKLOG_PAUSE, _BACKLOG_SECONDS = 0.3, 1.5, 3
"""The longest pauses between summaries: for live events, and for those that have waited anyway."""
_TRANSACTION_BYTES = 4 << 20
"""While a transaction is open, readers see nothing new in its partition, from either stage."""


class SummarisingShard(StatefulShard):
    intervals = 2  # A few seconds of events touch most rows, and requests do not wait for this replay.
    bytes_per_second: ClassVar[int]
    """The budget for bulky summaries, for all partitions together: every answer process reads them all."""

    def __init__(self, runtime: Runtime, partition: TopicPartition) -> None:
        super().__init__(runtime, partition)
        topic = runtime.settings.topics.summaries
        # Fenced, because compaction keeps the last record, whoever wrote it.
        self._writer = FencedWriter(
            runtime.settings.connection, TopicPartition(topic, partition.partition), f"{topic}-{self.name}"
        )
        self._not_before = self.published_at = 0.0
        self.unpublished: list[tuple[float, int]] = []
        """When events were produced and how many, for the freshness metric."""

    async def open(self) -> None:
        await self._writer.start()
        await super().open()

    async def close(self) -> None:
        await super().close()
        await self._writer.stop()

    def withholds(self) -> bool:
        return self.stage.pending > 0

    def _budget(self) -> int:
        if self.quiet(_QUIET_SECONDS):
            return _QUIET_BYTES
        seconds = min(time.monotonic() - self.published_at, 1)
        return round(seconds * self.bytes_per_second / self.runtime.manifest.partitions)

    def _publish(self, budget: int | None) -> Awaitable[None]:
        records, position = to_records(self.stage.summaries(budget)), self.position
        settled, events, self.unpublished = not self.stage.pending, self.unpublished, []
        # The more items a stream touches, the more a pause saves by sending each of them once.
        self.published_at = time.monotonic()
        backlog = bool(events) and time.time() - events[-1][0] > _BACKLOG_SECONDS
        pause = min(len(records) * 0.005, _BACKLOG_PAUSE if backlog else _PAUSE)
        draining = not settled and self.quiet(_QUIET_SECONDS)
        self._not_before = self.published_at + (0 if draining else pause)

        async def deliver() -> None:
            for piece in pieces(records, _TRANSACTION_BYTES):
                await self._writer.write(piece)
            self.done, self.settled = max(self.done, position), position if settled else self.settled
            for produced, count in events:
                metrics.FRESHNESS.labels("index").observe(time.time() - produced, count)

        return deliver()

    def publishing_due(self) -> bool:
        now = time.monotonic()
        return now >= self._not_before or (now > self.published_at + _PAUSE and self.quiet(_QUIET_SECONDS))

    async def upkeep(self) -> None:
        if not self.ready:
            return
        await self.save_when_due()
        if self.position > self.settled and self.publishing_due():
            await self._publish(self._budget())


class ItemShard(SummarisingShard):
    name = "items"
    max_records = 64
    bytes_per_second = 1 << 20
    stage: ItemStage

    def create_stage(self, store: Store) -> ItemStage:
        return ItemStage(self.runtime.manifest.model, store)

    def flush(self) -> Awaitable[None]:
        return self._publish(None)

    def publishing_due(self) -> bool:
        """Early in a fast replay, the user stage would use up its allowance during the pause."""
        waiting = sum(count for _, count in self.unpublished) * self.runtime.manifest.partitions
        return super().publishing_due() or waiting > allowance(self.runtime.board.ratings) / 3


class SequenceShard(SummarisingShard):
    name = "sequences"
    max_records = 16
    bytes_per_second = 4 << 20
    stage: SequenceStage

    def create_stage(self, store: Store) -> SequenceStage:
        return SequenceStage(
            store, partition=self.partition.partition, partitions=self.runtime.manifest.partitions
        )

    def flush(self) -> Awaitable[None]:
        """The checkpoint holds what is waiting."""
        return self._publish(self._budget())

    async def upkeep(self) -> None:
        self.done = self.position  # All that it publishes goes by budget.
        await super().upkeep()


class Learners:
    def __init__(self, shards: Shards) -> None:
        self._shards = shards

    async def items(self, stream: AsyncIterator[list[Fetch]]) -> None:
        async for shard, fetch in self._shards.each(stream):
            votes, events = [], 0
            for _, envelope, content in shard.admitted(fetch.records):
                events += envelope.events
                if isinstance(content, Votes):
                    votes.append(content)
                    shard.unpublished.append((envelope.produced, envelope.events))
                else:
                    shard.stage.put(content)
            if votes:
                shard.stage.apply(Votes.join(votes))
            shard.advance(fetch.end, events)

    async def sequences(self, stream: AsyncIterator[list[Fetch]]) -> None:
        async for shard, fetch in self._shards.each(stream):
            admitted = list(shard.admitted(fetch.records))
            if admitted:
                shard.stage.apply(Runs.join([runs for _, _, runs in admitted]))
            shard.advance(fetch.end, sum(envelope.events for _, envelope, _ in admitted))
