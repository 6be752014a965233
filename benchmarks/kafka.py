"""divrec over Kafka on ML-1M, beside plain Faust agents: `python -m benchmarks.kafka`."""

import gc
import math
import shutil
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from benchmarks import kafka_peers
from benchmarks.kafka_load import (
    Latencies,
    Load,
    Message,
    clusters,
    fill,
    movielens_messages,
)
from benchmarks.measuring import cpu_seconds, memory_mb, show
from divrec_core import messages as m
from tests.streams import outside
from tests.workers import Cluster

REQUEST_RATE, EVENT_RATE, PROBE_RATE = 500, 10_000, 23
LIVE = 420_000
"""The second run holds this many events back from its replay, and sends them as the live stream."""


def percentiles(found: Latencies) -> str:
    return f"p50 {found.ms(50):.1f} ms, p99 {found.ms(99):.1f} ms"


def ingest(cluster: Cluster, messages: list[Message], peer_rate: float) -> None:
    (worker,) = cluster.start().workers
    with cluster.client() as client:
        reveal, processes = fill(cluster, messages), worker.children()
        before = {role: cpu_seconds(pid) for role, pid in processes.items()}
        began = time.perf_counter()
        reveal()
        client.wait()
        rate = len(messages) / (time.perf_counter() - began)
        assert client.status().ratings == len(messages)
    show(
        "Ingest, one event a message",
        f"{rate:,.0f}/s, {rate / peer_rate:.1f}x the peer",
        "30x",
        rate >= 30 * peer_rate,
    )
    for role, pid in processes.items():
        show(
            f"  CPU of the {role} process",
            f"{(cpu_seconds(pid) - before[role]) / len(messages) * 1e6:.1f} µs an event",
        )
    peak = sum(memory_mb(pid, "VmHWM") for pid in [worker.process.pid, *processes.values()])
    show("Peak memory of the worker", f"{peak:,.0f} MB", "1,500 MB", peak <= 1500)

    for case, target in (("a restart", 10), ("a wiped disk", 30)):
        worker.stop()
        if target == 30:
            shutil.rmtree(worker.state)
        began = time.perf_counter()
        worker.start().wait_ready()
        seconds = time.perf_counter() - began
        show(f"Ready after {case}", f"{seconds:.1f} s", f"{target} s", seconds <= target)


def freshness(cluster: Cluster, users: list[bytes], seconds: float) -> tuple[list[float], list[float]]:
    """From an event to its user's list, and from a new item's first event to another user's list."""
    sender, own, others = outside.producer(cluster, **{"linger.ms": 0}), [], []

    def probe(number: int, due: float) -> None:
        user, item = users[number * 31 % len(users)].decode(), f"new-{number}"
        events = [{"user": user, "item": item}]
        with sending:
            after = outside.produce(cluster, cluster.topics.ratings, events, sender=sender)
        client.ask(m.Recommend(user=user, after=after))
        own.append(time.perf_counter() - due)
        if number % PROBE_RATE == 0:
            while not client.recommend(users[0].decode() + "-other", candidates=[item]):
                time.sleep(0.02)
            others.append(time.perf_counter() - due)

    with cluster.client() as client, ThreadPoolExecutor(16) as pool:
        sending, probes = threading.Lock(), []
        probe(-1, 0)  # It connects.
        own.clear()
        start = time.perf_counter()
        for number in range(round(seconds * PROBE_RATE)):
            time.sleep(max((due := start + number / PROBE_RATE) - time.perf_counter(), 0))
            probes.append(pool.submit(probe, number, due))
        for done in probes:
            done.result()
    return own, others


def requests(cluster: Cluster, messages: list[Message], users: list[bytes], echo: Latencies) -> None:
    load, live = Load(cluster.start(), users), iter(messages[-LIVE:])
    with cluster.client() as client, ThreadPoolExecutor(1) as pool:
        fill(cluster, messages[:-LIVE])()
        found = load.run(120, REQUEST_RATE, until=pool.submit(client.wait).done)
        show("500 requests/s during a full-speed replay", percentiles(found), "p99 30 ms", found.ms(99) <= 30)
        time.sleep(4)  # The replay's last checkpoints.

        found = load.run(6, REQUEST_RATE)
        show("500 requests/s, idle", percentiles(found), "p50 within 2x", found.ms(50) <= 2 * echo.ms(50))
        found = load.run(5, math.inf)
        show("Requests, saturated", f"{found.rate:,.0f}/s", "5,000/s", found.rate >= 5000)

        stop = threading.Event()
        bulk = pool.submit(lambda: sum(_bulk(cluster, users, stop)))
        found = load.run(5, REQUEST_RATE)
        stop.set()
        show(f"500 requests/s beside {bulk.result() / 5.5:,.0f} bulk lists/s", percentiles(found))

        found = load.run(22, REQUEST_RATE, live, EVENT_RATE)
        met = found.ms(50) <= 1.5 * echo.ms(50) and found.ms(99) <= 2.5 * echo.ms(99)
        show("500 requests/s at 10,000 events/s", percentiles(found), "within 1.5x and 2.5x", met)

        probing = pool.submit(freshness, cluster, users, 17)
        load.run(19, 1, live, EVENT_RATE)
        own, others = probing.result()
    worst = 1000 * np.percentile(own, 99)
    show("From an event to its user's list", f"p99 {worst:.0f} ms of {len(own)}", "p99 100 ms", worst <= 100)
    show(
        "From a new item to others' lists",
        f"at most {max(others):.2f} s of {len(others)}",
        "1 s",
        max(others) <= 1,
    )


def _bulk(cluster: Cluster, users: list[bytes], stop: threading.Event) -> Iterator[int]:
    with cluster.client() as client:
        while not stop.is_set():
            yield len(client.recommend_many([user.decode() for user in users[:1000]]))


def main() -> None:
    messages = movielens_messages()
    users = sorted({key for key, _ in messages[:-LIVE]})
    gc.freeze()  # A collection would walk the messages, and hold the load up for 70 ms.
    show("Measure", "Measured", "Target")
    with clusters() as new_cluster:
        peer_rate = kafka_peers.table_rate(new_cluster(), messages[:30_000])
        show("Peer: a Faust agent with one table write an event", f"{peer_rate:,.0f}/s")
        with new_cluster() as cluster:
            ingest(cluster, messages, peer_rate)
        with kafka_peers.echo(cluster := new_cluster()):
            Load(cluster, users).run(2, REQUEST_RATE)
            echo = Load(cluster, users).run(6, REQUEST_RATE)
        show("Peer: an idle Faust echo agent at 500 requests/s", percentiles(echo))
        with new_cluster() as cluster:
            requests(cluster, messages, users, echo)


if __name__ == "__main__":
    main()
