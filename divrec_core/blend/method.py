"""The method `blend`."""

import numpy as np

from divrec_core import messages as m
from divrec_core.answering.index import Index
from divrec_core.answering.large_summaries import lacks_any
from divrec_core.answering.ranks import value_at
from divrec_core.blend.candidates import new_scratch
from divrec_core.blend.columns import CATEGORY_MATCHES, FEATURES
from divrec_core.blend.diversify import diversify
from divrec_core.blend.features import Described, describe
from divrec_core.blend.liking import describe_affinity
from divrec_core.blend.newcomers import Newcomers, lift_newcomers
from divrec_core.blend.ranker import score, softmax
from divrec_core.blend.taste import landmarks
from divrec_core.blend.tuner import Tuner
from divrec_core.blend.weights import Weights
from divrec_core.compiled import Structure, compiled, direct
from divrec_core.lanes import load, store
from divrec_core.methods.base import NO_REASON, Method, Picks
from divrec_core.stages.deltas import Votes
from divrec_core.stages.users import UserStage

DIVERSITY = 0.3
"""The default."""

_DISLIKE = 3.0
"""What it costs an item, in log probability, if all its links come from choices with the lowest rating."""

_NOVELTY = 1.5
"""At `novelty` 1, an item's chance is divided by its count of users to this power."""

SLACK = 1e-4
"""Below 10,000 ratings an item's profile is exact, and above that an event costs no more to show."""

_CONTENDERS = 32
_LACKING = -1


@compiled
def _relevance(slots: Structure, described: Described, weights: np.ndarray) -> np.ndarray:
    """Profiles are large, so the candidates are first scored without, and the best of them again."""
    if not len(described.slots):
        return np.empty(0, np.float32)
    relevance = score(weights, described.features, described.context)
    if len(described.opinions.slots):
        rows = np.flatnonzero(relevance >= value_at(relevance, _CONTENDERS))
        features, contenders = np.empty((len(rows), FEATURES), np.float32), np.empty(len(rows), np.int32)
        for place, row in enumerate(rows):
            contenders[place] = described.slots[row]
            store(features, place * FEATURES, load(described.features, row * FEATURES, FEATURES))
        describe_affinity(slots, described.opinions, contenders, SLACK, features)
        for place, value in enumerate(score(weights, features, described.context)):
            relevance[rows[place]] = value
    return relevance


@direct
@compiled
def _recommend(
    scope: Structure,
    scratch: Structure,
    scale: np.ndarray,
    weights: np.ndarray,
    n: int,
    diversity: float,
    novelty: float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, int]:
    """The fields of `Picks`. The last is `_LACKING` if the index must first fetch summaries."""
    described, items, personalised = describe(scope, scratch, scale, n, novelty), scope.slots.items, 0
    candidates, features, _, because, disliked, _ = described
    relevance, matches = _relevance(scope.slots, described, weights), features[:, CATEGORY_MATCHES]
    if lacks_any(scope.slots):
        return candidates, np.empty(0), because, _LACKING
    lift_newcomers(items, candidates, matches, relevance)
    for row, slot in enumerate(candidates):
        relevance[row] -= _DISLIKE * disliked[row] * disliked[row]
        if novelty:
            relevance[row] -= _NOVELTY * novelty * np.log(items[slot].count + 1.0)
        personalised |= because[row] != NO_REASON or disliked[row] > 0 or matches[row] > 0
    chances, order = softmax(relevance), diversify(scope.slots, candidates, relevance, n, diversity)
    slots, scores = np.empty(len(order), np.int32), np.empty(len(order))
    reasons = np.empty_like(slots)
    for place, row in enumerate(order):
        slots[place], scores[place], reasons[place] = candidates[row], chances[row], because[row]
    return slots, scores, reasons, personalised


class Blend(Method):
    """An item's score is the estimated chance that, of the candidates, it is the user's next liked choice."""

    def __init__(self, index: Index, scope: Structure) -> None:
        super().__init__(index, scope)
        self.weights, self.scratch = Weights(), new_scratch()
        self.newcomers = Newcomers(index, self.scratch)
        self._tuner = Tuner(index, scope, self.scratch, self.weights)
        self._scale, self._landmarks = index.scale, landmarks(index.scale)

    @property
    def landmarks(self) -> np.ndarray:
        if self._scale is not self.index.scale:
            self._scale, self._landmarks = self.index.scale, landmarks(self.index.scale)
        return self._landmarks

    @property
    def samples(self) -> int:
        return self._tuner.samples

    @property
    def hits(self) -> int:
        return self._tuner.hits

    def recommend(self, request: m.Recommend) -> Picks:
        self.newcomers.refresh()
        diversity = DIVERSITY if request.diversity is None else float(request.diversity)
        given = self.scope, self.scratch, self.landmarks, self.weights.values
        options = request.n, diversity, float(request.novelty)
        slots, scores, because, personalised = _recommend(*given, *options)
        while personalised == _LACKING:
            self.index.fetch_lacking()
            slots, scores, because, personalised = _recommend(*given, *options)
        return Picks(slots, scores, because, bool(personalised))

    def observe(self, users: UserStage, votes: Votes) -> None:
        """Called once the histories hold a batch, and before the index does."""
        self.newcomers.count_events(len(votes))
        self._tuner.observe(users.histories.rows, votes.records, self.landmarks)

    def dump(self) -> bytes:
        return self.weights.dump()

    def offer(self, stored: bytes) -> None:
        self.weights.offer(stored)
