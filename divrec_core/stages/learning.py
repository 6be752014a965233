"""Applies events to histories, and works out what the item and sequence stages must change."""

import numpy as np
from numba import from_dtype, types

from divrec_core.compiled import Structure, compiled, new, structure
from divrec_core.events import FORGET, RATE, UNIT, UNRATED, UNTYPED
from divrec_core.signals import GAPS, WINDOW
from divrec_core.stages.deltas import SPAN, STEP, VOTE
from divrec_core.stages.history import (
    CUTOFF,
    HEAD,
    ITEM,
    KIND,
    PACKED,
    RATED,
    RETRACTED,
    STAMP,
    TIE_BITS,
    TIE_MASK,
    TIME,
    delete_entries,
    entries,
    entry_of,
    insert_entry,
    mark_of,
    mark_until,
    place_after,
    place_of,
    remove_mark,
)
from divrec_core.storage.rows import HUGE_BATCH, append, claim, resize_head, shed_index, touch, with_room
from divrec_core.times import END

_LONGEST_RUN = 4096

_OUTPUT = structure(
    votes=from_dtype(VOTE)[::1],
    spans=from_dtype(SPAN)[::1],
    steps=from_dtype(STEP)[::1],
    vote_count=types.int64,
    span_count=types.int64,
    step_count=types.int64,
    # How many of the current user's entries the sequence stage knows. The later ones are new in
    # this batch, and go out as one run at its end.
    linked=types.int64,
)


@compiled
def _vote(out: Structure, row: Structure, mark: int, rating: int, weight: int, sign: int) -> None:
    out.votes = votes = with_room(out.votes, out.vote_count + 1)
    vote = votes[out.vote_count]
    vote.user, vote.item, vote.time = row.key, row.records[mark, ITEM], row.records[mark, TIME]
    vote.rating, vote.weight, vote.sign, vote.forgotten = rating, weight, sign, False
    out.vote_count += 1


@compiled
def _run(out: Structure, row: Structure, first: int, last: int, sign: int) -> None:
    """Sends the pairs that touch the places [first, last), or that span `first` if there are none."""
    order, marks, end = row.order, row.records, min(last + WINDOW, out.linked)
    for begin in range(first, end, _LONGEST_RUN):
        low, high = max(begin - WINDOW, 0), min(begin + _LONGEST_RUN, end)
        if high - low < 2 or last <= low:
            continue
        out.spans = spans = with_room(out.spans, out.span_count + 1)
        out.steps = steps = with_room(out.steps, out.step_count + high - low)
        span = spans[out.span_count]
        span.length, span.first, span.last, span.sign = high - low, begin - low, min(last, high) - low, sign
        before = marks[order[low], TIME]
        for place in range(low, high):
            step, time = steps[out.step_count + place - low], marks[order[place], TIME]
            step.item, step.gap = marks[order[place], ITEM], 0
            for gap in GAPS:
                step.gap += time - before >= gap
            before = time
        out.span_count += 1
        out.step_count += high - low


@compiled
def _delete(out: Structure, row: Structure, place: int, count: int) -> None:
    linked = max(0, min(place + count, out.linked) - place)
    if linked:
        _run(out, row, place, place + linked, -1)
    delete_entries(row, place, count)
    if linked:
        out.linked -= linked
        _run(out, row, place, place, 1)


@compiled
def _insert(out: Structure, row: Structure, place: int, mark: int) -> None:
    linked = place < out.linked
    if linked:
        _run(out, row, place, place, -1)
    insert_entry(row, place, mark)
    if linked:
        out.linked += 1
        _run(out, row, place, place + 1, 1)


@compiled
def _keep_latest(rows: Structure, row: Structure, item: int, kind: int, time: int, packed: int) -> None:
    mark = mark_of(row, item, kind)
    if mark < 0:
        mark = append(rows, row, item)
    elif row.records[mark, TIME] > time:
        return
    marks = row.records
    marks[mark, KIND], marks[mark, TIME], marks[mark, PACKED] = kind, time, packed
    touch(rows, row, mark)


@compiled
def _rate(out: Structure, rows: Structure, row: Structure, event: np.record) -> None:
    item, time, tie = event.item, event.time, 0
    retraction = mark_of(row, item, RETRACTED)
    if retraction >= 0 and time < _erased_before(row, retraction, event.timed):
        return
    old, old_rating, old_weight = entry_of(row, item)
    moves = old < 0 or time > row.records[old, TIME]
    old_place = place_of(row, old) if old >= 0 else -1
    if old >= 0:
        _vote(out, row, old, old_rating, old_weight, -1)
        tie = row.records[old, PACKED] & TIE_MASK
        if moves:
            _delete(out, row, old_place, 1)
    place = old_place
    if moves:
        place, tie = place_after(row, time, TIE_MASK), 0
        if place and row.records[row.order[place - 1], TIME] == time:
            tie = (row.records[row.order[place - 1], PACKED] & TIE_MASK) + 1
    if event.rating != UNRATED:
        _keep_latest(rows, row, item, RATED, time, np.int64(event.rating) << TIE_BITS | tie)
    if event.rating == UNRATED or event.type != UNTYPED or event.weight != UNIT:
        _keep_latest(rows, row, item, event.type, time, np.int64(event.weight) << TIE_BITS | tie)
    newest, rating, weight = entry_of(row, item)
    if moves:
        _insert(out, row, place, newest)
    else:
        row.order[place] = newest
    _vote(out, row, newest, rating, weight, 1)
    if not moves and rating == old_rating and weight == old_weight:
        out.vote_count -= 2  # A duplicate: the two votes cancel.


@compiled
def _erased_before(row: Structure, retraction: int, timed: bool) -> int:
    """A retraction keeps its cut-off as its time, and as its value how far that lies past its stamp."""
    cutoff = row.records[retraction, TIME]
    return cutoff if timed else cutoff - (row.records[retraction, PACKED] >> TIE_BITS)


@compiled
def _erase_events(out: Structure, rows: Structure, row: Structure, item: int, until: int) -> int:
    """Removes an item's events up to a time. Returns the time of the newest one removed, or -1."""
    old, old_rating, old_weight = entry_of(row, item)
    if old < 0:
        return -1
    _vote(out, row, old, old_rating, old_weight, -1)
    place, stays, erased = place_of(row, old), row.records[old, TIME] > until, -1
    if not stays and place >= 0 and row.order[place] == old:
        _delete(out, row, place, 1)
    mark = mark_until(row, item, until)
    while mark >= 0:
        erased = max(erased, row.records[mark, TIME])
        remove_mark(rows, row, mark)
        mark = mark_until(row, item, until)
    if stays:
        newest, rating, weight = entry_of(row, item)
        _vote(out, row, newest, rating, weight, 1)
    return erased


@compiled
def _reach(event: np.record, stamp: int) -> int:
    """Up to when an erasure removes stored events, given the stamp of the one before it.

    One without a timestamp removes them all, unless it has been read before.
    """
    return event.time if event.timed or event.time <= stamp else END


@compiled
def _retract(out: Structure, rows: Structure, row: Structure, event: np.record) -> None:
    earlier, cutoff, stamp = mark_of(row, event.item, RETRACTED), 0, 0
    if earlier >= 0:
        cutoff, stamp = _erased_before(row, earlier, True), _erased_before(row, earlier, False)
    erased = _erase_events(out, rows, row, event.item, _reach(event, stamp))
    cutoff, stamp = max(cutoff, event.time, erased + 1), max(stamp, event.time)
    _keep_latest(rows, row, event.item, RETRACTED, cutoff, (cutoff - stamp) << TIE_BITS)


@compiled
def _forget(out: Structure, rows: Structure, row: Structure, event: np.record) -> None:
    head = row.head
    until, erased, first_vote = _reach(event, head[STAMP]), -1, out.vote_count
    _delete(out, row, 0, place_after(row, until, TIE_MASK))
    for mark in range(row.size - 1, -1, -1):
        while mark < row.size and row.records[mark, TIME] <= until:
            if row.records[mark, KIND] == RETRACTED:
                erased = max(erased, row.records[mark, TIME] - 1)
                remove_mark(rows, row, mark)
            else:
                erased = max(erased, _erase_events(out, rows, row, row.records[mark, ITEM], until))
    for vote in out.votes[first_vote : out.vote_count]:
        vote.forgotten = True
    head[CUTOFF], head[STAMP] = max(head[CUTOFF], event.time, erased + 1), max(head[STAMP], event.time)


@compiled
def learn(
    rows: Structure, events: np.ndarray, users: np.ndarray, starts: np.ndarray, positions: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, int, int]:
    """Applies events that are `grouped` by user.

    Returns votes, spans and steps, the users who are left with no marks, and the growth in the
    numbers of users and of entries.
    """
    out = new(_OUTPUT)
    out.votes = np.empty(len(events), VOTE)
    out.spans = np.empty(len(users), SPAN)
    out.steps = np.empty(len(events) + WINDOW * len(users), STEP)
    out.vote_count = out.span_count = out.step_count = 0
    emptied, emptied_count, new_users, new_entries = np.empty_like(users), 0, 0, 0
    for number, user in enumerate(users):
        row = claim(rows, user)
        if not len(row.head):
            resize_head(rows, row, HEAD)
        touch(rows, row, 0)
        out.linked = before = entries(row)
        for position in positions[starts[number] : starts[number + 1]]:
            event = events[position]
            if event.op == FORGET:
                _forget(out, rows, row, event)
            elif event.time < row.head[CUTOFF if event.timed else STAMP]:
                continue
            elif event.op == RATE:
                _rate(out, rows, row, event)
            else:
                _retract(out, rows, row, event)
        known, out.linked = out.linked, row.ordered
        _run(out, row, known, row.ordered, 1)
        new_users += (row.ordered > 0) - (before > 0)
        new_entries += row.ordered - before
        emptied[emptied_count] = user
        emptied_count += row.size == 0
        if len(events) >= HUGE_BATCH:
            shed_index(rows, row)
    return (
        out.votes[: out.vote_count],
        out.spans[: out.span_count],
        out.steps[: out.step_count],
        emptied[:emptied_count],
        new_users,
        new_entries,
    )
