"""Fills the index's links, transitions and profiles, which it may fetch only once they are needed."""

import numpy as np

from divrec_core.answering.slots import claim_slot
from divrec_core.compiled import Structure, compiled, prefetch
from divrec_core.signals import CHANNELS
from divrec_core.stages import links
from divrec_core.storage.rows import cell_of, home, index_of, peek

LINKS_CURRENT, TRANSITIONS_CURRENT, PROFILE_CURRENT = 1, 2, 4
"""The bits of an item's `current`."""


@compiled
def _claim_slots(slots: Structure, keys: np.ndarray, found: np.ndarray) -> None:
    index, known = index_of(slots.by_key), slots.by_key.records
    for key in keys:
        prefetch(index, 4 * home(key, len(index) - 1))
    for key in keys:
        prefetch(known, 16 * max(index[home(key, len(index) - 1)], 0))
    for at, key in enumerate(keys):
        found[at] = index[cell_of(index, known, key)]
    for at, key in enumerate(keys):
        if found[at] < 0:
            found[at] = claim_slot(slots, key)


@compiled
def _absorb_link_row(slots: Structure, key: int, records: np.ndarray) -> None:
    channels, top = records.view(np.uint32), 0
    neighbours, weights = np.empty(len(records), np.int32), np.empty((len(records), CHANNELS), np.uint16)
    _claim_slots(slots, records[:, 0].copy(), neighbours)
    for link in range(len(records)):
        for channel in range(CHANNELS):
            top |= channels[link, 2 + channel]
    shift = 0
    while top >> shift > 0xFFFF:
        shift += 1
    for link in range(len(records)):
        for channel in range(CHANNELS):
            weights[link, channel] = channels[link, 2 + channel] >> shift
    slot = claim_slot(slots, key)
    slots.link_slots[slot], slots.link_weights[slot] = neighbours, weights
    slots.items[slot].link_scale = 1 << shift
    slots.items[slot].current |= LINKS_CURRENT


@compiled
def absorb_links(slots: Structure, keys: np.ndarray, starts: np.ndarray, words: np.ndarray) -> None:
    for number, key in enumerate(keys):
        _absorb_link_row(slots, key, words[starts[number] : starts[number + 1]].reshape(-1, links.WIDTH))


@compiled
def share_links(slots: Structure, rows: Structure) -> None:
    slots.link_rows, slots.shares_links = rows, True


@compiled
def refresh_links(slots: Structure, choices: np.ndarray) -> np.ndarray:
    """Takes the outdated links of some choices from `link_rows`. Returns the slots that it lacks."""
    items, missing, count = slots.items, np.empty(len(choices), np.int32), 0
    for age in range(len(choices) if slots.shares_links else 0):
        slot = choices[age].slot
        if not items[slot].current & LINKS_CURRENT:
            row = peek(slots.link_rows, items[slot].key)
            if len(row.head):
                _absorb_link_row(slots, row.key, row.records[: row.size])
            else:
                missing[count] = slot
                count += 1
    return missing[:count]


@compiled
def absorb_transitions(slots: Structure, keys: np.ndarray, starts: np.ndarray, words: np.ndarray) -> None:
    for number, key in enumerate(keys):
        records = words[starts[number] : starts[number + 1]].reshape(-1, links.WIDTH)
        transitions = np.empty((len(records), 3), np.int32)
        followers, found = np.empty(len(records), np.int64), np.empty(len(records), np.int32)
        for at in range(len(records)):
            followers[at] = records[at, 0] ^ records[at, 2]
        _claim_slots(slots, followers, found)
        for at in range(len(records)):
            transitions[at, 0], transitions[at, 1], transitions[at, 2] = (
                found[at],
                records[at, 1],
                records[at, 2],
            )
        slot = claim_slot(slots, key)
        slots.transitions[slot] = transitions
        slots.items[slot].current |= TRANSITIONS_CURRENT


@compiled
def absorb_profiles(slots: Structure, keys: np.ndarray, starts: np.ndarray, words: np.ndarray) -> None:
    for number, key in enumerate(keys):
        slot, squares = claim_slot(slots, key), 0
        slots.profiles[slot] = profile = words[starts[number] : starts[number + 1]].view(np.int8).copy()
        for value in profile:
            squares += value * value
        slots.items[slot].profile_scale = squares**-0.5 if squares else 0
        slots.items[slot].current |= PROFILE_CURRENT
