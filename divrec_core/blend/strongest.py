"""Picks the strongest of some thousands of linked items, sorting no more of them than it must."""

import numpy as np

from divrec_core.answering.scope import keep_allowed
from divrec_core.answering.selection import best
from divrec_core.answering.slots import prefetch_item
from divrec_core.compiled import Structure, compiled, inlined

_LEVELS, _LEVEL_BITS, _SAMPLED = 256, 19, 8
"""Strengths are sorted roughly, by the leading bits of their floats: 16 levels to a doubling."""


@inlined
def _level(top: int, bits: int) -> int:
    return min((top - bits) >> _LEVEL_BITS, _LEVELS - 1)


@compiled
def _by_level(
    linked: np.ndarray, bits: np.ndarray, top: int, low: int, high: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A counting sort of the levels from `low` to `high`: slots, strengths, and where each level ends."""
    kept, count, ends = np.empty(len(bits) + 1, np.uint32), np.uint64(0), np.zeros(_LEVELS + 1, np.uint32)
    most, least = top - (low << _LEVEL_BITS), top - (high << _LEVEL_BITS) if high < _LEVELS else -1
    for position in range(len(bits) if low < high else 0):
        kept[count] = position
        count += np.uint64((least < bits[position]) & (bits[position] <= most))
    for position in kept[:count]:
        ends[_level(top, bits[position]) + 1] += 1
    for level in range(_LEVELS):
        ends[level + 1] += ends[level]
    slots, values = np.empty(count, np.int32), np.empty(count, np.int32)
    for position in kept[:count]:
        level = _level(top, bits[position])
        slots[ends[level]], values[ends[level]] = linked[position], bits[position]
        ends[level] += 1
    return slots, values.view(np.float32), ends[:_LEVELS]


@compiled
def _take_levels(
    scope: Structure,
    linked: np.ndarray,
    strengths: np.ndarray,
    ends: np.ndarray,
    found: np.ndarray,
    count: int,
) -> int:
    """Adds the strongest allowed slots to `found[:count]` while it has room, and returns the new count."""
    items, signatures, start, level = scope.slots.items, scope.slots.signatures, 0, 0
    for slot in linked[: len(found)]:
        prefetch_item(items, signatures, slot)
    while count < len(found) and start < len(linked):
        while level < _LEVELS and ends[level] - start <= len(found) - count:
            level += 1
        end = np.int64(ends[level - 1]) if level else 0
        if end > start:  # Whole levels that are sure to fit.
            count = keep_allowed(scope, linked[start:end], found, count)
        else:
            end = np.int64(ends[level])
            for position in best(scope, linked[start:end], strengths[start:end], len(found) - count):
                found[count] = linked[start + position]
                count += 1
        start = end  # type: ignore[assignment]
    return count


@compiled
def strongest(scope: Structure, linked: np.ndarray, strengths: np.ndarray, found: np.ndarray) -> int:
    """Fills `found` with the strongest slots that are allowed, and returns their number."""
    bits, top = strengths.view(np.int32), 0
    for position in range(len(bits)):
        top = max(top, bits[position])
    # Few of the slots are ever looked at, so a sample of them says which levels to sort first.
    sampled, cut, above = np.zeros(_LEVELS, np.int32), 0, 0
    for position in range(0, len(bits), _SAMPLED):
        sampled[_level(top, bits[position])] += 1
    while cut < _LEVELS and above * _SAMPLED < 4 * len(found):
        cut, above = cut + 1, above + sampled[cut]
    count = 0
    for low, high in ((0, cut), (cut, _LEVELS)):
        if count < len(found):
            count = _take_levels(scope, *_by_level(linked, bits, top, low, high), found, count)
    return count
