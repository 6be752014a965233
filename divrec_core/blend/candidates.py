"""Finds the items worth scoring, without a scan of the catalog.

They are the items that the latest choices link to most strongly, the trending ones, new ones in their
categories and, where a request allows repeats, the user's own.
"""

import numpy as np
from numba import types

from divrec_core.answering.labels import BUCKETS
from divrec_core.answering.leaders import KEPT, leading
from divrec_core.answering.scope import HIDE_SEEN, keep_allowed
from divrec_core.answering.selection import trending
from divrec_core.blend.newcomers import CROWD, newcomers_for
from divrec_core.blend.strongest import strongest
from divrec_core.blend.taste import Taste
from divrec_core.compiled import Structure, borrow, compiled, inlined, new, prefetch, structure
from divrec_core.signals import LINKS, TRENDING
from divrec_core.storage.rows import with_room
from divrec_core.times import SECOND

CANDIDATES = 128
"""How many a request scores, unless its list is long."""

BREAK = 1800 * SECOND
"""After a pause this long the user is on a new visit, and their last choices say less."""

SMOOTHING = 5
"""Added to an item's count of users, so that a rare item's few links are not taken for certainties."""

FOLLOWED = 12
"""The links of at least this many choices are followed to find candidates."""

_DAY = 86_400 * SECOND
_TRENDS = (1, 2, 3)

_STRIDE = 64
"""Links summed between two prefetches, so that the next choice's arrive while the processor is busy."""

# `strengths` and `places` are by slot, and all zeros between requests. A place is a candidate's position
# plus one. `label_rows` is the same for `describe_content`. `unchosen` is kept by `Newcomers`.
_SCRATCH = structure(
    strengths=types.float32[::1],
    places=types.int32[::1],
    unchosen=types.int64[:, ::1],
    label_rows=types.uint16[::1],
)


@compiled
def new_scratch() -> Structure:
    scratch = new(_SCRATCH)
    scratch.strengths, scratch.places = np.zeros(0, np.float32), np.zeros(0, np.int32)
    scratch.unchosen, scratch.label_rows = np.empty((2, 0), np.int64), np.zeros(BUCKETS, np.uint16)
    return scratch


@compiled
def dormancy(scope: Structure, choices: np.ndarray) -> float:
    """From 0 for a user last seen within a week to 1 after a month, unless `at` says that they are back.

    Those who come back mostly choose what trends. But a list asked for with no such news, as in a
    bulk run, would then be much the same for everyone.
    """
    if not len(choices) or scope.at > scope.slots.newest:
        return 0.0
    return min(max((scope.at - choices[0].time - 7 * _DAY) / (23 * _DAY), 0.0), 1.0)


@inlined
def prefetch_links(neighbours: np.ndarray, weights: np.ndarray, start: int, end: int) -> None:
    for link in range(start, min(end, len(neighbours)), 16):
        prefetch(neighbours, 4 * link)
        prefetch(weights, 8 * link)
        prefetch(weights, 8 * link + 64)


@inlined
def _mix_channels(weights: np.ndarray, factors: tuple[np.float32, ...], parts: np.ndarray) -> None:
    """Each link's wide, near and together channels times the factors, and never 0. It vectorises."""
    wide, near, together = factors
    pairs = weights.view(np.int32).reshape(-1)
    for link in range(len(weights)):
        first, second = pairs[2 * link], pairs[2 * link + 1]
        parts[link] = (
            wide * np.float32(np.int32(first & 0xFFFF))
            + near * np.float32(np.int32(first >> 16 & 0xFFFF))
            + (together * np.float32(np.int32(second & 0xFFFF)) + np.float32(1e-20))
        )


@compiled(fastmath=True)
def _follow_links(
    slots: Structure, totals: np.ndarray, choices: np.ndarray, taste: Taste, in_visit: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Every linked slot, and roughly the chance that it comes next."""
    depth = min(taste.linked, max(taste.together, FOLLOWED) if in_visit else 24)
    reached, count = np.empty(depth * LINKS + 1, np.int32), np.uint64(0)
    items, link_slots, link_weights = slots.items, slots.link_slots, slots.link_weights
    parts, slow, fast = np.empty(LINKS, np.float32), 1.0, 3.0 * in_visit
    before = np.empty(_STRIDE, np.float32)
    for choice in choices[: taste.linked]:
        prefetch_links(borrow(link_slots, choice.slot), borrow(link_weights, choice.slot), 0, 1)
    for age in range(depth):
        slot, following = choices[age].slot, choices[min(age + 1, depth - 1)].slot
        share = taste.support[age] * items[slot].link_scale / (items[slot].count + SMOOTHING)
        together = share * slow * 2 * (in_visit and age < taste.together)
        factors = np.float32(share * slow), np.float32(share * fast), np.float32(together)
        _mix_channels(borrow(link_weights, slot), factors, parts)
        neighbours, ahead = (
            borrow(link_slots, slot),
            (borrow(link_slots, following), borrow(link_weights, following)),
        )
        for start in range(0, LINKS, _STRIDE):
            prefetch_links(*ahead, start, start + _STRIDE)
            some = np.uint64(max(min(len(neighbours) - start, _STRIDE), 0) * (share > 0))
            for link in range(some):
                other = np.uint32(neighbours[np.uint64(start) + link])
                before[link] = total = totals[other]
                totals[other] = total + parts[np.uint64(start) + link]
            for link in range(some):
                reached[count] = neighbours[np.uint64(start) + link]
                count += np.uint64(np.float32(before[link]).view(np.int32) == 0)
        slow, fast = slow * (0.93 if in_visit else 0.98), fast * 0.7
    strengths = np.empty(count, np.float32)
    for position in range(len(strengths)):
        other = np.uint32(reached[position])
        strengths[position], totals[other] = totals[other], 0
    return reached[:count], strengths


@compiled
def _admit(scope: Structure, places: np.ndarray, offered: np.ndarray, found: np.ndarray, count: int) -> int:
    """Adds those of distinct slots that are allowed and not yet candidates, while `found` has room."""
    fresh, size = np.empty(len(offered), np.int32), 0
    for slot in offered:
        fresh[size] = slot
        size += not places[slot]
    end = keep_allowed(scope, fresh[:size], found, count)
    for position in range(count, end):
        places[found[position]] = position + 1
    return end


@compiled
def find_candidates(
    scope: Structure, scratch: Structure, choices: np.ndarray, taste: Taste, n: int, novelty: float
) -> np.ndarray:
    """Distinct allowed slots: at least n, if so many are allowed. Leaves them marked in `scratch.places`."""
    slots, wanted = scope.slots, max(CANDIDATES, n + n // 2)
    scratch.strengths = with_room(scratch.strengths, slots.count)
    scratch.places = places = with_room(scratch.places, slots.count)
    found = np.empty(wanted + CROWD + len(choices), np.int32)
    if scope.pooled and len(scope.pool) <= wanted:
        return found[: _admit(scope, places, scope.pool, found, 0)]
    in_visit = len(choices) > 0 and scope.at - choices[0].time <= BREAK
    linked, strengths = _follow_links(slots, scratch.strengths, choices, taste, in_visit)
    if novelty:
        for position, slot in enumerate(linked):
            strengths[position] *= np.float32(slots.items[slot].count + SMOOTHING) ** np.float32(-novelty)
    by_links = wanted * 5 // 6 if in_visit or dormancy(scope, choices) > 0.5 else wanted // 2
    count = strongest(scope, linked, strengths, found[:by_links])
    for position in range(count):
        places[found[position]] = position + 1
    for turn, scale in enumerate(_TRENDS):
        room = count + (wanted - count) // (len(_TRENDS) - turn)
        # How many more leaders there are differs from process to process.
        count = _admit(scope, places, leading(scope.leaders, slots, scale)[: KEPT // 2], found[:room], count)
    if count < n + 20:  # The filters, or a long history, have used up the leaders.
        count = _admit(scope, places, trending(scope, TRENDING, wanted), found[:wanted], count)
    count = _admit(scope, places, newcomers_for(slots, scratch.unchosen, choices, taste), found, count)
    if scope.seen != HIDE_SEEN:
        own = np.empty(len(choices), np.int32)
        for age, choice in enumerate(choices):
            own[age] = choice.slot
        count = _admit(scope, places, own, found, count)
    return found[:count]
