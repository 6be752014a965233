"""What a released format left in Kafka must be read whole by every later release.

A fixture holds a namespace's topics as real workers wrote them: checkpoints and summaries of some events,
and the envelopes of later ones that no checkpoint holds yet. The stages here read it from memory.
`record_format` writes one for a new format.
"""

import gzip
import math
from collections import defaultdict
from contextlib import AsyncExitStack
from types import SimpleNamespace
from unittest.mock import AsyncMock

import msgspec
import pytest
from aiokafka import TopicPartition

from divrec import Recommender
from divrec_core import messages as m
from divrec_core.answering.answerer import Answerer
from divrec_core.keys import partition_of, user_key
from divrec_core.settings import FORMAT
from streams.agents.items import ItemShard, Learners, SequenceShard
from streams.agents.sources import Source
from streams.agents.users import Users, UserShard
from streams.faust_internals import Fetch
from streams.manifest import bind_folder, read_manifest
from streams.progress import Board, Report
from streams.runtime import Runtime
from streams.settings import WorkerSettings
from streams.shards import Shards
from streams.topics import Topics
from tests.core.test_state import TYPES
from tests.streams.record_format import FIXTURES, MODEL, PARTITIONS


class Recording:
    """Stands for a worker's `Connection` and its `Outbox`."""

    def __init__(self, version):
        self.fixture = msgspec.msgpack.decode(
            gzip.decompress((FIXTURES / f"{version}.msgpack.gz").read_bytes())
        )
        self.namespace, self.records = self.fixture["namespace"], defaultdict(list)
        for topic, number, offset, key, value in self.fixture["records"]:
            record = SimpleNamespace(offset=offset, key=key, value=value)
            self.records[TopicPartition(topic, number)].append(record)
        self.checkpointed = {
            TopicPartition(*place): offset for *place, offset in self.fixture["checkpointed"]
        }
        self.sent = defaultdict(list)

    def end(self, partition):
        return self.records[partition][-1].offset + 1 if self.records[partition] else 0

    def values(self, topic):
        partitions = (TopicPartition(topic, number) for number in range(PARTITIONS))
        return [(record.key, record.value) for partition in partitions for record in self.records[partition]]

    async def bounds(self, partitions):
        return {partition: range(self.end(partition)) for partition in partitions}

    async def read(self, spans):
        for partition, span in spans.items():
            if records := [record for record in self.records[partition] if record.offset in span]:
                yield records

    def producer(self, **_):
        return AsyncMock()

    def put(self, partition, value, events=0, key=None):
        self.sent[partition].append(value)

    async def delivered(self):
        pass


@pytest.fixture(params=range(1, FORMAT + 1))
def kafka(request):
    return Recording(request.param)


@pytest.fixture
async def runtime(kafka, tmp_path):
    manifest = await read_manifest(kafka, kafka.fixture["topics"])
    return Runtime(WorkerSettings(kafka, tmp_path), manifest, tmp_path, math.inf, Board(), kafka)


@pytest.fixture
async def worker(kafka, runtime):
    """Every stateful shard, opened at its checkpoint, and an index of the stored summaries."""
    topics, answerer, shards = runtime.settings.topics, Answerer(MODEL), Shards(runtime, None)
    answerer.index.absorb_records(kafka.values(topics.summaries))
    async with AsyncExitStack() as stack:
        for kind, more in [(UserShard, (answerer, shards)), (ItemShard, ()), (SequenceShard, ())]:
            for number in range(PARTITIONS):
                shard = kind(runtime, TopicPartition(topics.input(kind.name), number), *more)
                stack.push_async_callback(shard.close)
                await shard.open()
                shards.owned[shard.partition], shard.is_open = shard, True
        yield SimpleNamespace(shards=shards, answerer=answerer)


def shards_of(worker, stage):
    return [shard for shard in worker.shards.open() if shard.name == stage]


def comparable(answer):
    """Without the order of a list, in which ties fall as the items happened to arrive."""
    if isinstance(answer, m.Listing):
        return {hit.item: pytest.approx(hit.score, abs=1e-6) for hit in answer.items}
    return pytest.approx(answer.rating) if isinstance(answer, m.Prediction) else answer


def assert_answers_reflect(worker, *rounds):
    """Between them, the requests read histories and each kind of summary."""
    with Recommender(types=TYPES, **msgspec.structs.asdict(MODEL)) as expected:
        for sent in rounds:
            expected.put_items(sent["catalog"])
            expected.rate_many(sent["events"])
        users, items = (
            sorted({event[field] for sent in rounds for event in sent["events"] if field in event})
            for field in ("user", "item")
        )
        requests = [m.History(user=user) for user in users]
        requests += [m.Predict(user=user, item=item) for user in users for item in items]
        for item in items:
            requests += [m.Item(item=item), m.Similar(item=item)]
            requests += [m.Recommend(recent=[item], method=name) for name in ("sequential", "trending")]
        for request in requests:
            home = partition_of(user_key(getattr(request, "user", None) or ""), PARTITIONS)
            answer = worker.answerer.answer(request, shards_of(worker, "users")[home].stage)
            assert comparable(expected.ask(request)) == comparable(answer), request


async def test_the_manifest_and_its_topics(kafka, runtime):
    assert (runtime.manifest.partitions, runtime.manifest.model) == (PARTITIONS, MODEL)
    needed = {
        name: spec.partitions for name, spec in Topics(kafka.namespace).internal(PARTITIONS, 1, 1).items()
    }
    assert needed.items() <= kafka.fixture["topics"].items()
    (runtime.folder / "manifest.json").write_bytes(kafka.fixture["manifest.json"])
    bind_folder(runtime.folder, runtime.manifest)


async def test_every_stage_resumes_where_it_stopped(kafka, runtime, worker):
    topics = runtime.settings.topics
    sources = [Source(runtime, place) for place in kafka.checkpointed if place not in worker.shards.owned]
    for source in sources:
        await source.open()
    assert {
        shard.partition: shard.position for shard in [*sources, *worker.shards.open()]
    } == kafka.checkpointed
    for shard in shards_of(worker, "users"):
        for source in filter(lambda source: source.partition.topic == topics.ratings, sources):
            last, number = source.position - 1, source.partition.partition
            assert shard.reached(topics.ratings, {number: last})
            assert not shard.reached(topics.ratings, {number: last + 1})


def test_the_changelogs_and_summaries_give_the_same_answers(kafka, worker):
    assert_answers_reflect(worker, kafka.fixture["stored"])


async def test_the_envelopes_after_a_checkpoint_count_once(kafka, worker):
    async def fetches(stage):
        for shard in shards_of(worker, stage):
            place = shard.partition
            stored = [record for record in kafka.records[place] if record.offset >= shard.position]
            assert stored
            # The user stage has sent its deltas again, as it does after a crash.
            again = [SimpleNamespace(offset=0, value=raw) for raw in kafka.sent[place]]
            yield [Fetch(place, shard.position, kafka.end(place), stored + again)]

    learners = Learners(worker.shards)
    await Users(worker.shards, worker.answerer).agent(fetches("users"))
    await learners.items(fetches("items"))
    await learners.sequences(fetches("sequences"))
    for shard in shards_of(worker, "items") + shards_of(worker, "sequences"):
        worker.answerer.index.absorb(shard.stage.summaries())
    assert_answers_reflect(worker, kafka.fixture["stored"], kafka.fixture["later"])


def test_the_reports_of_a_worker_that_still_runs_the_old_release(kafka):
    reports = [
        msgspec.json.decode(raw, type=Report) for _, raw in kafka.values(Topics(kafka.namespace).progress)
    ]
    assert {entry.stage for report in reports for entry in report.shards} == {
        "router",
        "users",
        "items",
        "sequences",
    }
