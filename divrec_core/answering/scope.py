"""One request as compiled loops see it: whose history it draws on, and which items it may return."""

import numpy as np
from numba import types

from divrec_core.answering.leaders import LEADERS
from divrec_core.answering.slots import SLOTS, prefetch_item
from divrec_core.compiled import Structure, compiled, direct, new, prefetch, structure
from divrec_core.events import UNIT, UNRATED
from divrec_core.stages import history
from divrec_core.storage.rows import ROW, cell_of, home, index_of, peek, with_room
from divrec_core.times import END

PAST = np.dtype([("slot", "i4"), ("rating", "f4"), ("weight", "f4"), ("time", "i8")], align=True)
"""A choice. Its rating is NaN where it has none."""

SHOW_SEEN, HIDE_SEEN, HIDE_TYPES = range(3)
LATEST = -1

_PREFETCHED_BYTES = 8192
"""A request reads a short history here and there, and would wait for memory each time."""

SCOPE = structure(
    slots=SLOTS,
    leaders=LEADERS,
    history=ROW,
    end=types.int64,  # The entries of the history that count: those before this place.
    recent=types.int32[::1],  # Distinct slots, oldest first, that come after the history.
    at=types.int64,
    pooled=types.boolean,  # Whether only the slots in `pool` may be returned.
    pool=types.int32[::1],
    seen=types.int64,
    seen_types=types.int64[::1],
    # By slot, `stamp` for one in the pool and `stamp + 1` for one that is barred, so that a new
    # request needs no clearing.
    marks=types.int64[::1],
    stamp=types.int64,
)


@compiled
def new_scope(slots: Structure, leaders: Structure) -> Structure:
    scope = new(SCOPE)
    scope.slots, scope.leaders, scope.history = slots, leaders, slots.by_key
    scope.recent, scope.pool = np.empty(0, np.int32), np.empty(0, np.int32)
    scope.seen_types, scope.marks, scope.stamp = np.empty(0, np.int64), np.zeros(0, np.int64), 0
    return scope


@compiled
def begin(scope: Structure, histories: Structure, user: int, at: int, seen: int) -> None:
    """Starts a request for a user's whole history, with no other filter."""
    scope.history = row = peek(histories, user)
    for array in (row.index.view(np.uint8), row.records[: row.size].reshape(-1).view(np.uint8)):
        for offset in range(0, len(array) if len(array) <= _PREFETCHED_BYTES else 0, 64):
            prefetch(array, offset)
    scope.end = history.entries(row)
    last = row.records[row.order[scope.end - 1], history.TIME] if scope.end else 0
    scope.at = max(scope.slots.newest, last) if at == LATEST else at
    scope.recent, scope.pooled, scope.seen = scope.recent[:0], False, seen
    scope.marks = with_room(scope.marks, scope.slots.count)
    scope.stamp += 2


begin_directly = direct(begin)


@compiled
def narrow(scope: Structure, pool: np.ndarray) -> None:
    """Allows only these distinct slots. Call it before `bar`."""
    scope.pool, scope.pooled = pool, True
    marks, stamp = scope.marks, scope.stamp
    for slot in pool:
        marks[slot] = stamp


@compiled
def bar(scope: Structure, barred: np.ndarray) -> None:
    marks, stamp = scope.marks, scope.stamp
    for slot in barred:
        marks[slot] = stamp + 1


@compiled
def follow(scope: Structure, recent: np.ndarray, seen_types: np.ndarray) -> None:
    """Adds a request's recent items, and the types of event that make an item seen."""
    scope.recent, scope.seen_types = recent, seen_types
    if scope.seen == HIDE_SEEN:
        bar(scope, recent)


@compiled
def _is_seen(scope: Structure, key: int) -> bool:
    row = scope.history
    if scope.seen == HIDE_TYPES:
        seen = False
        for kind in scope.seen_types:
            seen |= history.mark_of(row, key, kind) >= 0
        return seen
    if history.mark_until(row, key, END) < 0:
        return False
    return scope.end == row.ordered or history.place_of(row, history.entry_of(row, key)[0]) < scope.end


@compiled
def allowed(scope: Structure, slot: int) -> bool:
    """Whether the request may return an item. Every method asks this of every item that it lists."""
    item, mark = scope.slots.items[slot], scope.marks[slot]
    if not item.listable or mark == scope.stamp + 1 or (scope.pooled and mark != scope.stamp):
        return False
    return scope.seen == SHOW_SEEN or scope.end == 0 or not _is_seen(scope, item.key)


@compiled
def keep_allowed(scope: Structure, offered: np.ndarray, found: np.ndarray, count: int) -> int:
    """Adds the `allowed` slots to `found[:count]` while it has room, and returns the new count.

    It settles the usual cases itself, since numba counts references at each call with a structure.
    """
    items, marks, row = scope.slots.items, scope.marks, scope.history
    index, records, stamp = index_of(row), row.records, scope.stamp
    pooled, hides_all = scope.pooled, scope.seen == HIDE_SEEN and scope.end == row.ordered
    for slot in offered:
        if count == len(found):
            break
        found[count], mark = slot, index[cell_of(index, records, items[slot].key)]
        if mark < 0 and marks[slot] < stamp and not pooled:
            count += items[slot].listable
        elif not (mark >= 0 and hides_all and records[mark, history.KIND] != history.RETRACTED):
            count += allowed(scope, slot)
    return count


@compiled
def past(scope: Structure, most: int) -> np.ndarray:
    """The latest choices of items that the index knows, newest first. Recent items have the time `at`."""
    row, recent, by_key = scope.history, scope.recent, scope.slots.by_key
    choices, count = np.empty(min(most, scope.end + len(recent)), PAST), 0
    for slot in recent[::-1][: len(choices)]:
        choice = choices[count]
        choice.slot, choice.weight, choice.time = slot, 1, scope.at
        rating = history.entry_of(row, scope.slots.items[slot].key)[1]
        choice.rating = np.nan if rating == UNRATED else rating / UNIT
        count += 1
    taken, order, marks = count, row.order, row.records
    index, slot_index, slot_keys = index_of(row), index_of(by_key), by_key.records
    items, signatures = scope.slots.items, scope.slots.signatures
    latest = order[max(scope.end - len(choices), 0) : scope.end]
    for mark in latest:
        prefetch(slot_index, 4 * home(marks[mark, history.ITEM], len(slot_index) - 1))
    for mark in latest:
        likely = max(slot_index[home(marks[mark, history.ITEM], len(slot_index) - 1)], 0)
        prefetch(slot_keys, 16 * likely)
        prefetch_item(items, signatures, likely)
    for place in range(scope.end - 1, -1, -1):
        if count == len(choices):
            break
        key = marks[order[place], history.ITEM]
        slot = slot_index[cell_of(slot_index, slot_keys, key)]
        for earlier in range(taken):
            slot = -1 if choices[earlier].slot == slot else slot
        if slot >= 0:
            choice, (_, rating, weight) = choices[count], history.entry_in(index, marks, key)
            choice.slot, choice.time, choice.weight = slot, marks[order[place], history.TIME], weight / UNIT
            choice.rating = np.nan if rating == UNRATED else rating / UNIT
            count += 1
    return choices[:count]


@compiled
def everything(scope: Structure) -> np.ndarray:
    """Every slot that could be allowed, for the methods and fallbacks that have to scan."""
    return scope.pool if scope.pooled else np.arange(scope.slots.count).astype(np.int32)
