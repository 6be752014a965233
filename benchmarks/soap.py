"""The optimiser SOAP: Adam, in the eigenbases of a matrix's gradients by row and by column.

Many of the ranker's features are nearly collinear, and a step for each weight alone then converges slowly.
"""

import numpy as np

_MOMENTUM, _FORGETTING = 0.9, 0.01
_REBASE_EVERY = 40


class Soap:
    def __init__(self, shape: tuple[int, ...]) -> None:
        self._mean, self._squares = np.zeros((2, *shape), np.float32)
        self._covariances = [np.zeros((size, size), np.float32) for size in shape]
        self._steps = 0

    def direction(self, gradient: np.ndarray) -> np.ndarray:
        """What to take off the matrix, at a rate of 1."""
        self._steps += 1
        share = max(1 / self._steps, _FORGETTING)
        self._mean += (1 - _MOMENTUM) * (gradient - self._mean)
        for covariance, side in zip(self._covariances, (gradient, gradient.T), strict=True):
            covariance += share * (side @ side.T - covariance)
        if self._steps % _REBASE_EVERY == 1:
            self._bases = [np.linalg.eigh(covariance)[1] for covariance in self._covariances]
        rows, columns = self._bases
        self._squares += share * ((rows.T @ gradient @ columns) ** 2 + 1e-6 - self._squares)
        return rows @ (rows.T @ self._mean @ columns / np.sqrt(self._squares)) @ columns.T
