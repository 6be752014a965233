"""No bytes may get past decoding as anything but events, requests or a named refusal."""

import json
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from divrec import InvalidInput, Recommender, StateError
from divrec_core import messages, wire
from divrec_core.answering.scale import scale_of
from divrec_core.fields import plain_ids, read_id
from divrec_core.intake import Intake
from divrec_core.parsing import parse_entries, parse_request
from divrec_core.settings import Fields
from divrec_core.sources import COLUMNS
from tests import reference

NOW_MS = 1_700_000_000_000
seeded = settings(max_examples=250, derandomize=True, deadline=None, database=None)

words = st.sampled_from(
    ["u1", "i1", "i2", "forget", "retract", "similar", "mdp", "random", "2020-01-01", "1e3", "٣", "²"]
)
scalars = st.one_of(
    words,
    st.none(),
    st.booleans(),
    st.integers(),
    st.integers(-(10**30), 10**30),
    st.floats(),
    st.text(max_size=5),
)
values = scalars | st.lists(scalars, max_size=3) | st.dictionaries(st.text(max_size=2), scalars, max_size=2)


def objects(base, names):
    return st.dictionaries(st.sampled_from(sorted(names)), values, max_size=3).map(lambda more: base | more)


def encoded(objects):
    return objects.map(lambda value: json.dumps(value).encode()) | st.binary(max_size=20)


events = objects({"user": "u", "item": "i"}, COLUMNS)


@pytest.fixture(scope="module")
def rec():
    with Recommender() as rec:
        rec.rate_many(reference.tastes(users=20))
        yield rec


@seeded
@given(st.lists(encoded(events | st.lists(events | scalars, min_size=1, max_size=3)) | st.none(), max_size=4))
@example([b"[" * 100_000, b'{"user":"u","item":"i","x":' + b"[" * 100_000 + b"]" * 100_000 + b"}"])
@example([b'{"user":"\xff","item":"i"}', b'{"user":"u","item":"i","rating":NaN}', b'{"user":1e999}'])
@example([b'{"user":"u","item":"i","timestamp":1' + b"0" * 400 + b"}", b'{"user":' + b"9" * 5000 + b"}"])
def test_every_message_is_read_or_rejected(rec, values):
    for fields in Fields(), Fields(user="actor.id"):
        read = Intake().messages(values, [NOW_MS] * len(values), fields)
        accounted = {*read.row.tolist(), *(reject.row for reject in read.rejects)}
        assert accounted == {row for row, value in enumerate(values) if value != b"[]"}
        assert {reject.reason for reject in read.rejects} <= {"json", "missing", "future", *COLUMNS}
        again = Intake().dicts(read.batch.to_dicts()).batch
        assert again.to_dicts() == wire.unpack(wire.pack(read.batch)).to_dicts()
        rec.write(read.batch)


@seeded
@given(encoded(objects({"user": "u1"}, [*messages.Recommend.__struct_fields__, "op", "item"])))
def test_every_request_is_answered_or_refused(rec, raw):
    with suppress(InvalidInput):
        request = parse_request(raw)
        assert all(np.isfinite(hit.score) for hit in getattr(rec.ask(request), "items", []))


@seeded
@given(encoded(objects({"item": "i1"}, messages.CatalogEntry.__struct_fields__)))
def test_every_catalog_entry_is_stored_or_refused(rec, raw):
    with suppress(InvalidInput):
        entries = parse_entries(raw)
        rec.write_catalog(wire.unpack(wire.pack(entries)))
        assert all(rec.item(entry.item).item == entry.item for entry in entries)


@seeded
@given(st.data())
def test_a_damaged_stored_message_is_refused_or_still_a_batch(data):
    raw = bytearray(wire.pack(Intake().strict(reference.messy_stream(0, size=3))))
    raw[data.draw(st.integers(0, len(raw) - 1))] = data.draw(st.integers(0, 255))
    with suppress(StateError):
        assert len(wire.unpack(bytes(raw[: data.draw(st.integers(len(raw) - 3, len(raw)))]))) <= 3


@given(st.lists(st.integers() | st.text(st.characters()) | st.sampled_from([None, True, 1.5, "x" * 1025])))
def test_ids_read_together_are_those_read_one_by_one(values):
    if (texts := plain_ids(values)) is not None:
        assert texts == [read_id(value, "user") for value in values]
        assert all(texts)


def test_the_good_members_of_an_array_count():
    raw = (
        b'[{"user":1,"item":1},{"user":1},7,{"user":1,"item":2,"timestamp":"2099-01-01"},{"user":1,"item":3}]'
    )
    read = Intake().messages([raw], [NOW_MS])
    assert read.member.tolist() == [0, 4]
    assert [(reject.member, reject.reason) for reject in read.rejects] == [
        (1, "missing"),
        (2, "json"),
        (3, "future"),
    ]
    assert (
        NOW_MS * 1000 == read.batch.records["time"][0] < read.batch.records["time"][1] < (NOW_MS + 1) * 1000
    )


def test_another_shape_is_read_by_its_paths():
    raw = b'{"op":"c","actor":{"id":7},"sku":"007","user":{"name":"x"},"meta":{"at":"2020-01-01T00:00:00Z"}}'
    read = Intake().messages([raw], [NOW_MS], Fields(user="actor.id", item="sku", time="meta.at"))
    assert read.batch.to_dicts() == [{"user": "7", "item": "007", "timestamp": 1577836800}]


@pytest.mark.parametrize(
    ("counts", "liked_from"),
    [
        ({1: 6, 2: 11, 3: 26, 4: 35, 5: 22}, 4),
        ({rating: 1 + rating for rating in range(11)}, 8),
        ({-1: 80, 1: 20}, 1),
        ({0: 10}, 0),
        ({1: 5000, 2: 2000, 3: 1000, 10: 500, 900: 20}, 2),
        ({1: 6000, 2: 11000, 3: 26000, 4: 35000, 5: 22000, 9999: 1}, 4),
    ],
)
def test_what_counts_as_a_like_follows_from_the_ratings(counts, liked_from):
    assert (
        scale_of(np.array([(100 * rating, count) for rating, count in counts.items()])).liked_from
        == liked_from
    )
