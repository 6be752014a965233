"""Finds items by the words of their titles and ids."""

from itertools import islice

import numpy as np

from divrec_core.answering.index import Index
from divrec_core.answering.labels import fold


class TitleSearch:
    def __init__(self, index: Index) -> None:
        self._index = index
        self._texts: dict[int, str] = {}
        self._version = 0

    def find(self, text: str, n: int) -> np.ndarray:
        """The slots of available items that hold every word: an exact id first, then the most chosen."""
        index, texts = self._index, self._texts
        for slot, facts in islice(reversed(index.facts.items()), index.facts_version - self._version):
            texts[slot] = fold(f"{facts.title or ''} {facts.item}")
        self._version = index.facts_version
        for word in sorted(set(fold(text).split()), key=len, reverse=True):  # Long words rule out most.
            texts = {slot: known for slot, known in texts.items() if word in known}
        slots = np.fromiter(texts, np.int32, len(texts))
        slots = slots[index.items["listable"][slots]]
        inexact = slots != index.slot_of.get(text.strip(), -1)
        return slots[np.lexsort((index.items["key"][slots], -index.items["count"][slots], inexact))[:n]]
