"""Everything that reaches into Faust or aiokafka below their public names.

Faust keeps its jobs: the agents, the consumer group, the sticky assignment and rebalancing. Two of its
habits are replaced.

- Its cost is per event, so here one event is all that was fetched from a topic.
- It drops fetched records in a rebalance and then seeks to the group's offsets. Here each fetch starts
  at the position that the stage itself asks for, so nothing that Faust drops can be lost.
"""

import asyncio
import contextlib
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Mapping
from typing import Any, NamedTuple, Protocol

import faust
from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition, errors
from aiokafka.consumer.fetcher import PartitionRecords
from faust.app import BootStrategy
from faust.transport.drivers import aiokafka as driver
from faust.types import TP
from mode.utils.queues import FlowControlEvent, ThrowableQueue

from divrec_core.errors import Unavailable
from streams.connection import Connection


class Fetch(NamedTuple):
    """The records of one partition from `start` to `end`. Offsets without a record are markers."""

    partition: TopicPartition
    start: int
    end: int
    records: list[ConsumerRecord]
    """With only an offset, a timestamp, a key, a value and headers."""


class Demand(NamedTuple):
    position: int
    max_records: int


class Owner(Protocol):
    """The holder of the state behind a Faust app's partitions."""

    def assign(self, partitions: set[TopicPartition], continuous: bool) -> None:
        """`continuous` is false if someone else may have owned them since the last call."""

    def demands(self) -> tuple[dict[TopicPartition, Demand], bool]:
        """What to fetch next, and whether any partition is held back for now."""

    def out_of_range(self, partition: TopicPartition) -> None: ...


def _bare(value: bytes) -> bytes:
    """As a consumer's deserializer, this asks for records without a `ConsumerRecord` around each."""
    return value


def _record(
    self: Any, partition: TopicPartition, record: Any, wrap: Any = PartitionRecords._consumer_record
) -> Any:
    # The wrapper takes two thirds of the time of a fetch, and adds only the topic and partition.
    return record if self._value_deserializer is _bare else wrap(self, partition, record)


PartitionRecords._consumer_record = _record


class _Thread(driver.AIOKafkaConsumerThread):
    app: "App"

    def _create_worker_consumer(self, transport: Any) -> AIOKafkaConsumer:
        self._beat()
        session_ms = round(self.app.session_timeout * 1000)
        return self.app.connection.consumer(
            group_id=self.app.conf.id,
            partition_assignment_strategy=[self.app.assignor],
            auto_offset_reset="none",
            value_deserializer=_bare,
            session_timeout_ms=session_ms,
            heartbeat_interval_ms=500,
            rebalance_timeout_ms=4 * session_ms,
            request_timeout_ms=4 * session_ms + 5000,
            max_poll_interval_ms=2**31 - 1,
            metadata_max_age_ms=5000,
            # A partition whose records were being worked on sits out the fetch that is under way.
            fetch_max_wait_ms=100,
        )

    def _beat(self) -> None:
        """Runs on the loop that sends the group's heartbeats, and stops for good if that stood still."""
        if not self.app.maybe_expelled():
            self.app.pulse = time.monotonic()
            asyncio.get_running_loop().call_later(0.2, self._beat)

    async def fetch(self, demands: dict[TopicPartition, Demand], wait_ms: int) -> list[Fetch]:
        consumer = self._ensure_consumer()
        subscription = consumer._subscription
        assignment = subscription.subscription and subscription.subscription.assignment
        if not assignment or subscription.reassignment_in_progress:
            demands = {}
        states = {partition: state for partition in demands if (state := assignment.state_value(partition))}
        if not states:
            await asyncio.sleep(wait_ms / 1000)
            return []
        for partition, state in states.items():
            state.resume()
            if not state.has_valid_position or state.position != demands[partition].position:
                consumer.seek(partition, demands[partition].position)
        found = defaultdict(list, await consumer.getmany(*states, timeout_ms=wait_ms, max_records=1))
        # Several brokers answer one by one, and the later ones would wait for a whole pause.
        gathering = self.app.paced and len(consumer._client.cluster.brokers()) > 1
        for delay in (0, 0.004) if gathering else (0,):
            if delay:
                await asyncio.sleep(delay)
            if not assignment.active:
                return []
            for partition in states:
                if room := demands[partition].max_records - len(found[partition]):
                    more = await consumer.getmany(partition, max_records=room)
                    found[partition] += more.get(partition, [])
        for state in states.values() if self.app.paced else ():
            state.pause()
        return [
            Fetch(partition, demands[partition].position, state.position, found[partition])
            for partition, state in states.items()
            if state.position != demands[partition].position
        ]

    async def publish(self, offsets: Mapping[TopicPartition, int]) -> None:
        consumer = self._ensure_consumer()
        with contextlib.suppress(errors.KafkaError, TimeoutError):
            await asyncio.wait_for(consumer.commit(dict(offsets)), 2)


class _Consumer(driver.Consumer):
    app: "App"
    _thread: _Thread

    def _new_consumer_thread(self) -> _Thread:
        return _Thread(self, loop=self.loop, beacon=self.beacon)

    async def perform_seek(self) -> None:
        """Every fetch seeks for itself."""

    def verify_event_path(self, now: float, tp: TP) -> None:
        """Faust's check for livelock reads state that this aiokafka does not keep."""

    async def _getmany(self, active_partitions: Any, timeout: float) -> dict[TP, list[ConsumerRecord]]:
        # The stages' positions are known only once they have finished the last fetch. Unless the app is
        # `paced`, aiokafka fetches ahead meanwhile.
        await self.app.agents_idle()
        demands, holding = self.app.owner.demands()
        if not demands:
            await asyncio.sleep(0.005 if holding else 0.05)
            return {}
        try:
            fetches = await self._thread.call_thread(self._thread.fetch, demands, 10 if holding else 100)
        except errors.NoOffsetForPartitionError:
            return {}  # A rebalance during the wait left a partition without a position, until the next seek.
        except errors.OffsetOutOfRangeError as error:
            for partition, offset in error.args[0].items():
                # Any other offset is the group's, which that same rebalance brought.
                if partition in demands and offset == demands[partition].position:
                    self.app.owner.out_of_range(partition)
            return {}
        by_topic = defaultdict(list)
        for fetch in fetches:
            by_topic[fetch.partition.topic].append(fetch)
        self.app.expect(by_topic)
        # The offset is always 0, or Faust would take a replay for a repeat and drop it.
        return {
            TP(*group[0].partition): [
                ConsumerRecord(*group[0].partition, 0, 0, 0, None, group, None, 0, 0, ())
            ]
            for group in by_topic.values()
        }


class _SteadyChannel(faust.Channel):
    def clone(self, **_: Any) -> "_SteadyChannel":
        """A clone would get a queue of the app's, which each rebalance empties."""
        return self


class _Boot(BootStrategy):
    enable_kafka_producer = False
    enable_web = False
    enable_sensors = False


class App(faust.App):
    """A Faust app whose agents get a list of `Fetch` as each event."""

    BootStrategy = _Boot
    paced = False
    """Whether its stage pauses between fetches. One made ahead would miss all that came during the pause."""

    def __init__(self, connection: Connection, group: str, session_timeout: float, owner: Owner) -> None:
        super().__init__(
            group,
            broker=[f"kafka://{server}" for server in connection.servers],
            loop=asyncio.get_running_loop(),
            value_serializer="raw",
            web_enabled=False,
            topic_allow_declare=False,
            topic_disable_leader=True,
            table_standby_replicas=0,
            stream_wait_empty=False,
            stream_recovery_delay=0,
        )
        self.connection, self.session_timeout, self.owner = connection, session_timeout, owner
        self.pulse: float | None = None
        self._generation: int | None = None
        self._failure: BaseException | None = None
        self._expected: set[str] = set()
        self._working = 0
        self._idle = asyncio.Event()

    def consume(self, topics: Iterable[str], agent: Callable[[Any], Awaitable[None]]) -> None:
        """Runs `agent` over the topics. It must call `async for fetches in stream`, and nothing else."""

        async def tracked(stream: Any) -> Any:
            async for fetches in stream:
                self._expected.discard(fetches[0].partition.topic)
                self._working += 1
                yield fetches
                self._working -= 1
                if not self._working and not self._expected:
                    self._idle.set()

        self._add_agent(self.topic(*topics, acks=False), lambda stream: agent(tracked(stream)), agent)

    def feed(self, agent: Callable[[Any], Awaitable[None]]) -> Callable[[Any], Awaitable[None]]:
        """Runs `agent` over a channel that rebalances leave alone. Returns the function that fills it."""
        queue: ThrowableQueue = ThrowableQueue(
            maxsize=1, flow_control=FlowControlEvent(initially_suspended=False)
        )
        self._add_agent(_SteadyChannel(self, queue=queue, is_iterator=True), agent, agent)
        return queue.put

    def _add_agent(self, channel: Any, body: Callable[[Any], Awaitable[None]], named: Any) -> None:
        async def run(stream: Any) -> None:
            # Faust would log the exception, restart the agent and go on without the event.
            try:
                await body(stream)
            except Exception as error:
                self._failure = error
                await asyncio.Future()

        self.agent(channel, name=named.__qualname__)(run)

    def expect(self, topics: Iterable[str]) -> None:
        self._expected = set(topics)

    async def agents_idle(self) -> None:
        while self._working or self._expected:
            self._idle.clear()
            try:
                async with asyncio.timeout(0.5):
                    await self._idle.wait()
            except TimeoutError:
                self._expected.clear()  # A rebalance dropped them.

    def maybe_expelled(self) -> bool:
        """Whether the process stood still for so long that the group may have moved on without it."""
        return self.pulse is not None and time.monotonic() - self.pulse > self.session_timeout - 1

    async def publish_offsets(self, offsets: Mapping[TopicPartition, int]) -> None:
        """Commits the group's offsets for Kafka's own tools to show. divrec never reads them."""
        thread = self.consumer._thread  # type: ignore[attr-defined]
        await thread.call_thread(thread.publish, offsets)

    async def run_until_failure(self) -> None:
        starting = asyncio.ensure_future(self.start())
        while not (failure := self._failure or self.crash_reason or self.consumer.crash_reason):
            if starting.done():
                starting.result()
            if self.maybe_expelled():
                raise Unavailable("the process stood still past its session timeout")
            await asyncio.sleep(0.1)
        raise failure

    async def leave(self) -> None:
        """Leaves the group, so that the others need not wait for the session to time out."""
        thread = self.consumer._thread  # type: ignore[attr-defined]
        if thread._consumer and thread._consumer._coordinator and not thread.thread_loop.is_closed():
            self.consumer.stop_flow()
            await thread.call_thread(thread._consumer._coordinator.close)

    def _new_consumer(self) -> _Consumer:
        return _Consumer(
            self.transport,
            callback=self.topics.on_message,
            on_partitions_revoked=self._on_partitions_revoked,
            on_partitions_assigned=self._on_partitions_assigned,
            beacon=self.beacon,
            loop=self.loop,
        )

    def _create_directories(self) -> None:
        """Faust keeps no files of its own here."""

    async def _producer_flush(self, logger: Any) -> None:
        """Faust's producer is never started."""

    async def _on_partitions_assigned(self, assigned: set[TP], generation_id: int = 0) -> None:
        continuous, self._generation = self._generation == generation_id - 1, generation_id
        self.owner.assign({TopicPartition(*partition) for partition in assigned}, continuous)
        await super()._on_partitions_assigned(assigned, generation_id)
