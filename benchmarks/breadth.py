"""Every kind of request, method and filter, through Python, HTTP and Kafka, on small and large data."""

import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, get_args

import numpy as np
import pandas as pd

from benchmarks.embedded import movielens
from benchmarks.long_tail import long_tail
from benchmarks.measuring import median_micros, seconds
from divrec import Recommender
from divrec_core.messages import Method
from divrec_core.service import Service
from streams.broker import LocalBroker
from tests.server import serving
from tests.workers import Cluster

DATA: dict[str, Callable[[], pd.DataFrame]] = {
    "10,000 events": lambda: pd.DataFrame(long_tail(10_000, 500, 400)),
    "ML-1M": movielens,
    "100,000 items": lambda: pd.DataFrame(long_tail(1_000_000, 50_000, 100_000)),
}
_ASKED = 100


def calls(service: Service, items: list[int]) -> dict[str, Callable[[int], Any]]:
    def listing(**options: Any) -> Callable[[int], Any]:
        return lambda user: service.recommend(user, **options)

    def item(user: int) -> int:
        return items[user % len(items)]

    return {
        **{method: listing(method=method) for method in get_args(Method)},
        "ranking=popularity": listing(ranking="popularity"),
        "n=100": listing(n=100),
        "novelty=0.5": listing(novelty=0.5),
        "exclude of 100": listing(exclude=items[:100]),
        "candidates of 300": listing(candidates=items[:300]),
        "a category of 5%": listing(categories=["3"]),
        "include_seen": listing(include_seen=True),
        "recent of 5": lambda user: service.recommend(recent=[item(user + step) for step in range(5)]),
        "a new user": lambda user: service.recommend(f"new {user}"),
        "similar": lambda user: service.similar(item(user)),
        "predict": lambda user: service.predict(user, item(user)),
        "history": service.history,
        "item": lambda user: service.item(item(user)),
        "search": lambda user: service.search(f"item {item(user)}"),
        "rate, then recommend": lambda user: (service.rate(user, item(user), 4), service.recommend(user)),
    }


def timings(service: Service, frame: pd.DataFrame) -> dict[str, float]:
    """Medians in microseconds."""
    rng = np.random.default_rng(0)
    catalog = frame.item.unique().tolist()
    service.put_items(
        {"item": item, "title": f"Item {item}", "categories": [str(item % 20)]} for item in catalog
    )
    found = {
        "rate_many, per event": 1e6 * seconds(lambda: (service.rate_many(frame), service.wait())) / len(frame)
    }
    first, users = rng.choice(frame.user.unique(), (2, _ASKED), replace=False).tolist()
    for name, call in calls(service, rng.choice(frame.item, 1000).tolist()).items():
        median_micros(call, first)
        found[name] = median_micros(call, users)
    found["recommend_many, per user"] = 1e6 * seconds(service.recommend_many, users * 10) / (10 * _ASKED)
    found["export, per event"] = 1e6 * seconds(lambda: sum(1 for _ in service.export())) / len(frame)
    found["forget"] = median_micros(service.forget, users[:20])
    return found


@contextmanager
def opened(interface: str) -> Iterator[Service]:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        if interface == "Kafka":
            broker = stack.enter_context(LocalBroker(folder / "kafka"))
            yield stack.enter_context(stack.enter_context(Cluster(broker.address, folder)).start().client())
        else:
            rec = stack.enter_context(Recommender(folder))
            yield stack.enter_context(serving(rec)) if interface == "HTTP" else rec


def main(interfaces: list[str]) -> None:
    Recommender().warm_up()
    table = {}
    for name, make in DATA.items():
        frame = make()
        for interface in interfaces:
            with opened(interface) as service:
                table[interface, name] = timings(service, frame)
            print(f"Done: {name} through {interface}", file=sys.stderr)
    print(
        pd.DataFrame(table)[interfaces].to_string(float_format=lambda micros: f"{micros:,.{micros < 100:d}f}")
    )


if __name__ == "__main__":
    main(sys.argv[1:] or ["Python", "HTTP", "Kafka"])
