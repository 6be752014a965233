"""Keeps an answer process's index up with the summaries of every partition."""

import asyncio

from aiokafka import TopicPartition

from divrec_core.answering.answerer import Answerer
from streams.connection import started
from streams.runtime import Runtime

_RECORDS_AT_ONCE = 300


class IndexFeed:
    def __init__(self, runtime: Runtime, answerer: Answerer) -> None:
        self._runtime, self._answerer = runtime, answerer
        topic = runtime.settings.topics.summaries
        self.partitions = [TopicPartition(topic, number) for number in range(runtime.manifest.partitions)]
        self.positions: dict[int, int] = {}
        self.loaded = asyncio.Event()
        """Set once the index holds all that was committed when the process started."""

    async def run(self) -> None:
        runtime = self._runtime
        async with started(runtime.settings.connection.consumer(fetch_max_wait_ms=100)) as consumer:
            consumer.assign(self.partitions)
            # Where a killed process left a transaction open, this stops short of it. All that it committed
            # lies before, except what the other stage has written since: the feed gets that moments later.
            ends = await consumer.end_offsets(self.partitions)
            while True:
                limit = _RECORDS_AT_ONCE if self.loaded.is_set() else None
                for records in (await consumer.getmany(timeout_ms=50, max_records=limit)).values():
                    await runtime.breathe()
                    self._answerer.index.absorb_records([(record.key, record.value) for record in records])
                positions = {tp.partition: await consumer.position(tp) for tp in self.partitions}
                if positions != self.positions:
                    self.positions = positions
                    runtime.news.set()
                if all(positions[tp.partition] >= end for tp, end in ends.items()):
                    self.loaded.set()
