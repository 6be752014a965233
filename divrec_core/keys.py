"""Ids as 64-bit keys, which every process derives alike without asking another."""

from collections.abc import Iterable
from hashlib import blake2b
from typing import Any

# A cryptographic hash, so that nobody can pick an id that lands on another user's history.
USERS, ITEMS, LABELS = (blake2b(digest_size=8, person=kind) for kind in (b"user", b"item", b"label"))


def keys_of(texts: Iterable[str], kind: blake2b) -> list[int]:
    keys = []
    for text in texts:
        hasher = kind.copy()
        hasher.update(text.encode())
        keys.append(int.from_bytes(hasher.digest()) >> 1)
    return keys


def user_key(user: str) -> int:
    return keys_of((user,), USERS)[0]


def item_key(item: str) -> int:
    return keys_of((item,), ITEMS)[0]


def label_key(label: str) -> int:
    """The key of an event type or a category."""
    return keys_of((label,), LABELS)[0]


def partition_of(key: Any, partitions: int) -> Any:
    """The partition that owns a key, or each key of an array."""
    return key % partitions
