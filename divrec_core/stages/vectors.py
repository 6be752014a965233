"""An item's row: its rating vector as records, and what follows from that vector in the head."""

from typing import Any

import numpy as np

from divrec_core.compiled import Structure, compiled, inlined, prefetch
from divrec_core.events import UNRATED
from divrec_core.signals import HALF_LIVES, PROFILE
from divrec_core.signatures import draw, mix, pack_signs, project
from divrec_core.storage.rows import (
    PAGE,
    append,
    cell_of,
    claim,
    copy,
    find,
    index_of,
    peek,
    remove,
    resize_head,
    touch,
    with_room,
)

WIDTH = 2
"""A record is a user and a word: the rating or else the weight, and above 32 bits a 1 if it is a rating."""

COUNT, RATED, SUM, SQUARES, FIRST, NEWEST, TRENDS = range(7)
"""`SQUARES` and the trends are floats. A trend is a decayed count of users, as of `NEWEST`."""

STATS = TRENDS + len(HALF_LIVES)
"""In the head, the projections follow. In a summary, the signature and then the histogram do."""

_KEEP_PROJECTIONS = 48
"""With fewer users than this, working projections out is cheaper than storing them."""


@inlined
def rating_bin(rating: int) -> int:
    """A rating to two digits, so that a histogram stays small on any scale."""
    step = 1
    while abs(rating) >= 100 * step:
        step *= 10
    return rating // step * step


@inlined
def _value(vote: Any) -> int:
    return vote.weight if vote.rating == UNRATED else vote.rating


@inlined
def _project_vector(records: np.ndarray, projections: np.ndarray, seed: int, noise: np.ndarray) -> None:
    for position in range(len(records)):
        draw(records[position, 0], seed, noise)
        project(projections, np.int32(records[position, 1]), noise)


@inlined
def _count(head: np.ndarray, floats: np.ndarray, vote: Any) -> None:
    if head[COUNT] == 0:
        head[FIRST] = head[NEWEST] = vote.time
    age = head[NEWEST] - vote.time
    for scale in range(len(HALF_LIVES)):
        trend, fading = floats[TRENDS + scale], np.exp2(-abs(age) / HALF_LIVES[scale])
        trend = trend + vote.sign * fading if age >= 0 else trend * fading + vote.sign
        floats[TRENDS + scale] = max(trend, 0.0)
    head[FIRST], head[NEWEST] = min(head[FIRST], vote.time), max(head[NEWEST], vote.time)
    head[COUNT] += vote.sign
    if vote.rating != UNRATED:
        head[RATED] += vote.sign
        head[SUM] += vote.sign * vote.rating
        floats[SQUARES] += vote.sign * float(vote.rating) ** 2
    for word in range(0 if head[COUNT] else STATS):
        head[word] = 0


@compiled
def _enter(vectors: Structure, row: Structure, votes: np.ndarray, group: np.ndarray) -> int:
    """Brings the records up to date. Keeps in `group` the votes that applied, and returns their number."""
    applied = 0
    for position in group:
        vote = votes[position]
        if vote.sign > 0:
            at = append(vectors, row, vote.user)
            row.records[at, 1] = (vote.rating != UNRATED) << 32 | _value(vote) & 0xFFFFFFFF
        else:
            at = find(row, vote.user)
            if at < 0:  # Only after a gap in the input, which the worker has reported.
                continue
            remove(vectors, row, at)
        group[applied] = position
        applied += 1
    return applied


@compiled
def _tally(histograms: Structure, item: int, votes: np.ndarray, group: np.ndarray) -> int:
    """Brings the histogram up to date, and returns the number of votes with a rating."""
    rated = 0
    for position in group:
        rated += votes[position].rating != UNRATED
    if not rated:
        return 0
    row = claim(histograms, item)
    index, bins = index_of(row), row.records
    for position in group:
        vote = votes[position]
        if vote.rating != UNRATED:
            at = np.int64(index[cell_of(index, bins, rating_bin(vote.rating))])
            if at < 0:
                at = append(histograms, row, rating_bin(vote.rating))
                index, bins = index_of(row), row.records
            bins[at, 1] += vote.sign
            if bins[at, 1] == 0:
                remove(histograms, row, at)
    for page_start in range(0, row.size, PAGE):
        touch(histograms, row, page_start)
    return rated


@compiled(nogil=True)
def apply_votes(
    vectors: Structure,
    histograms: Structure,
    votes: np.ndarray,
    items: np.ndarray,
    starts: np.ndarray,
    positions: np.ndarray,
    seed: int,
    bits: int,
) -> np.ndarray:
    """Applies votes that are `grouped` by item.

    Returns three rows: whether each item is new, its votes that held a rating, and its users.
    """
    noise, report = np.empty(bits // 8, np.uint64), np.zeros((3, len(items)), np.int64)
    for number, item in enumerate(items):
        row, group = claim(vectors, item), positions[starts[number] : starts[number + 1]]
        if not len(row.head):
            report[0, number] = True
            resize_head(vectors, row, STATS)
        head = row.head
        for line in range(0, head.nbytes, 64):
            prefetch(head, line)
        group = group[: _enter(vectors, row, votes, group)]
        report[1, number], report[2, number] = _tally(histograms, item, votes, group), row.size
        floats, projections = head.view(np.float64), head[STATS:]
        for position in group:
            vote = votes[position]
            _count(head, floats, vote)
            if len(projections):
                draw(vote.user, seed, noise)
                project(projections, vote.sign * _value(vote), noise)
        if not len(projections) and row.size >= _KEEP_PROJECTIONS:
            resize_head(vectors, row, STATS + bits)
            _project_vector(row.records[: row.size], row.head[STATS:], seed, noise)
    return report


@compiled
def summarise(
    vectors: Structure, histograms: Structure, items: np.ndarray, seed: int, bits: int
) -> tuple[np.ndarray, np.ndarray]:
    noise, scratch = np.empty(bits // 8, np.uint64), np.empty(bits, np.int64)
    starts, words = np.zeros(len(items) + 1, np.int64), np.empty(32 * len(items), np.int64)
    for number, item in enumerate(items):
        row, histogram = peek(vectors, item), peek(histograms, item)
        start, projections = starts[number], row.head[STATS:]
        if not len(projections):
            projections = scratch
            projections[:] = 0
            _project_vector(row.records[: row.size], projections, seed, noise)
        bins = start + STATS + bits // 64
        starts[number + 1] = bins + 2 * histogram.size
        words = with_room(words, starts[number + 1])
        copy(row.head[:STATS], words[start:])
        pack_signs(projections, words[start + STATS : bins])
        copy(histogram.records[: histogram.size].reshape(-1), words[bins:])
    return starts, words[: starts[-1]]


@compiled
def profile_of(row: Structure) -> np.ndarray:
    """An item's ratings less their mean, each added with a random sign to a random place.

    The cosine of two profiles estimates the correlation of the items' ratings. They are bytes, scaled
    to fill their range. An item whose ratings are all equal has none.
    """
    records, sums, largest = row.records, np.zeros(PROFILE), np.int64(0)
    rated, total = (row.head[RATED], row.head[SUM]) if row.size else (0, 0)
    for position in range(row.size if rated else 0):
        if records[position, 1] >> 32:
            noise = np.int64(mix(np.uint64(records[position, 0])) >> np.uint64(1))
            centred = np.int32(records[position, 1]) * rated - total  # Times `rated`, to stay exact.
            sums[noise & PROFILE - 1] += centred * (2 * (noise >> 62) - 1)
    for bits in sums.view(np.int64):  # Magnitudes order as their bits do, and so this vectorises.
        largest = max(largest, np.int64(bits & 0x7FFF_FFFF_FFFF_FFFF))
    profile, factor = np.empty(PROFILE if largest else 0, np.int8), 127 / np.int64(largest).view(np.float64)
    for place in range(len(profile)):
        profile[place] = np.int32(np.rint(sums[place] * factor))
    return profile


@compiled
def sketch(vectors: Structure, items: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    starts, words = np.zeros(len(items) + 1, np.int64), np.empty(len(items) * PROFILE // 8, np.int64)
    for number, item in enumerate(items):
        profile = profile_of(peek(vectors, item)).view(np.int64)
        copy(profile, words[starts[number] :])
        starts[number + 1] = starts[number] + len(profile)
    return starts, words[: starts[-1]]
