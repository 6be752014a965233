"""What divrec's lists are compared with: implicit's ALS and kNN, EASE, trending, and a user's own items.

Every peer gets each advantage that is cheap to give: a refit after each 1% of the stream, the user's
current history, and trending items wherever it has nothing to say.
"""

import warnings
from abc import abstractmethod
from collections import Counter
from itertools import islice

import numpy as np
from scipy.linalg import inv
from scipy.sparse import csr_matrix

from divrec_core.evaluation.log import Log
from divrec_core.evaluation.refitted import Refitted, best
from divrec_core.evaluation.trial import Method, Options, Question
from divrec_core.evaluation.vectors import presence
from divrec_core.times import SECOND

HALF_LIVES = (1, 7, 30)
"""Of trends, in days."""

HISTORIES = {"whole history": None, "last 15": 15, "last 5": 5}


class Trending(Refitted):
    methods = tuple(Method(f"half-life {days} d", {"days": days}) for days in HALF_LIVES)

    def __init__(self, log: Log) -> None:
        super().__init__(log, interval=0.01)
        self._log_counts = {days: np.full(len(log.items), -1e9) for days in HALF_LIVES}

    def fit(self, events: Log) -> None:
        pass

    def learn(self, events: Log) -> None:
        super().learn(events)
        liked = events.liked()
        for days, counts in self._log_counts.items():
            np.logaddexp2.at(counts, events.item[liked], events.time[liked] / (days * 86_400 * SECOND))

    def recommend(self, question: Question, options: Options) -> np.ndarray:
        return self.top(self._log_counts[options.get("days", 7)], question)

    def top(self, scores: np.ndarray, question: Question) -> np.ndarray:
        scores = np.where(self.known, scores, np.nan)
        if not question.include_seen:
            history = self.histories[question.user]
            scores[np.fromiter(history, int, len(history))] = np.nan
        return best(scores, question.n)

    def filled(self, items: np.ndarray | list[int], question: Question) -> np.ndarray:
        if len(items) == question.n:
            return np.asarray(items)
        merged = dict.fromkeys([*items, *Trending.recommend(self, question, {})])
        return np.array(list(merged)[: question.n], int)


class Personal(Trending):
    """A peer that scores items from the user's latest items."""

    @abstractmethod
    def scores(self, items: np.ndarray, options: Options) -> np.ndarray: ...

    def recommend(self, question: Question, options: Options) -> np.ndarray:
        items = np.fromiter(islice(reversed(self.histories[question.user]), options["last"]), np.int32)
        if not len(items):
            return self.filled([], question)
        scores = self.scores(items, options)
        return self.filled(self.top(np.where(scores > 0, scores, np.nan), question), question)


def _variants(setting: str, values: tuple[int, ...]) -> tuple[Method, ...]:
    return tuple(
        Method(f"{setting} {value}, {name}", {setting: value, "last": last})
        for value in values
        for name, last in HISTORIES.items()
    )


def _choices(events: Log) -> csr_matrix:
    return csr_matrix(presence(events.matrix()))


class Als(Personal):
    FACTORS = (16, 64)
    methods = _variants("factors", FACTORS)

    def fit(self, events: Log) -> None:
        from implicit.cpu.als import AlternatingLeastSquares

        self._models = {}
        choices = _choices(events)
        for factors in self.FACTORS:
            model = AlternatingLeastSquares(
                factors, regularization=10, alpha=2, num_threads=1, random_state=0
            )
            model.fit(choices, show_progress=False)
            self._models[factors] = model

    def scores(self, items: np.ndarray, options: Options) -> np.ndarray:
        model = self._models[options["factors"]]
        row = csr_matrix(
            (np.ones(len(items), np.float32), items, [0, len(items)]), shape=(1, len(self.known))
        )
        return model.item_factors @ model.recalculate_user(0, row)


class Knn(Personal):
    NEIGHBOURS = (20, 200)
    methods = _variants("neighbours", NEIGHBOURS)

    def fit(self, events: Log) -> None:
        from implicit.nearest_neighbours import CosineRecommender
        from implicit.utils import ParameterWarning

        self._similarity = {}
        choices = _choices(events).astype(np.float64)
        for neighbours in self.NEIGHBOURS:
            model = CosineRecommender(neighbours, num_threads=1)
            with warnings.catch_warnings(action="ignore", category=ParameterWarning):  # About its own step.
                model.fit(choices, show_progress=False)
            self._similarity[neighbours] = model.similarity

    def scores(self, items: np.ndarray, options: Options) -> np.ndarray:
        rows = self._similarity[options["neighbours"]][items]
        return np.bincount(rows.indices, rows.data, len(self.known))


class Ease(Personal):
    """Steck 2019. It inverts an items by items matrix, so it is given the most chosen items only."""

    ITEMS = 5000
    PENALTIES = (200, 2000)
    methods = _variants("penalty", PENALTIES)

    def fit(self, events: Log) -> None:
        choices = _choices(events)
        counts = np.bincount(choices.indices, minlength=len(self.known))
        self._kept = best(np.where(counts > 0, counts, np.nan), self.ITEMS)
        self._place = np.full(len(counts), -1)
        self._place[self._kept] = np.arange(len(self._kept))
        gram = (choices[:, self._kept].T @ choices[:, self._kept]).toarray()
        self._weights = {}
        for penalty in self.PENALTIES:
            precision = inv(gram + penalty * np.eye(len(gram), dtype=np.float32), assume_a="pos")
            self._weights[penalty] = np.ascontiguousarray(precision / -precision.diagonal())
            np.fill_diagonal(self._weights[penalty], 0)

    def scores(self, items: np.ndarray, options: Options) -> np.ndarray:
        rows = self._place[items]
        scores = np.zeros(len(self.known))
        scores[self._kept] = self._weights[options["penalty"]][rows[rows >= 0]].sum(axis=0)
        return scores


class OwnItems(Trending):
    """For repeat purchases: what the customer bought last, or most often."""

    methods = (Method("most recent", {"frequent": False}), Method("most frequent", {"frequent": True}))

    def __init__(self, log: Log) -> None:
        super().__init__(log)
        self._counts: list[Counter[int]] = [Counter() for _ in log.users]

    def learn(self, events: Log) -> None:
        super().learn(events)
        for user, item in zip(events.user.tolist(), events.item.tolist(), strict=True):
            self._counts[user][item] += 1

    def recommend(self, question: Question, options: Options) -> np.ndarray:
        items = list(reversed(self.histories[question.user]))
        if options["frequent"]:
            items.sort(key=self._counts[question.user].__getitem__, reverse=True)
        return self.filled(items[: question.n], question)


PEERS: dict[str, type[Trending]] = {"ALS": Als, "kNN": Knn, "EASE": Ease, "trending": Trending}
