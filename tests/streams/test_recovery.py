"""One worker through stops, wipes, outages and mistakes."""

import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from shutil import rmtree

import pytest

from divrec.recommender import Recommender
from divrec_core.errors import Unavailable
from tests.streams import outside
from tests.streams.reference import differences, offsets, read_topic
from tests.workers import eventually

USERS = [str(user) for user in range(1, 60)]


def refusal(worker):
    assert worker.process.wait(400) == 1, worker.log
    assert "Traceback" not in worker.log
    assert worker.children() == {}
    return worker.log.splitlines()[-1]


def answers(client):
    options = [{}, {"method": "divrec-lsh"}, {"method": "trending"}]
    return [[hit.item for hit in hits] for given in options for hits in client.recommend_many(USERS, **given)]


def test_restarts_wipes_and_erasure(new_cluster, ratings):
    cluster = new_cluster("--compaction-hours", 0.001, "--partitions", 2).start()
    (worker,), events, secret = cluster.workers, ratings[:30_000], "a-name-to-erase"
    changelog = cluster.topics.changelog("users")
    with cluster.client() as client:
        client.rate_many([*events, {"user": secret, "item": "1", "timestamp": 1}])
        assert secret in client.users()
        assert any(secret.encode() == record.value for record in read_topic(cluster, changelog))
        client.forget(secret)
        client.wait()
        before = answers(client)

        assert worker.stop() == 0
        assert worker.children() == {}
        assert not [
            path
            for path in worker.state.rglob("*")
            if path.is_file() and secret.encode() in path.read_bytes()
        ]
        worker.start().wait_ready()
        assert answers(client) == before

        # The id leaves the changelog only if Kafka has really compacted it.
        eventually(lambda: all(secret.encode() != record.value for record in read_topic(cluster, changelog)))
        worker.process.send_signal(signal.SIGINT)
        assert worker.process.wait(60) == 0
        rmtree(worker.state)
        worker.start().wait_ready()
        assert answers(client) == before

        client.rate(secret, "1", timestamp=1)
        with Recommender() as embedded:
            embedded.rate_many(events)
            assert differences(client, embedded, events) == []


def test_an_outage(new_cluster):
    cluster = new_cluster("--request-deadline", 2, "--partitions", 1).start()
    (worker,), topics = cluster.workers, cluster.topics
    with cluster.client() as client, cluster.client(timeout=1) as hasty:
        client.rate("ann", "before")
        worker.stop()
        with pytest.raises(Unavailable, match="no answer"):
            hasty.recommend("ann")
        with pytest.raises(Unavailable, match="divrec worker"):
            hasty.wait()
        assert [event["item"] for event in client.export() if "user" in event] == ["before"]

        outside.produce(cluster, topics.ratings, [{"user": "ann", "item": "lost"}] * 3)
        outside.Admin(cluster).expire(topics.ratings, 0)
        hasty.rate("ann", "during")
        with closing(outside.Listener(cluster, topics.responses)) as responses:
            outside.produce(cluster, topics.requests, [{"id": "stale", "user": "ann"}] * 50)
            time.sleep(2)
            worker.start().wait_ready()
            client.wait()
            outside.produce(cluster, topics.requests, [{"id": "fresh", "user": "ann"}])
            assert [key for key, _ in responses.take(1)] == ["fresh"]
        assert worker.metric("divrec_request_errors_total", code="expired") >= 50
        assert [choice.item for choice in hasty.history("ann")] == ["before", "during"]
    assert f"gap in {topics.ratings}" in worker.log
    assert worker.metric("divrec_events_rejected_total", reason="gap") == 3
    assert b'"reason":"gap"' in read_topic(cluster, topics.dead_letters)[0].value

    # The supervisor can leave no orphan, even when it gets no chance to tidy up.
    worker.process.kill()
    eventually(lambda: worker.children() == {})


def test_an_erasure_is_confirmed_when_it_takes_longer_than_a_request_may_wait(new_cluster):
    cluster = new_cluster("--request-deadline", 1, "--partitions", 1).start()
    (worker,) = cluster.workers
    with cluster.client() as client, ThreadPoolExecutor(1) as pool:
        client.rate("ann", "tea")
        worker.signal(signal.SIGSTOP, "route")
        erasure = pool.submit(client.forget, "ann")
        time.sleep(3)
        assert not erasure.done()
        worker.signal(signal.SIGCONT, "route")
        erasure.result()
        assert worker.metric("divrec_request_errors_total", code="expired")
        assert client.history("ann") == []


def test_what_would_corrupt_state_is_refused(new_cluster):
    cluster, other = new_cluster(), new_cluster()
    worker = cluster.start_worker("--partitions", 2, "--role", "learn").wait_ready()
    topics, admin = cluster.topics, outside.Admin(cluster)

    def start(*options, **named):
        return cluster.start_worker("--role", "answer", *options, **named)

    attempts = {
        "seed=0, not 1": start("--seed", 1),
        "signature_bits=512, not 256": start("--signature-bits", 256),
        "has 2 partitions, not 3": start("--partitions", 3),
        "in use by another worker": cluster.start_worker("--role", "learn", state=worker.state),
    }
    for cause, attempt in attempts.items():
        assert cause in refusal(attempt)

    # Routed events expire while no answer process runs.
    outside.produce(cluster, topics.ratings, [{"user": "ann", "item": "1"}])
    eventually(lambda: offsets(cluster, topics.input("users")))
    admin.expire(topics.input("users"), 0)
    assert f"gap in {topics.input('users')}" in refusal(start())

    with cluster.client() as client:
        assert client.status().lag > 0
    worker.stop()
    assert "another Kafka cluster or namespace" in refusal(
        other.start_worker("--role", "learn", state=worker.state)
    )

    admin.delete(topics.ratings)
    eventually(lambda: topics.ratings not in admin.topics())
    assert "deleted or cut back" in refusal(worker.start())

    admin.grow(topics.input("items"), 3)
    assert "has 3 partitions, and was created with 2" in refusal(start())


def test_a_later_format_is_refused(new_cluster):
    cluster = new_cluster()
    outside.Admin(cluster).create(cluster.topics.manifest, 1)
    outside.produce(cluster, cluster.topics.manifest, [{"format": 99}])
    assert "has format 99" in refusal(cluster.start_worker())
