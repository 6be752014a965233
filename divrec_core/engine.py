"""The stages wired together in one process, with a write-ahead log in RocksDB."""

import heapq
import time
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import count, groupby
from operator import itemgetter
from typing import Any

from divrec_core import messages as m
from divrec_core import metrics, wire
from divrec_core.answering.answerer import Answerer
from divrec_core.answering.large_summaries import share_rows
from divrec_core.events import EventBatch
from divrec_core.settings import Model
from divrec_core.stages.budget import share_budget
from divrec_core.stages.items import ItemStage
from divrec_core.stages.sequences import SequenceStage
from divrec_core.stages.summaries import LINKS, PROFILES, TRANSITIONS
from divrec_core.storage.store import Store

Entry = EventBatch | list[m.CatalogEntry]

CHUNK = 8192
"""Events in the smallest pass."""

_LARGEST_PASS = 32 * CHUNK
_WORTH_A_THREAD = 1000
"""From this many events on, threads do the transitions beside the tuner, and the links beside the items."""

_LOG = b"L"
_LOG_LIMIT = 1_500_000
"""Logged events that call for a checkpoint. It bounds the time to reopen after a crash."""

_REVIEW_EVERY = 32
"""Events between two looks at the memory, each of which takes a tenth of a lone event's time."""

_BYTES_AN_EVENT = 400
"""A checkpoint may write every row in memory. So that it writes no more than this for each event, a
large state waits for a longer log."""


class Engine:
    """`accept` logs input, `step` learns it, and `checkpoint` trades the learned log for rows.

    It is not safe to share between threads. While `torn`, a call has failed halfway, and memory may
    be out of step: the store is still whole, and a new engine carries on from it.
    """

    def __init__(self, model: Model, store: Store | None, budget: int) -> None:
        self.store, self._budget, self.torn = store, budget, False
        self.answerer = Answerer(model)
        self.index = self.answerer.index
        self.users = self.answerer.user_stage(store, budget // 3)
        self.items = ItemStage(model, store, budget // 3, publishes=False)
        self.sequences = SequenceStage(store, budget // 3, publishes=False)
        self.stages = {"users": self.users, "items": self.items, "sequences": self.sequences}
        self.index.sources = {kind: partial(self.sequences.rows_of, kind) for kind in (LINKS, TRANSITIONS)}
        self.index.sources[PROFILES] = self.items.profiles
        share_rows(self.index.slots, self.sequences.link_rows, self.items.vector_rows)
        self.index.absorb(self.items.all_summaries())

        logged = list(store.scan(_LOG)) if store else []
        self._numbers = count(int.from_bytes(logged[-1][0][1:]) + 1 if logged else 0)
        self._waiting = deque((key, wire.unpack(raw)) for key, raw in logged)
        self._learned: list[bytes] = []
        self._learned_events = self._reviewed_at = 0
        self.drain()

    def accept(self, entry: Entry, sync: bool = True) -> None:
        """Logs all of an entry or none of it."""
        entries: list[Entry] = [entry]
        if isinstance(entry, EventBatch) and len(entry) > (size := self._pass_size):
            entries = [entry.take(slice(start, start + size)) for start in range(0, len(entry), size)]
        keyed = [(_LOG + next(self._numbers).to_bytes(8), one) for one in entries if len(one)]
        if self.store:
            self.torn = True
            self.store.write([(key, wire.pack(one)) for key, one in keyed], sync)
        self._waiting += keyed
        self.torn = False

    @property
    def _pass_size(self) -> int:
        """Most of a pass goes into fetching the rows it touches, so it grows with the catalog."""
        return min(max(CHUNK, 8 * len(self.index.items)), _LARGEST_PASS)

    @property
    def waiting(self) -> int:
        """Entries that are logged and not yet learned."""
        return len(self._waiting)

    def step(self) -> None:
        """Learns the next entry, and the batches after it that fit in one pass."""
        self.torn = True
        key, entry = self._waiting.popleft()
        keys = [key]
        if isinstance(entry, EventBatch):
            self._publish()
            batches, room = [entry], self._pass_size - len(entry)
            while self._waiting and isinstance(following := self._waiting[0][1], EventBatch):
                if (room := room - len(following)) < 0:
                    break
                keys.append(self._waiting.popleft()[0])
                batches.append(following)
            self._learn(entry := EventBatch.join(batches) if len(batches) > 1 else entry)
        else:
            self.items.put(entry)
        self.torn = False
        if self.store:
            self._learned += keys
            self._learned_events += len(entry)
            if self._checkpoint_due():
                self.checkpoint()

    def _checkpoint_due(self) -> bool:
        if self._learned_events < self._reviewed_at + _REVIEW_EVERY:
            return False
        self._reviewed_at, stages = self._learned_events, self.stages.values()
        limit = max(_LOG_LIMIT, share_budget(stages, self._budget) // _BYTES_AN_EVENT)
        return self._learned_events > limit or any(stage.wants_checkpoint for stage in stages)

    def _learn(self, batch: EventBatch) -> None:
        if len(batch) < _WORTH_A_THREAD:
            votes, runs = self.answerer.learn(self.users, batch)
            rated, linked = self.items.apply(votes), self.sequences.apply(runs)
        else:
            votes, runs = self.users.apply(batch)
            with ThreadPoolExecutor(2) as threads:
                sequences = self.sequences.apply_beside(runs, threads)
                linked = next(sequences)
                self.answerer.blend.observe(self.users, votes)
                next(sequences)
                rated = self.items.apply(votes)
                self._publish()
                next(sequences, None)
        self.index.outdate(rated, PROFILES)
        self.index.outdate(linked, LINKS, TRANSITIONS)

    def drain(self) -> None:
        while self._waiting:
            self.step()

    def _publish(self) -> None:
        if self.items.pending:
            was_torn, self.torn = self.torn, True
            self.index.absorb(self.items.summaries())
            self.torn = was_torn

    def answer(self, request: m.Request) -> Any:
        self._publish()
        return self.answerer.answer(request, self.users)

    def status(self) -> m.Status:
        self._publish()
        users, ratings = self.users.counts()
        return m.Status(users, self.index.count(), ratings, lag=0)

    def catalog(self) -> list[dict[str, Any]]:
        self._publish()
        return self.index.catalog()

    def checkpoint(self) -> None:
        if not self.store or not self._learned:
            return
        self.torn = True
        started = time.perf_counter()
        parts = [part for stage in self.stages.values() for part in stage.sorted_changes()]
        changes = heapq.merge(*parts, [(key, None) for key in self._learned], key=itemgetter(0))
        self.store.ingest(next(same) for _, same in groupby(changes, itemgetter(0)))
        for stage in self.stages.values():
            stage.saved()
        metrics.CHECKPOINT.labels("embedded").observe(time.perf_counter() - started)
        self._learned, self._learned_events, self._reviewed_at, self.torn = [], 0, 0, False
