"""The blend's view of how a user would rate a candidate, which comes from the items' profiles."""

import numpy as np
import pytest

from divrec import Recommender
from divrec_core.answering.large_summaries import refresh_profiles
from divrec_core.answering.profiles import PROFILE_PRIOR, affinities
from divrec_core.stages.summaries import PROFILES
from tests.blend.worlds import START, count_of, listed


def two_camps(users=300, seed=0):
    """All choose items of both kinds alike. Half of them rate `a` higher, and the others `b`."""
    random = np.random.default_rng(seed)
    return [
        {
            "user": f"u{user}",
            "item": f"{'ab'[item % 2]}{item}",
            "rating": 5 if item % 2 == user % 2 else 3,
            "timestamp": START + 20 * (20 * user + turn),
        }
        for user in range(users)
        for turn, item in enumerate(random.permutation(60)[:20].tolist())
    ]


@pytest.fixture
def camps():
    with Recommender() as recommender:
        recommender.rate_many(two_camps())
        recommender.status()
        yield recommender


def test_affinities_follow_the_correlations_of_ratings(camps):
    index, names = camps.engine.index, [f"{'ab'[item % 2]}{item}" for item in range(60)]
    ratings = np.full((60, 300), np.nan)
    for event in two_camps():
        ratings[names.index(event["item"]), int(event["user"][1:])] = event["rating"]
    raters = np.isfinite(ratings).sum(axis=1)
    centred = np.nan_to_num(ratings - np.nanmean(ratings, axis=1, keepdims=True))
    centred *= (np.sqrt(raters / (raters + PROFILE_PRIOR)) / np.linalg.norm(centred, axis=1))[:, None]
    residuals, slots = np.array([1.0, -1.0, 0.5, -2.0]), index.slots_of(names)
    index.need(PROFILES, slots)

    expected = centred[4:] @ centred[:4].T @ residuals / (0.3 + 0.03 * 4)
    found = affinities(index.slots, slots[:4], residuals, slots[4:], 10)
    assert np.abs(found - expected).mean() < 0.1 * np.abs(expected).mean()
    assert not affinities(index.slots, slots[:4], residuals, slots[4:], 1000).any()


def test_a_user_gets_what_their_camp_rates_higher(camps):
    for user in range(6):
        assert count_of("ab"[user % 2], listed(camps, f"u{user}")) >= 8


def test_lists_are_the_same_when_profiles_have_to_come_from_disk(tmp_path):
    def lists(recommender):
        return [[(hit.item, hit.score) for hit in recommender.recommend(f"u{user}")] for user in range(5)]

    with Recommender(tmp_path) as recommender:
        recommender.rate_many(two_camps())
        lists(recommender)
        recommender.rate_many(event | {"user": f"new {event['user']}"} for event in two_camps(9, seed=1))
        before = lists(recommender)
    with Recommender(tmp_path, memory_mb=0.01) as recommender:
        assert lists(recommender) == before


def test_a_profile_stands_until_enough_ratings_have_changed(camps):
    index = camps.engine.index
    slots = index.slots_of(["a0"])
    index.need(PROFILES, slots)
    raters = camps.item("a0").count
    for added, slack, taken in (1, 0.1, 0), (1, 0.0, 2), (20, 0.1, 22):
        camps.rate_many({"user": f"{added} {slack} {n}", "item": "a0", "rating": 1} for n in range(added))
        camps.status()
        refresh_profiles(index.slots, slots, 10, slack)
        assert index.items["profiled"][slots[0]] == raters + taken
