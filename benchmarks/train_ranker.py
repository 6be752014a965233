"""Trains the blend's starting weights: `python -m benchmarks.train_ranker`.

With `--without NAME`, it leaves that data set out, and `--to FILE` keeps the shipped weights as they are.
"""

from pathlib import Path

import numpy as np
import typer

from benchmarks.ranker_samples import SIZES, Samples, made_up_plans, plans, samples
from benchmarks.soap import Soap
from divrec_core.blend.columns import STREAM_CONTEXT
from divrec_core.blend.ranker import WEIGHTS, add_gradient, layers
from divrec_core.blend.weights import STARTING
from divrec_core.compiled import compiled

BATCH, EPOCHS, RATE, DECAY = 128, 10, 4e-3, 0.07

SWAPPED = 0.5
"""The share of samples that get another's `STREAM_CONTEXT`. With four streams to learn from, the ranker
would else tell them apart by it, and do badly on a fifth."""


@compiled
def _gradient(weights: np.ndarray, features: np.ndarray, context: np.ndarray) -> np.ndarray:
    gradient = np.zeros_like(weights)
    for sample in range(len(context)):
        add_gradient(weights, features[sample], context[sample], np.int64(0), gradient)
    return gradient


def fit(parts: list[Samples]) -> np.ndarray:
    features, context = (np.concatenate(column) for column in zip(*parts, strict=True))
    random = np.random.default_rng(0)
    weights = np.zeros(WEIGHTS, np.float32)
    for layer, spread in zip(layers(weights), (0.15, 0.02, 0.15), strict=True):
        layer[:] = random.normal(0, spread, layer.shape)
    layers(weights)[0][0] += 0.3  # The constant of the context, so that every gate starts open.
    batches, optimisers = len(context) // BATCH, [Soap(layer.shape) for layer in layers(weights)]
    for epoch in range(EPOCHS):
        mixed, swapped = context.copy(), np.flatnonzero(random.random(len(context)) < SWAPPED)
        donors = random.integers(len(context), size=len(swapped))
        mixed[np.ix_(swapped, STREAM_CONTEXT)] = context[np.ix_(donors, STREAM_CONTEXT)]
        order = random.permutation(len(context))[: batches * BATCH].reshape(batches, BATCH)
        for step, batch in enumerate(order, epoch * batches + 1):
            gradient = _gradient(weights, features[batch].astype(np.float32), mixed[batch])
            pace = RATE * min(step / 100, 1 - step / (EPOCHS * batches))
            for layer, part, optimiser in zip(layers(weights), layers(gradient), optimisers, strict=True):
                layer -= pace * (optimiser.direction(part) + DECAY * layer)
    return weights


def main(without: str = "", to: Path = STARTING) -> None:
    if len(np.load(STARTING)) != WEIGHTS:  # Samples do not depend on the weights, but an engine loads them.
        np.save(STARTING, np.zeros(WEIGHTS, "<f2"))
    parts = list(map(samples, made_up_plans()))
    for name in [name for name in SIZES if name != without]:
        parts += map(samples, plans(name))
        print(f"{name}: {sum(len(part.context) for part in parts):,} samples so far", flush=True)
    np.save(to, fit(parts).astype("<f2"))


if __name__ == "__main__":
    typer.run(main)
