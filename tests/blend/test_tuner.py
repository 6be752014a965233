import numpy as np
from scipy.stats import binom

from divrec import Recommender
from divrec_core.answering.answerer import Answerer
from divrec_core.blend.columns import CONTEXT, FEATURES
from divrec_core.blend.ranker import score
from divrec_core.blend.tuner import LAG_LIMIT
from divrec_core.blend.weights import Weights
from divrec_core.intake import Intake
from divrec_core.settings import Model
from divrec_core.stages.items import ItemStage
from divrec_core.stages.sequences import SequenceStage
from tests.blend.worlds import START, listed, random_choices


def feed(recommender, events, size):
    for start in range(0, len(events), size):
        recommender.rate_many(events[start : start + size])
        recommender.status()


class Replica:
    """The stages as a cluster wires them: the index knows only what it is sent."""

    def __init__(self):
        self.answerer = Answerer(Model())
        self.users, self.items, self.sequences = (
            self.answerer.user_stage(),
            ItemStage(Model()),
            SequenceStage(),
        )

    def learn(self, events, size=100, publish=True):
        for start in range(0, len(events), size):
            votes, runs = self.answerer.learn(self.users, Intake().strict(events[start : start + size]))
            if publish:
                self.items.apply(votes)
                self.sequences.apply(runs)
                self.answerer.index.absorb([*self.items.summaries(), *self.sequences.summaries()])
        return self.answerer.quality()


def assert_chance(quality, items):
    assert quality.samples > 300
    assert 0 < quality.hits <= binom.isf(1e-5, quality.samples, 10 / items)


def test_on_random_choices_the_sample_does_not_beat_chance():
    events = random_choices(12_000, users=1500, items=500)
    with Recommender() as recommender:
        feed(recommender, events, 100)
        assert_chance(recommender.quality(), 480)
    assert_chance(Replica().learn(events), 480)


def test_repeats_and_duplicates_are_not_sampled():
    events, replica = random_choices(3000, users=300, items=500), Replica()
    before = replica.learn(events).samples
    replica.learn(events)
    assert (
        replica.learn([event | {"timestamp": event["timestamp"] + 10**6} for event in events]).samples
        == before
    )


def test_events_that_the_index_may_hold_are_not_sampled():
    events, replica = random_choices(5000, users=300, items=500), Replica()
    before = replica.learn(events).samples
    replica.users = replica.answerer.user_stage()  # A crash lost the histories, and they are learned again.
    assert replica.learn(events, publish=False).samples == before > 0


def test_sampling_pauses_while_the_index_is_far_behind():
    events, replica = random_choices(10_000 + 2 * LAG_LIMIT, users=20_000, items=100), Replica()
    replica.learn(events[:5000], 1000)
    before = replica.learn(events[5000 : 10_000 + LAG_LIMIT], 1000, publish=False).samples
    assert replica.learn(events[10_000 + LAG_LIMIT : -1000], 1000, publish=False).samples == before
    replica.learn(events[-1000:-500], 500)
    assert replica.learn(events[-500:], 500).samples > before


def test_it_follows_a_drift_that_the_starting_weights_get_wrong():
    """Each new user wants whichever item has waited longest: the opposite of a trend."""
    random, events, queue = np.random.default_rng(0), [], list(range(100))
    for turn in range(10_000):
        # At first, users follow the crowd instead.
        place = random.integers(10) if turn >= 2000 else 99 - min(random.geometric(0.05), 99)
        queue.append(queue.pop(place))
        events.append({"user": turn, "item": queue[-1], "timestamp": START + 600 * turn})
    with Recommender() as recommender:
        rates = []
        for part in events[:2000], events[2000:3000], events[3000:9000], events[9000:]:
            before = recommender.quality()
            feed(recommender, part, 4)
            after = recommender.quality()
            rates.append((after.hits - before.hits) / (after.samples - before.samples))
    assert rates[1] < 0.15 and rates[3] > 0.4, rates


def test_what_it_learned_survives_a_restart(tmp_path):
    users = [f"u{user}" for user in range(20)]
    with Recommender(tmp_path) as recommender:
        feed(recommender, random_choices(4000, users=400, items=100), 500)
        tuned = recommender.engine.answerer.blend.weights.values.copy()
        lists = [listed(recommender, user) for user in users]
    assert not np.array_equal(tuned, Weights().values)
    with Recommender(tmp_path) as recommender:
        assert np.array_equal(recommender.engine.answerer.blend.weights.values, tuned)
        assert [listed(recommender, user) for user in users] == lists


def test_weights_of_another_release_are_not_taken_over():
    weights, fresh = Weights(), Weights()
    weights.samples = 100
    fresh.offer(b"else" + weights.dump()[4:])
    assert fresh.samples == 0
    fresh.offer(weights.dump())
    assert fresh.samples == 100


def test_requests_follow_the_steps_only_as_far_as_those_have_helped():
    random, trusts = np.random.default_rng(0), {}
    for name, unknown in ("as expected", 0), ("different", 1.5):
        weights, start = Weights(), Weights().values
        for _ in range(1500):
            features = random.normal(0, 0.5, (30, FEATURES)).astype("f4")
            context = random.normal(0, 0.5, CONTEXT).astype("f4")
            truth = score(start, features, context) + unknown * features[:, 0]
            weights.learn(features, context, int(np.argmax(truth + random.gumbel(size=30))))
        trusts[name] = weights.trust
    assert trusts["as expected"] < 0.3 and trusts["different"] > 0.6, trusts
