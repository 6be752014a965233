"""Finds items by the words of their titles and ids."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import chain, islice
from operator import itemgetter

import numpy as np

from divrec_core.answering.index import Index
from divrec_core.answering.labels import fold

_PAGE = 128
"""Items whose texts are also kept as one string, which a search can rule out at once."""


class TitleSearch:
    def __init__(self, index: Index) -> None:
        self._index = index
        self._pages: defaultdict[int, dict[int, str]] = defaultdict(dict)
        self._joined: dict[int, str] = {}
        self._version = 0

    def _catch_up(self) -> None:
        index, changed = self._index, set()
        for slot, facts in islice(reversed(index.facts.items()), index.facts_version - self._version):
            self._pages[slot // _PAGE][slot] = fold(f"{facts.title or ''} {facts.item}")
            changed.add(slot // _PAGE)
        self._joined |= {number: " ".join(self._pages[number].values()) for number in changed}
        self._version = index.facts_version

    def find(self, text: str, n: int) -> np.ndarray:
        """The slots of available items that hold every word: an exact id first, then the most chosen."""
        self._catch_up()
        words, items = sorted(set(fold(text).split()), key=len, reverse=True), self._index.items
        pages = _holding(self._joined.items(), words)
        texts = _holding(chain.from_iterable(self._pages[number].items() for number, _ in pages), words)
        slots = np.fromiter(map(itemgetter(0), texts), np.int32)
        slots = slots[items["listable"][slots]]
        counts = np.where(slots == self._index.slot_of.get(text.strip(), -1), np.inf, items["count"][slots])
        kept = counts >= (np.partition(counts, -n)[-n] if len(slots) > n else 0)
        return slots[kept][np.lexsort((items["key"][slots[kept]], -counts[kept]))[:n]]


def _holding(texts: Iterable[tuple[int, str]], words: list[str]) -> Iterable[tuple[int, str]]:
    for word in words:
        texts = [pair for pair in texts if word in pair[1]]
    return texts
