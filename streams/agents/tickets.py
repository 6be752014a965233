"""A request as it came from Kafka, and the way back for its answer."""

import asyncio
import contextlib
import time
from collections import defaultdict
from dataclasses import dataclass
from typing import Any
from zlib import crc32

import msgspec
from aiokafka import AIOKafkaProducer, ConsumerRecord, TopicPartition, errors

from divrec_core import limits
from divrec_core import messages as m
from divrec_core.errors import InvalidInput
from divrec_core.parsing import failure
from streams import headers
from streams.connection import partition_counts, send_batches, started
from streams.runtime import Runtime

_encode = msgspec.json.Encoder().encode
_GATHERED_BYTES = 20_000
"""Answers up to this size go to the producer in batches, which costs a fifth as much."""


@dataclass(slots=True)
class Ticket:
    record: ConsumerRecord
    since: float
    kind: bytes | None
    reply_partition: int | None
    id: str | int | None = None
    reply_to: str | None = None
    request: Any = None

    @classmethod
    def of(cls, record: ConsumerRecord) -> "Ticket":
        if not record.headers:
            return cls(record, record.timestamp / 1000, None, None)
        given = dict(record.headers)
        since, partition = _number(given.get(headers.SINCE)), _number(given.get(headers.REPLY_PARTITION))
        return cls(
            record,
            min(since or record.timestamp, record.timestamp) / 1000,
            given.get(headers.KIND),
            partition,
        )


def _number(raw: bytes | None) -> int | None:
    return int(raw) if raw and raw.isdigit() and len(raw) < 19 else None


class Replies:
    """A lost response costs its sender a timeout and no state, so nothing here waits for Kafka's receipt."""

    def __init__(self, runtime: Runtime, producer: AIOKafkaProducer) -> None:
        self._runtime, self._producer = runtime, producer
        self._topics = runtime.settings.topics
        self._elsewhere: asyncio.Queue[tuple[Ticket, bytes]] = asyncio.Queue(10_000)
        self._gathered: defaultdict[tuple[str, int], list[tuple[bytes, bytes]]] = defaultdict(list)
        self._counts: dict[str, tuple[int, float]] = {}

    async def _count(self, topic: str) -> int:
        """A topic's partitions, as of at most a second ago. aiokafka takes long to say."""
        count, until = self._counts.get(topic, (0, 0.0))
        if (now := time.monotonic()) > until:
            count = len(await self._producer.partitions_for(topic))
            self._counts[topic] = count, now + 1
        return count

    async def send(self, ticket: Ticket, answer: m.Answer) -> None:
        """The answer may wait for `flush`."""
        answer.id = ticket.id
        if ticket.kind is None and ticket.reply_to not in (None, self._topics.responses):
            if not self._elsewhere.full():
                self._elsewhere.put_nowait((ticket, _within_limit(answer)))
            return
        topic = self._topics.bulk_responses if ticket.kind == headers.BULK else self._topics.responses
        key, count, partition = str(ticket.id).encode(), await self._count(topic), ticket.reply_partition
        if ticket.kind is None or partition is None or partition >= count:
            # As librdkafka partitions. aiokafka's own hash is in Python, and takes a tenth of a request.
            partition = crc32(key) % count
        body, size = _within_limit(answer) if ticket.kind is None else _encode(answer), limits.MESSAGE_BYTES
        if len(body) <= _GATHERED_BYTES:
            self._gathered[topic, partition].append((key, body))
            return
        for start in range(0, len(body), size):
            more = [(headers.MORE, b"")] if start + size < len(body) else None
            await self.write(topic, key, body[start : start + size], partition, more)

    async def flush(self) -> None:
        gathered, self._gathered = self._gathered, defaultdict(list)
        for partition, records in gathered.items():
            with contextlib.suppress(errors.KafkaTimeoutError):
                for receipt in (await send_batches(self._producer, TopicPartition(*partition), records))[0]:
                    receipt.add_done_callback(_ignore)

    async def forward(self, ticket: Ticket, partition: int) -> None:
        record, since = ticket.record, str(round(ticket.since * 1000)).encode()
        kept = [
            (name, value) for name, value in record.headers if name in (headers.KIND, headers.REPLY_PARTITION)
        ]
        await self.write(
            self._topics.requests, None, record.value, partition, [*kept, (headers.SINCE, since)]
        )

    async def write(
        self,
        topic: str,
        key: bytes | None,
        value: bytes | None,
        partition: int | None = None,
        extra: Any = None,
    ) -> None:
        if partition is not None and partition >= await self._count(topic):
            partition = None
        with contextlib.suppress(errors.MessageSizeTooLargeError):
            receipt = await self._producer.send(topic, value, key, partition, headers=extra)
            receipt.add_done_callback(_ignore)

    async def serve_other_topics(self) -> None:
        """`reply_to` has its own queue and producer, since a missing topic can hold a producer for long."""
        connection, known, asked_at = self._runtime.settings.connection, dict[str, int](), 0.0
        producer = connection.producer(enable_idempotence=False, request_timeout_ms=5000)
        ticket, body = await self._elsewhere.get()
        async with started(producer), connection.admin() as admin:
            while True:
                with contextlib.suppress(errors.KafkaError):
                    if time.time() - asked_at > 10 or (
                        ticket.reply_to not in known and ticket.since > asked_at
                    ):
                        known, asked_at = await partition_counts(admin), time.time()
                    if ticket.reply_to in known:
                        receipt = await producer.send(ticket.reply_to, body, str(ticket.id).encode())
                        receipt.add_done_callback(_ignore)
                    else:
                        problem = InvalidInput(
                            f"reply_to names {ticket.reply_to}, which does not exist", "reply_to"
                        )
                        ticket.reply_to = None
                        await self.send(ticket, failure(problem))
                        await self.flush()
                ticket, body = await self._elsewhere.get()


def _ignore(receipt: asyncio.Future) -> None:
    if not receipt.cancelled():
        receipt.exception()


def _within_limit(answer: Any) -> bytes:
    """Shortens a history or a list that no Kafka message can hold, and says so in its note."""
    while len(body := _encode(answer)) > limits.MESSAGE_BYTES:
        share = 0.9 * limits.MESSAGE_BYTES / len(body)
        if isinstance(answer, m.Events):
            answer.events = answer.events[-int(len(answer.events) * share) :]
            answer.note = f"only the latest {len(answer.events)} events fit in a Kafka message"
        else:
            answer.items = answer.items[: int(len(answer.items) * share)]
            answer.note = f"only the first {len(answer.items)} items fit in a Kafka message"
    return body
