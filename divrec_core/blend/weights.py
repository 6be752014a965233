"""The ranker's weights: where they start, how they move, and how they are stored."""

import struct
from pathlib import Path
from zlib import crc32

import numpy as np

from divrec_core.blend.ranker import WEIGHTS, add_gradient, score, softmax
from divrec_core.compiled import compiled

STARTING = Path(__file__).with_name("starting_weights.npy")
"""Written by `python -m benchmarks.train_ranker`."""

STEP_EVERY = 16
"""Samples in one step."""

FIRST_RATE, LAST_RATE = 4e-3, 1.4e-3
AVERAGING = 0.08
"""Steps are large, so as to adapt in few samples. Their running average is less noisy."""

PULL = 1e-3
"""The share of the way back to the starting weights that each step goes. Noise cannot pile up."""

MEMORY = 0.999
"""What a sample leaves of the evidence that the average beats the starting weights."""

_HEAD = struct.Struct("<Iqdd")


@compiled(fastmath=True)
def _descend(
    values: np.ndarray, gradient: np.ndarray, squares: np.ndarray, step: int, rate: float, start: np.ndarray
) -> None:
    """Step number `step` of RMSProp (from 1), with the `PULL` towards `start`. Clears the gradient."""
    memory, pace, share = np.float32(max(1 / step, 0.01)), np.float32(rate), np.float32(PULL)
    for at in range(len(values)):
        squares[at] += memory * (gradient[at] * gradient[at] + np.float32(1e-6) - squares[at])
        values[at] += share * (start[at] - values[at]) - pace * gradient[at] / np.sqrt(squares[at])
        gradient[at] = 0


@compiled
def _evidence(start: np.ndarray, tuned: np.ndarray, chosen: int) -> tuple[float, float]:
    """The slope and the curvature of the log likelihood, on the way from one set of scores to another."""
    moves = tuned - start
    chances, mean, curvature = softmax(start + np.float32(0.5) * moves), 0.0, 0.0
    for row, chance in enumerate(chances):
        mean += chance * moves[row]
    for row, chance in enumerate(chances):
        curvature += chance * (moves[row] - mean) ** 2
    return moves[chosen] - mean + curvature / 2, curvature


class Weights:
    """Requests use `values`, which go from the starting weights towards the average of the steps.

    They go as far as would have served the latest samples best, each judged before it was learned. So
    where the starting weights already fit, the noise of tuning stays out of the lists.
    """

    def __init__(self) -> None:
        self._start = np.load(STARTING).astype(np.float32)
        self._state = np.zeros((5, WEIGHTS), np.float32)
        self.values, self._average, self._moving, self._gradient, self._squares = self._state
        self._state[:3] = self._start
        self.samples = 0
        """How many they have learned from."""
        self._slope = self._curvature = 0.0
        self._edition = crc32(self._start.tobytes())

    @property
    def trust(self) -> float:
        """How far `values` go, from 0 to 1."""
        return min(max(self._slope / (self._curvature + 1e-9), 0.0), 1.0)

    def learn(self, features: np.ndarray, context: np.ndarray, chosen: int) -> None:
        slope, curvature = _evidence(
            score(self._start, features, context), score(self._average, features, context), chosen
        )
        self._slope, self._curvature = MEMORY * self._slope + slope, MEMORY * self._curvature + curvature
        add_gradient(self._moving, features, context, chosen, self._gradient)
        self.samples += 1
        step, rest = divmod(self.samples, STEP_EVERY)
        if not rest:
            rate = max(FIRST_RATE / (1 + step / 100) ** 0.5, LAST_RATE)
            _descend(self._moving, self._gradient, self._squares, step, rate, self._start)
            self._average += AVERAGING * (self._moving - self._average)
            self.values[:] = self._start + self.trust * (self._average - self._start)

    def dump(self) -> bytes:
        head = _HEAD.pack(self._edition, self.samples, self._slope, self._curvature)
        return head + self._state.astype("<f4").tobytes()

    def offer(self, stored: bytes) -> None:
        """Takes over stored weights that have learned more, unless they grew from other starting weights."""
        edition, samples, slope, curvature = _HEAD.unpack_from(stored)
        if edition == self._edition and samples > self.samples:
            self._state[:] = np.frombuffer(stored, "<f4", offset=_HEAD.size).reshape(self._state.shape)
            self.samples, self._slope, self._curvature = samples, slope, curvature
