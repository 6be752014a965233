"""What the server needs from a service beyond its verbs: each form offers it differently."""

from typing import Any, Protocol

from divrec_core import messages as m
from divrec_core import metrics


class Remote(Protocol):
    """A cluster's client on the server's own event loop."""

    async def connect(self) -> object: ...

    async def ask(self, request: m.Request) -> Any: ...

    async def close(self) -> None: ...


def connect(service: Any) -> Remote | None:
    """Gives a cluster client's way to ask without blocking. Warms up and gauges a `Recommender`."""
    if hasattr(service, "twin"):
        return service.twin()
    service.warm_up()
    service.status()  # Brings the index up to date, which the first request would otherwise wait for.
    metrics.QUALITY.watch(service.quality)
    metrics.LAG.labels("users").set(0)  # A write returns only once it is learned.
    for kind in ("users", "items", "ratings"):
        metrics.STORED.labels(kind).set_function(lambda kind=kind: getattr(service.status(), kind))  # type: ignore[misc]
    for part in service.state_bytes():
        metrics.STATE_BYTES.labels(*part).set_function(lambda part=part: service.state_bytes()[part])  # type: ignore[misc]
    return None


def disconnect() -> None:
    """Keeps later scrapes away from a service that is about to close."""
    metrics.QUALITY.watch(None)
    metrics.STORED.clear()
    metrics.STATE_BYTES.clear()
