"""The shard of a stage that keeps rows: its recovery and its checkpoints.

The stage's input is its write-ahead log. A checkpoint holds the touched rows, the input position and
the marks in one transaction, and recovery reads the input again from that position.
"""

import asyncio
import random
import time
from abc import abstractmethod
from collections.abc import Awaitable, Iterator
from typing import TYPE_CHECKING, Any, ClassVar

import msgspec
from aiokafka import ConsumerRecord, TopicPartition

from divrec_core import metrics
from divrec_core.errors import StateError
from divrec_core.storage.store import Store
from streams.changelog import Changelog
from streams.envelopes import Envelope, Marks
from streams.manifest import MOVE
from streams.runtime import Runtime
from streams.shards import Shard

if TYPE_CHECKING:
    from divrec_core.stages.stage import Stage

_POSITION_KEY = b"~position"
_IDLE_SECONDS = 2
_REST = 10
"""The least time between checkpoints, in durations of the last one."""
_LONGEST = 4
"""The most, in intervals."""


class StatefulShard(Shard):
    stage: Any
    intervals: ClassVar[int] = 1
    """The time between its checkpoints, in units of the setting."""

    def __init__(self, runtime: Runtime, partition: TopicPartition) -> None:
        super().__init__(runtime, partition)
        settings = runtime.settings
        log = TopicPartition(settings.topics.changelog(self.name), partition.partition)
        self.changelog = Changelog(settings.connection, log, runtime.folder / f"{self.name}-{log.partition}")
        self.marks = Marks()
        self._replay_until = 0
        self._saving: asyncio.Task[None] | None = None
        self._duration, self._purged_at = 0.0, time.monotonic()
        # The shards of a process would otherwise all make their checkpoints at the same moment.
        self._interval = self.intervals * settings.checkpoint_seconds * random.uniform(0.75, 1.25)

    @abstractmethod
    def create_stage(self, store: Store) -> "Stage": ...

    @abstractmethod
    def flush(self) -> Awaitable[None]:
        """Takes the outputs that a checkpoint would lose, without yielding. The result delivers them."""

    @property
    def ready(self) -> bool:
        """Until it is past all that its former owner can have read, it would show state going backwards."""
        return self.is_open and self.position >= self._replay_until

    async def open(self) -> None:
        await self.changelog.open(self.runtime.trusted_seconds)
        if stored := self.changelog.store.get(_POSITION_KEY):
            self.position, marks = msgspec.msgpack.decode(stored)
            self.marks.update(marks)
        span = (await self.runtime.settings.connection.bounds([self.partition]))[self.partition]
        if not span.start <= self.position <= span.stop:
            raise StateError(
                f"there is a gap in {self}: the {self.name} stage stopped at offset {self.position}, and "
                f"Kafka now has offsets {span.start} to {span.stop}. To rebuild, {MOVE}."
            )
        self._replay_until = span.stop
        self.stage = self.create_stage(self.changelog.store)

    async def finish(self) -> None:
        if self._saving:
            await self._saving
        await super().finish()
        await self.changelog.purge(now=True)

    async def close(self) -> None:
        self.runtime.checkpointing.discard(self)
        if self._saving:
            self._saving.cancel()
            await asyncio.gather(self._saving, return_exceptions=True)
        await self.changelog.close()

    def held_back(self) -> bool:
        return self.ready and self.stage.wants_checkpoint

    def admitted(self, records: list[ConsumerRecord]) -> Iterator[tuple[int, Envelope, Any]]:
        """The offset, the envelope and the new content of each record that is no repeat."""
        for record in records:
            envelope = Envelope.unpack(record.value)
            if (content := self.marks.admit(envelope)) is not None:
                yield record.offset, envelope, content

    def quiet(self, seconds: float) -> bool:
        """Whether the stream has paused, as opposed to being held up somewhere before this stage."""
        return time.monotonic() - self.moved_at > seconds and not self.runtime.board.ahead

    async def save_when_due(self) -> None:
        """A checkpoint is written in the background, while the stage works on."""
        if self._saving and not self._saving.done():
            return
        if self._saving:
            self._saving.result()
            self._saving = None
        if self._checkpoint_due() and not self.runtime.checkpointing:
            await self._begin_checkpoint()
        elif time.monotonic() - self._purged_at > 60:
            self._purged_at = time.monotonic()
            self._saving = asyncio.create_task(self.changelog.purge(now=False))

    def _checkpoint_due(self) -> bool:
        age = time.monotonic() - self.saved_at
        if self.stage.wants_checkpoint:
            return True
        if self.position == self.saved:
            # Kafka compacts only closed segments, and closes one only when a record comes.
            return age > self.runtime.trusted_seconds / 8
        # Checkpoints that take long come less often, or they would crowd out the work that they save.
        rest = min(_REST * self._duration, _LONGEST * self._interval)
        return age > rest and (age > self._interval or self.quiet(_IDLE_SECONDS))

    async def checkpoint(self) -> None:
        await (await self._begin_checkpoint())

    async def _begin_checkpoint(self) -> asyncio.Task[None]:
        began, position = time.monotonic(), self.position
        delivery = self.flush()
        changes = [*self.stage.changes(), (_POSITION_KEY, msgspec.msgpack.encode([position, self.marks]))]
        # Once the checkpoint stands, nothing before it is read again, so its outputs must be safe first.
        self.runtime.checkpointing.add(self)
        await delivery

        async def commit() -> None:
            await self.changelog.commit(changes, self.runtime.breathe)
            self.runtime.checkpointing.discard(self)
            self.stage.saved()
            self.saved, self.saved_at = position, time.monotonic()
            self._duration = self.saved_at - began
            metrics.CHECKPOINT.labels(self.name).observe(self._duration)

        self._saving = asyncio.create_task(commit())
        return self._saving
