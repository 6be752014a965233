"""The sequence stage: keeps, for each item, what users chose just before and after it."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future
from functools import partial

import numpy as np

from divrec_core.compiled import Structure, compiled
from divrec_core.stages import links
from divrec_core.stages.deltas import Runs
from divrec_core.stages.pending import Pending
from divrec_core.stages.stage import DEFAULT_BUDGET, Stage
from divrec_core.stages.summaries import LINKS, TRANSITIONS, Summaries
from divrec_core.storage.rows import copy, peek
from divrec_core.storage.store import Change, Store
from divrec_core.storage.table import Table


@compiled
def _copy_rows(rows: Structure, items: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    starts = np.zeros(len(items) + 1, np.int64)
    for number, item in enumerate(items):
        starts[number + 1] = starts[number] + peek(rows, item).size * links.WIDTH
    words = np.empty(starts[-1], np.int64)
    for number, item in enumerate(items):
        row = peek(rows, item)
        copy(row.records[: row.size].reshape(-1), words[starts[number] :])
    return starts, words


@compiled
def _measure(link_rows: Structure, transitions: Structure, items: np.ndarray) -> np.ndarray:
    """For each item, how many changes its links have had, and the bytes of its two rows."""
    measures = np.empty((2, len(items)), np.int64)
    for number, item in enumerate(items):
        linked = peek(link_rows, item)
        measures[0, number] = linked.head[links.CHANGES] if len(linked.head) else 0
        measures[1, number] = (linked.size + peek(transitions, item).size) * links.WIDTH * 8
    return measures


class SequenceStage(Stage):
    """With `publishes` off, it does not track what changed, and its owner asks for `rows_of`."""

    def __init__(
        self,
        store: Store | None = None,
        budget: int = DEFAULT_BUDGET,
        partition: int = 0,
        partitions: int = 1,
        publishes: bool = True,
    ) -> None:
        self._by_kind = {kind: Table(kind, links.WIDTH, store) for kind in (LINKS, TRANSITIONS)}
        super().__init__(store, budget, list(self._by_kind.values()), [])
        self.link_rows = self._by_kind[LINKS].rows
        self._share = partition, partitions
        self._publishes, self._pending = publishes, Pending(store)
        self._running: list[Future[None]] = []

    def apply(self, runs: Runs) -> np.ndarray:
        """Returns the items whose rows may have changed."""
        self.trim()
        owned = links.owned_steps(runs.steps, *self._share)
        items, works = owned[0], [self._work(kind, runs, owned) for kind in self._by_kind]
        rows = [table.rows for table in self._tables]
        before = _measure(*rows, items)[0] if self._publishes else None
        for work in works:
            work()
        if self._publishes:
            totals, sizes = _measure(*rows, items)
            self._pending.note(items, totals - before, totals, sizes)
        return items

    def apply_beside(self, runs: Runs, threads: Executor) -> Iterator[np.ndarray]:
        """As `apply` without publishing, in other threads, while the caller does other things.

        It starts on the transitions and yields the items. Until it is resumed, the links can be read as they
        were. It then starts on those, and yields again. When it ends, both are done.
        """
        self.trim()
        owned = links.owned_steps(runs.steps, *self._share)
        for kind in TRANSITIONS, LINKS:
            self._running.append(threads.submit(self._work(kind, runs, owned)))
            yield owned[0]
        self.trim()

    def _work(self, kind: bytes, runs: Runs, owned: tuple[np.ndarray, ...]) -> Callable[[], None]:
        """Loads the rows of one kind. The result changes them, without the interpreter's lock."""
        table = self._by_kind[kind]
        table.load(owned[0])
        return partial(links.apply_runs, table.rows, kind == LINKS, runs.spans, runs.steps, *owned)

    def trim(self) -> None:
        """No row may go while another thread works on it."""
        while self._running:
            self._running.pop().result()
        super().trim()

    @property
    def pending(self) -> int:
        """How many items have summaries waiting."""
        return len(self._pending)

    def summaries(self, byte_budget: int | None = None) -> list[Summaries]:
        """Of the items that changed most, within a budget; without one, of all that changed."""
        pieces = self._in_pieces(self._pending.take(byte_budget))
        return [self.rows_of(kind, piece) for piece in pieces for kind in self._by_kind]

    def sorted_changes(self) -> list[Iterable[Change]]:
        """They say which summaries are waiting, so that a checkpoint need not send them all first."""
        return [*super().sorted_changes(), self._pending.table.changes()]

    def rows_of(self, kind: bytes, items: np.ndarray) -> Summaries:
        """The links or the transitions of distinct items."""
        self.trim()
        self._by_kind[kind].load(items)
        return Summaries(kind, items, *_copy_rows(self._by_kind[kind].rows, items))
