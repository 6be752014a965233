"""The network that scores candidates, and its gradient.

    gates  = relu(context · C), the first of them always 1
    shift, output, direct = gates · G
    score  = relu(features · W + shift) · output + features · direct

The context sets the weights of the last layer, so a signal can count for much in the middle of a
visit and for nothing after a month away. The softmax of the scores is the chance that each
candidate is the user's next liked choice.
"""

import numpy as np

from divrec_core.blend.columns import CONTEXT, FEATURES
from divrec_core.compiled import compiled
from divrec_core.lanes import larger, load, store, total

GATES, HIDDEN = 32, 32
_GATED = 2 * HIDDEN + FEATURES
_G_START = CONTEXT * GATES
_W_START = _G_START + GATES * _GATED
WEIGHTS = _W_START + FEATURES * HIDDEN


@compiled(inline="always")
def layers(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """C, G and W, as views of the flat weights."""
    return (
        weights[:_G_START].reshape(CONTEXT, GATES),
        weights[_G_START:_W_START].reshape(GATES, _GATED),
        weights[_W_START:].reshape(FEATURES, HIDDEN),
    )


@compiled(fastmath=True)
def _forward(
    weights: np.ndarray, features: np.ndarray, context: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    to_gates, from_gates, to_hidden = layers(weights)
    gates = np.dot(context, to_gates)
    store(gates, 0, larger(load(gates, 0, GATES), 0))
    gates[0] = 1
    gated = np.dot(gates, from_gates)
    count = len(features)
    scores, hidden = np.empty(count, np.float32), np.empty((count, HIDDEN), np.float32)
    for row in range(0, count, 2):  # Two at a time, so that each weight is loaded once for both.
        other = min(row + 1, count - 1)
        first = second = load(gated, 0, HIDDEN)
        for column in range(FEATURES):
            units = load(to_hidden, column * HIDDEN, HIDDEN)
            first, second = first + units * features[row, column], second + units * features[other, column]
        store(hidden, row * HIDDEN, larger(first, 0))
        store(hidden, other * HIDDEN, larger(second, 0))
    for row in range(count):
        scores[row] = total(load(hidden, row * HIDDEN, HIDDEN) * load(gated, HIDDEN, HIDDEN))
        scores[row] += total(load(features, row * FEATURES, FEATURES) * load(gated, 2 * HIDDEN, FEATURES))
    return scores, hidden, gates, gated


@compiled
def score(weights: np.ndarray, features: np.ndarray, context: np.ndarray) -> np.ndarray:
    return _forward(weights, features, context)[0]


@compiled(fastmath=True)
def softmax(scores: np.ndarray) -> np.ndarray:
    chances, top, total = np.empty_like(scores), np.float32(-1e30), np.float32(0)
    for value in scores:
        top = max(top, value)
    for row, value in enumerate(scores):
        chances[row] = np.exp(max(value - top, np.float32(-40)))
        total += chances[row]
    chances /= total
    return chances


@compiled(fastmath=True, inline="always")
def _add_outer(matrix: np.ndarray, left: np.ndarray, right: np.ndarray) -> None:
    for row in range(len(left)):
        factor = left[row]
        for column in range(len(right)):
            matrix[row, column] += factor * right[column]


@compiled(fastmath=True)
def add_gradient(
    weights: np.ndarray, features: np.ndarray, context: np.ndarray, chosen: int, gradient: np.ndarray
) -> None:
    """Adds the gradient of minus the log chance of the chosen row."""
    scores, hidden, gates, gated = _forward(weights, features, context)
    errors, of_gated, zero = softmax(scores), np.zeros(_GATED, np.float32), np.float32(0)
    errors[chosen] -= 1
    np.dot(errors, hidden, of_gated[HIDDEN : 2 * HIDDEN])
    np.dot(errors, features, of_gated[2 * HIDDEN :])
    for row in range(len(hidden)):
        error = errors[row]
        for unit in range(hidden.shape[1]):
            hidden[row, unit] = error * gated[HIDDEN + unit] * np.float32(hidden[row, unit] > zero)
            of_gated[unit] += hidden[row, unit]
    of_gates = np.dot(layers(weights)[1], of_gated)
    for gate in range(GATES):
        of_gates[gate] *= gate > 0 and gates[gate] > zero
    to_gates, from_gates, _ = layers(gradient)
    _add_outer(to_gates, context, of_gates)
    _add_outer(from_gates, gates, of_gated)
    of_hidden, to_hidden = np.dot(features.T, hidden).reshape(-1), gradient[_W_START:]
    for weight in range(len(to_hidden)):
        to_hidden[weight] += of_hidden[weight]
