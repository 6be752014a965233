"""What a user's latest choices count for, as evidence of their next one."""

from typing import NamedTuple

import numpy as np

from divrec_core.answering.scale import Scale
from divrec_core.compiled import compiled
from divrec_core.times import SECOND

DEPTH = 64
"""The latest choices that the blend reads."""

_LINKED = 24

MEAN, DEVIATION, LIKED, REJECTED, TOLERATED = range(5)
"""The places of `landmarks`."""


def landmarks(scale: Scale) -> np.ndarray:
    """The points of the rating scale that compiled loops need.

    A rating counts for nothing up to `REJECTED`, and in full from `TOLERATED`.
    """
    # Where all ratings so far are 4 or 5, a 4 is no dislike.
    low = min(scale.low, scale.high / 5)
    rejected, tolerated = low + (scale.high - low) / 8, (low + scale.high) / 2
    if scale.liked_from < tolerated or low >= scale.high:  # Amounts, such as play counts: none is a dislike.
        rejected, tolerated = -2e9, -1e9
    return np.array([scale.mean, scale.deviation, scale.liked_from - 1e-3, rejected, tolerated], np.float32)


class Taste(NamedTuple):
    """One value for each of the latest choices, newest first."""

    support: np.ndarray
    """The weight of its event type, against the user's mean, faded out by a low rating."""
    dislike: np.ndarray
    """From 0 to 1."""
    liked: np.ndarray
    together: int
    """How many of the choices were made along with the last one: one basket, or one page."""
    linked: int
    """How many of the choices have their links followed: the last 24, or all that were made together."""


@compiled
def taste_of(choices: np.ndarray, scale: np.ndarray) -> Taste:
    support, dislike = np.empty(len(choices), np.float32), np.zeros(len(choices), np.float32)
    liked, together, weights = np.ones(len(choices), np.bool_), 0, 1e-9
    for choice in choices:
        weights += choice.weight
    for age, choice in enumerate(choices):
        if not np.isnan(choice.rating):
            shortfall = (scale[TOLERATED] - choice.rating) / (scale[TOLERATED] - scale[REJECTED])
            dislike[age], liked[age] = min(max(shortfall, 0.0), 1.0), choice.rating >= scale[LIKED]
        support[age] = (1 - dislike[age]) * choice.weight * len(choices) / weights
        together += choices[0].time - choice.time < SECOND
    return Taste(support, dislike, liked, together, min(len(choices), max(together, _LINKED)))
