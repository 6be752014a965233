"""What events and catalog entries mean. A test keeps to its own users and items."""

import math
import time

import pytest

from divrec import InvalidInput
from tests.contract.conftest import METHODS


def entries(service, user):
    return [(choice.item, choice.rating) for choice in service.history(user)]


def ids(hits):
    return [hit.item for hit in hits]


def test_no_events_and_then_one_give_empty_lists(service):
    """Must come first, while the service is empty."""
    for _ in range(2):
        for method in METHODS:
            hits = service.recommend("only", method=method)
            assert hits == [] and hits.note
        service.rate("only", "only", 5)
        service.wait()


def test_the_latest_rating_wins_whatever_the_order(service):
    service.rate("late", "x", 1, timestamp=2000)
    service.rate("late", "x", 5, timestamp=1000)
    service.rate("late", "x", 1, timestamp=2000)
    assert entries(service, "late") == [("x", 1)]


def test_equal_or_missing_timestamps_go_by_arrival(service):
    service.rate_many({"user": "ties", "item": item, "rating": 2, "timestamp": 5} for item in "cab")
    service.rate("ties", "a", 3, timestamp=5)
    service.rate_many({"user": "ties", "item": "z", "rating": rating} for rating in (1, 2, 4))
    assert entries(service, "ties") == [("c", 2), ("a", 3), ("b", 2), ("z", 4)]


def test_an_unrated_event_moves_an_entry_and_keeps_its_rating(service):
    service.rate("viewer", "x", 1, timestamp=1000)
    service.rate("viewer", "y", timestamp=2000)
    service.rate("viewer", "x", timestamp=3000, type="view")
    assert entries(service, "viewer") == [("y", None), ("x", 1)]


def test_odd_ids_come_back_unchanged(service):
    odd = [
        "A/V cables",
        "a:b",
        "a\0b",
        "007",
        "7",
        "9007199254740993",
        "9007199254740992",
        "映画",
        " 7",
        "<b>",
    ]
    service.rate_many({"user": "a\0映", "item": item} for item in odd)
    service.rate("a\0映", 7)
    service.wait()
    assert sorted(ids(service.history("a\0映"))) == sorted(odd)
    assert sorted(ids(service.recommend("a", candidates=odd))) == sorted(odd)


def test_all_ways_of_writing_a_time_share_one_timeline(service):
    times = [
        1_600_000_004,
        1_600_000_003_000,
        1_600_000_002_000_000,
        "2020-09-13T14:26:41+02:00",
        "2020-09-13 12:26:40",
    ]
    service.rate_many({"user": "clocks", "item": f"t{n}", "timestamp": time} for n, time in enumerate(times))
    assert [choice.timestamp for choice in service.history("clocks")] == list(
        range(1_600_000_000, 1_600_000_005)
    )


@pytest.mark.parametrize(
    ("event", "field"),
    [
        ({"timestamp": "2099-01-01"}, "timestamp"),
        ({"timestamp": "soon"}, "timestamp"),
        ({"rating": float("nan")}, "rating"),
        ({"rating": 10_001}, "rating"),
        ({"rating": True}, "rating"),
        ({"item": None}, "item"),
        ({"item": ""}, "item"),
        ({"item": "x" * 1025}, "item"),
        ({"item": 1.5}, "item"),
        ({"item": ["x"]}, "item"),
        ({"item": "\ud800"}, "item"),
    ],
)
def test_a_bad_event_names_its_field_and_nothing_is_stored(service, event, field):
    good = {"user": "careless", "item": "x"}
    with pytest.raises(InvalidInput, match=field):
        service.rate_many([good, good | event])
    with pytest.raises(InvalidInput, match=field):
        service.rate(**good | event)
    assert service.history("careless") == []


def test_ratings_of_zero_count_as_seen_and_give_finite_scores(service):
    items = [f"zero{number}" for number in range(6)]
    service.rate_many(
        {"user": f"z{u}", "item": item, "rating": 0} for u in range(4) for item in items[: 3 + u]
    )
    service.wait()
    assert entries(service, "z0") == [(item, 0) for item in items[:3]]
    for method in METHODS:
        hits = service.recommend("z0", method=method, candidates=items)
        assert set(ids(hits)) == (set() if method == "divrec-lsh" else set(items[3:]))
        assert all(math.isfinite(hit.score) for hit in hits)


def test_the_next_answer_obeys_the_catalog(service):
    items = [f"stock{number}" for number in range(5)]
    service.put_items({"item": item, "title": item.upper(), "categories": ["a", "b"]} for item in items)
    service.put_items([{"item": "stock0", "available": False}, {"item": "stock1", "categories": ["b", "c"]}])
    for method in METHODS:
        assert sorted(ids(service.recommend("shopper", method=method, categories=["a"]))) == items[2:]
        assert ids(service.recommend("shopper", method=method, categories=["c"])) == ["stock1"]
        assert sorted(ids(service.similar("stock1", method=method, candidates=items))) == items[2:]
    facts = service.item("stock0")
    assert (facts.title, facts.categories, facts.available, facts.count) == ("STOCK0", ["a", "b"], False, 0)
    service.put_items([{"item": "stock0", "available": True}])
    assert len(service.recommend("shopper", categories=["a"])) == 4


def test_seen_types_hide_only_what_was_bought(service):
    service.rate("buyer", "bought", type="purchase")
    service.rate("buyer", "bought", type="click")
    service.rate("buyer", "clicked", type="click")
    service.wait()
    both = {"candidates": ["bought", "clicked"]}
    assert service.recommend("buyer", **both) == []
    assert ids(service.recommend("buyer", seen_types=["purchase"], **both)) == ["clicked"]
    assert len(service.recommend("buyer", include_seen=True, **both)) == 2


def test_a_rating_counts_as_soon_as_the_call_returns(service):
    items = [f"next{number}" for number in range(8)]
    service.put_items({"item": item, "title": item} for item in items)
    for left in range(7, -1, -1):
        service.rate("eager", service.recommend("eager", 1, candidates=items)[0].item, 5)
        assert len(service.recommend("eager", candidates=items)) == left


def test_retract_cancels_older_events_that_come_later(service):
    service.retract("doubter", "x", timestamp=2000)
    service.rate("doubter", "x", 5, timestamp=1000)
    assert entries(service, "doubter") == []
    service.rate("doubter", "x", 2, timestamp=3000)
    assert entries(service, "doubter") == [("x", 2)]
    service.retract("doubter", "x")
    service.rate("doubter", "x", 3)
    assert entries(service, "doubter") == [("x", 3)]


def test_a_forgotten_user_stays_forgotten_until_something_new(service):
    events = [
        {"user": "private person", "item": "secret", "rating": 5, "timestamp": 1000},
        {"user": "private person", "item": "ahead", "timestamp": int(time.time()) + 3600},
    ]
    service.rate_many(events)
    service.forget("private person")
    service.rate_many(events)
    service.wait()
    assert entries(service, "private person") == []
    facts = service.item("secret")
    assert (facts.count, facts.mean, int(facts.signature, 16)) == (0, None, 0)
    assert service.recommend("other", candidates=["secret"]) == []
    assert "private person" not in repr(list(service.export()))
    service.rate("private person", "afresh", 4)
    assert entries(service, "private person") == [("afresh", 4)]


def test_search_follows_the_catalog(service):
    def found(text):
        return {hit.item for hit in service.search(text)}

    service.put_items([{"item": "a", "title": "Green tea"}, {"item": "b", "title": "Black tea"}])
    assert found("tea") == {"a", "b"}
    service.put_items([{"item": "a", "title": "Café crème"}, {"item": "c", "title": "Mint tea"}])
    assert (found("tea"), found("creme cafe")) == ({"b", "c"}, {"a"})
