"""Each served method against a plain transcription of its definition."""

import itertools
import random
from collections import defaultdict

import numpy as np
import polars as pl
import pytest

from divrec import Recommender
from divrec_core.keys import item_key
from divrec_core.methods import divrec_lsh, mdp
from divrec_core.methods.item_knn import SCANNED
from tests import reference


def ratings(seed, users=30, items=40):
    rng = random.Random(seed)
    pairs = [(user, item) for user in range(users) for item in rng.sample(range(items), 12)]
    rng.shuffle(pairs)
    return [
        {"user": f"u{user}", "item": f"i{item}", "rating": rng.randint(1, 5), "timestamp": 1000 + at * 9000}
        for at, (user, item) in enumerate(pairs)
    ]


def learned(events):
    rec = Recommender()
    rec.rate_many(events)
    return rec, reference.histories(events)


def paper_tables(histories, r, T):
    """Algorithm 1, T times: {item: its index} for each table."""
    planes = {user: reference.coordinates(user) for user in histories}
    return [
        {
            item: tuple(sum(x * planes[user][t * r + j] for user, x in vector.items()) > 0 for j in range(r))
            for item, vector in reference.vectors(histories).items()
        }
        for t in range(T)
    ]


def paper_scores(tables, h_set):
    """Algorithms 2 and 3. `h_set` is {item: rating}."""
    Sim_Set = [
        {item for item, index in table.items() if index == bucket}
        for table in tables
        for bucket in {table[item] for item in h_set}
    ]
    scores = {}
    for i in set().union(*Sim_Set) - set(h_set):
        count = total = 0
        for sim_set in Sim_Set:
            for j, rating in h_set.items():
                if i in sim_set and j in sim_set:
                    count, total = count + 1, total + rating
        scores[i] = total / count
    return scores


@pytest.mark.parametrize(("r", "T"), [(4, 10), (7, 12), (10, 4), (32, 16)])
def test_divrec_lsh_predicts_as_the_paper(r, T):
    rec, histories = learned(ratings(r))
    tables = paper_tables(histories, r, T)
    for user in list(histories)[:8]:
        h_set = {item: rating for item, rating, *_ in histories[user]}
        scores = paper_scores(tables, h_set)
        for item in set(tables[0]) - set(h_set):
            assert rec.predict(user, item, method="divrec-lsh", bits=r, tables=T) == scores.get(item)


def test_divrec_lsh_lists_the_most_diverse_run_above_the_threshold():
    rec, histories = learned(ratings(0))
    tables, signatures = paper_tables(histories, 4, 10), reference.signatures(histories)
    for user in list(histories)[:8]:
        scores = paper_scores(tables, {item: rating for item, rating, *_ in histories[user]})
        above = sorted((i for i in scores if scores[i] > 2.8), key=lambda i: (-scores[i], item_key(i)))
        runs = [above[start : start + 4] for start in range(max(len(above) - 3, 1))]

        def likeness(run):
            return sum(
                np.cos(np.pi * np.mean(signatures[a] != signatures[b]))
                for a, b in itertools.combinations(run, 2)
            )

        hits = rec.recommend(user, 4, method="divrec-lsh", threshold=2.8)
        assert [(hit.item, hit.score) for hit in hits] == [
            (item, scores[item]) for item in min(runs, key=likeness)
        ]


def test_a_list_holds_no_two_items_with_one_index():
    indices = np.array([[1, 1, 2, 1, 3], [5, 5, 5, 6, 5]])
    assert divrec_lsh.candidate_lists(indices, 3).tolist() == [[0, 2, 3], [1, 2, 3], [2, 3, 4]]


def test_divrec_lsh_similarity_is_the_share_of_common_buckets():
    rec, histories = learned(ratings(1))
    tables = paper_tables(histories, 3, 20)
    for hit in rec.similar("i1", method="divrec-lsh", bits=3, tables=20):
        assert hit.score == np.mean([table["i1"] == table[hit.item] for table in tables])
    with pytest.raises(ValueError, match="bits times tables must be at most 512"):
        rec.similar("i1", method="divrec-lsh", bits=32, tables=17)


def test_trending_halves_a_choice_every_week():
    events = ratings(2)
    rec, _ = learned(reference.disturbed(events, 0))
    expected = defaultdict(float)
    for event in events:
        expected[event["item"]] += 0.5 ** ((events[-1]["timestamp"] - event["timestamp"]) / (7 * 86400))
    hits = rec.recommend("new", 40, method="trending")
    assert [hit.item for hit in hits] == sorted(expected, key=expected.get, reverse=True)
    assert {hit.item: hit.score for hit in hits} == pytest.approx(expected)


def test_trending_follows_rises_and_falls_in_a_large_catalog():
    rng, counts, rec = random.Random(0), defaultdict(set), Recommender()
    for step in range(30):
        events = []
        for _ in range(rng.choice([5, 3000])):
            user, item = rng.randrange(50), int(4000 * rng.random() ** 2)
            events.append({"user": user, "item": item, "timestamp": 1000})
            counts[str(item)].add(user)
        rec.rate_many(events)
        top = rec.recommend("new", 500, method="trending")
        assert [round(hit.score) for hit in top] == sorted(map(len, counts.values()), reverse=True)[:500]
        if step % 10 == 9:
            rec.rate_many(
                {"op": "retract", "user": u, "item": hit.item, "timestamp": 1000}
                for hit in top
                for u in counts[hit.item]
            )
            for hit in top:
                del counts[hit.item]
            after = rec.recommend("new", 500, method="trending")
            assert [round(hit.score) for hit in after] == sorted(map(len, counts.values()), reverse=True)[
                :500
            ]
            rec, counts = Recommender(), defaultdict(set)


def chances(transitions, items):
    states = [tuple(items[-order:]) for order in range(1, min(len(items), 3) + 1)]
    observed = [transitions[state] for state in states if transitions.get(state)]
    mixed = defaultdict(float)
    for counts in observed:
        for item, count in counts.items():
            mixed[item] += count / counts.total() / len(observed)
    return mixed


@pytest.mark.parametrize("seed", range(4))
def test_sequential_mixes_the_orders_with_skipping(seed):
    events = reference.messy_stream(seed, size=200, users=12, items=9)
    rec, histories = learned(reference.disturbed(events, seed))
    transitions = reference.transitions(histories)
    sessions = [[entry[0] for entry in entries][:cut] for entries in histories.values() for cut in (1, 2, 4)]
    for recent in sessions:
        hits = rec.recommend(recent=recent, method="sequential", include_seen=True)
        assert {hit.item: hit.score for hit in hits if hit.because} == pytest.approx(
            chances(transitions, recent)
        )


def test_sequential_on_a_worked_example():
    rec, _ = learned(
        [
            {"user": u, "item": i, "timestamp": t}
            for u, run in enumerate(["abcd", "xbd"])
            for t, i in enumerate(run)
        ]
    )
    # After b: c weighs 1 and d weighs 1/2 + 1. After a, b: c weighs 1 and d 1/2.
    hits = rec.recommend(recent=["a", "b"], n=2, method="sequential")
    assert [(hit.item, hit.because) for hit in hits] == [("c", "b"), ("d", "b")]
    assert [hit.score for hit in hits] == pytest.approx([(2 / 5 + 2 / 3) / 2, (3 / 5 + 1 / 3) / 2])


def nudged(row, item):
    raised = min(mdp.BOOST * row[item], 1)
    result = row * (1 - raised) / (1 - row[item]) if row[item] < 1 else row.copy()
    result[item] = raised
    return result


def chain(seed, size=7):
    """A recommender that has seen pairs of choices, its transition matrix, and the items' values."""
    rng = np.random.default_rng(seed)
    counts = rng.integers(1, 12, (size, size)) * (1 - np.eye(size, dtype=int))
    pairs = [(a, b) for (a, b), count in np.ndenumerate(counts) for _ in range(count)]
    rec = Recommender()
    rec.rate_many(
        {"user": u, "item": i, "timestamp": t} for u, pair in enumerate(pairs) for t, i in enumerate(pair)
    )
    rewards = rng.random(size) * 10
    rec.put_items({"item": item, "value": value} for item, value in enumerate(rewards))
    return rec, counts / counts.sum(axis=1, keepdims=True), rewards


def policy_of(rec, method, size):
    return [int(rec.recommend(recent=[state], n=1, method=method)[0].item) for state in range(size)]


def policy_iteration(matrix, rewards):
    size = len(rewards)
    policy = [(state + 1) % size for state in range(size)]
    while True:
        followed = np.array([nudged(matrix[state], policy[state]) for state in range(size)])
        values = np.linalg.solve(np.eye(size) - mdp.DISCOUNT * followed, rewards)
        better = [max(range(size), key=lambda item, row=row: nudged(row, item) @ values) for row in matrix]
        if better == policy:
            return policy
        policy = better


@pytest.mark.parametrize("seed", range(5))
def test_mdp_finds_the_policy_of_exact_policy_iteration(seed):
    rec, matrix, rewards = chain(seed)
    assert policy_of(rec, "mdp", 7) == policy_iteration(matrix, rewards)
    rewards[seed] = 40
    rec.put_items([{"item": seed, "value": 40}])
    assert policy_of(rec, "mdp", 7) == policy_iteration(matrix, rewards)


def test_mdp_earns_more_than_sequential_in_a_simulation():
    rec, matrix, rewards = chain(9)
    earned = {}
    for method in "mdp", "sequential":
        policy, rng, state, earned[method] = policy_of(rec, method, 7), random.Random(0), 0, 0
        steps = [nudged(matrix[s], policy[s]) for s in range(7)]
        for _ in range(20_000):
            (state,) = rng.choices(range(7), steps[state])
            earned[method] += rewards[state]
    assert earned["mdp"] > 1.03 * earned["sequential"]


def test_item_knn_equals_exact_neighbours_while_no_users_share_a_place():
    rec, histories = learned(ratings(3, users=12, items=20))
    vectors = reference.vectors(histories)
    mean = np.mean([rating for vector in vectors.values() for rating in vector.values()])
    bias = {
        item: sum(r - mean for r in vector.values()) / (len(vector) + 5) for item, vector in vectors.items()
    }
    profiles = {}
    for item, vector in vectors.items():
        centred = np.array(
            [vector[u] - np.mean(list(vector.values())) if u in vector else 0 for u in histories]
        )
        profiles[item] = centred / (np.linalg.norm(centred) or 1) * np.sqrt(len(vector) / (len(vector) + 12))
    for user, entries in histories.items():
        own = sum(rating - mean - bias[item] for item, rating, *_ in entries) / (len(entries) + 3)
        expected = {}
        for target in set(vectors) - {entry[0] for entry in entries}:
            weights = np.array([max(profiles[target] @ profiles[entry[0]], 0) ** 2 for entry in entries])
            residuals = np.array([rating - mean - bias[item] - own for item, rating, *_ in entries])
            expected[target] = np.clip(
                mean + bias[target] + own + weights @ residuals / (weights.sum() + 0.02), 1, 5
            )
        hits = rec.recommend(user, 20, method="item-knn")
        assert {hit.item: hit.score for hit in hits} == pytest.approx(expected, abs=0.02)
        assert [hit.score for hit in hits] == sorted(
            (rec.predict(user, item) for item in expected), reverse=True
        )


@pytest.mark.parametrize("method", ["item-knn", "divrec-lsh"])
def test_rankings_order_by_their_keys_above_the_threshold(method):
    rec, histories = learned(reference.tastes(users=60, per_user=8))
    vectors, follows, user = reference.vectors(histories), reference.transitions(histories), "u4"
    seen = [entry[0] for entry in histories[user]]
    predicted = {item: rec.predict(user, item, method=method) for item in set(vectors) - set(seen)}
    values = {item: np.array(list(vector.values())) for item, vector in vectors.items()}
    liked = {item: (ratings >= 3.5).sum() for item, ratings in values.items()}
    keys = {
        "standard": lambda item: -predicted[item],
        "reverse-prediction": predicted.get,
        "popularity": lambda item: len(values[item]),
        "average-rating": lambda item: values[item].mean(),
        "absolute-likeability": liked.get,
        "relative-likeability": lambda item: liked[item] / len(values[item]),
        "item-variance": lambda item: values[item].var(),
        "sequential-likeability": lambda item: (
            liked[item] + sum(liked[s] for s in seen[-3:] if follows[s,][item])
        ),
    }
    above = {item for item, rating in predicted.items() if rating and rating >= 3.8}
    rest = sorted((rating for rating in predicted.values() if rating and 3.5 <= rating < 3.8), reverse=True)
    assert len(above) > 3 and rest
    for ranking in [*keys, "neighbour-variance", "random"]:
        hits = rec.recommend(user, 60, method=method, ranking=ranking, threshold=3.8)
        first = [hit.item for hit in hits[: len(above)]]
        assert set(first) == above
        assert [hit.score for hit in hits[len(above) :]] == rest
        if ranking in keys:
            assert list(map(keys[ranking], first)) == pytest.approx(sorted(map(keys[ranking], above)))
    shuffles = [
        rec.recommend(user, method=method, ranking="random", threshold=3.8, seed=seed) for seed in (1, 1, 2)
    ]
    assert shuffles[0] == shuffles[1] != shuffles[2]


def test_neighbour_variance_is_that_of_the_ratings_behind_the_prediction():
    rec, histories = learned(ratings(4))
    tables, own = paper_tables(histories, 4, 10), {item: rating for item, rating, *_ in histories["u1"]}
    hits = rec.recommend("u1", 30, method="divrec-lsh", ranking="neighbour-variance", threshold=1)
    variances = [
        np.var([r for table in tables for i, r in own.items() if table[i] == table[hit.item]]) for hit in hits
    ]
    assert len(hits) > 20
    assert variances == pytest.approx(sorted(variances))


def test_item_knn_finds_the_best_predictions_in_a_catalog_that_it_does_not_scan():
    rng = np.random.default_rng(0)
    quality, item = rng.normal(3, 0.7, 2 * SCANNED), np.repeat(np.arange(2 * SCANNED), 6)
    rating = np.clip(np.rint(quality[item] + rng.normal(0, 0.7, len(item))), 1, 5)
    with Recommender() as rec:
        rec.rate_many(
            pl.DataFrame({"user": rng.integers(0, 3000, len(item)), "item": item, "rating": rating})
        )
        rec.rate("visitor", "unrated")
        predicted = {item: rec.predict("visitor", item) for item in range(2 * SCANNED)}
        ranked = sorted(predicted, key=predicted.get, reverse=True)
        for start in (0, SCANNED + 1000):
            hits = rec.recommend("visitor", method="item-knn", exclude=ranked[:start])
            assert [hit.score for hit in hits] == [predicted[item] for item in ranked[start : start + 10]]


def test_search_equals_a_scan_of_every_title():
    rng, words = random.Random(0), ["red", "tea", "mug", "set", "reed", "team"]
    titles = {f"i{n}": " ".join(rng.sample(words, 2)) for n in range(700)}
    chosen = [item for item in titles for _ in range(rng.randint(0, 5))]
    with Recommender() as rec:
        rec.put_items({"item": item, "title": title} for item, title in titles.items())
        rec.rate_many({"user": user, "item": item} for user, item in enumerate(chosen))
        for text in ["tea", "ee mu", "red tea set", "i65", "i7 mug"]:
            found = [item for item in titles if all(w in f"{titles[item]} {item}" for w in text.split())]
            found.sort(key=lambda item: (item != text, -chosen.count(item), item_key(item)))
            assert [hit.item for hit in rec.search(text, n=8)] == found[:8]
