"""Fetches requests apart from events, so that no backlog of events holds them up."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable

from aiokafka import ConsumerRecord, TopicPartition, errors

from divrec_core.errors import Unavailable
from streams.agents.requests import Desk
from streams.runtime import Runtime

_RECORDS_AT_ONCE = 128
"""Answers leave only when the agent yields, which it does between batches."""


class RequestFeed:
    """Reads the partitions whose users this process serves. Its group has no members, only offsets."""

    def __init__(self, runtime: Runtime, desk: Desk, serves: Callable[[int], object]) -> None:
        settings, connection = runtime.settings, runtime.settings.connection
        self._desk, self._serves, self._homes = desk, serves, runtime.manifest.partitions
        self._connection, self._topic = connection, settings.topics.requests
        self._consumer = connection.consumer(fetch_max_wait_ms=100)
        # Apart, since a consumer with a group can crash when its partitions are assigned anew by hand.
        self._offsets = connection.consumer(
            group_id=settings.topics.group("requests"), metadata_max_age_ms=5000
        )
        self._fetched: dict[TopicPartition, int | None] = {}
        self._committed: dict[TopicPartition, int] = {}

    async def run(self, put: Callable[[list[ConsumerRecord]], Awaitable[None]]) -> None:
        partitions = list(await self._connection.spans_of(self._topic))
        await asyncio.gather(self._consumer.start(), self._offsets.start())
        self._offsets.assign(partitions)
        self._offsets.pause(*partitions)
        while True:
            wanted = [tp for tp in partitions if self._serves(tp.partition % self._homes)]
            if wanted != list(self._fetched):
                await self._reassign(wanted)
            if not wanted:
                await asyncio.sleep(0.05)
            elif batches := await self._consumer.getmany(timeout_ms=50, max_records=_RECORDS_AT_ONCE):
                self._fetched |= {partition: found[-1].offset + 1 for partition, found in batches.items()}
                await put([record for found in batches.values() for record in found])

    async def _reassign(self, wanted: list[TopicPartition]) -> None:
        await self.commit()
        for partition in set(wanted) - self._fetched.keys():
            self._desk.taken.pop(partition.partition, None)
            self._fetched[partition] = await self._offsets.committed(partition)
        self._fetched = {partition: self._fetched[partition] for partition in wanted}
        self._consumer.unsubscribe()
        if wanted:
            self._consumer.assign(wanted)
        for partition, offset in self._fetched.items():
            if offset is not None:
                self._consumer.seek(partition, offset)

    async def commit(self) -> None:
        """The next owner starts at the first request that has no answer yet."""
        offsets = dict(self._desk.taken)
        for record in self._desk.unanswered():
            offsets[record.partition] = min(offsets.get(record.partition, record.offset), record.offset)
        owned = {tp: offsets[tp.partition] for tp in self._fetched if tp.partition in offsets}
        if owned and owned != self._committed:
            with contextlib.suppress(errors.KafkaError, TimeoutError):
                await asyncio.wait_for(self._offsets.commit(owned), 2)
                self._committed = owned

    async def keep_committing(self) -> None:
        while True:
            await asyncio.sleep(1)
            await self.commit()
            if (known := len(self._offsets.assignment())) and known < len(
                self._offsets.partitions_for_topic(self._topic) or ()
            ):
                raise Unavailable(f"{self._topic} has gained partitions, which a new start will read")
