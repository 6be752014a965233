"""The index: what an answer process knows of every item, built from the stages' summaries."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from math import nan
from typing import Any

import msgspec
import numpy as np

from divrec_core.answering import large_summaries as large
from divrec_core.answering import slots as arrays
from divrec_core.answering.labels import labels_of
from divrec_core.answering.leaders import new_leaders, note_trends
from divrec_core.answering.scale import Scale, scale_of
from divrec_core.answering.scope import past
from divrec_core.compiled import Structure, compiled
from divrec_core.events import UNIT
from divrec_core.keys import label_key
from divrec_core.settings import Model
from divrec_core.signatures import cosines
from divrec_core.stages.summaries import FACTS, LINKS, PROFILES, STATS, TRANSITIONS, Summaries, from_records
from divrec_core.storage.rows import find

_CURRENT = {
    LINKS: large.LINKS_CURRENT,
    TRANSITIONS: large.TRANSITIONS_CURRENT,
    PROFILES: large.PROFILE_CURRENT,
}
_ABSORB = {
    LINKS: large.absorb_links,
    TRANSITIONS: large.absorb_transitions,
    PROFILES: large.absorb_profiles,
}
_FETCHED_AT_ONCE = 2048


class Facts(msgspec.Struct, gc=False):
    item: str
    title: str | None = None
    categories: tuple[str, ...] | None = None
    available: bool | None = None
    value: float | None = None


@compiled
def _ratings(slots: Structure) -> np.ndarray:
    return slots.ratings.records[: slots.ratings.size]


@compiled
def _like_from(slots: Structure, rating: int) -> None:
    if rating != slots.liked_from:
        slots.liked_from = rating
        for slot in range(slots.count):
            slots.items[slot].liked = arrays.users_from(slots.histograms[slot], rating)


@compiled
def _outdate(slots: Structure, keys: np.ndarray, bits: int) -> None:
    by_key, items = slots.by_key, slots.items
    for key in keys:
        slot = find(by_key, key)
        if slot >= 0:
            items[slot].current &= ~bits


@compiled
def _outdated(slots: Structure, wanted: np.ndarray, bit: int) -> np.ndarray:
    items, keys, count = slots.items, np.empty(len(wanted), np.int64), 0
    for slot in wanted:
        keys[count] = items[slot].key
        count += not items[slot].current & bit
    return keys[:count]


@compiled
def _outdated_past(scope: Structure, depth: int, bit: int) -> np.ndarray:
    return _outdated(scope.slots, past(scope, depth)["slot"], bit)


class Index:
    """`slots` and `leaders` are for compiled loops. `items` and `signatures` are their arrays, by slot."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.slots, self.leaders = arrays.new_slots(cosines(model.signature_bits)), new_leaders()
        self.items, self.signatures = arrays.arrays(self.slots)
        self.scale = Scale()
        self.facts: dict[int, Facts] = {}
        """By slot, in the order of their last change."""
        self.slot_of: dict[str, int] = {}
        self.sources: dict[bytes, Callable[[np.ndarray], Summaries]] = {}
        """Where large summaries come from when they are needed, if nobody sends them."""
        self.version = self.facts_version = self.categories_version = 0
        """They grow with every summary, with every one of facts, and with every change of categories."""
        self._members: dict[str, set[int]] = defaultdict(set)
        self._member_arrays: dict[str, np.ndarray] = {}

    def absorb_records(self, records: Iterable[tuple[bytes, bytes]]) -> None:
        self.absorb(from_records(records))

    def absorb(self, summaries: Iterable[Summaries]) -> None:
        counted = False
        for one in summaries:
            if one.kind == FACTS:
                for key, body in one.bodies():
                    self._absorb_facts(key, msgspec.json.decode(body))
            elif one.kind == STATS:
                note_trends(self.leaders, self.slots, arrays.absorb_stats(self.slots, *one[1:]))
                counted = True
            else:
                _ABSORB[one.kind](self.slots, *one[1:])
            self.version += 1
        self.items, self.signatures = arrays.arrays(self.slots)
        if counted:
            self.scale = scale_of(_ratings(self.slots))
            _like_from(self.slots, round(self.scale.liked_from * UNIT))

    def _absorb_facts(self, key: int, given: dict[str, Any]) -> None:
        facts = msgspec.convert(given, Facts)
        categories = set(facts.categories or ())
        keys = np.array(sorted(map(label_key, categories)), np.int64)
        value = nan if facts.value is None else facts.value
        slot = arrays.absorb_facts(self.slots, key, len(given) > 1, facts.available is not False, value, keys)
        earlier = self.facts.pop(slot, None)
        if len(given) > 1:
            arrays.absorb_labels(self.slots, slot, labels_of(facts.categories or (), facts.title or ""))
        for category in categories.symmetric_difference(earlier.categories or () if earlier else ()):
            self._members[category] ^= {slot}
            self.categories_version += 1
            self._member_arrays.pop(category, None)
        self.facts[slot], self.slot_of[facts.item] = facts, slot
        self.facts_version += 1

    def in_categories(self, categories: list[str]) -> np.ndarray:
        """The distinct slots of the items in any of these categories."""
        parts = []
        for category in filter(self._members.__contains__, categories):
            if category not in self._member_arrays:
                self._member_arrays[category] = np.fromiter(self._members[category], np.int32)
            parts.append(self._member_arrays[category])
        if len(parts) == 1:
            return parts[0]
        member = np.zeros(len(self.items), np.bool_)
        for part in parts:
            member[part] = True
        return np.flatnonzero(member).astype(np.int32)

    def slots_of(self, items: Iterable[str | int]) -> np.ndarray:
        """The distinct slots of the known ones among these ids, in order."""
        found = dict.fromkeys(map(self.slot_of.get, map(str, items)))
        found.pop(None, None)
        return np.fromiter(found, np.int32, len(found))  # type: ignore[arg-type]

    def outdate(self, keys: np.ndarray, *kinds: bytes) -> None:
        """Says that `sources` have newer summaries of some kinds for these items."""
        _outdate(self.slots, keys, sum(map(_CURRENT.__getitem__, kinds)))

    def need(self, kind: bytes, wanted: np.ndarray) -> None:
        """Call before reading the `LINKS`, `TRANSITIONS` or `PROFILES` of these distinct slots."""
        if self.sources and len(wanted):
            self._fetch(kind, _outdated(self.slots, wanted, _CURRENT[kind]))

    def need_past(self, kind: bytes, scope: Structure, depth: int) -> None:
        """As `need`, for the items of `past(scope, depth)`."""
        if self.sources:
            self._fetch(kind, _outdated_past(scope, depth, _CURRENT[kind]))

    def fetch_lacking(self) -> None:
        """Fetches what a compiled loop has found that it `lacks_any` of."""
        for kind, lacking in zip((LINKS, PROFILES), large.take_lacking(self.slots), strict=True):
            self.need(kind, np.unique(lacking))

    def _fetch(self, kind: bytes, keys: np.ndarray) -> None:
        for start in range(0, len(keys), _FETCHED_AT_ONCE):
            self.absorb([self.sources[kind](keys[start : start + _FETCHED_AT_ONCE])])

    def count(self) -> int:
        """The number of items that are in some user's history."""
        return int(np.count_nonzero(self.items["count"]))

    def catalog(self) -> list[dict[str, Any]]:
        """Every catalog entry, as `export` gives it."""
        listed = self.items["in_catalog"].tolist()
        return [
            {"op": "catalog"}
            | {name: value for name, value in msgspec.to_builtins(facts).items() if value is not None}
            | {"available": facts.available is not False}
            for slot, facts in self.facts.items()
            if listed[slot]
        ]
