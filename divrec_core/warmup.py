"""Compiles, or loads from the cache, every loop that serving needs."""

from contextlib import closing
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from divrec_core import messages as m
from divrec_core.answering.answerer import METHODS
from divrec_core.answering.index import Index
from divrec_core.engine import Engine
from divrec_core.intake import Intake
from divrec_core.settings import Model
from divrec_core.stages.items import ItemStage
from divrec_core.stages.sequences import SequenceStage
from divrec_core.stages.stage import DEFAULT_BUDGET
from divrec_core.stages.users import UserStage
from divrec_core.storage.store import Store

_EVENTS = 3200
"""Enough for the tuner to take a step."""


def warm_up(answering: bool = True) -> None:
    """Runs a tiny stream through the stages and, if `answering`, through every kind of request."""
    user, item, rating = np.random.default_rng(0).integers(0, [[100], [60], [5]], (3, _EVENTS))
    batch = (
        Intake()
        .columns({"user": user, "item": item, "rating": rating, "timestamp": np.arange(_EVENTS)})
        .batch
    )
    with TemporaryDirectory() as folder, closing(Store(folder)) as store:
        votes, runs = UserStage().apply(batch.take(slice(200)))
        stages: list[Any] = [ItemStage(Model(), store, 1), SequenceStage(store, 1)]
        published = []
        for stage, delta in zip(stages, (votes, runs), strict=True):
            stage.apply(delta)
            store.write(stage.changes())
            stage.saved()
            published += stage.summaries()
    if not answering:
        return
    index = Index(Model())
    index.absorb(published)
    index.fetch_lacking()
    engine = Engine(Model(), None, DEFAULT_BUDGET)
    engine.accept([m.CatalogEntry(item, categories=["any"]) for item in ("1", "new")])
    for part in slice(_EVENTS // 2), slice(_EVENTS // 2, None):
        engine.accept(batch.take(part))
        engine.drain()
    engine.answer(m.History(user=1))
    for values in engine.users.names(), engine.users.export():
        next(values)
    for method in METHODS:
        options: dict[str, Any] = {"method": method, "measure": True}
        engine.answer(m.Recommend(user=1, recent=[1], exclude=[2], candidates=list(range(23)), **options))
        engine.answer(m.Recommend(user="new", **options))
        engine.answer(m.Similar(item=1, **options))
        engine.answer(m.Predict(user=1, item=1, method=options["method"]))
    engine.answer(m.Recommend(user=1, ranking="standard"))
