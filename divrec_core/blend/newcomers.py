"""Gives a chance to items that have categories and no events yet. No link or trend leads to them."""

import numpy as np

from divrec_core.answering.index import Index
from divrec_core.blend.taste import Taste
from divrec_core.compiled import Structure, compiled

CROWD = 16
"""A category with more unchosen items offers none: they are its long tail, and not news."""

_ASKED = 4
"""The latest choices whose categories are looked up."""

_BEHIND, _MISMATCH = 2.0, 4.0
"""In log probability: how far a newcomer is behind the best candidate, and at most how much further."""

_STALE_EVENTS = 20_000


@compiled
def _unchosen(slots: Structure, pairs: np.ndarray) -> int:
    """Fills `pairs`, as far as it has room, with a category and a slot. Returns how many there are."""
    items, categories, count = slots.items, slots.categories, 0
    for slot in range(slots.count):
        if items[slot].in_catalog and not items[slot].count:
            for label in categories[slot]:
                if count < pairs.shape[1]:
                    pairs[0, count], pairs[1, count] = label, slot
                count += 1
    return count


@compiled
def _keep(scratch: Structure, pairs: np.ndarray) -> None:
    scratch.unchosen = pairs


class Newcomers:
    """Keeps `scratch.unchosen`: categories in order, above the slots of their items without events."""

    def __init__(self, index: Index, scratch: Structure) -> None:
        self._index, self._scratch, self._version, self._events, self._any = index, scratch, 0, 0, False

    def count_events(self, events: int) -> None:
        """Items that have since been chosen only slow look-ups down, so they are cleared out now and then."""
        self._events += events
        if self._events > _STALE_EVENTS and self._any:
            self._version = -1

    def refresh(self) -> None:
        index = self._index
        if self._version != index.categories_version:
            pairs = np.empty((2, _unchosen(index.slots, np.empty((2, 0), np.int64))), np.int64)
            _unchosen(index.slots, pairs)
            _keep(self._scratch, np.ascontiguousarray(pairs[:, np.argsort(pairs[0])]))
            self._version, self._events, self._any = index.categories_version, 0, pairs.size > 0


@compiled
def newcomers_for(slots: Structure, pairs: np.ndarray, choices: np.ndarray, taste: Taste) -> np.ndarray:
    """Up to `CROWD` unchosen items in the categories of the latest liked choices."""
    found, count, items = np.empty(CROWD + 1, np.int32), 0, slots.items
    for age in range(min(len(choices), _ASKED) if pairs.size else 0):
        for label in slots.categories[choices[age].slot]:
            low, high = 0, pairs.shape[1]
            while low < high:
                middle = (low + high) // 2
                low, high = (middle + 1, high) if pairs[0, middle] < label else (low, middle)
            end = count
            while low < pairs.shape[1] and pairs[0, low] == label and end <= CROWD:
                found[end] = slot = pairs[1, low]
                fresh = items[slot].listable and not items[slot].count
                for earlier in range(end):
                    fresh &= found[earlier] != slot
                end += fresh
                low += 1
            count = end if end <= CROWD and taste.liked[age] else count
    return found[:count]


@compiled
def lift_newcomers(
    items: np.ndarray, candidates: np.ndarray, matches: np.ndarray, relevance: np.ndarray
) -> None:
    """Scores unchosen candidates by how their categories match the user's (0 to 2), sharing one chance."""
    top, count = -np.inf, 0
    for row, slot in enumerate(candidates):
        top = max(top, relevance[row])
        count += items[slot].count == 0 and matches[row] > 0
    for row in range(len(candidates) if count else 0):
        if items[candidates[row]].count == 0 and matches[row] > 0:
            earned = top - _BEHIND - _MISMATCH * (1 - matches[row] / 2) - np.log(count)
            relevance[row] = max(relevance[row], earned)
