"""What each of 1, 2 and 4 workers does, and one worker at ten times the size.

`python -m benchmarks.kafka_scale [shares | tenfold]`. The second takes about eight minutes.
"""

import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing, contextmanager
from functools import partial

from benchmarks.kafka_load import Load, Message, as_messages, clusters, fill
from benchmarks.long_tail import LARGE, SMALL, long_tail
from benchmarks.measuring import cpu_seconds, memory_mb, show
from streams.topics import STATEFUL_STAGES
from tests.streams import outside
from tests.workers import Cluster, Worker, eventually

_BUDGET_MB = 2400


def messages(size: tuple[int, int, int]) -> Iterator[Message]:
    columns = long_tail(*size)
    for start in range(0, size[0], 100_000):
        rows = zip(*(column[start : start + 100_000].tolist() for column in columns.values()), strict=True)
        yield from as_messages([dict(zip(columns, row, strict=True)) for row in rows])


def cpu(worker: Worker) -> Counter[str]:
    return Counter({role: cpu_seconds(pid) for role, pid in worker.children().items()})


def idle(worker: Worker) -> bool:
    before = cpu(worker)
    time.sleep(3)
    return (cpu(worker) - before).total() < 0.5


def ingest(cluster: Cluster, size: tuple[int, int, int]) -> tuple[float, list[Counter[str]]]:
    """The seconds that it takes, and the CPU seconds of each worker's roles."""
    reveal = fill(cluster, messages(size))
    with cluster.client() as client, ThreadPoolExecutor(1) as pool:
        before, began = list(map(cpu, cluster.workers)), time.perf_counter()
        reveal()
        learned = pool.submit(client.wait)
        while wait([learned], timeout=30).not_done:
            stored = sum(worker.metric("divrec_stored", kind="ratings") for worker in cluster.workers)
            print(f"{stored:,.0f} ratings after {time.perf_counter() - began:.0f} s", file=sys.stderr)
        learned.result()
        return time.perf_counter() - began, [
            cpu(w) - used for w, used in zip(cluster.workers, before, strict=True)
        ]


@contextmanager
def tapped(cluster: Cluster, topics: list[str]) -> Iterator[Counter[tuple[str, int]]]:
    """Counts the bytes that go to each partition of some topics."""
    sizes, stop = Counter[tuple[str, int]](), threading.Event()

    def tap(topic: str, listener: outside.Listener) -> None:
        with closing(listener):
            while (found := listener.consumer.consume(1000, 0.5)) or not stop.is_set():
                for message in found:
                    sizes[topic, message.partition()] += len(message) + len(message.key() or b"")

    threads = [
        threading.Thread(target=tap, args=(topic, outside.Listener(cluster, topic))) for topic in topics
    ]
    for thread in threads:
        thread.start()
    try:
        yield sizes
    finally:
        stop.set()
        for thread in threads:
            thread.join()


def shares(cluster: Cluster, count: int) -> None:
    workers, topics, events = cluster.start(count).workers, cluster.topics, SMALL[0]
    eventually(
        lambda: all(
            w.get("/readyz") and w.metric("divrec_partitions", stage=stage) == 4 / count
            for w in workers
            for stage in STATEFUL_STAGES
        )
    )
    names = [*map(topics.input, STATEFUL_STAGES), *map(topics.changelog, STATEFUL_STAGES), topics.summaries]
    with tapped(cluster, names) as sizes:
        _, used = ingest(cluster, SMALL)
        time.sleep(4)  # The last checkpoints.
    written = {
        name: sum(size for (topic, _), size in sizes.items() if topic == name) / events for name in names
    }
    print(
        f"{count} at once. Bytes an event:",
        ", ".join(f"{n.rpartition('.')[2]} {b:.0f}" for n, b in written.items()),
    )
    for worker, roles in zip(workers, used, strict=True):
        folders = [path.name.split("-") for path in worker.state.glob("*/*-[0-9]")]
        read = sum(sizes[topics.input(stage), int(number)] for stage, number in folders) / events
        micros = ", ".join(
            f"{role} {seconds / events * 1e6:.1f} µs" for role, seconds in sorted(roles.items())
        )
        print(
            f"    {worker.metric('divrec_stored', kind='users'):>7,.0f} users; an event of the stream: "
            f"{micros}, "
            f"{read:.0f} B of input and {written[topics.summaries]:.0f} B of summaries read, "
            f"{worker.metric('divrec_state_bytes', medium='disk') / events:.0f} B on disk"
        )


def tenfold(new_cluster: Callable[..., Cluster]) -> None:
    found = []
    for size in (SMALL, LARGE):
        with new_cluster("--memory-mb", _BUDGET_MB) as cluster:
            (worker,) = cluster.start().workers
            seconds, _ = ingest(cluster, size)
            time.sleep(10)
            users = [str(user).encode() for user in long_tail(*size)["user"][-20_000:].tolist()]
            median = Load(cluster, users).run(5, 500).ms(50)
            eventually(partial(idle, worker), 300)
            settled = Load(cluster, users[::-1]).run(5, 500).ms(50)
            peaks = {role: round(memory_mb(pid, "VmHWM")) for role, pid in worker.children().items()}
            disk = worker.metric("divrec_state_bytes", medium="disk") / 2**20
        found.append((seconds / size[0], median))
        print(f"{size[0]:,} events: {size[0] / seconds:,.0f}/s, {disk:,.0f} MB on disk, peak MB {peaks}")
        print(f"  p50 {median:.1f} ms after 10 s, and {settled:.1f} ms once the last checkpoints are done")
    for name, small, large in zip(("event", "request"), *found, strict=True):
        show(
            f"Time for each {name} at ten times the size",
            f"{large / small:.2f}x",
            "1.5x",
            large <= 1.5 * small,
        )
    peak = sum(peaks.values())
    show("Peak memory of the worker", f"{peak:,.0f} MB", "4,000 MB", peak <= 4000)


def main(parts: list[str]) -> None:
    with clusters() as new_cluster:
        for count in (1, 2, 4) if "shares" in parts else ():
            with new_cluster() as cluster:
                shares(cluster, count)
        if "tenfold" in parts:
            tenfold(new_cluster)


if __name__ == "__main__":
    main(sys.argv[1:] or ["shares", "tenfold"])
