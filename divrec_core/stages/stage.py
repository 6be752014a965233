"""What every stage has: tables over a store, checkpoints and a memory budget."""

from collections.abc import Iterable, Iterator

import numpy as np

from divrec_core.settings import MEMORY_MB
from divrec_core.storage.store import ERASED, Change, Store
from divrec_core.storage.table import Table

DEFAULT_BUDGET = MEMORY_MB << 20
_KEYS_AT_ONCE = 512
_KNOWN_CELLS = 2**19 - 1
_KEPT, _CROWDED = 0.88, 0.96
"""Shares of the budget: what an eviction aims for, and what it must reach to do without a checkpoint."""


class Texts:
    """Text by key, read from the store on demand. A key is stored as a letter and 8 bytes."""

    def __init__(self, letter: bytes, store: Store | None) -> None:
        self._letter, self._store = letter, store
        self.unsaved: dict[int, str | None] = {}
        self._saving: dict[int, str | None] = {}
        self._known = np.zeros(_KNOWN_CELLS if store else 0, np.int64).data
        """Keys that need no writing. Each has one cell, and pushes out whichever key was there."""

    def get(self, key: int) -> str | None:
        return self.many([key])[0]

    def many(self, keys: list[int]) -> list[str | None]:
        unsaved, saving, found = self.unsaved, self._saving, {}
        if self._store and (stored := [key for key in keys if key not in unsaved and key not in saving]):
            raws = self._store.get([self._letter + key.to_bytes(8) for key in stored])
            found = {key: raw.decode() for key, raw in zip(stored, raws, strict=True) if raw is not None}
        return [unsaved[key] if key in unsaved else saving.get(key, found.get(key)) for key in keys]

    def remember(self, texts: dict[int, str]) -> None:
        """For texts that never change. One that is known to be there is not written again."""
        if self._store is None:
            self.unsaved |= texts
            return
        known = self._known
        for key, text in texts.items():
            if known[cell := key % _KNOWN_CELLS] != key:
                known[cell], self.unsaved[key] = key, text

    def erase(self, keys: list[int]) -> None:
        for key in keys if self._store else ():
            self._known[key % _KNOWN_CELLS] = 0
        self.unsaved |= dict.fromkeys(keys)

    def all(self) -> dict[int, str]:
        stored = self._store.scan(self._letter) if self._store else ()
        texts = {int.from_bytes(key[1:]): raw.decode() for key, raw in stored} | self._saving | self.unsaved
        return {key: text for key, text in texts.items() if text is not None}

    def changes(self) -> list[Change]:
        taken, self.unsaved = self.unsaved, {}
        self._saving |= taken
        return [
            (self._letter + key.to_bytes(8), None if text is None else text.encode())
            for key, text in sorted(taken.items())
        ]

    def saved(self) -> None:
        self._saving = {}


class Stage:
    """The owner calls `changes`, writes them to the store in one batch, and then calls `saved`.

    Without a store, every row stays in memory.
    """

    def __init__(self, store: Store | None, budget: int, tables: list[Table], texts: list[Texts]) -> None:
        self.store, self.budget = store, budget
        self._tables, self._texts = tables, texts
        self._stuck_at = 0
        """What the last eviction left, if that was too much."""
        self._erased = False

    @property
    def resident_bytes(self) -> int:
        return sum(table.resident_bytes for table in self._tables)

    @property
    def wants_checkpoint(self) -> bool:
        """Whether changed rows fill the budget: only a checkpoint lets them leave memory."""
        return self._stuck_at > _CROWDED * self.budget

    def changes(self) -> list[Change]:
        return [change for part in self.sorted_changes() for change in part]

    def sorted_changes(self) -> list[Iterable[Change]]:
        """The changes in parts, each in key order and copied only as it is read."""
        erased, self._erased = self._erased, False
        holders: list[Table | Texts] = [*self._tables, *self._texts]
        return [*(holder.changes() for holder in holders), [(ERASED, b"1")] if erased else []]

    def saved(self) -> None:
        for table in self._tables:
            table.saved()
        for texts in self._texts:
            texts.saved()
        self._stuck_at = 0
        self.trim()

    def trim(self) -> None:
        """Keeps within the budget. Rows that a caller has loaded may go."""
        allowance = max(self.budget, self._stuck_at + self.budget // 4)
        if self.store is None or (resident := self.resident_bytes) <= allowance:
            return
        for table in self._tables:
            table.evict(1 - _KEPT * self.budget / resident)
        # Budgets follow sizes, so a stage that has made room will soon have a smaller one. It is not stuck.
        self._stuck_at = left if (left := self.resident_bytes) > _CROWDED * self.budget else 0

    def _in_pieces(self, keys: np.ndarray) -> Iterator[np.ndarray]:
        """Loads many rows a few at a time, within the budget."""
        for start in range(0, len(keys), _KEYS_AT_ONCE):
            self.trim()
            piece = keys[start : start + _KEYS_AT_ONCE]
            for table in self._tables:
                table.load(piece)
            yield piece
        self.trim()
