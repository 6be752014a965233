"""Decides which large summaries to send first."""

import numpy as np

from divrec_core.compiled import Structure, compiled
from divrec_core.storage.rows import claim, find, locate, peek, remove, touch
from divrec_core.storage.store import Store
from divrec_core.storage.table import Table


@compiled
def _note(
    rows: Structure, items: np.ndarray, changes: np.ndarray, totals: np.ndarray, sizes: np.ndarray
) -> None:
    row = claim(rows, 0)
    for number, item in enumerate(items):
        if changes[number]:
            at = locate(rows, row, item)
            row.records[at, 1] += changes[number]
            row.records[at, 2], row.records[at, 3] = totals[number], sizes[number]
            touch(rows, row, at)


@compiled
def _records(rows: Structure) -> np.ndarray:
    row = peek(rows, 0)
    return row.records[: row.size]


@compiled
def _remove(rows: Structure, items: np.ndarray) -> None:
    row = claim(rows, 0)
    for item in items:
        remove(rows, row, find(row, item))


class Pending:
    """The items whose summary is out of date, and by how much. With a store, its owner saves `table`."""

    def __init__(self, store: Store | None = None) -> None:
        self.table = Table(b"q", 4, store)
        self.table.load(np.zeros(1, np.int64))
        self._rows = self.table.rows
        self._count = len(_records(self._rows))

    def __len__(self) -> int:
        return self._count

    def note(self, items: np.ndarray, changes: np.ndarray, totals: np.ndarray, sizes: np.ndarray) -> None:
        """For each item: the new changes, all that its row has had, and the cost of its summary in bytes."""
        _note(self._rows, items, changes, totals, sizes)
        self._count = len(_records(self._rows))

    def take(self, byte_budget: int | None) -> np.ndarray:
        """The items that changed by the largest share, within a budget; without one, all of them."""
        items, changes, totals, sizes = _records(self._rows).T
        order = np.argsort(-changes / np.maximum(totals, 1), kind="stable")
        if byte_budget is not None:
            order = order[: np.searchsorted(np.cumsum(sizes[order]), byte_budget) + 1]
        _remove(self._rows, chosen := items[order])
        self._count -= len(chosen)
        return chosen
