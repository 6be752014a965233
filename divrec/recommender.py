"""The embedded recommender."""

import logging
import threading
import time
import weakref
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from divrec_core import messages as m
from divrec_core.engine import CHUNK, Engine, Entry
from divrec_core.errors import InvalidInput, StateError
from divrec_core.events import EVENT, EventBatch
from divrec_core.parsing import plain
from divrec_core.service import Service
from divrec_core.settings import MEMORY_MB, Model, TypeRules
from divrec_core.storage.store import Store
from divrec_core.warmup import warm_up

_MODEL_KEY = b"M"
_UPKEEP_SECONDS = 300


def _open(state: Path, given: dict[str, int]) -> tuple[Store, Model]:
    store = Store(state / "embedded")
    try:
        if (stamp := store.get(_MODEL_KEY)) is None:
            store.write([(_MODEL_KEY, stamp := Model(**given).stamp())], sync=True)
        model = msgspec.structs.replace(Model.of(stamp, str(state)), **given)
        model.check(stamp, str(state))
    except BaseException:
        store.close()
        raise
    return store, model


def _keep_up(reference: "weakref.ref[Recommender]", closed: threading.Event) -> None:
    while not closed.wait(_UPKEEP_SECONDS) and (recommender := reference()):
        try:
            recommender.checkpoint()
        except StateError as error:
            if not closed.is_set():
                logging.getLogger("divrec").error("%s", error)
        del recommender


class Recommender(Service):
    """A recommender in this process, safe to call from several threads.

    With a `state` folder, every call that has returned survives the end of the process, however it
    ends. Without one, nothing is kept on disk. `types` weighs or skips event types, as in
    `"click=1,purchase=4,*=skip"`. `memory_mb` bounds the rows of a durable recommender that stay in
    memory. `seed` and `signature_bits` are fixed when a folder is created.
    """

    def __init__(
        self,
        state: str | Path | None = None,
        *,
        types: str | TypeRules | None = None,
        memory_mb: float = MEMORY_MB,
        seed: int | None = None,
        signature_bits: int | None = None,
    ) -> None:
        if not memory_mb > 0:
            raise InvalidInput("memory_mb must be above 0", "memory_mb")
        self.types = types if isinstance(types, TypeRules) else TypeRules.parse(types)
        given = {
            name: value
            for name, value in [("seed", seed), ("signature_bits", signature_bits)]
            if value is not None
        }
        self._store: Store | None
        self._store, self._model = (
            (None, Model(**given)) if state is None else _open(Path(state).expanduser(), given)
        )
        self._budget = int(memory_mb * 2**20)
        self._lock, self._closed = threading.RLock(), threading.Event()
        self._engine = Engine(self._model, self._store, self._budget)
        # Single events wait here for the next read, since the stages are far cheaper by the batch.
        self._rated: list[tuple[Any, ...]] = []
        self._names: dict[int, str] = {}
        self._unread = False
        if self._store:
            threading.Thread(target=_keep_up, args=(weakref.ref(self), self._closed), daemon=True).start()

    @property
    def engine(self) -> Engine:
        """The stages. Whoever uses them directly keeps other threads away."""
        if self._closed.is_set():
            raise StateError("this recommender is closed")
        if self._engine.torn and self._store:
            self._engine = Engine(self._model, self._store, self._budget)
        return self._engine

    def _hand_over(self) -> Engine:
        engine = self.engine
        if self._rated:
            batch = EventBatch(np.array(self._rated, EVENT), self._names)
            self._rated, self._names = [], {}
            engine.accept(batch, sync=False)
        return engine

    def _current(self) -> Engine:
        """The engine, once it has learned every call that has returned."""
        if self._unread:
            self._hand_over().drain()
            self._unread = False
        return self.engine

    def rate(
        self,
        user: str | int,
        item: str | int,
        rating: float | None = None,
        timestamp: Any = None,
        type: str | None = None,
    ) -> None:
        with self._lock:
            engine = self.engine
            if event := self.intake.one(*plain((user, item, rating, timestamp, type))):
                self._rated.append(event[0])
                self._names |= event[1]
                self._unread = True
                if self._store:
                    self._hand_over()
                if len(self._rated) + engine.waiting >= CHUNK:
                    self._current()

    def _submit(self, entry: Entry) -> None:
        with self._lock:
            self._hand_over().accept(entry)
        while True:
            with self._lock:
                if self.engine.waiting:
                    self.engine.step()
                if not self.engine.waiting:
                    return
            time.sleep(0)  # Lets a waiting reader take the lock.

    def write(self, batch: EventBatch) -> None:
        self._submit(batch)

    def write_catalog(self, entries: list[m.CatalogEntry]) -> None:
        self._submit(entries)

    def ask(self, request: m.Request) -> Any:
        with self._lock:
            return self._current().answer(request)

    def status(self) -> m.Status:
        with self._lock:
            return self._current().status()

    def _locked(self, values: Iterator[Any]) -> Iterator[Any]:
        while True:
            with self._lock:
                some = list(islice(values, 1000)) if self.engine else []
            if not some:
                return
            yield from some

    def export(self) -> Iterator[dict[str, Any]]:
        with self._lock:
            engine = self._current()
            return chain(engine.catalog(), self._locked(engine.users.export()))

    def users(self) -> Iterator[str]:
        with self._lock:
            return self._locked(self._current().users.names())

    def warm_up(self) -> None:
        """Compiles or loads every loop now, so that no later call waits for one."""
        warm_up()

    def quality(self) -> m.Quality:
        return self._engine.answerer.quality()

    def state_bytes(self) -> dict[tuple[str, str], int]:
        """By stage, and by `memory` or `disk`."""
        with self._lock:
            sizes = {(name, "memory"): stage.resident_bytes for name, stage in self.engine.stages.items()}
            return sizes | {("embedded", "disk"): self._store.disk_bytes if self._store else 0}

    def checkpoint(self) -> None:
        """Trades the log for rows, which makes reopening quicker. It happens by itself too."""
        with self._lock:
            if self._store:
                self._current().checkpoint()
                self._store.purge()

    def close(self) -> None:
        with self._lock:
            if self._closed.is_set():
                return
            try:
                if self._store and not self._engine.torn:
                    self._current().checkpoint()
                    self._store.purge(now=True)
            finally:
                self._closed.set()
                if self._store:
                    self._store.close()
