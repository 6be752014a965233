"""The item stage: keeps each item's rating vector, counts, signature and catalog entry."""

from collections.abc import Iterator

import msgspec
import numpy as np

from divrec_core.compiled import Structure, compiled
from divrec_core.keys import item_key
from divrec_core.messages import CatalogEntry
from divrec_core.settings import Model
from divrec_core.signals import PROFILE
from divrec_core.stages import vectors
from divrec_core.stages.deltas import Votes
from divrec_core.stages.pending import Pending
from divrec_core.stages.stage import DEFAULT_BUDGET, Stage, Texts
from divrec_core.stages.summaries import FACTS, PROFILES, STATS, Summaries
from divrec_core.storage.rows import grouped, peek
from divrec_core.storage.store import Store
from divrec_core.storage.table import Table


@compiled
def _vector(rows: Structure, item: int) -> np.ndarray:
    row = peek(rows, item)
    return row.records[: row.size]


def _facts(texts: dict[int, str]) -> Summaries:
    encoded = {key: text.encode() for key, text in texts.items()}
    return Summaries.of(FACTS, {key: raw + b" " * (-len(raw) % 8) for key, raw in encoded.items()})


class ItemStage(Stage):
    """With `publishes` off, its summaries leave out profiles, and its owner asks for `profiles`."""

    def __init__(
        self, model: Model, store: Store | None = None, budget: int = DEFAULT_BUDGET, publishes: bool = True
    ) -> None:
        self.model = model
        self._vectors, self._histograms = Table(b"v", vectors.WIDTH, store), Table(b"h", 2, store)
        self._facts = Texts(b"f", store)  # JSON: the id, and the catalog fields that were ever given.
        super().__init__(store, budget, [self._vectors, self._histograms], [self._facts])
        self.vector_rows = self._vectors.rows
        self._new_stats: set[int] = set()
        self._new_facts: dict[int, str] = {}
        self._publishes, self._new_profiles = publishes, Pending()

    def apply(self, votes: Votes) -> np.ndarray:
        """Returns the items that changed."""
        self.trim()
        items, starts, positions = grouped(np.ascontiguousarray(votes.records["item"]))
        self._vectors.load(items)
        self._histograms.load(items)
        rows = self._vectors.rows, self._histograms.rows
        fresh, rated, sizes = vectors.apply_votes(
            *rows, votes.records, items, starts, positions, self.model.seed, self.model.signature_bits
        )
        self._new_stats.update(items.tolist())
        if self._publishes:  # A profile takes a pass over the vector, which counts against the budget.
            self._new_profiles.note(items, rated, sizes, PROFILE + sizes // 8)
        self._erased = self._erased or bool(votes.records["forgotten"].any())
        self.put([CatalogEntry(votes.names[item]) for item in items[fresh > 0].tolist()])
        return items

    def put(self, entries: list[CatalogEntry]) -> None:
        for entry in entries:
            key = item_key(str(entry.item))
            merged = msgspec.json.decode(self._facts.get(key) or "{}") | msgspec.to_builtins(entry)
            self._new_facts[key] = self._facts.unsaved[key] = msgspec.json.encode(merged).decode()

    @property
    def pending(self) -> int:
        """How many summaries are waiting."""
        return len(self._new_stats) + len(self._new_facts) + len(self._new_profiles)

    def summaries(self, byte_budget: int | None = None) -> list[Summaries]:
        """Of the items that changed since the last call. The budget holds back only profiles."""
        found = [_facts(self._new_facts)] if self._new_facts else []
        found += map(self._stats, self._in_pieces(np.array(list(self._new_stats), np.int64)))
        self._new_facts, self._new_stats = {}, set()
        if self._publishes:
            found += map(self.profiles, self._in_pieces(self._new_profiles.take(byte_budget)))
        return found

    def all_summaries(self) -> Iterator[Summaries]:
        """Of every item, without profiles."""
        yield _facts(self._facts.all())
        yield from map(self._stats, self._in_pieces(self._vectors.keys()))

    def _stats(self, items: np.ndarray) -> Summaries:
        rows, model = (self._vectors.rows, self._histograms.rows), self.model
        return Summaries(STATS, items, *vectors.summarise(*rows, items, model.seed, model.signature_bits))

    def profiles(self, items: np.ndarray) -> Summaries:
        self.trim()
        self._vectors.load(items)
        return Summaries(PROFILES, items, *vectors.sketch(self._vectors.rows, items))

    def vector(self, item: int) -> dict[int, int]:
        """An item's value from each user, in hundredths, by the user's key."""
        self._vectors.load(np.array([item]))
        users, words = _vector(self._vectors.rows, item).T
        return dict(zip(users.tolist(), words.astype(np.int32).tolist(), strict=True))
