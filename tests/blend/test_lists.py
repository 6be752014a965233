"""What the starting weights must get right on streams unlike those they were trained on."""

import numpy as np
import pytest

from divrec import Recommender
from tests.blend.worlds import START, clusters, count_of, listed, random_choices


@pytest.fixture(scope="module")
def rated():
    with Recommender() as recommender:
        recommender.rate_many(clusters(rating=[1, 3, 4, 4, 5, 5]))
        yield recommender


def learned(events, **options):
    recommender = Recommender(**options)
    recommender.rate_many(events)
    return recommender


@pytest.mark.parametrize("step", [0, 0.001, 20, 86_400])
@pytest.mark.parametrize("users", [30, 240])
def test_users_get_items_of_their_kind_on_any_clock(step, users):
    with learned(clusters(users=users, size=20, each=6, step=step)) as recommender:
        for user in (0, 1, 2, users - 1):
            assert count_of("abc"[user % 3], listed(recommender, f"u{user}", n=5)) == 5


@pytest.mark.parametrize("step", [0, 0.001, 20])
def test_a_fixed_order_is_continued(step):
    events = [
        {"user": user, "item": (7 * user + turn) % 50, "timestamp": START + (6 * user + turn) * step}
        for user in range(150)
        for turn in range(6)
    ]
    with learned(events) as recommender:
        for first in (3, 20, 41):
            assert listed(recommender, recent=[first, first + 1, first + 2])[0] == str(first + 3)


def test_lists_stay_personal_when_a_live_event_follows_an_old_replay():
    with learned(clusters()) as recommender:
        for user in range(3):
            recommender.rate(f"live{user}", "c1", timestamp=START + 10**8)
        assert min(count_of("ab"[user], listed(recommender, f"u{user}")) for user in (0, 1)) >= 9


def test_a_low_rating_does_not_lift_similar_items(rated):
    for user, rating in ("fan", 5), ("critic", 1):
        rated.rate(user, "a1", rating, timestamp=START + 50_000)
    assert count_of("a", listed(rated, "fan")) >= 9
    assert count_of("a", listed(rated, "critic")) <= 1


def test_an_older_like_outweighs_a_fresh_dislike(rated):
    rated.rate("mixed", "b1", 5, timestamp=START + 50_000)
    rated.rate("mixed", "a1", 1, timestamp=START + 50_010)
    hits = rated.recommend("mixed")
    assert count_of("b", [hit.item for hit in hits]) >= 9
    assert {hit.because for hit in hits} <= {"b1", None}


def test_because_names_a_choice_of_the_same_kind(rated):
    hits = rated.recommend(recent=["a1", "b1"], n=20)
    assert hits.personalised
    assert {hit.because for hit in hits} == {"a1", "b1"}
    assert all(hit.item[0] == hit.because[0] for hit in hits)


def test_a_stranger_gets_a_full_list_without_reasons(rated):
    hits = rated.recommend("stranger")
    assert (len(hits), hits.personalised, {hit.because for hit in hits}) == (10, False, {None})


def test_a_heavier_type_counts_for_more():
    with learned(clusters(), types="click=1,purchase=8") as recommender:
        for turn, (item, kind) in enumerate([("a1", "purchase"), ("b1", "click")]):
            recommender.rate("shopper", item, type=kind, timestamp=START + 50_000 + turn)
        assert count_of("a", listed(recommender, "shopper", diversity=0)) >= 7


def test_diversity_widens_a_list_step_by_step(rated):
    means = [
        np.mean([rated.recommend(f"u{user}", diversity=level, measure=True).diversity for user in range(30)])
        for level in (0, 0.25, 0.5, 0.75, 1)
    ]
    assert (np.diff(means) > 0).all()


def test_novelty_spreads_lists_over_less_popular_items():
    random = np.random.default_rng(0)
    chances = 1 / np.arange(5, 405)
    events = [
        {"user": user, "item": int(item), "timestamp": START + 100 * user + turn}
        for user in range(600)
        for turn, item in enumerate(random.choice(400, 8, replace=False, p=chances / chances.sum()))
    ]
    with learned(events) as recommender:
        lists = [[listed(recommender, user, novelty=level) for user in range(100)] for level in (0, 0.5, 1)]
    ranks = np.array(lists, int).reshape(3, -1)
    assert (np.diff(ranks.mean(axis=1)) > 0).all()
    assert len(set(ranks[1])) > 1.3 * len(set(ranks[0]))


def test_a_new_item_reaches_the_users_of_its_category():
    with learned(clusters(size=14)) as recommender:
        recommender.put_items(
            [{"item": f"{kind}{n}", "categories": [kind]} for kind in "abc" for n in range(14)]
        )
        recommender.put_items([{"item": "fresh", "categories": ["a"]}])
        assert "fresh" in listed(recommender, "u0")
        assert "fresh" not in listed(recommender, "u1", n=6)


def test_a_new_item_is_found_in_a_catalog_larger_than_the_candidates():
    kinds = "abcdefghijklmnopqrst"
    with learned(clusters(users=400, size=12, kinds=kinds)) as recommender:
        recommender.put_items(
            [{"item": f"{kind}{n}", "categories": [kind]} for kind in kinds for n in range(12)]
        )
        recommender.put_items([{"item": "fresh", "categories": ["a"]}])
        assert "fresh" in listed(recommender, "u0")


def test_a_title_like_the_last_choice_ranks_an_item_higher():
    def chance(title):
        with learned(random_choices(3000, 300, 60)) as recommender:
            titles = {f"i{n}": f"plain thing{n}" for n in range(60)} | {"i1": "red spotted mug", "i2": title}
            recommender.put_items({"item": item, "title": text} for item, text in titles.items())
            return {hit.item: hit.score for hit in recommender.recommend(recent=["i1"], n=60)}["i2"]

    assert chance("Spotted mug, blue") > 1.2 * chance("Striped bowl, blue")


def test_repeats_are_offered_on_request(rated):
    own = {event.item for event in rated.history("u0")}
    assert own & set(listed(rated, "u0", include_seen=True, at=START + 10**6))
    assert not own & set(listed(rated, "u0"))


def test_answers_do_not_depend_on_the_order_of_slots():
    events = clusters(users=90, step=0)
    entries = [{"item": item} for item in sorted({event["item"] for event in events})]
    answers = []
    for order in entries, entries[::-1]:
        with Recommender() as recommender:
            recommender.put_items(order)
            recommender.rate_many(events)
            answers.append([listed(recommender, user, n=60) for user in ("u0", "u1", "stranger")])
    assert answers[0] == answers[1]
