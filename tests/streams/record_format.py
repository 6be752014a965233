"""Records what real workers leave in Kafka, as the fixture of `test_format`.

Run `python -m tests.streams.record_format` once for a new format. Never write an old one again.
"""

import gzip
import tempfile
from pathlib import Path

import msgspec

from divrec_core.settings import FORMAT, Model
from streams.broker import LocalBroker
from streams.topics import STATEFUL_STAGES
from tests.core.test_state import TYPES
from tests.reference import messy_stream
from tests.streams import outside
from tests.streams.reference import offsets, read_topic
from tests.workers import Cluster

FIXTURES = Path(__file__).with_name("formats")
MODEL, PARTITIONS = Model(seed=7, signature_bits=128), 2


def send(cluster, events, catalog):
    outside.produce(cluster, cluster.topics.catalog, catalog)
    for number in range(PARTITIONS):
        outside.produce(cluster, cluster.topics.ratings, events[number::PARTITIONS], partition=number)
    with cluster.client() as client:
        client.wait()
    return {"events": events, "catalog": catalog}


def records(cluster, topics):
    """As compaction leaves them: of the records with one key, the last."""
    found = {
        (topic, record.partition, record.key or record.offset): record
        for topic in topics
        for record in read_topic(cluster, topic)
    }
    return sorted((r.topic, r.partition, r.offset, r.key, r.value) for r in found.values())


def record(cluster):
    topics, (worker,) = cluster.topics, cluster.workers
    counts = {name: spec.partitions for name, spec in topics.internal(PARTITIONS, 1, 1).items()}
    inputs = {topics.ratings: PARTITIONS, topics.catalog: 1}
    inputs |= {topics.input(stage): PARTITIONS for stage in STATEFUL_STAGES}
    events = messy_stream(2, size=240, users=12, items=8)

    stored = send(cluster, events[40:200], [{"item": "i1", "title": "One", "categories": ["a", "b"]}])
    assert worker.stop() == 0
    state = records(cluster, counts.keys() - inputs.keys() - {topics.progress})
    ends = [(name, n, offsets(cluster, name, n).stop) for name, count in inputs.items() for n in range(count)]

    worker.start().wait_ready()
    changes = [{"item": "i1", "title": None, "value": 2.5}, {"item": "i2", "available": False}]
    later = send(cluster, events[:40] + events[200:], changes)
    worker.kill()  # Before a checkpoint lets it trim its inputs.
    assert all(offsets(cluster, name, number).start <= end for name, number, end in ends)
    return {
        "namespace": cluster.namespace,
        "topics": counts,
        "manifest.json": next(worker.state.rglob("manifest.json")).read_bytes(),
        "records": state + records(cluster, inputs) + records(cluster, [topics.progress])[-12:],
        "checkpointed": ends,
        "stored": stored,
        "later": later,
    }


if __name__ == "__main__":
    options = ["--partitions", PARTITIONS, "--seed", MODEL.seed, "--signature-bits", MODEL.signature_bits]
    with (
        tempfile.TemporaryDirectory() as folder,
        LocalBroker(Path(folder, "kafka")) as kafka,
        Cluster(kafka.address, folder, *options, "--types", TYPES) as cluster,
    ):
        content = record(cluster.start())
    FIXTURES.mkdir(exist_ok=True)
    with (FIXTURES / f"{FORMAT}.msgpack.gz").open("xb") as file:
        file.write(gzip.compress(msgspec.msgpack.encode(content)))
