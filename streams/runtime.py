"""What the agents of one process share."""

import asyncio
import time
from dataclasses import dataclass, field
from pathlib import Path

from streams.manifest import Manifest
from streams.outbox import Outbox
from streams.progress import Board
from streams.settings import WorkerSettings

_TURNS = 16


@dataclass
class Runtime:
    settings: WorkerSettings
    manifest: Manifest
    folder: Path
    trusted_seconds: float
    board: Board
    outbox: Outbox
    news: asyncio.Event = field(default_factory=asyncio.Event)
    """Set when there is progress to report."""
    last_request: float = 0.0
    checkpointing: set[object] = field(default_factory=set)
    """The shards with a checkpoint under way. Others wait, since each holds a copy of its changed rows."""
    _turn: asyncio.Lock = field(default_factory=asyncio.Lock)

    async def breathe(self) -> None:
        """Call between slices of long work.

        A request takes about ten turns of the event loop, and would wait for a slice in each. So while
        requests are coming, slices queue up, with enough turns between two for one to get through.
        """
        async with self._turn:
            for _ in range(_TURNS if time.monotonic() - self.last_request < 1 else 1):
                await asyncio.sleep(0)
