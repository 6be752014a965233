"""The router's place in one partition of an input topic.

It lives in a changelog and not in the group's offsets, which Kafka forgets after a week without workers:
the very outage after which a gap must be noticed.
"""

import logging
import time

import msgspec
from aiokafka import ConsumerRecord, TopicPartition

from divrec_core import metrics
from divrec_core.errors import StateError
from divrec_core.intake import Intake
from streams.dead_letters import DeadLetter, Member, letter_for
from streams.envelopes import Chain, source_name
from streams.manifest import MOVE
from streams.runtime import Runtime
from streams.shards import Shard

log = logging.getLogger(__name__)

_MESSAGE_BYTES = 8_000_000
_CHECKPOINT_SECONDS = 1
_AHEAD_EVENTS = 100_000
"""A backlog waits in the input topic. That keeps the internal topics small, and their replay short."""


class Source(Shard):
    name = "router"
    max_records = 3500

    def __init__(self, runtime: Runtime, partition: TopicPartition) -> None:
        super().__init__(runtime, partition)
        topics = runtime.settings.topics
        self.intake = Intake(runtime.settings.types)
        self.chain = Chain(source_name(partition))
        self._log = TopicPartition(topics.changelog(self.name), 0)
        self._letters = topics.letters
        self._not_before = self._warned_at = 0.0

    async def open(self) -> None:
        settings, key, stored = self.runtime.settings, self.chain.source.encode(), None
        spans = await settings.connection.bounds([self._log, self.partition])
        async for records in settings.connection.read({self._log: spans[self._log]}):
            stored = next((int(r.value) for r in reversed(records) if r.key == key), stored)
        span = (await settings.connection.bounds([self.partition]))[self.partition]
        if stored is None:
            # Another program's topic may well have lost old events before divrec first looked.
            stored = (
                0
                if self.partition.topic in (settings.topics.ratings, settings.topics.catalog)
                else span.start
            )
        if stored > span.stop:
            raise StateError(
                f"{self} ends at offset {span.stop}, and divrec has read up to {stored}: it was deleted or "
                f"cut back, and its new events would pass for repeats. To go on, {MOVE}."
            )
        if stored < span.start:
            self._report_gap(stored, span.start)
        self.position = max(stored, span.start)
        await self.checkpoint()

    def _report_gap(self, start: int, stop: int) -> None:
        message = f"Kafka deleted offsets {start} to {stop - 1} before divrec read them"
        log.error("There is a gap in %s: %s. Going on without them.", self, message)
        metrics.REJECTED.labels("gap").inc(stop - start)
        topic, number = self.partition
        letter = DeadLetter("gap", message, topic, number, start, time.time(), rejected=stop - start)
        self.runtime.outbox.put(self._letters, msgspec.json.encode(letter))

    def within_limit(self, records: list[ConsumerRecord]) -> list[ConsumerRecord]:
        """Kafka limits only the compressed size. This also keeps an array's indexes within a position."""
        large = [record for record in records if len(record.value or b"") > _MESSAGE_BYTES]
        for record in large:
            self.reject(record, [Member(0, "size", f"the message is over {_MESSAGE_BYTES} bytes")])
        return [record for record in records if record not in large] if large else records

    def reject(self, record: ConsumerRecord, faults: list[Member]) -> None:
        if not faults:
            return
        for fault in faults:
            metrics.REJECTED.labels(fault.reason).inc()
        self.runtime.outbox.put(
            self._letters, letter_for(self.partition.topic, self.partition.partition, record, faults)
        )
        if time.monotonic() - self._warned_at > 60:
            self._warned_at = time.monotonic()
            log.warning(
                "Rejected offset %d of %s (%s). See `divrec dead-letters`.",
                record.offset,
                self,
                faults[0].reason,
            )

    def pause_after(self, events: int) -> None:
        """Lets a stream gather, since each envelope costs every later stage. One event goes at once."""
        self._not_before = time.monotonic() + min(0.035, (events - 1) * 0.0005)

    def held_back(self) -> bool:
        return time.monotonic() < self._not_before or self.runtime.outbox.ahead() > _AHEAD_EVENTS

    async def upkeep(self) -> None:
        position = self.position
        await self.runtime.outbox.delivered()
        self.done = self.settled = position
        if position > self.saved and time.monotonic() - self.saved_at > _CHECKPOINT_SECONDS:
            await self.checkpoint()

    async def checkpoint(self) -> None:
        """Needs no fence: a former owner can only set the position back, and repeats are dropped."""
        position, outbox = self.position, self.runtime.outbox
        await outbox.delivered()
        outbox.put(self._log, str(position).encode(), key=self.chain.source.encode())
        await outbox.delivered()
        self.saved, self.saved_at = position, time.monotonic()
