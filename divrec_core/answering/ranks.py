"""Finds the value at a rank without sorting."""

import numpy as np

from divrec_core.compiled import compiled


@compiled(fastmath=True)
def value_at(values: np.ndarray, rank: int) -> np.float32:
    """A float32 that the best `rank` of some values reach: the lowest of them, to a millionth of the range.

    It bisects, since counting vectorises.
    """
    low, high = np.float32(1e30), np.float32(-1e30)
    for value in values:
        low, high = min(low, value), max(high, value)
    for _ in range(20):
        middle, count = np.float32(0.5) * (low + high), np.int32(0)
        for position in range(len(values)):
            count = np.int32(count + (values[position] >= middle))
        low, high = (middle, high) if count >= rank else (low, middle)
    return low
