"""The embedded recommender at ten times the size, under a small memory budget, and with giant rows."""

import json
import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.child import python
from benchmarks.long_tail import LARGE, SMALL, long_tail
from benchmarks.measuring import median_micros, memory_mb, seconds, show
from divrec import Recommender
from divrec_core.settings import MEMORY_MB

_FRAME = 250_000


def run(stream: str, state: str, budget: float) -> dict[str, float]:
    """Learns a stream that is saved as frames, one at a time, so that the stream itself takes no memory."""
    learning, events, users = 0.0, 0, []
    with Recommender(state, memory_mb=budget) as rec:
        rec.warm_up()
        for path in sorted(Path(stream).iterdir()):
            frame = pd.DataFrame(np.load(path))
            learning, events = learning + seconds(rec.rate_many, frame), events + len(frame)
            users += frame.user.sample(5000, random_state=0).tolist()
        users = np.random.default_rng(0).choice(users, 20_000).tolist()
        median_micros(rec.recommend, users[:-3000])
        figures = {"event": 1e6 * learning / events, "request": median_micros(rec.recommend, users[-3000:])}
        rows = sum(size for (_, where), size in rec.state_bytes().items() if where == "memory")
        figures |= {"rows_mb": rows / 2**20, "close": seconds(rec.close)}
    figures["peak_mb"] = memory_mb(os.getpid(), "VmHWM")
    figures["disk_mb"] = sum(path.stat().st_size for path in Path(state).rglob("*")) / 2**20
    figures["reopen"] = seconds(lambda: Recommender(state, memory_mb=budget).recommend(users[0]))
    return figures


def measure(size: tuple[int, int, int], budget: float) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as stream, tempfile.TemporaryDirectory() as state:
        events = pd.DataFrame(long_tail(*size)).to_records(index=False)
        for start in range(0, len(events), _FRAME):
            np.save(f"{stream}/{start:09}.npy", events[start : start + _FRAME])
        figures = json.loads(python("-m", "benchmarks.scale", stream, state, budget).output)
    show(
        f"{size[0]:,} events, budget {budget} MB",
        "{event:.1f} µs an event, {request:.0f} µs a list, rows {rows_mb:.0f} MB, peak {peak_mb:.0f} MB, "
        "disk {disk_mb:.0f} MB, closed in {close:.1f} s, reopened in {reopen:.1f} s".format(**figures),
    )
    return figures


def giant_rows() -> None:
    """The last 50,000 events of a stream, in batches of 1,000."""
    rng, size = np.random.default_rng(0), 1_000_000
    streams = {
        "ordinary stream": long_tail(*SMALL),
        "one user with 200,000 events": {"user": np.zeros(200_000, int), "item": rng.permutation(200_000)},
        "one item with a million raters": {
            "user": np.arange(size),
            "item": np.zeros(size, int),
            "rating": rng.integers(1, 6, size),
        },
    }
    for name, columns in streams.items():
        frame = pd.DataFrame(columns)
        with tempfile.TemporaryDirectory() as folder, Recommender(folder) as rec:
            rec.rate_many(frame[:-50_000])
            batches = [frame[start : start + 1000] for start in range(len(frame) - 50_000, len(frame), 1000)]
            event = median_micros(rec.rate_many, batches) / 1000
            show(name, f"{event:.1f} µs an event, {median_micros(rec.recommend, [0] * 200):.0f} µs a list")


def main() -> None:
    Recommender().warm_up()
    giant_rows()
    small, large = measure(SMALL, MEMORY_MB), measure(LARGE, 3072)
    for name in "event", "request":
        growth = large[name] / small[name]
        show(f"time per {name}, at ten times the size", f"{growth:.2f}x", "1.5x", growth <= 1.5)
    show(
        "peak memory at ten times the size", f"{large['peak_mb']:.0f} MB", "4,096 MB", large["peak_mb"] < 4096
    )
    measure(SMALL, 64)


if __name__ == "__main__":
    print(json.dumps(run(sys.argv[1], sys.argv[2], float(sys.argv[3])))) if sys.argv[1:] else main()
