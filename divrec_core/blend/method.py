"""The method `blend`."""

import numpy as np

from divrec_core import messages as m
from divrec_core.answering.index import Index
from divrec_core.answering.large_summaries import refresh_links
from divrec_core.answering.scope import past
from divrec_core.blend.candidates import new_scratch
from divrec_core.blend.columns import CATEGORY_MATCHES
from divrec_core.blend.diversify import diversify
from divrec_core.blend.features import describe
from divrec_core.blend.newcomers import Newcomers, lift_newcomers
from divrec_core.blend.ranker import score, softmax
from divrec_core.blend.taste import DEPTH, landmarks, missing_links, taste_of
from divrec_core.blend.tuner import Tuner
from divrec_core.blend.weights import Weights
from divrec_core.compiled import Structure, compiled
from divrec_core.methods.base import NO_REASON, Method, Picks
from divrec_core.stages.deltas import Votes
from divrec_core.stages.summaries import LINKS
from divrec_core.stages.users import UserStage

DIVERSITY = 0.3
"""The default."""

_DISLIKE = 3.0
"""What it costs an item, in log probability, if all its links come from choices with the lowest rating."""

_NOVELTY = 1.5
"""At `novelty` 1, an item's chance is divided by its count of users to this power."""

_OUTDATED = -1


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
    """The fields of `Picks`. The last is `_OUTDATED` if the index must first fetch links."""
    choices, items, personalised = past(scope, DEPTH), scope.slots.items, 0
    if len(refresh_links(scope.slots, choices[: taste_of(choices, scale).linked])):
        return np.empty(0, np.int32), np.empty(0), np.empty(0, np.int32), _OUTDATED
    candidates, features, context, because, disliked = describe(scope, scratch, choices, scale, n, novelty)
    if not len(candidates):
        return candidates, np.empty(0), because, 0
    relevance, matches = score(weights, features, context), features[:, CATEGORY_MATCHES]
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
        if personalised == _OUTDATED:
            self.index.need(LINKS, missing_links(self.scope, self.landmarks))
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
