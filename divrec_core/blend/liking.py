"""How the user would rate each candidate. Links say what they will choose, and not whether they like it."""

from typing import NamedTuple

import numpy as np

from divrec_core.answering.large_summaries import refresh_profiles
from divrec_core.answering.profiles import affinities, item_bias, residuals_of
from divrec_core.answering.ranks import value_at
from divrec_core.blend.columns import AFFINITY, EXPECTED
from divrec_core.blend.taste import DEVIATION, LIKED, MEAN
from divrec_core.compiled import Structure, compiled

LEAST_RATINGS = 10
"""The profile of an item with fewer says too little to be worth reading."""

TELLING = 32
"""The choices whose profiles are read: those whose ratings are the most surprising."""


class Opinions(NamedTuple):
    """The user's most telling ratings, as residuals in standard deviations."""

    slots: np.ndarray
    residuals: np.ndarray


@compiled
def describe_liking(
    items: np.ndarray, choices: np.ndarray, candidates: np.ndarray, scale: np.ndarray, features: np.ndarray
) -> Opinions:
    """Fills in the rating that the user's and the item's biases suggest, for a user with any ratings."""
    mean, unit = np.float64(scale[MEAN]), 1 / (scale[DEVIATION] + 0.01)
    rated, residuals, bias = residuals_of(items, choices, mean)
    for row in range(len(candidates) if len(rated) else 0):
        margin = (mean + bias + item_bias(items[candidates[row]], mean) - scale[LIKED]) * unit + 0.5
        features[row, EXPECTED] = 2 * margin / (1 + abs(margin) / 2)
    surprises, slots, count = np.empty(len(rated), np.float32), np.empty(len(rated), np.int32), 0
    for age, choice in enumerate(rated):
        surprises[age] = abs(residuals[age]) * (items[choice.slot].rated >= LEAST_RATINGS)
    least = value_at(surprises, TELLING)
    for age, choice in enumerate(rated):
        slots[count], residuals[count] = choice.slot, residuals[age] * unit
        count += surprises[age] >= least and surprises[age] > 0
    return Opinions(slots[:count], residuals[:count])


@compiled
def describe_affinity(
    slots: Structure, opinions: Opinions, candidates: np.ndarray, slack: float, features: np.ndarray
) -> None:
    """Fills in how much better than that the user's opinions of items with like profiles suggest.

    `slack` is for `refresh_profiles`.
    """
    if not len(opinions.slots):
        return
    for wanted in (opinions.slots, candidates):
        refresh_profiles(slots, wanted, LEAST_RATINGS, slack)
    found = affinities(slots, opinions.slots, opinions.residuals, candidates, LEAST_RATINGS)
    for row, affinity in enumerate(found):
        features[row, AFFINITY] = 1.5 * affinity / (1 + abs(affinity) / 2)
