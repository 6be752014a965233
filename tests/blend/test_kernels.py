"""The compiled pieces against plain numpy."""

from itertools import chain

import numpy as np
import pytest

from divrec import Recommender
from divrec_core.answering import scope as scoping
from divrec_core.answering.labels import BUCKETS
from divrec_core.answering.ranks import value_at
from divrec_core.answering.scale import Scale
from divrec_core.answering.scope import PAST
from divrec_core.blend import evidence, ranker
from divrec_core.blend.candidates import SMOOTHING
from divrec_core.blend.columns import CATEGORY_MATCHES, CONTEXT, FEATURES, TITLE_MATCHES, rough_log2
from divrec_core.blend.content import describe_content
from divrec_core.blend.diversify import CLIFF, SPREADS, diversify, penalty_of
from divrec_core.blend.likeness import majority
from divrec_core.blend.strongest import strongest
from divrec_core.blend.taste import landmarks, taste_of
from divrec_core.blend.weights import Weights
from divrec_core.stages.summaries import LINKS
from divrec_core.stages.users import UserStage
from tests import reference
from tests.blend.worlds import START, clusters


@pytest.fixture(scope="module")
def world():
    events = clusters(rating=[1, 2, 3, 4, 5], step=0.5)
    for event in events:
        event["timestamp"] = int(event["timestamp"])
    with Recommender() as recommender:
        recommender.rate_many(events)
        recommender.status()
        yield events, recommender.engine.index


def plain_scores(weights, features, context):
    to_gates, from_gates, to_hidden = ranker.layers.py_func(weights)
    gates = np.maximum(context @ to_gates, 0)
    gates[0] = 1
    shift, output, direct = np.split(gates @ from_gates, [ranker.HIDDEN, 2 * ranker.HIDDEN])
    return np.maximum(features @ to_hidden + shift, 0) @ output + features @ direct


def example(seed):
    random = np.random.default_rng(seed)
    return (
        Weights().values,
        random.normal(size=(20, FEATURES)).astype("f4"),
        random.normal(size=CONTEXT).astype("f4"),
    )


@pytest.mark.parametrize("seed", range(3))
def test_scores(seed):
    assert ranker.score(*example(seed)) == pytest.approx(plain_scores(*example(seed)), abs=1e-3)


@pytest.mark.parametrize("seed", range(3))
def test_the_gradient_matches_differences(seed):
    weights, features, context = example(seed)
    gradient = np.zeros_like(weights)
    ranker.add_gradient(weights, features, context, 3, gradient)

    def loss(at, change):
        moved = weights.astype(float)
        moved[at] += change
        scores = plain_scores(moved, features, context)
        return np.logaddexp.reduce(scores) - scores[3]

    checked = range(seed, len(weights), 7)
    differences = [(loss(at, 1e-6) - loss(at, -1e-6)) / 2e-6 for at in checked]
    assert np.count_nonzero(differences) > 100
    assert gradient[checked] == pytest.approx(differences, abs=2e-3)


def test_evidence_is_the_weighted_sum_of_links(world):
    events, index = world
    histories = reference.histories(events)
    links, users = reference.links(histories), reference.vectors(histories)
    chosen = [("a1", 5, 9), ("a2", 1, 9), ("b3", 3, 5), ("a4", 4, 2)]
    choices = np.array(
        [(index.slot_of[item], rating, 1, (START + at) * 10**6) for item, rating, at in chosen], PAST
    )
    candidates = [f"{kind}{number}" for kind in "abc" for number in range(5, 15)]
    places = np.zeros(len(index.items), np.int32)
    places[index.slots_of(candidates)] = 1 + np.arange(len(candidates))
    index.need(LINKS, choices["slot"].copy())
    sums = np.zeros((len(candidates), FEATURES), np.float32)
    reasons = evidence.add_evidence(
        index.slots, places, choices, taste_of(choices, landmarks(index.scale)), sums
    )

    age, support = np.arange(4), np.array([1, 0, 1, 1])
    weightings = {
        evidence.LAST: support * (age == 0),
        evidence.FAST: support * 0.7**age,
        evidence.SLOW: support * 0.93**age,
        evidence.TOGETHER: support * 0.98**age * [1, 1, 0, 0],
        evidence.LIKED: 0.98**age * [1, 0, 0, 1],
        evidence.DISLIKED: 0.93**age * [0, 1, 0, 0],
    }
    counts = np.array([len(users[item]) + SMOOTHING for item, _, _ in chosen])
    for row, candidate in enumerate(candidates):
        shares = np.array([links.get((item, candidate), (0,) * 4) for item, _, _ in chosen]).T / 64 / counts
        terms = np.vstack([shares] * 4 + [shares**2, shares**2 * counts])
        expected = [term @ weightings[kind] for term, kind in zip(terms, evidence.WEIGHTINGS, strict=True)]
        assert sums[row, : evidence.LANES] == pytest.approx(expected, rel=1e-4)
        voices = shares[0] * support * (0.7**age + 0.93**age)
        assert reasons[row] == (choices["slot"][voices.argmax()] if voices.any() else -1)


def test_content_matches_follow_their_definition():
    random = np.random.default_rng(0)
    words, kinds = ["red", "Mug", "tea", "café", "set", "of", "3"], ["home", "gift", "kitchen"]
    labels = [
        [random.permutation(pool)[: random.integers(0, 4)].tolist() for pool in (kinds, words)]
        for _ in range(30)
    ]
    with Recommender() as recommender:
        recommender.put_items(
            {"item": n, "title": "an earlier title", "categories": ["old"]} for n in range(30)
        )
        recommender.put_items(
            {"item": n, "categories": own, "title": ", ".join(title).upper() if n % 2 else " ".join(title)}
            for n, (own, title) in enumerate(labels)
        )
        recommender.status()
        index = recommender.engine.index
    slots = index.slots_of(range(30))
    choices = np.array(
        [
            (slots[n], rating, 1, at * 10**6)
            for n, (rating, at) in enumerate([(5, 9), (3, 9), (1, 5), (4, 2)])
        ],
        PAST,
    )
    taste = taste_of(choices, landmarks(Scale(1, 5, 3, 1, 4)))
    rows, features = np.zeros(BUCKETS, np.uint16), np.zeros((30, FEATURES), np.float32)
    describe_content(index.slots, rows, choices, taste, slots, features)

    ways = np.array([[1, 0, 0, 1], [1, 0, 0, 0], [1, 0.7, 0, 0.7**3], [1, 1, 0, 0]])
    ways /= ways.sum(axis=1, keepdims=True)
    labelled = sum(any(both) for both in labels)
    for kind, column in enumerate([CATEGORY_MATCHES, TITLE_MATCHES]):
        for row, own in enumerate(both[kind] for both in labels):
            bears = np.array([[label in both[kind] for both in labels] for label in own]).reshape(-1, 30)
            rarity = np.array([rough_log2(labelled) + 0.1 - rough_log2(n) for n in bears.sum(axis=1)]) ** 2
            match = rarity @ np.sqrt(bears[:, :4] @ ways.T) / (rarity.sum() or 1)
            assert features[row, column : column + 4] == pytest.approx(np.log2(1 + 15 * match) / 2, abs=0.05)
    assert features[:, CATEGORY_MATCHES:].any(axis=0).all()
    assert not rows.any()


@pytest.mark.parametrize("seed", range(6))
def test_the_strongest_allowed_slots_are_found(world, seed):
    index, random = world[1], np.random.default_rng(seed)
    linked = random.permutation(len(index.items)).astype(np.int32)
    strengths = np.exp(random.normal(0, [0.01, 1, 9][seed % 3], len(linked))).astype("f4")
    barred = linked[np.argsort(-strengths)[: len(linked) // 2 * (seed % 2)]]
    scope, found = scoping.new_scope(index.slots, index.leaders), np.empty(5, np.int32)
    scoping.begin(scope, UserStage().histories.rows, 0, 0, scoping.HIDE_SEEN)
    scoping.bar(scope, barred)
    assert strongest(scope, linked, strengths, found) == 5
    assert set(found) == set(linked[np.argsort(-strengths)[len(barred) :][:5]])


@pytest.mark.parametrize("seed", range(5))
def test_the_value_at_a_rank(seed):
    values = np.random.default_rng(seed).normal(0, 3, 50).round(seed).astype("f4")
    for rank in (1, 7, 50, 80):
        expected = np.sort(values)[::-1][:rank].min()
        assert expected - 1e-4 <= value_at(values, rank) <= expected


@pytest.mark.parametrize("voters", [1, 2, 9, 64])
def test_majority(voters):
    signatures = np.random.default_rng(voters).integers(-(2**63), 2**63, (70, 3))
    choices = np.zeros(70, PAST)
    choices["slot"] = np.arange(70)
    ones = np.unpackbits(signatures[:voters].view(np.uint8), axis=1).sum(axis=0)
    found = majority(signatures, choices, np.arange(70) < voters)
    assert np.array_equal(np.unpackbits(found.view(np.uint8)), 2 * ones > voters)


@pytest.mark.parametrize("diversity", [0.0, 0.3, 1.0])
@pytest.mark.parametrize("spread", [0.01, 1, 9])
def test_diversify_is_greedy_on_summed_cosines(world, diversity, spread):
    index = world[1]
    candidates = np.arange(60, dtype=np.int32)
    relevance = np.random.default_rng(0).normal(0, spread, 60).astype("f4")
    bits = np.unpackbits(index.signatures[:60].view(np.uint8), axis=1)
    cosines = np.cos(np.pi * (bits[:, None] != bits).mean(axis=2))
    picks, ranked = [], np.sort(relevance)[::-1]
    penalty = penalty_of(diversity) * np.clip(ranked[4] - ranked[40], *SPREADS)
    for _ in range(25):
        lead = relevance - ranked[9]
        left = (
            lead + lead.clip(0) + 2 * (lead + CLIFF).clip(max=0) - penalty * cosines[picks[-12:]].sum(axis=0)
        )
        left[picks] = -np.inf
        picks.append(left.argmax())
    pages = [sorted(picks[start : start + 10], key=lambda pick: -relevance[pick]) for start in (0, 10, 20)]
    assert diversify(index.slots, candidates, relevance, 25, diversity).tolist() == [*chain(*pages)]


@pytest.mark.parametrize(
    ("low", "high", "liked_from", "rejected", "accepted"),
    [(1, 5, 4, [1], [3, 5]), (0, 10, 8, [0, 1], [5, 10]), (-1, 1, 1, [-1], [1]), (4, 5, 5, [1], [4, 5]),
     (0, 0, 0, [], [0]), (1, 900, 6, [], [1, 900])],
)  # fmt: skip
def test_dislike_follows_the_scale(low, high, liked_from, rejected, accepted):
    choices = np.array([(0, rating, 1, 0) for rating in [*rejected, *accepted, np.nan]], PAST)
    taste = taste_of(choices, landmarks(Scale(low, high, 0, 1, liked_from)))
    assert taste.dislike.tolist() == [1] * len(rejected) + [0] * (len(accepted) + 1)
