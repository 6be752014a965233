"""The embedded recommender beside River, rtrec and implicit, each on one core."""

import tempfile
from collections.abc import Callable
from contextlib import redirect_stderr
from io import StringIO

import numpy as np
import pandas as pd
from implicit.als import AlternatingLeastSquares
from river import reco
from rtrec.models import SLIM
from scipy.sparse import csr_matrix
from threadpoolctl import threadpool_limits

from benchmarks.long_tail import long_tail
from benchmarks.measuring import median_micros, seconds, show
from benchmarks.quality_data import load
from divrec import Recommender

_SINGLY, _RTREC_KNOWN, _RTREC_BATCH, _ASKED, _TURN, _ROUNDS = 200_000, 20_000, 1000, 2000, 400, 3


def movielens() -> pd.DataFrame:
    log = load("ML-1M")
    return pd.DataFrame(
        {"user": log.user, "item": log.item, "rating": log.rating, "timestamp": log.time // 10**6}
    )


def river_rate(rows: list[tuple]) -> float:
    model = reco.BiasedMF(seed=0)
    return len(rows) / seconds(
        lambda: [model.learn_one(user, item, rating) for user, item, rating, _ in rows]
    )


def rtrec_rate(rows: list[tuple]) -> float:
    """Early in the stream, where it is fastest: an update costs more as its matrix grows."""
    model = SLIM(min_value=0, max_value=15, nn_feature_selection=50)
    events = [
        (user, item, time, rating) for user, item, rating, time in rows[: _RTREC_KNOWN + 3 * _RTREC_BATCH]
    ]
    with redirect_stderr(StringIO()):
        model.fit(events[:_RTREC_KNOWN], progress_bar=False)
        batches = [
            events[start : start + _RTREC_BATCH] for start in range(_RTREC_KNOWN, len(events), _RTREC_BATCH)
        ]
        return 3 * _RTREC_BATCH / seconds(lambda: [model.fit(batch, progress_bar=False) for batch in batches])


def frame_rate(frame: pd.DataFrame) -> float:
    """Until an answer reflects all of it."""
    with tempfile.TemporaryDirectory() as folder, Recommender(folder) as rec:
        return len(frame) / seconds(lambda: (rec.rate_many(frame), rec.recommend(0)))


def single_rate(rows: list[tuple], folder: str | None = None) -> float:
    with Recommender(folder) as rec:
        return len(rows) / seconds(lambda: ([rec.rate(*row) for row in rows], rec.recommend(0)))


def folded_in(frame: pd.DataFrame) -> Callable[[int], object]:
    """implicit's ALS with its default 100 factors. How long it trained does not affect its speed."""
    matrix = csr_matrix((np.ones(len(frame), np.float32), (frame.user, frame.item)))
    model = AlternatingLeastSquares(iterations=1, num_threads=1, random_state=0)
    model.fit(matrix, show_progress=False)
    return lambda user: model.recommend(0, matrix[user], recalculate_user=True)


def compare_lists(name: str, frame: pd.DataFrame, factor: int) -> float:
    """Two different sets of users: the first lets both sides load what they load on demand."""
    first, users = np.random.default_rng(0).choice(frame.user.unique(), (2, _ASKED)).tolist()
    als = folded_in(frame)
    with Recommender() as rec:
        rec.rate_many(frame)
        for side in als, rec.recommend:
            median_micros(side, first)
        # In turns, since the speed of a shared core drifts.
        turns = [users[start : start + _TURN] for start in range(0, _ASKED, _TURN)]
        theirs, ours = np.median([(median_micros(als, t), median_micros(rec.recommend, t)) for t in turns], 0)
    show(
        f"recommend, {name}",
        f"{ours:.0f} µs, ALS {theirs:.0f} µs: {theirs / ours:.1f}x",
        f"{factor}x",
        theirs >= factor * ours,
    )
    return ours


def main() -> None:
    frame = movielens()
    rows = list(frame.iloc[:_SINGLY].itertuples(index=False, name=None))
    Recommender().warm_up()
    rounds = [(river_rate(rows), frame_rate(frame), single_rate(rows)) for _ in range(_ROUNDS)]
    (river, many, single), rtrec = np.median(rounds, axis=0), rtrec_rate(rows)
    show("rate_many of a frame, durable", f"{many:,.0f} events/s", "200,000", many >= 200_000)
    show("  against River BiasedMF", f"{river:,.0f} events/s: {many / river:.1f}x", "4x", many >= 4 * river)
    show("  against rtrec SLIM", f"{rtrec:,.0f} events/s: {many / rtrec:.0f}x", "100x", many >= 100 * rtrec)
    show(
        "rate, one at a time, in memory",
        f"{single:,.0f} events/s: {single / river:.1f}x River",
        "0.5x",
        single >= river / 2,
    )
    with tempfile.TemporaryDirectory() as folder:
        show("rate, one at a time, durable", f"{single_rate(rows[:50_000], folder):,.0f} events/s")
    micros = compare_lists("ML-1M", frame, 2)
    show("recommend, ML-1M, median", f"{micros:.0f} µs", "250 µs", micros <= 250)
    compare_lists("100,000 items", pd.DataFrame(long_tail(3_000_000, 150_000, 100_000)), 10)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
