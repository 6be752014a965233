"""Answers requests from an index and a user stage's histories."""

from collections.abc import Callable
from typing import Any

import numpy as np

from divrec_core import messages as m
from divrec_core.answering import scope as scoping
from divrec_core.answering.audit import Audit, list_diversity
from divrec_core.answering.index import Facts, Index
from divrec_core.answering.search import TitleSearch
from divrec_core.blend.method import Blend
from divrec_core.errors import InvalidInput, UnknownItem
from divrec_core.events import UNIT, EventBatch, to_rating
from divrec_core.keys import label_key, user_key
from divrec_core.methods import rankings
from divrec_core.methods.base import NO_REASON, Method, Picks
from divrec_core.methods.divrec_lsh import DivRecLsh
from divrec_core.methods.item_knn import ItemKnn
from divrec_core.methods.mdp import Mdp
from divrec_core.methods.predictor import Predictor
from divrec_core.methods.sequential import Sequential
from divrec_core.methods.similar import similar
from divrec_core.methods.trending import Trending
from divrec_core.settings import Model
from divrec_core.stages.deltas import Deltas
from divrec_core.stages.stage import DEFAULT_BUDGET
from divrec_core.stages.users import UserStage
from divrec_core.storage.store import Store
from divrec_core.times import to_micros, to_seconds

METHODS: dict[str, type[Method]] = {
    "blend": Blend,
    "divrec-lsh": DivRecLsh,
    "sequential": Sequential,
    "mdp": Mdp,
    "item-knn": ItemKnn,
    "trending": Trending,
}

_NOBODY = 0
_NO_FACTS: Any = Facts(None)  # type: ignore[arg-type]
_NO_TYPES = np.empty(0, np.int64)


def _unknown(item: str | int) -> str:
    return f"item {str(item)!r:.80} is unknown: no event or catalog entry names it"


class Answerer:
    """One serves all the user stages of a process. It is not safe to share between threads."""

    def __init__(self, model: Model) -> None:
        self.index = Index(model)
        self._scope = scoping.new_scope(self.index.slots, self.index.leaders)
        self._methods: dict[str, Any] = {
            name: kind(self.index, self._scope) for name, kind in METHODS.items()
        }
        self.blend: Blend = self._methods["blend"]
        self._audit, self._search, self._nobody = Audit(self.index), TitleSearch(self.index), UserStage()
        self._handlers: dict[type, Callable[[Any, UserStage], Any]] = {
            m.Recommend: self._recommend,
            m.Similar: self._similar,
            m.Predict: self._predict,
            m.History: self._history,
            m.Item: self._item,
            m.Search: self._find,
        }

    def user_stage(self, store: Store | None = None, budget: int = DEFAULT_BUDGET) -> UserStage:
        return UserStage(store, budget, self.blend)

    def learn(self, users: UserStage, batch: EventBatch) -> Deltas:
        """Applies events to histories, and tunes the blend on a sample of them."""
        deltas = users.apply(batch)
        self.blend.observe(users, deltas.votes)
        return deltas

    def quality(self) -> m.Quality:
        return self._audit.quality(self.blend.samples, self.blend.hits)

    def answer(self, request: m.Request, users: UserStage | None = None) -> Any:
        """`users` is the stage that owns the request's user, if it names one. Raises `InvalidInput`."""
        try:
            answer = self._handlers[type(request)](request, users or self._nobody)
        except UnicodeEncodeError as error:
            raise InvalidInput(f"{error.object!r:.80} is not valid Unicode", "user") from None
        answer.id = request.id
        return answer

    def _begin(self, users: UserStage, user: str | int | None, at: Any, seen: int) -> None:
        key = _NOBODY if user is None else user_key(str(user))
        moment = scoping.LATEST if at is None else to_micros(at, "at")
        scoping.begin_directly(self._scope, users.load(key), key, moment, seen)

    def _filter(self, request: m.ListRequest) -> None:
        index, pool = self.index, None
        if request.categories is not None:
            pool = index.in_categories(request.categories)
        if request.candidates is not None:
            candidates = index.slots_of(request.candidates)
            pool = candidates if pool is None else candidates[np.isin(candidates, pool, kind="table")]
        if pool is not None:
            scoping.narrow(self._scope, pool)
        if request.exclude:
            scoping.bar(self._scope, index.slots_of(request.exclude))

    def _recommend(self, request: m.Recommend, users: UserStage) -> m.Listing:
        seen = scoping.SHOW_SEEN if request.include_seen else scoping.HIDE_SEEN
        self._begin(
            users, request.user, request.at, seen if request.seen_types is None else scoping.HIDE_TYPES
        )
        self._filter(request)
        note = None
        if request.recent or request.seen_types is not None:
            recent, types = request.recent or [], request.seen_types or []
            slots = self.index.slots_of(recent[::-1])[::-1].copy()
            scoping.follow(self._scope, slots, np.array(list(map(label_key, types)), np.int64))
            note = next((_unknown(item) for item in recent if str(item) not in self.index.slot_of), None)
        method = self._methods[request.method]
        if request.ranking and (predictor := self._predictor(request)):
            picks, short_note = rankings.ranked(predictor, request), rankings.SHORT_NOTE
        else:
            picks, short_note = method.recommend(request), method.short_note
        self._audit.note(picks)
        return self._listing(request, picks, short_note, note)

    def _predictor(self, request: m.MethodRequest) -> Predictor | None:
        """The blend orders items without predicting ratings, so it borrows `item-knn` for those."""
        method = self._methods["item-knn" if request.method == "blend" else request.method]
        return method if isinstance(method, Predictor) else None

    def _similar(self, request: m.Similar, users: UserStage) -> m.Listing:
        slot, method = self._slot(request.item), self._methods[request.method]
        self._begin(self._nobody, None, request.at, scoping.HIDE_SEEN)
        self._filter(request)
        scoping.follow(self._scope, np.array([slot], np.int32), _NO_TYPES)
        if method is self.blend:
            picks = similar(self.index, self._scope, request, slot)
        else:
            picks = method.similar(request, slot)
        return self._listing(request, picks, Method.short_note)

    def _listing(
        self, request: m.ListRequest, picks: Picks, short_note: str, note: str | None = None
    ) -> m.Listing:
        listing = m.Listing(self._hits(*picks[:3]), picks.personalised, note)
        if len(picks.slots) < request.n:
            listing.note = "; ".join(filter(None, [short_note, note]))
        if request.measure and len(picks.slots) > 1:
            listing.diversity = list_diversity(self.index.slots, picks.slots)
        return listing

    def _hits(self, slots: np.ndarray, scores: np.ndarray, reasons: np.ndarray) -> list[m.Hit]:
        known, hits = self.index.facts, []
        for slot, score, reason in zip(slots.tolist(), scores.tolist(), reasons.tolist(), strict=True):
            facts, because = known[slot], known.get(reason, _NO_FACTS)
            hits.append(
                m.Hit(facts.item, score, facts.title, because.item, because.title, facts.categories or ())
            )
        return hits

    def _predict(self, request: m.Predict, users: UserStage) -> m.Prediction:
        slot = self.index.slot_of.get(str(request.item))
        if slot is None:
            return m.Prediction(None, _unknown(request.item))
        if not (predictor := self._predictor(request)):
            return m.Prediction(None, f"{request.method} does not predict ratings")
        self._begin(users, request.user, None, scoping.SHOW_SEEN)
        return m.Prediction(predictor.predict(request, slot))

    def _history(self, request: m.History, users: UserStage) -> m.Events:
        facts, slot_of, choices = self.index.facts, self.index.slot_of, []
        keys, ratings, times = users.entries(user_key(str(request.user))).T.tolist()
        for item, rating, time in zip(map(str, users.texts.many(keys)), ratings, times, strict=True):
            title = facts.get(slot_of.get(item, -1), _NO_FACTS).title
            choices.append(m.Choice(item, to_rating(rating), to_seconds(time), title))
        return m.Events(choices)

    def _slot(self, item: str | int) -> int:
        if str(item) not in self.index.slot_of:
            raise UnknownItem(_unknown(item), "item")
        return self.index.slot_of[str(item)]

    def _item(self, request: m.Item, users: UserStage) -> m.ItemFacts:
        slot = self._slot(request.item)
        stats, facts = self.index.items[slot], self.index.facts[slot]
        return m.ItemFacts(
            item=facts.item,
            count=int(stats["count"]),
            mean=int(stats["sum"]) / (UNIT * int(stats["rated"])) if stats["rated"] else None,
            signature=self.index.signatures[slot].tobytes().hex(),
            title=facts.title,
            categories=list(facts.categories or ()),
            available=facts.available is not False,
            value=facts.value,
        )

    def _find(self, request: m.Search, users: UserStage) -> m.Listing:
        slots = self._search.find(request.text, request.n)
        counts = self.index.items["count"][slots].astype(float)
        return m.Listing(self._hits(slots, counts, np.full(len(slots), NO_REASON)), False)
