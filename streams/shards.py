"""A shard is one stage's work on one partition. `Shards` opens and closes them as the group assigns."""

import asyncio
import logging
import shutil
import time
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable
from typing import Any, ClassVar, Generic, TypeVar

from aiokafka import TopicPartition

from divrec_core import metrics
from divrec_core.errors import Unavailable
from streams.faust_internals import Demand, Fetch
from streams.progress import Progress
from streams.runtime import Runtime
from streams.topics import STATEFUL_STAGES
from streams.waiting import happens

log = logging.getLogger(__name__)


class Shard(ABC):
    name: ClassVar[str]
    max_records: ClassVar[int]
    """How many records it takes at a time."""

    def __init__(self, runtime: Runtime, partition: TopicPartition) -> None:
        self.runtime, self.partition = runtime, partition
        self.position = self.done = self.settled = self.saved = 0
        self.is_open = self.dropped = False
        self.moved_at = self.saved_at = time.monotonic()
        self._moved = asyncio.Event()
        self._events = self._offsets = 1.0

    @abstractmethod
    async def open(self) -> None:
        """Finds the position that the partition's last checkpoint holds."""

    @abstractmethod
    async def upkeep(self) -> None:
        """Moves `done` and `settled` on, and makes a checkpoint when one is due."""

    @abstractmethod
    async def checkpoint(self) -> None: ...

    async def finish(self) -> None:
        """Comes before `close` when the process stops of its own accord."""
        if self.ready and self.position > self.saved:
            await self.checkpoint()

    async def close(self) -> None:  # noqa: B027 (most shards hold nothing)
        pass

    @property
    def ready(self) -> bool:
        return self.is_open

    def held_back(self) -> bool:
        return False

    def withholds(self) -> bool:
        """Whether it has outputs waiting for their budget."""
        return False

    def counts(self) -> dict[str, int]:
        return {}

    def out_of_range(self) -> None:
        # Opening it again tells a gap from a partition that another worker has moved on.
        raise Unavailable(f"Kafka no longer has offset {self.position} of {self}")

    def advance(self, position: int, events: int) -> None:
        self._events = 0.9 * self._events + events
        self._offsets = 0.9 * self._offsets + position - self.position
        self.position, self.moved_at = position, time.monotonic()
        self._moved.set()

    def progress(self) -> Progress:
        topic, number = self.partition
        density = max(1.0, self._events / self._offsets)
        return Progress(self.name, topic, number, self.done, self.settled, self.saved, density, self.counts())

    async def run(self, stopping: asyncio.Event) -> None:
        began = time.monotonic()
        try:
            await self.open()
            if self.dropped:
                return
            self.done = self.saved = self.position
            self.settled = self.position - self.withholds()
            self.is_open = True
            metrics.RECOVERY.labels(self.name).set(time.monotonic() - began)
            while not (stopping.is_set() or self.dropped):
                before = self.done, self.settled, self.saved
                await self.upkeep()
                if before != (self.done, self.settled, self.saved):
                    self.runtime.news.set()
                await happens(self._moved, within=0.05 if self.position > self.settled else 0.25)
            if not self.dropped:
                await self.finish()
        finally:
            self.is_open = False
            await self.close()

    def __str__(self) -> str:
        return f"{self.partition.topic}, partition {self.partition.partition}"


S = TypeVar("S", bound=Shard)


class Shards(Generic[S]):
    def __init__(self, runtime: Runtime, create: Callable[[TopicPartition], S]) -> None:
        self._runtime, self._create = runtime, create
        self.owned: dict[TopicPartition, S] = {}
        self._tasks: dict[TopicPartition, asyncio.Task[None]] = {}
        self._stopping = asyncio.Event()
        self._joined = False
        self.failure: asyncio.Future[None] = asyncio.Future()

    @property
    def ready(self) -> bool:
        return self._joined and all(shard.ready for shard in self.owned.values())

    def open(self) -> list[S]:
        return [shard for shard in self.owned.values() if shard.is_open]

    def assign(self, partitions: set[TopicPartition], continuous: bool) -> None:
        if self._stopping.is_set():
            return
        if partitions != self.owned.keys():
            log.info("Assigned %d partitions", len(partitions))
        for partition in self.owned.keys() - (partitions if continuous else set()):
            self._drop(self.owned.pop(partition))
        for partition in partitions - self.owned.keys():
            self.owned[partition] = shard = self._create(partition)
            self._tasks[partition] = asyncio.create_task(self._own(shard, self._tasks.get(partition)))
        self._joined = True

    def _drop(self, shard: S) -> None:
        # The flag is what counts: aiokafka swallows a cancellation that comes while it closes a client.
        shard.is_open, shard.dropped = False, True
        self._tasks[shard.partition].cancel()

    async def _own(self, shard: S, former: asyncio.Task[None] | None) -> None:
        # The former shard holds the folder until it has closed, even if this one is dropped meanwhile.
        try:
            if former:
                await asyncio.wait([former])
            await shard.run(self._stopping)
        except Exception as error:
            # The next owner may fence this one just before it hears of the new assignment itself.
            await asyncio.sleep(0.5)
            if self.owned.get(shard.partition) is shard and not self.failure.done():
                self.failure.set_exception(error)
        finally:
            if former:
                await asyncio.wait([former])

    def sweep(self) -> None:
        """Deletes the stores of partitions that went elsewhere: erasures would no longer reach them."""
        topics, folder = self._runtime.settings.topics, self._runtime.folder
        for stage in STATEFUL_STAGES if self._joined else ():
            for path in folder.glob(f"{stage}-[0-9]*"):
                partition = TopicPartition(topics.input(stage), int(path.name.rpartition("-")[2]))
                if partition not in self.owned and (
                    partition not in self._tasks or self._tasks[partition].done()
                ):
                    shutil.rmtree(path)

    def demands(self) -> tuple[dict[TopicPartition, Demand], bool]:
        hungry = [] if self._stopping.is_set() else [shard for shard in self.open() if not shard.held_back()]
        demands = {shard.partition: Demand(shard.position, shard.max_records) for shard in hungry}
        return demands, len(demands) < len(self.owned)

    def out_of_range(self, partition: TopicPartition) -> None:
        if (shard := self.owned.get(partition)) and shard.is_open:
            shard.out_of_range()

    def claim(self, fetch: Fetch) -> Any:
        """The shard that a fetch continues, or None if it was closed or replaced meanwhile."""
        shard = self.owned.get(fetch.partition)
        return shard if shard and shard.is_open and shard.position == fetch.start else None

    async def each(self, stream: AsyncIterator[list[Fetch]]) -> AsyncIterator[tuple[Any, Fetch]]:
        """Each fetch with its shard. The agent must apply it whole, without yielding."""
        async for fetches in stream:
            for fetch in fetches:
                await self._runtime.breathe()
                if shard := self.claim(fetch):
                    yield shard, fetch

    async def stop(self) -> None:
        """Makes last checkpoints, and closes the stores."""
        self._stopping.set()
        for shard in self.owned.values():
            if not shard.is_open:
                self._drop(shard)
        if self._tasks:
            await asyncio.wait(self._tasks.values())
