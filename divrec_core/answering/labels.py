"""An item's labels: its categories and the words of its title, hashed into buckets."""

import re
import unicodedata
from collections.abc import Iterable
from zlib import crc32

import numpy as np

BUCKETS = 1 << 14
"""Bucket 0 stands for no label."""

CATEGORIES, WORDS = 4, 8
"""How many of each an item keeps, in this order."""

_WORD = re.compile(r"\w+")


def fold(text: str) -> str:
    """Without case or accents, so that "amelie" finds "Amélie"."""
    if text.isascii():
        return text.lower()
    return "".join(c for c in unicodedata.normalize("NFKD", text.casefold()) if not unicodedata.combining(c))


def _buckets(texts: Iterable[str], salt: int, room: int) -> list[int]:
    found = dict.fromkeys(1 + crc32(text.encode(), salt) % (BUCKETS - 1) for text in texts)
    return [*found, *[0] * room][:room]


def labels_of(categories: Iterable[str], title: str) -> np.ndarray:
    words = _WORD.findall(fold(title))
    return np.array(_buckets(categories, 1, CATEGORIES) + _buckets(words, 2, WORDS), np.uint16)
