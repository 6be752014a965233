"""How to reach a Kafka cluster, and the aiokafka clients made from that."""

import asyncio
import logging
import re
import ssl
from collections.abc import AsyncGenerator, AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, ConsumerRecord, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import KafkaConnectionError, KafkaError

from divrec_core.errors import InvalidInput, Unavailable

# Without a handler, Python would print each of aiokafka's retries in a program that has set up no logging.
logging.getLogger("aiokafka").addHandler(logging.NullHandler())

SASL_MECHANISMS = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512")
BATCH_BYTES = 1_000_000
"""A batch of records stays under the 1 MiB that a broker takes by default."""


@dataclass(frozen=True)
class Connection:
    """`broker` is `HOST:PORT`, or several with commas. Any of the TLS files turns TLS on."""

    broker: str
    namespace: str = "divrec"
    tls: bool = False
    tls_ca: str | None = None
    tls_cert: str | None = None
    tls_key: str | None = None
    sasl_username: str | None = None
    sasl_password: str | None = field(default=None, repr=False)
    sasl_mechanism: str = "PLAIN"

    def __post_init__(self) -> None:
        if not all(re.fullmatch(r"([\w.-]+|\[[\da-fA-F:]+\])(:\d{1,5})?", host) for host in self.servers):
            raise InvalidInput("broker must be HOST:PORT, or several with commas between them", "broker")
        # The topics of a namespace "a.responses" would be open to the `reply_to` of namespace "a".
        if not re.fullmatch(r"(?!.*\.responses)[A-Za-z0-9][A-Za-z0-9_.-]{0,99}", self.namespace):
            raise InvalidInput("namespace must be up to 100 letters, digits, '.', '_' or '-'", "namespace")
        if (self.sasl_username is None) != (self.sasl_password is None):
            raise InvalidInput("SASL needs both sasl_username and sasl_password", "sasl_username")
        if self.sasl_mechanism not in SASL_MECHANISMS:
            raise InvalidInput(f"sasl_mechanism must be {' or '.join(SASL_MECHANISMS)}", "sasl_mechanism")
        if self.tls_key and not self.tls_cert:
            raise InvalidInput("tls_key needs tls_cert", "tls_cert")
        self.options()

    @property
    def servers(self) -> list[str]:
        return [host.strip() for host in self.broker.split(",")]

    def options(self) -> dict[str, Any]:
        """The arguments that every aiokafka client takes."""
        secure = bool(self.tls or self.tls_ca or self.tls_cert)
        transport = "SSL" if secure else "PLAINTEXT"
        return {
            "bootstrap_servers": self.servers,
            "client_id": self.namespace,
            "security_protocol": transport if self.sasl_username is None else f"SASL_{transport}",
            "ssl_context": _tls_context(self.tls_ca, self.tls_cert, self.tls_key) if secure else None,
            "sasl_mechanism": self.sasl_mechanism,
            "sasl_plain_username": self.sasl_username,
            "sasl_plain_password": self.sasl_password,
        }

    def explain(self, error: Exception) -> str:
        """aiokafka reports a refused login or certificate as it does a broker that is down."""
        if not isinstance(error, KafkaConnectionError | TimeoutError):
            return str(error) or type(error).__name__
        protocol = self.options()["security_protocol"]
        doubt = "TLS or SASL" if protocol == "PLAINTEXT" else "other certificates or credentials"
        return f"cannot connect to Kafka at {self.broker} with {protocol}: it is down, or it needs {doubt}"

    def producer(self, **options: Any) -> AIOKafkaProducer:
        """By default it retries without repeating or reordering, and waits for all replicas."""
        defaults = {"enable_idempotence": True, "max_batch_size": BATCH_BYTES}
        return AIOKafkaProducer(**self.options() | defaults | options)

    def consumer(self, **options: Any) -> AIOKafkaConsumer:
        """By default it is in no group, and reads committed records from the start."""
        defaults = {
            "enable_auto_commit": False,
            "auto_offset_reset": "earliest",
            "isolation_level": "read_committed",
            "fetch_max_wait_ms": 200,
        }
        return AIOKafkaConsumer(**self.options() | defaults | options)

    def offset_reader(self) -> AIOKafkaConsumer:
        """Counts open transactions in, since a commit's marker is written some time after it returns.

        aiokafka backs off once for each topic that it is asked about for the first time.
        """
        return self.consumer(isolation_level="read_uncommitted", retry_backoff_ms=10)

    @asynccontextmanager
    async def admin(self) -> AsyncIterator[AIOKafkaAdminClient]:
        admin = AIOKafkaAdminClient(**self.options())
        try:
            await admin.start()
            yield admin
        finally:
            await admin.close()

    async def bounds(self, partitions: Iterable[TopicPartition]) -> dict[TopicPartition, range]:
        """The offsets that each partition holds, those of open transactions included."""
        wanted = list(partitions)
        async with started(self.offset_reader()) as consumer:
            starts, ends = await consumer.beginning_offsets(wanted), await consumer.end_offsets(wanted)
        return {partition: range(starts[partition], ends[partition]) for partition in wanted}

    async def spans_of(self, topic: str) -> dict[TopicPartition, range]:
        """The `bounds` of a topic that may not exist, on a cluster that may be down."""
        try:
            async with self.admin() as admin:
                counts = await partition_counts(admin)
            if topic not in counts:
                raise Unavailable(f"Kafka at {self.broker} has no topic {topic}")
            return await self.bounds(TopicPartition(topic, number) for number in range(counts[topic]))
        except KafkaError as error:
            raise Unavailable(self.explain(error)) from error

    async def read(self, spans: dict[TopicPartition, range]) -> AsyncGenerator[list[ConsumerRecord], None]:
        """The committed records from the start of each span, at least up to its end."""
        if not (left := {partition: span for partition, span in spans.items() if span}):
            return
        async with started(
            self.consumer(max_partition_fetch_bytes=4 << 20, fetch_max_wait_ms=20)
        ) as consumer:
            consumer.assign(list(left))
            for partition, span in left.items():
                consumer.seek(partition, span.start)
            while left:
                for records in (await consumer.getmany(*left, timeout_ms=20)).values():
                    yield records
                # The last offsets may hold no record: they can be transaction markers, or compacted away.
                left = {tp: span for tp, span in left.items() if await consumer.position(tp) < span.stop}


async def partition_counts(admin: AIOKafkaAdminClient) -> dict[str, int]:
    """Asks for all topics, because some brokers create a topic that is asked for by name."""
    return {topic["topic"]: len(topic["partitions"]) for topic in await admin.describe_topics()}


@asynccontextmanager
async def started(client: Any) -> AsyncIterator[Any]:
    """Unlike aiokafka's own `async with`, this also closes a client that failed to start."""
    try:
        await client.start()
        yield client
    finally:
        await client.stop()


async def send_batches(
    producer: AIOKafkaProducer,
    partition: TopicPartition,
    records: Iterable[tuple[bytes | None, bytes | None]],
    headers: list[tuple[str, bytes]] | None = None,
) -> tuple[list[asyncio.Future[Any]], int]:
    """Queues (key, value) pairs, at least one. Returns the batches' receipts, and the size of the last."""
    batch, receipts = producer.create_batch(), []
    for key, value in records:
        while batch.append(timestamp=None, key=key, value=value, headers=headers) is None:
            receipts.append(await producer.send_batch(batch, partition.topic, partition=partition.partition))
            batch = producer.create_batch()
    size = batch.record_count()
    receipts.append(await producer.send_batch(batch, partition.topic, partition=partition.partition))
    return receipts, size


async def send_all(
    producer: AIOKafkaProducer,
    partition: TopicPartition,
    records: Iterable[tuple[bytes | None, bytes | None]],
    headers: list[tuple[str, bytes]] | None = None,
) -> int:
    """Waits for the receipts of `send_batches`, and returns the offset after the last record."""
    receipts, size = await send_batches(producer, partition, records, headers)
    return (await asyncio.gather(*receipts))[-1].offset + size


class _LeavingAtOnce(ssl.SSLObject):
    """Says goodbye and does not wait for the reply: Kafka may give none, and asyncio would wait 30 s."""

    def unwrap(self) -> None:
        with suppress(ssl.SSLWantReadError):
            super().unwrap()


@cache
def _tls_context(ca: str | None, cert: str | None, key: str | None) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=ca)
        if cert:
            context.load_cert_chain(cert, key)
    except OSError as error:
        files = ", ".join(filter(None, (ca, cert, key)))
        raise InvalidInput(f"cannot load the TLS files {files}: {error}", "tls_ca") from None
    context.sslobject_class = _LeavingAtOnce
    return context
