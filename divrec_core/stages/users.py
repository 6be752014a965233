"""The user stage: keeps histories, and turns events into deltas."""

import struct
from collections.abc import Iterable, Iterator
from typing import Any, Protocol

import numpy as np

from divrec_core.compiled import Structure, compiled
from divrec_core.events import EVENT, FORGET, RATE, RETRACT, UNIT, UNRATED, UNTYPED, EventBatch
from divrec_core.stages import history
from divrec_core.stages.deltas import Deltas, Runs, Votes
from divrec_core.stages.learning import learn
from divrec_core.stages.stage import DEFAULT_BUDGET, Stage, Texts
from divrec_core.storage.rows import grouped, peek
from divrec_core.storage.store import Change, Store
from divrec_core.storage.table import Table

_COUNTS, _COUNTS_KEY, _RANKER_KEY = struct.Struct("<qq"), b"c", b"w"


class Learned(Protocol):
    """Something that is learned from the stream and stored with the histories."""

    def dump(self) -> bytes: ...

    def offer(self, stored: bytes) -> None:
        """Takes over stored state, if that has learned more than this has."""


@compiled
def _entries(rows: Structure, user: int) -> np.ndarray:
    row = peek(rows, user)
    found = np.empty((history.entries(row), 3), np.int64)
    for place in range(len(found)):
        item, mark = row.records[row.order[place], history.ITEM], row.order[place]
        found[place, 0], found[place, 1] = item, history.entry_of(row, item)[1]
        found[place, 2] = row.records[mark, history.TIME]
    return found


@compiled
def _stored(rows: Structure, user: int) -> tuple[np.ndarray, np.ndarray]:
    row = peek(rows, user)
    return row.head, row.records[: row.size]


@compiled
def _have_entries(rows: Structure, users: np.ndarray) -> np.ndarray:
    return np.array([history.entries(peek(rows, user)) > 0 for user in users])


class UserStage(Stage):
    def __init__(
        self, store: Store | None = None, budget: int = DEFAULT_BUDGET, ranker: Learned | None = None
    ) -> None:
        self.histories = Table(b"u", history.WIDTH, store)
        self.texts = Texts(b"n", store)
        """The ids of users, and of the items and types in their histories."""
        super().__init__(store, budget, [self.histories], [self.texts])
        counts, learned = store.get([_COUNTS_KEY, _RANKER_KEY]) if store else (None, None)
        self._users, self._entries = _COUNTS.unpack(counts) if counts else (0, 0)
        self._ranker, self._changed = ranker, False
        if ranker and learned:
            ranker.offer(learned)

    def apply(self, batch: EventBatch) -> Deltas:
        """The same rows and batch always give the same deltas."""
        self.trim()
        users, starts, positions = grouped(np.ascontiguousarray(batch.records["user"]))
        self.histories.load(users)
        votes, spans, steps, emptied, new_users, new_entries = learn(
            self.histories.rows, batch.records, users, starts, positions
        )
        self._users += new_users
        self._entries += new_entries
        self._changed = True
        self.texts.remember(batch.names)
        self.texts.erase(emptied.tolist())
        self._erased = self._erased or FORGET in batch.records["op"]
        return Deltas(Votes(votes, batch.names), Runs(spans, steps))

    def sorted_changes(self) -> list[Iterable[Change]]:
        totals: list[Change] = []
        if self._changed:
            totals.append((_COUNTS_KEY, _COUNTS.pack(self._users, self._entries)))
            if self._ranker:
                totals.append((_RANKER_KEY, self._ranker.dump()))
        self._changed = False
        return [*super().sorted_changes(), totals]

    def counts(self) -> tuple[int, int]:
        """Users with a history, and the entries in all histories."""
        return self._users, self._entries

    def load(self, user: int) -> Structure:
        """The rows, with this user's among them if there is one."""
        if self.histories.partial:
            keys = np.array([user])
            if self.histories.load(keys):
                self.trim()
                self.histories.load(keys)
        return self.histories.rows

    def entries(self, user: int) -> np.ndarray:
        """A history as rows of item, rating and time, oldest first."""
        return _entries(self.load(user), user)

    def names(self) -> Iterator[str]:
        """The id of every user with a history."""
        for users in self._in_pieces(self.histories.keys()):
            present = users[_have_entries(self.histories.rows, users)]
            yield from filter(None, self.texts.many(present.tolist()))

    def export(self) -> Iterator[dict[str, Any]]:
        """Events that rebuild every history, erasures included."""
        for user in self.histories.keys().tolist():
            yield from self.events_of(user).to_dicts()

    def events_of(self, user: int) -> EventBatch:
        head, marks = _stored(self.load(user), user)
        kind, time, packed = marks[:, history.KIND], marks[:, history.TIME], marks[:, history.PACKED]
        rated, retracted, value = kind == history.RATED, kind == history.RETRACTED, packed >> history.TIE_BITS
        events = np.empty(len(marks), EVENT)
        events["user"], events["item"], events["time"] = user, marks[:, history.ITEM], time
        events["type"] = np.where(rated | retracted, UNTYPED, kind)
        events["rating"], events["weight"] = np.where(rated, value, UNRATED), np.where(kind < 0, UNIT, value)
        events["op"], events["timed"] = np.where(retracted, RETRACT, RATE), True
        # An erasure goes before the events of its own instant, which it would otherwise remove.
        events = events[np.lexsort((packed & history.TIE_MASK, ~retracted, time))]
        if len(head) and head[history.CUTOFF]:
            forget = (user, 0, UNTYPED, head[history.CUTOFF], UNRATED, UNIT, FORGET, True)
            events = np.concatenate([np.array([forget], EVENT), events])
        keys = list({user, *events["item"].tolist(), *events["type"].tolist()})
        named = zip(keys, self.texts.many(keys), strict=True)
        return EventBatch(events, {key: name for key, name in named if name})
