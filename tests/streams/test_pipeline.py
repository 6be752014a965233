"""Two workers that started together on a live stream of MovieLens, as other programs see them."""

import asyncio
import base64
import json
import subprocess
import sys
import threading

import pytest

from divrec.recommender import Recommender
from divrec_core import limits
from divrec_core.errors import InvalidInput
from streams import Client
from streams.manifest import prepare
from streams.settings import WorkerSettings
from tests.server import serving
from tests.streams import outside
from tests.streams.reference import differences, messy, offsets, read_topic
from tests.workers import Cluster, eventually


@pytest.fixture(scope="module")
def events(ratings):
    return messy(ratings, seed=0)


@pytest.fixture(scope="module")
def cluster(broker, events, tmp_path_factory):
    with Cluster(broker, tmp_path_factory.mktemp("pipeline"), "--checkpoint-seconds", 2) as cluster:
        asyncio.run(prepare(WorkerSettings(cluster.connection, cluster.folder)))
        ready, sender = threading.Event(), outside.producer(cluster)

        def stream():
            for start in range(0, len(events), 500):
                outside.produce(cluster, cluster.topics.ratings, events[start : start + 500], sender=sender)
                ready.wait(0.1)

        (streaming := threading.Thread(target=stream)).start()
        try:
            cluster.start(workers=2)
            eventually(
                lambda: all(w.metric("divrec_partitions", stage="users") == 2 for w in cluster.workers)
            )
        finally:
            ready.set()
            streaming.join()
        yield cluster


@pytest.fixture(scope="module")
def client(cluster):
    with cluster.client() as client:
        client.wait()
        yield client


def letters(cluster):
    return [json.loads(record.value) for record in read_topic(cluster, cluster.topics.dead_letters)]


def items_of(client, user):
    return [choice.item for choice in client.history(user)]


async def test_the_cluster_equals_the_embedded_recommender(cluster, client, events):
    with Recommender() as embedded:
        embedded.rate_many(events)
        assert differences(client, embedded, events) == []
        async with Client(cluster.broker, namespace=cluster.namespace, timeout=90) as waited:
            assert await waited.history("15") == embedded.history("15")
            assert sorted([user async for user in waited.users()]) == sorted(embedded.users())
        assert sorted(map(repr, client.export())) == sorted(map(repr, embedded.export()))


def test_each_worker_holds_a_share(cluster, client):
    def shares():
        return [worker.metric("divrec_stored", kind="users") for worker in cluster.workers]

    eventually(lambda: sum(shares()) == client.status().users)
    assert min(shares()) > 0.3 * sum(shares())
    eventually(lambda: [len(list(worker.state.glob("*/*-[0-9]"))) for worker in cluster.workers] == [6, 6])


def test_internal_topics_are_trimmed_after_checkpoints(cluster, client):
    for stage in ("users", "items", "sequences"):
        eventually(lambda stage=stage: not offsets(cluster, cluster.topics.input(stage)))


@pytest.mark.parametrize("key", [None, lambda request: str(request["user"]), lambda request: "other"])
def test_requests_work_with_any_key(cluster, client, key):
    users = range(1, 41)
    answers = outside.ask(cluster, [{"user": user, "n": 5} for user in users], key=key)
    for user, answer in zip(users, answers, strict=True):
        assert [hit["item"] for hit in answer["items"]] == [hit.item for hit in client.recommend(user, 5)]


def test_after_makes_the_answer_wait_for_the_event(cluster, client):
    topic = cluster.topics.ratings
    request = {"op": "history", "user": "patient", "after": {"1": offsets(cluster, topic, 1).stop}}
    late = threading.Timer(1, outside.produce, [cluster, topic, [{"user": "patient", "item": "x"}], None, 1])
    late.start()
    (answer,) = outside.ask(cluster, [request])
    late.join()
    assert [event["item"] for event in answer["events"]] == ["x"]


def test_a_write_counts_for_other_clients_once_it_returns(cluster, client):
    with cluster.client() as other:
        for _ in range(10):
            top = other.recommend("reader", recent=["1"])[0].item
            client.put_items([{"item": top, "available": False}])
            assert all(
                top not in [hit.item for hit in other.recommend(user, recent=["1"])] for user in "abcdef"
            )
        client.rate("brief", "1")
        assert items_of(client, "brief") == ["1"]
        client.forget("brief")
        assert items_of(other, "brief") == []


def test_a_gateway_reflects_writes_that_are_not_confirmed_yet(client):
    with serving(client) as gateway:
        for item in "abc":  # So large a write is not waited for.
            client.write(client.intake.strict([{"user": "eager", "item": item}] * 10_001))
            assert gateway.history("eager")[-1].item == item


def test_lag_is_zero_only_when_answers_reflect_everything(cluster, client):
    for round_ in range(1, 4):
        outside.produce(
            cluster, cluster.topics.ratings, [{"user": f"{round_}-{n}", "item": "new"} for n in range(2000)]
        )
        eventually(lambda: client.status().lag == 0)
        assert {client.item("new").count for _ in range(12)} == {2000 * round_}


@pytest.mark.parametrize("codec", ["gzip", "snappy", "lz4", "zstd"])
def test_compressed_producers(cluster, client, codec):
    sent = [{"user": codec, "item": str(item), "timestamp": item} for item in range(1, 200)]
    outside.produce(cluster, cluster.topics.ratings, sent, **{"compression.type": codec, "linger.ms": 50})
    client.wait()
    assert items_of(client, codec) == [event["item"] for event in sent]


def test_aborted_events_do_not_count(cluster, client):
    sender = outside.producer(cluster, **{"transactional.id": cluster.namespace})
    sender.init_transactions()
    for item, end in [
        ("1", sender.abort_transaction),
        ("2", sender.commit_transaction),
        ("3", sender.abort_transaction),
    ]:
        sender.begin_transaction()
        outside.produce(cluster, cluster.topics.ratings, [{"user": "bank", "item": item}], sender=sender)
        end()
    eventually(lambda: client.status().lag == 0)
    assert items_of(client, "bank") == ["2"]


def test_unreadable_events_become_dead_letters(cluster, client):
    bad = [
        b"\xff\xfe",
        b"[" * 100_000,
        b'{"user": "u", "item": "i", "rating": NaN}',
        b"null",
        None,
        b"",
        b"7",
    ]
    bad += [b'{"user": "u", "item": "i", "rating": 1e999}', b'{"user": {}, "item": 1}', b"\x00" * 900_000]
    array = [{"user": "mixed", "item": "1"}, {"user": "mixed"}, {"user": "mixed", "item": "2"}]
    first = offsets(cluster, cluster.topics.ratings, 2).stop
    outside.produce(
        cluster, cluster.topics.ratings, [*bad, array, {"user": "mixed", "item": "3"}], partition=2
    )
    client.wait()
    assert items_of(client, "mixed") == ["1", "2", "3"]

    found = [letter for letter in letters(cluster) if letter["topic"] == cluster.topics.ratings]
    assert [(letter["partition"], letter["offset"]) for letter in found] == [
        (2, first + n) for n in range(11)
    ]
    assert base64.b64decode(found[0]["value_base64"]) == bad[0]
    assert found[2]["value"].encode() == bad[2]
    assert found[9]["truncated"]
    assert [(member["index"], member["reason"]) for member in found[10]["members"]] == [(1, "missing")]
    assert sum(worker.metric("divrec_events_rejected_total") for worker in cluster.workers) == 11

    command = [sys.executable, "-m", "divrec", "dead-letters", *cluster.arguments]
    shown = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "item is required" in shown
    assert "\x00" not in shown


def test_a_message_that_decompresses_past_the_limit(cluster, client):
    config = {"compression.type": "zstd", "message.max.bytes": 20_000_000}
    sent = [b"[" + b"1," * 5_000_000 + b"1]", {"user": "next", "item": "1"}]
    outside.produce(cluster, cluster.topics.ratings, sent, partition=0, **config)
    client.wait()
    assert items_of(client, "next") == ["1"]
    assert letters(cluster)[-1]["reason"] == "size"


def test_the_catalog_topic(cluster, client):
    entries = [
        {"item": "lamp", "title": "Lamp"},
        b"{",
        [{"item": "lamp", "value": 2}, {"item": "lamp", "title": 5}],
    ]
    outside.produce(cluster, cluster.topics.catalog, entries)
    outside.produce(cluster, cluster.topics.catalog, [None], key=lambda _: "lamp")
    client.wait()
    lamp = client.item("lamp")
    assert (lamp.title, lamp.value, lamp.available) == ("Lamp", 2, False)
    assert [letter["reason"] for letter in letters(cluster)].count("catalog") == 2


def test_bad_requests_get_errors_and_stop_nothing(cluster, client):
    outside.produce(
        cluster, cluster.topics.requests, [b"\xff", b"[" * 100_000, None, {"user": 1}, {"id": True}]
    )
    wrong = [{"user": 1, "n": 0}, {"user": 1, "exclud": []}, {"op": "item", "item": "none"}, {"op": []}]
    wrong += [
        {"user": 1, "reply_to": name}
        for name in (cluster.topics.ratings, cluster.topics.responses + ".absent")
    ]
    *failures, fine = outside.ask(cluster, [*wrong, {"id": 7, "user": 1}])
    assert [answer["error"]["field"] for answer in failures] == [
        "n",
        "exclud",
        "item",
        "op",
        "reply_to",
        "reply_to",
    ]
    assert (fine["id"], len(fine["items"])) == (7, 10)
    eventually(lambda: [letter["reason"] for letter in letters(cluster)].count("request") == 5)
    assert cluster.topics.responses + ".absent" not in outside.Admin(cluster).topics()


def test_reply_to(cluster, client):
    outside.Admin(cluster).create(topic := cluster.topics.responses + ".shop", 2)
    (answer,) = outside.ask(cluster, [{"user": 1, "reply_to": topic}], topic)
    assert len(answer["items"]) == 10


def test_messages_past_kafkas_limit(cluster, client):
    names = [f"{number:0{limits.ID_LENGTH}}" for number in range(2500)]
    client.rate_many([{"user": "wordy", "item": name, "timestamp": at} for at, name in enumerate(names)])
    assert items_of(client, "wordy") == names
    (answer,) = outside.ask(cluster, [{"op": "history", "user": "wordy"}])
    assert [event["item"] for event in answer["events"]] == names[-len(answer["events"]) :]
    assert "latest" in answer["note"]
    with pytest.raises(InvalidInput, match="exclude"):
        client.recommend("wordy", exclude=names)
    client.forget("wordy")
    client.wait()
    assert client.item(names[0]).count == 0


def test_no_process_restarted(cluster):
    assert not [worker.log for worker in cluster.workers if "Starting it again" in worker.log]
