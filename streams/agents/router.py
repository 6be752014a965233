"""Checks what arrives on the input topics, and sends events on by user and catalog entries by item.

Every event passes here, whatever its key, so that each user partition reads one ordered log.
"""

import time
from collections import defaultdict
from collections.abc import AsyncIterator
from itertools import groupby

import numpy as np
from aiokafka import TopicPartition

from divrec_core import limits, metrics, wire
from divrec_core.events import EventBatch
from divrec_core.keys import item_key, partition_of
from divrec_core.messages import CatalogEntry
from divrec_core.settings import Fields
from streams.agents.reading import read_entries, read_events
from streams.agents.sources import Source
from streams.dead_letters import Member
from streams.envelopes import Envelope, position
from streams.faust_internals import Fetch
from streams.runtime import Runtime
from streams.shards import Shards

_EVENTS_PER_ENVELOPE = 1000
"""The user stage answers no request while it applies an envelope."""


class Router:
    def __init__(self, runtime: Runtime, shards: Shards) -> None:
        self._runtime, self._shards = runtime, shards
        self._topics, self._partitions = runtime.settings.topics, runtime.manifest.partitions

    async def events(self, stream: AsyncIterator[list[Fetch]]) -> None:
        async for fetches in stream:
            claimed = [(source, fetch) for fetch in fetches if (source := self._shards.claim(fetch))]
            if not claimed:
                continue
            batches, positions = zip(*(self._read(*claim) for claim in claimed), strict=True)
            produced = min((f.records[0].timestamp for _, f in claimed if f.records), default=0) / 1000
            self._route(claimed, EventBatch.join(list(batches)), list(positions), produced)
            for (source, fetch), batch in zip(claimed, batches, strict=True):
                source.advance(fetch.end, len(batch))
            for source in self._shards.open():
                source.pause_after(sum(map(len, batches)))

    async def catalog(self, stream: AsyncIterator[list[Fetch]]) -> None:
        async for source, fetch in self._shards.each(stream):
            placed = defaultdict(list)
            for record in source.within_limit(fetch.records):
                entries, faults = read_entries(record)
                source.reject(record, faults)
                for index, entry in enumerate(entries):
                    owner = partition_of(item_key(str(entry.item)), self._partitions)
                    placed[owner].append((position(record.offset, index), entry))
            for owner, found in placed.items():
                self._send_entries(source, TopicPartition(self._topics.input("items"), owner), found)
            source.advance(fetch.end, sum(map(len, placed.values())))

    def _read(self, source: Source, fetch: Fetch) -> tuple[EventBatch, np.ndarray]:
        """The usable events of a fetch, and the position of each."""
        settings = self._runtime.settings
        fields = settings.fields if fetch.partition.topic == settings.events_topic else Fields()
        batches, positions = [], [np.empty(0, np.int64)]
        for records, read in read_events(source.intake, source.within_limit(fetch.records), fields):
            for row, rejects in groupby(read.rejects, lambda reject: reject.row):
                source.reject(records[row], [Member(r.member, r.reason, r.message) for r in rejects])
            offsets = np.array([record.offset for record in records], np.int64)
            batches.append(read.batch)
            positions.append(position(offsets[read.row], read.member))
            metrics.EVENTS.inc(len(read.batch))
        return EventBatch.join(batches), np.concatenate(positions)

    def _route(
        self,
        claimed: list[tuple[Source, Fetch]],
        batch: EventBatch,
        places: list[np.ndarray],
        produced: float,
    ) -> None:
        """Every user partition gets an envelope, if only an empty one: its spans are the watermarks."""
        positions, bounds = np.concatenate(places), np.cumsum([0, *map(len, places)])
        pieces = defaultdict(list)
        for owner, index, piece in batch.pieces(self._partitions):
            for start in range(0, len(index), _EVENTS_PER_ENVELOPE):
                part = slice(start, start + _EVENTS_PER_ENVELOPE)
                pieces[owner].append(
                    (index[part], piece if len(index[part]) == len(index) else piece.take(part))
                )
        for owner in range(self._partitions):
            receiver = TopicPartition(self._topics.input("users"), owner)
            parts = pieces[owner] or [(np.empty(0, np.intp), EventBatch.join([]))]
            for number, (index, piece) in enumerate(parts, 1):
                cuts, spans = np.searchsorted(index, bounds).tolist(), []
                for (source, fetch), start, stop in zip(claimed, cuts, cuts[1:], strict=False):
                    if number == len(parts):
                        spans.append(source.chain.span(receiver, position(fetch.end), stop - start))
                    elif stop > start:
                        spans.append(
                            source.chain.span(receiver, int(positions[index[stop - 1]]) + 1, stop - start)
                        )
                envelope = Envelope(spans, produced, len(piece), wire.pack(piece), positions[index].tobytes())
                self._runtime.outbox.put(receiver, envelope.pack(), len(piece))

    def _send_entries(
        self, source: Source, receiver: TopicPartition, placed: list[tuple[int, CatalogEntry]]
    ) -> None:
        positions, entries = zip(*placed, strict=True)
        payload = wire.pack(list(entries))
        if len(payload) + 8 * len(placed) > limits.MESSAGE_BYTES:
            self._send_entries(source, receiver, placed[: len(placed) // 2])
            self._send_entries(source, receiver, placed[len(placed) // 2 :])
            return
        span = source.chain.span(receiver, positions[-1] + 1, len(placed))
        envelope = Envelope([span], time.time(), len(placed), payload, np.array(positions, "<i8").tobytes())
        self._runtime.outbox.put(receiver, envelope.pack(), len(placed))
