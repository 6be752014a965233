"""Fills the index's links, transitions and profiles, which it may fetch only once they are needed."""

import numpy as np

from divrec_core.answering.profiles import dot
from divrec_core.answering.slots import claim_slot
from divrec_core.compiled import Structure, compiled, prefetch
from divrec_core.signals import CHANNELS
from divrec_core.stages import links, vectors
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
def share_rows(slots: Structure, link_rows: Structure, vector_rows: Structure) -> None:
    slots.link_rows, slots.vector_rows, slots.shares_rows = link_rows, vector_rows, True


@compiled
def refresh_links(slots: Structure, choices: np.ndarray) -> None:
    """Takes the outdated links of some choices from the shared rows, or notes that it lacks them."""
    items = slots.items
    for age in range(len(choices) if slots.shares_rows else 0):
        slot = choices[age].slot
        if not items[slot].current & LINKS_CURRENT:
            row = peek(slots.link_rows, items[slot].key)
            if len(row.head):
                _absorb_link_row(slots, row.key, row.records[: row.size])
            else:
                slots.lacking_links = np.append(slots.lacking_links, slot)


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
def _absorb_profile(slots: Structure, slot: int, profile: np.ndarray) -> None:
    item, squares = slots.items[slot], dot(profile, profile)
    slots.profiles[slot], item.profiled = profile, item.rated
    item.profile_scale = squares**-0.5 if squares else 0
    item.current |= PROFILE_CURRENT


@compiled
def absorb_profiles(slots: Structure, keys: np.ndarray, starts: np.ndarray, words: np.ndarray) -> None:
    for number, key in enumerate(keys):
        profile = words[starts[number] : starts[number + 1]].view(np.int8).copy()
        _absorb_profile(slots, claim_slot(slots, key), profile)


@compiled
def refresh_profiles(slots: Structure, wanted: np.ndarray, least: int, slack: float) -> None:
    """As `refresh_links`, for those of some slots that have at least `least` ratings.

    A profile takes a pass over them all, so it stands until their number has changed by the share `slack`.
    """
    items = slots.items
    for slot in wanted[: len(wanted) * slots.shares_rows]:
        item = items[slot]
        moved = abs(item.rated - item.profiled) >= int(slack * item.rated)
        if not item.current & PROFILE_CURRENT and item.rated >= least and moved:
            row = peek(slots.vector_rows, item.key)
            if len(row.head):
                _absorb_profile(slots, slot, vectors.profile_of(row))
            else:
                slots.lacking_profiles = np.append(slots.lacking_profiles, slot)


@compiled
def lacks_any(slots: Structure) -> bool:
    return len(slots.lacking_links) + len(slots.lacking_profiles) > 0


@compiled
def take_lacking(slots: Structure) -> tuple[np.ndarray, np.ndarray]:
    lacking = slots.lacking_links, slots.lacking_profiles
    slots.lacking_links = slots.lacking_profiles = np.empty(0, np.int32)
    return lacking
