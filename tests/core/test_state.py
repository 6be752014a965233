"""The stages against a batch computation from the same events."""

import random

import numpy as np
import pytest

from divrec import Recommender
from divrec_core import signals, wire
from divrec_core.intake import Intake
from divrec_core.keys import item_key, user_key
from divrec_core.limits import MESSAGE_BYTES
from divrec_core.settings import Model
from divrec_core.stages.items import ItemStage
from divrec_core.stages.sequences import SequenceStage
from divrec_core.stages.summaries import LINKS
from divrec_core.stages.users import UserStage
from divrec_core.storage import rows
from tests import reference

TYPES, WEIGHTS = "click=0.5,purchase=4", {"click": 0.5, "purchase": 4}


def stored_links(stages, items):
    names, found = {item_key(item): item for item in items}, {}
    for stage in stages:
        for key, body in stage.rows_of(LINKS, np.array(list(names))).bodies():
            for record in np.frombuffer(body, np.int64).reshape(-1, 3):
                found[names[key], names[record[0]]] = tuple(record[1:].view(np.uint32))
    return found


def assert_matches(rec, events, seed=0, bits=512):
    expected = reference.histories(events, WEIGHTS)
    for user in {event["user"] for event in events}:
        got = [(choice.item, choice.rating, choice.timestamp) for choice in rec.history(user)]
        assert got == [entry[:3] for entry in expected.get(user, [])]
    vectors = reference.vectors(expected)
    for item, signature in reference.signatures(expected, seed, bits).items():
        facts = rec.item(item)
        ratings = [
            e[1] for entries in expected.values() for e in entries if e[0] == item and e[1] is not None
        ]
        assert facts.signature == np.packbits(signature, bitorder="little").tobytes().hex()
        assert facts.count == len(vectors[item])
        assert facts.mean == (pytest.approx(np.mean(ratings)) if ratings else None)
        assert rec.engine.items.vector(item_key(item)) == {
            user_key(u): 100 * v for u, v in vectors[item].items()
        }
    items = {event["item"] for event in events if "item" in event}
    assert stored_links([rec.engine.sequences], items) == reference.links(expected)
    status = rec.status()
    assert (status.users, status.items) == (len(expected), len(vectors))
    assert status.ratings == sum(map(len, expected.values()))
    assert set(rec.users()) == set(expected)


def send_in_batches(rec, events, rng):
    while events:
        size = rng.choice([1, 3, 20, 150])
        rec.write(rec.intake.dicts(events[:size]).batch)  # `rate_many` would sort them.
        events = events[size:]


@pytest.mark.parametrize("seed", range(24))
def test_state_depends_only_on_the_events(seed):
    events = reference.messy_stream(seed, users=[3, 8, 40][seed % 3], items=[60, 30, 8][seed % 3])
    with Recommender(types=TYPES) as rec:
        send_in_batches(rec, events if seed < 6 else reference.disturbed(events, seed), random.Random(seed))
        assert_matches(rec, events)


def test_another_seed_and_signature_length():
    events = reference.messy_stream(1, users=40, items=8)
    with Recommender(types=TYPES, seed=7, signature_bits=128) as rec:
        rec.rate_many(events)
        assert_matches(rec, events, seed=7, bits=128)


@pytest.mark.parametrize("seed", range(3))
def test_rows_survive_eviction_and_reopening(tmp_path, seed):
    events, rng = reference.messy_stream(seed, size=900, users=30, items=40), random.Random(seed)
    arriving = reference.disturbed(events, seed)
    for start in range(0, len(arriving), 400):
        with Recommender(tmp_path, types=TYPES, memory_mb=0.05) as rec:
            send_in_batches(rec, arriving[start : start + 400], rng)
    with Recommender(tmp_path, memory_mb=0.05) as rec:
        assert_matches(rec, events)
        assert rec.engine.users.resident_bytes < 20_000


@pytest.mark.parametrize("seed", range(4))
def test_an_export_rebuilds_the_state_and_its_erasures(seed):
    events = reference.messy_stream(seed)
    with Recommender(types=TYPES) as source, Recommender(types=TYPES) as target:
        source.rate_many(events)
        target.rate_many(source.export())
        assert_matches(target, events)
        target.rate_many([event for event in events if "op" not in event])
        assert_matches(target, events)


def test_partitions_together_hold_what_one_stage_holds():
    events = reference.messy_stream(5)
    users, sequences = [UserStage() for _ in range(3)], [SequenceStage(None, 1, p, 3) for p in range(3)]
    items = [ItemStage(Model()) for _ in range(3)]
    arriving = reference.disturbed(events, 5)
    for start in range(0, len(arriving), 50):
        for partition, batch in Intake().strict(arriving[start : start + 50]).split(3):
            deltas = users[partition].apply(wire.unpack(wire.pack(batch)))
            for stages, delta in (items, deltas.votes), (sequences, deltas.runs):
                for target, piece in delta.split(3):
                    stages[target].apply(wire.unpack(wire.pack(piece)))
    expected = reference.histories(events)
    assert stored_links(sequences, [f"i{n}" for n in range(30)]) == reference.links(expected)
    for item, vector in reference.vectors(expected).items():
        assert items[item_key(item) % 3].vector(item_key(item)) == {
            user_key(u): 100 * v for u, v in vector.items()
        }


def touched(rec, letters):
    changes = [key for stage in rec.engine.stages.values() for key, _ in stage.changes()]
    return {letter: {int.from_bytes(key[1:9]) for key in changes if key[:1] == letter} for letter in letters}


def test_an_event_touches_only_its_user_its_item_and_its_window():
    with Recommender() as rec:
        rec.rate_many({"user": user, "item": item, "timestamp": item} for user in "ab" for item in range(60))
        rec.rate_many([{"user": "b", "item": "new", "timestamp": 61}])
        before = {item: rec.item(item).signature for item in range(60)}
        touched(rec, [])
        rec.rate_many([{"user": "a", "item": "new", "timestamp": 100}])
        assert touched(rec, [b"u", b"v", b"l"]) == {
            b"u": {user_key("a")},
            b"v": {item_key("new")},
            b"l": {item_key(str(item)) for item in ["new", *range(60 - signals.WINDOW, 60)]},
        }
        assert before == {item: rec.item(item).signature for item in range(60)}


def test_long_rows_are_written_by_the_page_and_fit_messages(tmp_path):
    size = 200_000
    crawler = {"user": np.zeros(size, int), "item": np.arange(size) % 150_000, "timestamp": np.arange(size)}
    crowd = {"user": np.arange(1, size + 1), "item": np.full(size, -1), "timestamp": np.arange(size)}
    users, items = UserStage(), ItemStage(Model())
    for columns in crawler, crowd:
        votes = users.apply(Intake().columns(columns).batch).votes
    items.apply(votes)
    assert max(len(value or b"") for stage in (users, items) for _, value in stage.changes()) < 20_000

    votes, _ = users.apply(
        Intake().strict([{"user": 0, "item": 70_000}, {"user": 9, "item": -1, "rating": 2}])
    )
    items.apply(votes.take(votes.records["item"] == item_key("-1")))
    assert (
        sum(len(value or b"") for stage in (users, items) for _, value in stage.changes())
        < 8 * 32 * rows.PAGE
    )

    deltas = users.apply(Intake().strict([{"op": "forget", "user": 0}]))
    assert len(deltas.votes) == 150_000
    assert max(len(wire.pack(piece)) for delta in deltas for _, piece in delta.split(1)) < MESSAGE_BYTES


def test_long_rows_come_back_whole_as_they_grow_and_shrink(tmp_path):
    with Recommender(tmp_path) as rec:
        rec.rate_many({"user": "a", "item": n, "timestamp": n // 7} for n in range(3000))
    with Recommender(tmp_path) as rec:
        assert [choice.item for choice in rec.history("a")] == [str(n) for n in range(3000)]
        rec.forget("a", timestamp=299)
    with Recommender(tmp_path) as rec:
        assert [choice.item for choice in rec.history("a")] == [str(n) for n in range(2100, 3000)]


def test_full_link_rows_keep_their_strongest_neighbours_and_stay_positive():
    rng, events = random.Random(0), []
    for user in range(400):
        items = ["hub", "friend", *rng.sample(range(2000), 6)]
        events += [{"user": user, "item": item, "timestamp": user * 10 + at} for at, item in enumerate(items)]
    with Recommender() as rec:
        rec.rate_many(events)
        rec.rate_many({"op": "forget", "user": user} for user in range(200))
        links = stored_links([rec.engine.sequences], ["hub", "friend", *map(str, range(2000))])
    of_hub = {other: channels for (item, other), channels in links.items() if item == "hub"}
    assert signals.LINKS / 4 < len(of_hub) <= signals.LINKS
    assert of_hub["friend"] == tuple(200 * signals.LINK_WEIGHTS[0, 1, 1])
    assert max(max(channels) for channels in links.values()) == max(of_hub["friend"])


def test_a_huge_batch_leaves_the_links_that_small_ones_do():
    """It frees the indexes of the rows, and the retractions after it need them again."""
    random, users, items = np.random.default_rng(0), 2700, 150
    columns = {
        "user": np.repeat(np.arange(users), items),
        "item": random.permuted(np.tile(np.arange(items), (users, 1)), axis=1).reshape(-1),
        "timestamp": np.arange(users * items),
    }
    batch, found = Intake().columns(columns).batch, []
    later = Intake().strict({"op": "retract", "user": user, "item": user % items} for user in range(200))
    assert len(batch) > 4 * rows.HUGE_BATCH
    for size in (len(batch), 10_000):
        histories, sequences = UserStage(), SequenceStage()
        for part in [*(batch.take(slice(at, at + size)) for at in range(0, len(batch), size)), later]:
            sequences.apply(histories.apply(part).runs)
        found.append((histories.counts(), stored_links([sequences], list(map(str, range(items))))))
    assert found[0] == found[1]
    assert found[0][0] == (users, users * items - 200)
