"""The arrays of the index, in which each item has a slot, and the loops that take in facts and counts."""

import numpy as np
from numba import from_dtype, types
from numba.typed import List

from divrec_core.answering.labels import BUCKETS, CATEGORIES, WORDS
from divrec_core.compiled import Structure, compiled, inlined, new, prefetch, structure
from divrec_core.events import UNIT
from divrec_core.signals import CHANNELS, HALF_LIVES
from divrec_core.stages import vectors
from divrec_core.storage.rows import (
    ROW,
    ROWS,
    append,
    cell_of,
    claim,
    find,
    index_of,
    new_rows,
    with_room,
)

ITEM = np.dtype(
    [
        ("key", "i8"),
        ("count", "i4"),  # Users with the item in their history.
        ("rated", "i4"),  # Those who rated it.
        ("liked", "i4"),  # Those whose rating reaches `liked_from`.
        ("mean", "f4"),
        ("variance", "f4"),
        ("link_scale", "f4"),  # A link's weights times this are its channels.
        ("profile_scale", "f4"),  # Its profile times this has length 1.
        ("profiled", "i4"),  # `rated`, when it took its profile.
        # log2 of each decayed count, as of time 0: take `at / HALF_LIVES` off it. Its order never ages.
        ("trends", "f8", (len(HALF_LIVES),)),
        ("first", "i8"),
        ("newest", "i8"),
        ("sum", "i8"),
        ("value", "f8"),  # From the catalog, or NaN.
        ("labels", "u2", (CATEGORIES + WORDS,)),
        ("named", "?"),
        ("in_catalog", "?"),
        ("available", "?"),
        ("listable", "?"),  # Named, available, and chosen or in the catalog.
        ("current", "u1"),  # Which of its large summaries are up to date.
        ("leading", "u1"),  # Bit k: it is among the leaders of half-life k.
    ],
    align=True,
)

NO_TREND = -1e30

SLOTS = structure(
    count=types.int64,
    items=from_dtype(ITEM)[::1],
    signatures=types.int64[:, ::1],
    cosines=types.float32[::1],  # By Hamming distance.
    link_slots=types.ListType(types.int32[::1]),
    link_weights=types.ListType(types.uint16[:, ::1]),  # (links, CHANNELS)
    transitions=types.ListType(types.int32[:, ::1]),  # Rows of slot, weight, tag.
    histograms=types.ListType(types.int32[:, ::1]),  # Rows of rating in hundredths, users.
    profiles=types.ListType(types.int8[::1]),
    categories=types.ListType(types.int64[::1]),
    bearers=types.int32[::1],  # By bucket, the items with that label.
    labelled=types.int64,  # The items with any.
    newest=types.int64,
    liked_from=types.int64,  # In hundredths.
    events=types.int64,  # The sum of the items' counts.
    # If `shares_rows`, the stages in this process, whose rows give the large summaries.
    shares_rows=types.boolean,
    link_rows=ROWS,
    vector_rows=ROWS,
    # The slots whose links or profile were wanted, and whose rows were not in memory.
    lacking_links=types.int32[::1],
    lacking_profiles=types.int32[::1],
    rows=ROWS,
    by_key=ROW,  # The position of an item's record is its slot.
    ratings=ROW,  # The histogram of all ratings.
)


@compiled
def new_slots(cosines: np.ndarray) -> Structure:
    slots = new(SLOTS)
    slots.count = slots.newest = slots.liked_from = slots.events = slots.labelled = 0
    slots.bearers = np.zeros(BUCKETS, np.int32)
    slots.items, slots.cosines = np.zeros(0, ITEM), cosines
    slots.signatures = np.zeros((0, len(cosines) // 64), np.int64)
    # Position `count` of each list holds an empty array, which new slots share.
    slots.link_slots = List([np.empty(0, np.int32)])
    slots.link_weights = List([np.empty((0, CHANNELS), np.uint16)])
    slots.transitions, slots.histograms = (
        List([np.empty((0, 3), np.int32)]),
        List([np.empty((0, 2), np.int32)]),
    )
    slots.profiles = List([np.empty(0, np.int8)])
    slots.categories = List([np.empty(0, np.int64)])
    slots.rows = slots.link_rows = slots.vector_rows = new_rows(2)
    slots.shares_rows, slots.lacking_links = False, np.empty(0, np.int32)
    slots.lacking_profiles = slots.lacking_links
    slots.by_key, slots.ratings = claim(slots.rows, 0), claim(slots.rows, 1)
    return slots


@compiled
def _add_slot(slots: Structure, key: int) -> int:
    slot = append(slots.rows, slots.by_key, key)
    if slot == len(slots.items):
        slots.items, words = with_room(slots.items, slot + 1), slots.signatures.shape[1]
        longer = with_room(slots.signatures.reshape(-1), len(slots.items) * words)
        slots.signatures = longer.reshape(-1, words)
    item = slots.items[slot]
    item.key, item.value = key, np.nan
    item.trends[:] = NO_TREND
    slots.link_slots.append(slots.link_slots[slot])
    slots.link_weights.append(slots.link_weights[slot])
    slots.transitions.append(slots.transitions[slot])
    slots.histograms.append(slots.histograms[slot])
    slots.profiles.append(slots.profiles[slot])
    slots.categories.append(slots.categories[slot])
    slots.count = slot + 1
    return slot


@compiled
def claim_slot(slots: Structure, key: int) -> int:
    slot = find(slots.by_key, key)
    return slot if slot >= 0 else _add_slot(slots, key)


@compiled
def arrays(slots: Structure) -> tuple[np.ndarray, np.ndarray]:
    return slots.items[: slots.count], slots.signatures[: slots.count]


@inlined
def prefetch_item(items: np.ndarray, signatures: np.ndarray, slot: int) -> None:
    """In a large catalog, few items are in the processor's cache."""
    for offset in range(0, items.itemsize + 63, 64):
        prefetch(items, slot * items.itemsize + min(offset, items.itemsize - 1))
    prefetch(signatures, slot * signatures.strides[0])
    prefetch(signatures, (slot + 1) * signatures.strides[0] - 1)


@inlined
def users_from(histogram: np.ndarray, rating: int) -> int:
    """How many of an item's users gave at least a rating."""
    users = 0
    for position in range(len(histogram)):
        users += histogram[position, 1] * (histogram[position, 0] >= rating)
    return users


@compiled
def _pool_ratings(slots: Structure, histogram: np.ndarray, sign: int) -> None:
    index, bins = index_of(slots.ratings), slots.ratings.records
    for position in range(len(histogram)):
        rating = np.int64(histogram[position, 0])
        at = np.int64(index[cell_of(index, bins, rating)])
        if at < 0:
            at = append(slots.rows, slots.ratings, rating)
            index, bins = index_of(slots.ratings), slots.ratings.records
        bins[at, 1] += sign * histogram[position, 1]


@inlined
def _relist(item: np.record) -> None:
    item.listable = item.named and item.available and (item.count > 0 or item.in_catalog)


@compiled
def absorb_facts(
    slots: Structure, key: int, in_catalog: bool, available: bool, value: float, categories: np.ndarray
) -> int:
    slot = claim_slot(slots, key)
    item = slots.items[slot]
    item.named, item.in_catalog, item.available, item.value = True, in_catalog, available, value
    slots.categories[slot] = categories
    _relist(item)
    return slot


@compiled
def absorb_labels(slots: Structure, slot: int, labels: np.ndarray) -> None:
    own, bearers = slots.items[slot].labels, slots.bearers
    slots.labelled += np.int64(labels.any()) - np.int64(own.any())
    for place, label in enumerate(labels):
        bearers[own[place]] -= 1
        bearers[label] += 1
        own[place] = label


@compiled
def absorb_stats(slots: Structure, keys: np.ndarray, starts: np.ndarray, words: np.ndarray) -> np.ndarray:
    """Returns the slots."""
    floats, changed = words.view(np.float64), np.empty(len(keys), np.int64)
    for number, key in enumerate(keys):
        changed[number] = slot = claim_slot(slots, key)
        item, at, signatures = slots.items[slot], starts[number], slots.signatures
        slots.events += words[at + vectors.COUNT] - item.count
        item.count, item.rated = words[at + vectors.COUNT], words[at + vectors.RATED]
        item.sum, item.first = words[at + vectors.SUM], words[at + vectors.FIRST]
        item.newest = words[at + vectors.NEWEST]
        mean = item.sum / max(item.rated, 1)
        item.mean = mean / UNIT
        item.variance = max(floats[at + vectors.SQUARES] / max(item.rated, 1) - mean * mean, 0.0) / UNIT**2
        for scale in range(len(HALF_LIVES)):
            trend = floats[at + vectors.TRENDS + scale]
            item.trends[scale] = np.log2(trend) + item.newest / HALF_LIVES[scale] if trend > 0 else NO_TREND
        for word in range(signatures.shape[1]):
            signatures[slot, word] = words[at + vectors.STATS + word]
        histogram = words[at + vectors.STATS + signatures.shape[1] : starts[number + 1]].astype(np.int32)
        _pool_ratings(slots, slots.histograms[slot], -1)
        slots.histograms[slot] = histogram.reshape(-1, 2)
        _pool_ratings(slots, slots.histograms[slot], 1)
        item.liked = users_from(slots.histograms[slot], slots.liked_from)
        slots.newest = max(slots.newest, item.newest)
        _relist(item)
    return changed
