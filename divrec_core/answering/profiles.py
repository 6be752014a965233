"""Compares items by their profiles, and a user's ratings with what the items' means would suggest."""

from typing import Any

import numpy as np

from divrec_core.compiled import Structure, borrow, compiled, inlined, prefetch
from divrec_core.signals import PROFILE

ITEM_PRIOR, USER_PRIOR, PROFILE_PRIOR = 5, 3, 12
"""Ratings that it takes for an item's bias, a user's bias or a profile to count half."""

_AHEAD, _AT_ONCE = 2, 64
"""How many profiles are on their way from memory while one is read, and how many are looked up at first."""


@inlined
def dot(a: np.ndarray, b: np.ndarray) -> int:
    total = np.int32(0)
    for place in range(min(len(a), len(b))):
        total = np.int32(total + np.int32(np.int16(a[place]) * np.int32(b[place])))
    return total  # type: ignore[return-value]


@inlined
def profile_weight(item: np.record) -> float:
    """The `dot` of two profiles, times both weights, is their cosine, shrunk where ratings are few."""
    return item.profile_scale * np.sqrt(item.rated / (item.rated + PROFILE_PRIOR))


@inlined
def item_bias(item: Any, mean: float) -> float:
    return (item.mean - mean) * item.rated / (item.rated + ITEM_PRIOR)


@compiled
def residuals_of(items: np.ndarray, choices: np.ndarray, mean: float) -> tuple[np.ndarray, np.ndarray, float]:
    """The rated choices, each one's rating less the mean and both biases, and the user's bias."""
    rated, residuals, count, total = np.empty_like(choices), np.empty(len(choices)), 0, 0.0
    for choice in choices:
        if not np.isnan(choice.rating):
            residuals[count] = choice.rating - mean - item_bias(items[choice.slot], mean)
            rated[count], total = choice, total + residuals[count]
            count += 1
    bias = total / (count + USER_PRIOR)
    for position in range(count):
        residuals[position] -= bias
    return rated[:count], residuals[:count], bias


@inlined
def _prefetch_profile(profile: np.ndarray) -> None:
    for offset in range(0, len(profile), 64):
        prefetch(profile, offset)


@compiled(fastmath=True)
def affinities(
    slots: Structure, rated: np.ndarray, residuals: np.ndarray, targets: np.ndarray, least: int
) -> np.ndarray:
    """A linear estimate of each target's residual, from those of some rated slots.

    It costs one product an item. Items with fewer than `least` ratings are passed over.
    """
    items, profiles = slots.items, slots.profiles
    for wanted in (rated, targets[:_AT_ONCE]):
        for slot in wanted:
            prefetch(borrow(profiles, slot), 0)
    taste, largest = np.zeros(PROFILE, np.float32), np.float32(1e-9)
    for position, slot in enumerate(rated):
        _prefetch_profile(borrow(profiles, rated[min(position + _AHEAD, len(rated) - 1)]))
        profile, factor = (
            borrow(profiles, slot),
            np.float32(residuals[position] * profile_weight(items[slot])),
        )
        for place in range(len(profile) if items[slot].rated >= least else 0):
            taste[place] += factor * np.float32(profile[place])
    for place in range(PROFILE):
        largest = max(largest, abs(taste[place]))
    packed, found, unit = np.empty(PROFILE, np.int16), np.zeros(len(targets)), np.float32(8192) / largest
    for place in range(PROFILE):
        packed[place] = np.int32(taste[place] * unit)
    scale = 1 / (unit * (0.3 + 0.03 * len(rated)))
    for position, slot in enumerate(targets):
        _prefetch_profile(borrow(profiles, targets[min(position + _AHEAD, len(targets) - 1)]))
        if items[slot].rated >= least:
            found[position] = scale * profile_weight(items[slot]) * dot(packed, borrow(profiles, slot))
    return found
