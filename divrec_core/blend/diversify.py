"""Trades relevance against variety within a list."""

import numpy as np

from divrec_core.answering.ranks import value_at
from divrec_core.blend.likeness import cosines_to, signature_columns
from divrec_core.compiled import Structure, compiled, inlined

_REMEMBERED = 12
"""A pick is compared with this many before it, so that a long list is as varied as a short one."""

_PAGE = 10

SPREADS = (0.25, 3.0)
"""Bounds on the spread of relevance, from the 5th best candidate to the 41st."""

CLIFF = 1.75
"""How far behind the tenth best a candidate is taken for one of another kind."""


@compiled
def penalty_of(diversity: float) -> float:
    """What a unit of summed cosine costs, in spreads of relevance. Equal steps add about equal variety."""
    return 1.85 * diversity / (1.3 - diversity)


@inlined
def _highest(values: np.ndarray, items: np.ndarray, candidates: np.ndarray) -> int:
    bits, top, pick = values.view(np.int32), np.int32(-(2**31)), -1
    for position in range(len(bits)):  # As integers in the order of the floats, so that it vectorises.
        top = max(top, np.int32(bits[position] ^ (bits[position] >> 31 & 0x7FFFFFFF)))
    top = np.int32(top ^ (top >> 31 & 0x7FFFFFFF))
    for position in range(len(bits)):
        if bits[position] == top and (
            pick < 0 or items[candidates[position]].key < items[candidates[pick]].key
        ):
            pick = position
    return pick


@compiled
def diversify(
    slots: Structure, candidates: np.ndarray, relevance: np.ndarray, n: int, diversity: float
) -> np.ndarray:
    """Positions of up to n candidates. `relevance` is float32, on the scale of a log probability.

    Each pick has the most relevance left after a penalty on its summed cosine to the earlier picks.
    The penalty goes by the spread, so that it adds about as much variety on any data. Relevance counts
    twice among the ten best, which have most of the hits, and three times below the `CLIFF`.

    Each ten picks are then put in order of relevance. Among equals, the lowest item key goes first.
    """
    items, count, penalty = slots.items, len(candidates), np.float32(0)
    left, chosen = relevance.copy(), np.empty(min(n, count), np.int64)
    if diversity:
        high, tenth, low = value_at(relevance, 5), value_at(relevance, 10), value_at(relevance, 41)
        penalty = np.float32(penalty_of(diversity) * min(max(high - low, SPREADS[0]), SPREADS[1]))
        for position in range(count):
            lead = left[position] - tenth
            left[position] += max(lead, np.float32(0)) + 2 * min(lead + np.float32(CLIFF), np.float32(0))
    columns, work = signature_columns(slots.signatures, candidates), np.empty(count, np.int64)
    cosines = np.zeros((_REMEMBERED, count), np.float32)
    for place in range(len(chosen)):
        pick = _highest(left, items, candidates)
        chosen[place], left[pick] = pick, -np.inf
        # An item that nobody has chosen has no signature to be like.
        if penalty and place + 1 < len(chosen) and items[candidates[pick]].count:
            latest = cosines[place % _REMEMBERED]
            for position in range(count if place >= _REMEMBERED else 0):
                left[position] += penalty * latest[position]
            cosines_to(columns, slots.signatures[candidates[pick]], slots.cosines, work, latest)
            for position in range(count):
                left[position] -= penalty * latest[position]
    for place, pick in enumerate(chosen):
        while place % _PAGE and relevance[chosen[place - 1]] < relevance[pick]:
            chosen[place], chosen[place - 1] = chosen[place - 1], pick
            place -= 1
    return chosen
