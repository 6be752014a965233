"""Bounded rows of what follows and precedes an item: its links, and its transitions.

Both are records of a key and two words. For a link, the key is the neighbour, and the words hold
four 32-bit channels. For a transition, the key is the following item XOR the state's tag, the
first word is the weight and the second the tag.
"""

import numpy as np

from divrec_core.compiled import Structure, compiled, inlined, prefetch
from divrec_core.signals import ADMITTED, LINK_WEIGHTS, LINKS, ORDER, SKIPS, TRANSITIONS, WINDOW
from divrec_core.signatures import mix
from divrec_core.storage.rows import (
    HUGE_BATCH,
    cell_of,
    claim,
    fill_index,
    find,
    grouped,
    home,
    index_of,
    peek,
    reallocate,
    remove,
    resize_head,
    shed_index,
    touch,
)

WIDTH = 3
CHANGES, _HAS_DROPPED = range(2)
"""The words of the head."""

_NEAR = 1
"""How a change applies: below 0 it subtracts, and above `_NEAR` it is of a pair beyond `ADMITTED`."""

_WORDS = LINK_WEIGHTS.view(np.int64)
_LOW = 0xFFFFFFFF
_FULL = 1 << 62 | 1 << 30
"""A record with a channel this high grows no more, so that none overflows."""


@inlined
def state_tag(tag: int, earlier_item: int) -> int:
    """The tag of a state with one more item at its start. A state of one item has the tag 0."""
    return np.int64(mix(np.uint64(tag * 31 + earlier_item)) >> np.uint64(34))  # type: ignore[return-value]


@inlined
def _drop_weakest(records: np.ndarray, index: np.ndarray, strengths: np.ndarray) -> int:
    """Drops a quarter of a full row, the oldest first among equals, and returns the new size."""
    size, quota = len(records), len(records) // 4
    for position in range(size):
        strengths[position] = min((records[position, 1] & _LOW) + (records[position, 1] >> 32), 0x7FFF)
    low, high, weaker = 0, 0x7FFF, 0
    while low < high:  # The least strength that `quota` records do not exceed. Counting vectorises.
        middle, count = np.int16((low + high) // 2), np.int16(0)
        for position in range(size):
            count = np.int16(count + (strengths[position] <= middle))
        if count >= quota:
            high = middle  # type: ignore[assignment]
        else:
            low, weaker = middle + 1, count  # type: ignore[assignment]
    kept, equal_quota = 0, quota - weaker
    for position in range(size):
        for word in range(WIDTH):
            records[kept, word] = records[position, word]
        equal = (strengths[position] == low) & (equal_quota > 0)
        equal_quota -= equal
        kept += not ((strengths[position] < low) | equal)
    fill_index(index, records, kept)
    return kept


@compiled
def _subtract(rows: Structure, row: Structure, key: int, first: int, second: int) -> None:
    position, records = find(row, key), row.records
    if position < 0:
        return
    for word, less in ((1, first), (2, second)):
        have = records[position, word]
        records[position, word] = max((have >> 32) - (less >> 32), 0) << 32 | max(
            (have & _LOW) - (less & _LOW), 0
        )
    if records[position, 1] == 0:
        remove(rows, row, position)


@compiled
def _apply(
    rows: Structure, item: int, limit: int, changes: np.ndarray, count: int, scratch: np.ndarray
) -> None:
    """Applies changes of (key, first word, second word, second word of a new record, how) to a row."""
    row = claim(rows, item)
    if not len(row.head):
        resize_head(rows, row, 2)
    touch(rows, row, 0)
    head = row.head
    head[CHANGES] += count
    if len(row.records) < min(row.size + count, limit):
        reallocate(rows, row, min(max(row.size + count, 2 * row.size), limit))
    records, index, size, choosy = row.records, index_of(row), row.size, head[_HAS_DROPPED]
    # Waiting for memory is most of the cost, so the fetches for all the changes start together.
    mask = len(index) - 1
    for change in range(count):
        prefetch(index, 4 * home(changes[change, 0], mask))
    for change in range(count):
        prefetch(records, 8 * WIDTH * max(index[home(changes[change, 0], mask)], 0))
    for change in range(count):
        key, first, second, how = (
            changes[change, 0],
            changes[change, 1],
            changes[change, 2],
            changes[change, 4],
        )
        if how < 0:
            row.size = size
            _subtract(rows, row, key, first, second)
            size = row.size
            continue
        cell = cell_of(index, records, key)
        position = index[cell]
        if position >= 0:
            if not (records[position, 1] | records[position, 2]) & _FULL:
                records[position, 1] += first
                records[position, 2] += second
        elif how == _NEAR or not choosy:
            if size == limit:
                size, choosy = _drop_weakest(records, index, scratch), 1
                cell = cell_of(index, records, key)
            index[cell] = size
            records[size, 0], records[size, 1], records[size, 2] = key, first, changes[change, 3]
            size += 1
    row.size, head[_HAS_DROPPED] = size, choosy


@inlined
def _note(changes: np.ndarray, at: int, key: int, first: int, second: int, initial: int, sign: int) -> None:
    changes[at, 0], changes[at, 1], changes[at, 2], changes[at, 3], changes[at, 4] = (
        key,
        first,
        second,
        initial,
        sign,
    )


@inlined
def _note_links(changes: np.ndarray, count: int, steps: np.ndarray, at: int, bounds: tuple[int, ...]) -> int:
    start, first, last, end, sign = bounds
    if at < last:
        gap = 0
        for later in range(at + 1, min(at + WINDOW + 1, end)):
            gap = max(gap, steps[later].gap)
            one, two = _WORDS[0, later - at, gap, 0], _WORDS[0, later - at, gap, 1]
            _note(changes, count, steps[later].item, one, two, two, sign << (later - at > ADMITTED))
            count += (later >= first) & (one != 0)
    if at >= first:
        gap = 0
        for earlier in range(at - 1, max(at - WINDOW, start) - 1, -1):
            gap = max(gap, steps[earlier + 1].gap)
            one, two = _WORDS[1, at - earlier, gap, 0], _WORDS[1, at - earlier, gap, 1]
            _note(changes, count, steps[earlier].item, one, two, two, sign << (at - earlier > ADMITTED))
            count += (earlier < last) & (one != 0)
    return count


@inlined
def _note_transitions(
    changes: np.ndarray, count: int, steps: np.ndarray, at: int, bounds: tuple[int, ...]
) -> int:
    start, first, last, end, sign = bounds
    tag = 0
    for oldest in range(at, max(at - ORDER, start - 1), -1):
        if oldest < at:
            tag = state_tag(tag, steps[oldest].item)
        if oldest < last:
            for later in range(max(at + 1, first), min(at + SKIPS + 1, end)):
                _note(changes, count, steps[later].item ^ tag, 1 << (SKIPS + at - later), 0, tag, sign)
                count += 1
    return count


@compiled(nogil=True)
def owned_steps(
    steps: np.ndarray, partition: int, partitions: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The steps whose item a partition owns, `grouped` by item."""
    keys, owned, count = np.empty(len(steps), np.int64), np.empty(len(steps), np.int64), 0
    for at in range(len(steps)):
        keys[count], owned[count] = steps[at].item, at
        count += partitions == 1 or steps[at].item % partitions == partition
    items, starts, positions = grouped(keys[:count])
    for place in range(count):
        positions[place] = owned[positions[place]]
    return items, starts, positions


@compiled(nogil=True)
def apply_runs(
    rows: Structure,
    linking: bool,
    spans: np.ndarray,
    steps: np.ndarray,
    items: np.ndarray,
    starts: np.ndarray,
    positions: np.ndarray,
) -> None:
    """To the rows of links if `linking`, and else to those of transitions."""
    span_of, span_start, start = np.empty(len(steps), np.int32), np.empty(len(spans), np.int64), 0
    for number in range(len(spans)):
        span_of[start : start + spans[number].length], span_start[number] = number, start
        start += spans[number].length
    at_once, limit = 32, LINKS if linking else TRANSITIONS
    changes = np.empty((at_once * max(2 * WINDOW, ORDER * SKIPS) + 1, 5), np.int64)
    scratch = np.empty(limit, np.int16)
    for number, item in enumerate(items):
        for low in range(starts[number], starts[number + 1], at_once):
            count = 0
            for place in range(low, min(low + at_once, starts[number + 1])):
                at = positions[place]
                span, start = spans[span_of[at]], span_start[span_of[at]]
                bounds = (
                    start,
                    start + span.first,
                    start + span.last,
                    start + span.length,
                    np.int64(span.sign),
                )
                if linking:
                    count = _note_links(changes, count, steps, at, bounds)
                else:
                    count = _note_transitions(changes, count, steps, at, bounds)
            if count:
                _apply(rows, item, limit, changes, count, scratch)
        if len(steps) >= HUGE_BATCH * WINDOW // 4:  # An event brings some steps before it.
            shed_index(rows, peek(rows, item))
