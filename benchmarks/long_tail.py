"""A seeded stream with a long tail of items and of users, who come in visits and have tastes."""

import numpy as np

SMALL, LARGE = (1_000_000, 50_000, 10_000), (10_000_000, 500_000, 100_000)
"""Events, users and items."""

_GROUPS = 200
_YEAR = 365 * 86_400


def _zipf(rng: np.random.Generator, size: int, count: int, offset: float) -> np.ndarray:
    """Ranks below `count`, each with a probability in proportion to 1 / (rank + offset)."""
    return (offset * ((1 + count / offset) ** rng.random(size) - 1)).astype(np.int64)


def long_tail(events: int, users: int, items: int, seed: int = 0) -> dict[str, np.ndarray]:
    """Columns in time order, over one year.

    A visit has 4 events on average. Of these, 80% are in one of the user's three groups of items, and
    the others are anywhere. A user may choose an item again.
    """
    rng = np.random.default_rng(seed)
    visit = np.cumsum(rng.random(events) < 0.25)
    visits = int(visit[-1]) + 1
    visitor = _zipf(rng, visits, users, users / 50)
    visitor[rng.permutation(visits)[:users]] = np.arange(min(users, visits))
    group = (visitor * 7919 + rng.integers(0, 3, visits) * 37) % _GROUPS
    in_group = _zipf(rng, events, items // _GROUPS, 3) * _GROUPS + group[visit]
    item = np.where(rng.random(events) < 0.8, in_group, _zipf(rng, events, items, 20))
    time = 1_700_000_000 + rng.integers(0, _YEAR, visits)[visit] + rng.integers(0, 600, events)
    rating = np.clip(np.rint(rng.normal(3.6 + 0.5 * np.sin(item), 1)), 1, 5)
    order = np.argsort(time, kind="stable")
    return {
        "user": visitor[visit][order],
        "item": item[order],
        "rating": rating[order],
        "timestamp": time[order],
    }
