"""A steady state over Kafka, for ten minutes or as many as given: `python -m benchmarks.soak [MINUTES]`."""

import random
import sys
from collections.abc import Iterator
from contextlib import suppress
from itertools import count

from benchmarks.kafka_load import Load, Message, clusters
from benchmarks.measuring import memory_mb, show
from streams.topics import STATEFUL_STAGES
from tests.workers import Cluster

USERS, ITEMS, HISTORY = 10_000, 3000, 30
EVENT_RATE, REQUEST_RATE = 5000, 200


def revisits() -> Iterator[Message]:
    """Each user keeps coming back to the same few items, so the state stops growing within minutes."""
    chance = random.Random(0)
    favourites = [[int(ITEMS * chance.random() ** 2) for _ in range(HISTORY)] for _ in range(USERS)]
    for moment in count(1_700_000_000_000, 100):
        user = chance.randrange(USERS)
        fields = user, chance.choice(favourites[user]), chance.randint(1, 5), moment
        yield b"%d" % user, b'{"user":%d,"item":%d,"rating":%d,"timestamp":%d}' % fields


def megabytes(cluster: Cluster, topics: list[str]) -> float:
    total = 0
    for topic in topics:
        for segment in cluster.folder.glob(f"kafka/data/{topic}-[0-9]*/*.log"):
            with suppress(FileNotFoundError):
                total += segment.stat().st_size
    return total / 2**20


def main(minutes: int = 10) -> None:
    with clusters() as new_cluster, new_cluster() as cluster, cluster.start().client() as client:
        (worker,), topics, events, rows = cluster.workers, cluster.topics, revisits(), []
        load, processes = Load(cluster, [b"%d" % user for user in range(USERS)]), worker.children()
        inputs = list(map(topics.input, STATEFUL_STAGES))
        compacted = [*map(topics.changelog, STATEFUL_STAGES), topics.summaries]
        print("minute  memory MB  inputs MB  compacted MB    lag  p50 ms  p99 ms")
        for minute in range(1, minutes + 1):
            found = load.run(60, REQUEST_RATE, events, EVENT_RATE)
            sizes = megabytes(cluster, inputs), megabytes(cluster, compacted)
            rows.append((sum(map(memory_mb, processes.values())), *sizes))
            print(
                f"{minute:>6}{rows[-1][0]:>11,.0f}{sizes[0]:>11,.0f}{sizes[1]:>14,.0f}{client.status().lag:>7}"
                f"{found.ms(50):>8.1f}{found.ms(99):>8.1f}",
                flush=True,
            )
    # Segments fill and go, so the peaks of two stretches are compared. The first minutes build the state.
    middle, late = rows[minutes * 2 // 10 : minutes * 6 // 10], rows[minutes * 6 // 10 :]
    for column, (name, slack) in enumerate(
        [("Memory", 1.05), ("Stage inputs", 1.3), ("Compacted topics", 1.3)]
    ):
        growth = max(row[column] for row in late) / max(row[column] for row in middle)
        show(f"{name}: the late peak over the middle one", f"{growth:.2f}x", f"{slack}x", growth <= slack)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
