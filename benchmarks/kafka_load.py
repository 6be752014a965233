"""Load from librdkafka clients on a fixed schedule, so that a stall shows in the percentiles."""

import math
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
import numpy as np

from benchmarks.measuring import data_set
from divrec.files.reader import read_events
from streams.broker import LocalBroker
from tests.streams import outside
from tests.workers import Cluster

Message = tuple[bytes, bytes]


@contextmanager
def clusters() -> Iterator[Callable[..., Cluster]]:
    """Makes namespaces on a broker as `divrec broker` starts it."""
    with TemporaryDirectory(prefix="divrec-") as folder, LocalBroker(Path(folder, "kafka")) as kafka:
        yield lambda *options: Cluster(kafka.address, folder, *options)


def as_messages(events: list[dict]) -> list[Message]:
    """One JSON event in each message, keyed by user."""
    return [(str(event["user"]).encode(), msgspec.json.encode(event)) for event in events]


def movielens_messages() -> list[Message]:
    with read_events(data_set("ml-1m.zip")) as data:
        return [message for batch in data.batches() for message in as_messages(batch.to_dicts())]


def fill(cluster: Cluster, messages: Iterable[Message]) -> Callable[[], None]:
    """Writes to the ratings topic in an open transaction. Calling the result shows them all at once."""
    config = {"transactional.id": uuid.uuid4().hex, "transaction.timeout.ms": 900_000, "linger.ms": 50}
    sender = outside.producer(cluster, **config)
    sender.init_transactions()
    sender.begin_transaction()
    for number, (key, value) in enumerate(messages):
        sender.produce(cluster.topics.ratings, value, key)
        if number % 50_000 == 0:
            sender.flush()
    sender.flush()
    return sender.commit_transaction


@dataclass
class Latencies:
    seconds: np.ndarray
    """From when each request was due, not from when it was sent."""
    rate: float

    def ms(self, percentile: float) -> float:
        return 1000 * float(np.percentile(self.seconds, percentile))


class Load:
    def __init__(self, cluster: Cluster, users: Sequence[bytes]) -> None:
        self._cluster, self._users = cluster, users
        self._asker = outside.producer(cluster, **{"linger.ms": 0, "socket.nagle.disable": True})
        self._sender = outside.producer(cluster)
        for producer in (self._asker, self._sender):
            producer.list_topics()

    def run(
        self,
        seconds: float,
        request_rate: float,
        events: Iterator[Message] | None = None,
        event_rate: float = 0,
        until: Callable[[], bool] = lambda: False,
    ) -> Latencies:
        """With an infinite request rate, 512 requests are kept in flight."""
        topics, prefix, clock = self._cluster.topics, uuid.uuid4().hex[:8], time.perf_counter
        due: dict[bytes, float] = {}
        taken: list[float] = []
        asked = sent = 0
        with closing(outside.Listener(self._cluster, topics.responses)) as listener:
            listener.take(1, seconds=0.5)
            start = clock()
            while (sending := (now := clock()) < start + seconds and not until()) or due:
                assert now < start + seconds + 60, f"{len(due)} requests got no response"
                while sending and (
                    len(due) < 512 if request_rate == math.inf else asked < (now - start) * request_rate
                ):
                    name, user = f"{prefix}{asked}".encode(), self._users[asked * 7919 % len(self._users)]
                    due[name] = now if request_rate == math.inf else start + asked / request_rate
                    self._asker.produce(topics.requests, b'{"id":"%s","user":"%s"}' % (name, user), user)
                    asked += 1
                while sending and events and sent < (now - start) * event_rate:
                    key, value = next(events)
                    self._sender.produce(topics.ratings, value, key)
                    sent += 1
                self._asker.poll(0)
                self._sender.poll(0)
                # librdkafka waits in whole milliseconds, and wakes at once for a message.
                message = listener.consumer.poll(0.001)
                while message:
                    if began := due.pop(message.key(), None):
                        taken.append(clock() - began)
                    message = listener.consumer.poll(0)
            elapsed = clock() - start
        self._sender.flush()
        return Latencies(np.array(taken), len(taken) / elapsed)
