"""Item-based nearest neighbours: the default rating predictor, and lists by predicted rating.

    prediction = mean + item bias + user bias + Σ s² · residual / (Σ s² + 0.02)

The sum runs over the user's 30 rated items most like the target. Their likeness s is the cosine of
the items' profiles, shrunk where either has few ratings. A residual is a rating less the three
terms before the sum.
"""

import numpy as np

from divrec_core import messages as m
from divrec_core.answering.profiles import affinities, dot, item_bias, profile_weight, residuals_of
from divrec_core.answering.ranks import value_at
from divrec_core.answering.scope import everything, keep_allowed, past
from divrec_core.answering.selection import best
from divrec_core.compiled import Structure, borrow, compiled
from divrec_core.methods.base import NO_REASON, NOTHING, Picks, finish, shortlist
from divrec_core.methods.predictor import Estimates, Predictor
from divrec_core.stages.summaries import PROFILES

NEIGHBOURS, DAMPING = 30, 0.02

DEPTH = 1000
"""The latest choices that count."""

SCANNED = 5000
"""In a larger catalog, only the best rated get a rough score, which reads a kilobyte of each."""

CONTENDERS, RANKED_CONTENDERS = 50, 100
"""Beyond its length, how many of the best by a rough score a list is chosen from."""


@compiled
def _estimate(
    scope: Structure, targets: np.ndarray, mean: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Predictions, the variances of the ratings behind them, and reasons."""
    items, profiles = scope.slots.items, scope.slots.profiles
    rated, residuals, bias = residuals_of(items, past(scope, DEPTH), mean)
    ratings, variances = np.empty(len(targets)), np.zeros(len(targets))
    reasons = np.full(len(targets), NO_REASON, np.int32)
    likeness, nearest = np.zeros((len(targets), NEIGHBOURS)), np.full((len(targets), NEIGHBOURS), -1)
    weights = np.array([profile_weight(items[slot]) for slot in targets])
    for position, choice in enumerate(rated):
        profile, weight = borrow(profiles, choice.slot), profile_weight(items[choice.slot])
        for target, slot in enumerate(targets):
            alike, place = dot(profile, borrow(profiles, slot)) * weight * weights[target], NEIGHBOURS - 1
            if alike > likeness[target, place] and slot != choice.slot:
                while place and alike > likeness[target, place - 1]:
                    likeness[target, place], nearest[target, place] = (
                        likeness[target, place - 1],
                        nearest[target, place - 1],
                    )
                    place -= 1
                likeness[target, place], nearest[target, place] = alike, position
    for target, slot in enumerate(targets):
        total, mass, most, count, plain, squares = 0.0, DAMPING, 0.0, 0, 0.0, 0.0
        for place, position in enumerate(nearest[target]):
            if position >= 0:
                part, rating = likeness[target, place] ** 2, np.float64(rated[position].rating)
                total, mass = total + part * residuals[position], mass + part
                count, plain, squares = count + 1, plain + rating, squares + rating * rating
                if part * residuals[position] > most:
                    most, reasons[target] = part * residuals[position], rated[position].slot
        ratings[target] = mean + item_bias(items[slot], mean) + bias + total / mass
        variances[target] = squares / count - (plain / count) ** 2 if count else 0.0
    return ratings, variances, reasons


@compiled
def _best_rated(scope: Structure, mean: float) -> np.ndarray:
    """The allowed items, or about `SCANNED` of them with the highest bias."""
    items, offered = scope.slots.items, everything(scope)
    found = np.empty_like(offered)
    found = found[: keep_allowed(scope, offered, found, 0)]
    biases = np.empty(len(found), np.float32)
    for position, slot in enumerate(found):
        biases[position] = item_bias(items[slot], mean)
    return found[biases >= value_at(biases, SCANNED)]


@compiled
def _rough(scope: Structure, targets: np.ndarray, mean: float) -> np.ndarray:
    """A stand-in for the prediction that is cheap enough for thousands of items."""
    items = scope.slots.items
    rated, residuals, _ = residuals_of(items, past(scope, DEPTH), mean)
    scores = affinities(scope.slots, rated["slot"].copy(), residuals, targets, 0)
    for target, slot in enumerate(targets):
        scores[target] += item_bias(items[slot], mean)
    return scores


@compiled
def _likeness(slots: Structure, slot: int, targets: np.ndarray) -> np.ndarray:
    items, profiles, scores = slots.items, slots.profiles, np.empty(len(targets))
    for target, other in enumerate(targets):
        alike = (
            dot(borrow(profiles, slot), borrow(profiles, other))
            * profile_weight(items[slot])
            * profile_weight(items[other])
        )
        scores[target] = alike if alike > 0 else np.nan
    return scores


class ItemKnn(Predictor):
    def _estimate(self, slots: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        scale = self.index.scale
        self.index.need_past(PROFILES, self.scope, DEPTH)
        self.index.need(PROFILES, slots)
        ratings, variances, reasons = _estimate(self.scope, slots, scale.mean)
        return ratings.clip(scale.low, scale.high) if scale.ratings else ratings * np.nan, variances, reasons

    def estimate(self, request: m.MethodRequest, slots: np.ndarray) -> Estimates:
        return Estimates(*self._estimate(slots)[:2])

    def reasons(self, request: m.MethodRequest, slots: np.ndarray) -> np.ndarray:
        return self._estimate(slots)[2]

    def contenders(self, request: m.Recommend) -> np.ndarray:
        items = _best_rated(self.scope, self.index.scale.mean)
        self.index.need_past(PROFILES, self.scope, DEPTH)
        self.index.need(PROFILES, items)
        most = max(shortlist(request), request.n + (RANKED_CONTENDERS if request.ranking else CONTENDERS))
        return items[best(self.scope, items, _rough(self.scope, items, self.index.scale.mean), most)]

    def recommend(self, request: m.Recommend) -> Picks:
        if not len(past(self.scope, 1)):
            return finish(self.scope, request, *NOTHING)
        slots = self.contenders(request)
        ratings, _, reasons = self._estimate(slots)
        return finish(self.scope, request, slots, ratings, reasons)

    def similar(self, request: m.Similar, slot: int) -> Picks:
        items = everything(self.scope)
        self.index.need_past(PROFILES, self.scope, 1)
        self.index.need(PROFILES, items)
        scores = _likeness(self.index.slots, slot, items)
        return finish(self.scope, request, items, scores, np.full(len(items), slot, np.int32))
