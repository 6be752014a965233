"""Sums the links from a user's latest choices to each candidate, in 24 ways at once.

Lane k sums channel k % 4 of the links (wide, near, together, onward: see `signals`). The lanes
differ in which choices they weigh most. The last eight sum squares, which lets one strong link,
as between two colours of one product, stand out from many weak ones.
"""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from divrec_core.blend.candidates import FOLLOWED, SMOOTHING, prefetch_links
from divrec_core.blend.taste import Taste
from divrec_core.compiled import Structure, borrow, compiled
from divrec_core.lanes import load, picking, store
from divrec_core.signals import CHANNELS, LINKS, WIDE

LAST, FAST, SLOW, TOGETHER, LIKED, DISLIKED = range(6)
"""Weightings of the choices: the last alone, the last few, most, those along with the last, and by rating."""

WEIGHTINGS = np.array(
    [
        [SLOW, SLOW, SLOW, SLOW],
        [FAST, FAST, FAST, FAST],
        [LIKED, TOGETHER, TOGETHER, TOGETHER],
        [DISLIKED, LAST, LAST, LAST],
        [SLOW, FAST, TOGETHER, FAST],
        [LIKED, SLOW, TOGETHER, SLOW],
    ]
).reshape(-1)
LANES, SQUARES, COSINES = len(WEIGHTINGS), 16, 20
"""The lanes from `COSINES` on divide by the users of both items; the others, by those of the choice."""

SUPPORT_LANE, DISLIKE_LANE = 0, 12

_spread = picking([lane % CHANNELS + CHANNELS * (lane >= SQUARES) for lane in range(LANES)])
"""From a link's channels and their squares to the lanes."""


@compiled
def add_evidence(
    slots: Structure, places: np.ndarray, choices: np.ndarray, taste: Taste, sums: np.ndarray
) -> np.ndarray:
    """Adds to the first `LANES` columns of `sums`, which has a row for each candidate marked in `places`.

    Returns, for each candidate, the slot of the choice that speaks most for it, or -1.
    """
    reasons, loudest = np.full(len(sums), -1, np.int32), np.zeros(len(sums), np.int64)
    factors, weighting = np.empty(LANES, np.float32), np.empty(DISLIKED + 1, np.float32)
    hits, items = np.empty(LINKS + 1, np.uint32), slots.items
    link_slots, link_weights = slots.link_slots, slots.link_weights
    fast = slow = flat = 1.0
    for age in range(taste.linked):
        slot, support = choices[age].slot, taste.support[age]
        weighting[LAST], weighting[FAST], weighting[SLOW] = (
            support * (age == 0),
            support * fast,
            support * slow,
        )
        weighting[TOGETHER] = support * flat * (age < taste.together)
        weighting[LIKED], weighting[DISLIKED] = support * flat * taste.liked[age], slow * taste.dislike[age]
        users = items[slot].count + SMOOTHING
        unit = items[slot].link_scale / (64 * users)
        for lane in range(LANES):
            power = 1.0 if lane < SQUARES else unit if lane < COSINES else unit * users
            factors[lane] = weighting[WEIGHTINGS[lane]] * unit * power
        neighbours, weights, count = borrow(link_slots, slot), borrow(link_weights, slot), np.uint64(0)
        if age + 1 < taste.linked and age + 1 >= FOLLOWED:
            following = choices[age + 1].slot
            prefetch_links(borrow(link_slots, following), borrow(link_weights, following), 0, LINKS)
        for start in range(0, len(neighbours), 64):  # As bits, since hits and misses are a coin toss.
            bits = np.int64(0)
            for link in range(min(len(neighbours) - start, 64)):
                bits |= np.int64(places[np.uint32(neighbours[np.uint64(start + link)])] > 0) << link
            while bits:
                hits[count], bits = start + trailing_zeros(bits), bits & bits - 1  # type: ignore[call-arg]
                count += np.uint64(1)
        voice = np.float32((slow + fast) * support * unit * (taste.dislike[age] < 0.5))
        for hit in range(count):
            found = hits[hit]
            row = np.uint32(places[np.uint32(neighbours[found])] - 1)
            channels, at = load(weights, found * CHANNELS, CHANNELS), row * sums.shape[1]
            parts = _spread(channels, channels * channels) * load(factors, 0, LANES)
            store(sums, at, load(sums, at, LANES) + parts)
            # Floats order as their bits do, so one maximum keeps the loudest voice along with its age.
            loudness = np.float32(voice * np.float32(weights[found, WIDE])).view(np.int32)
            loudest[row] = max(loudest[row], np.int64(loudness) << 8 | age)
        fast, slow, flat = fast * 0.7, slow * 0.93, flat * 0.98
    for place, heard in enumerate(loudest):
        if heard >> 8:
            reasons[place] = choices[heard & 0xFF].slot
    return reasons
