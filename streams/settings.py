"""What a worker is told at its start."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from divrec_core.errors import InvalidInput
from divrec_core.settings import MEMORY_MB, Fields, Model, TypeRules
from streams.connection import Connection
from streams.topics import Topics

PROCESSES = {"learn": ("route", "learn"), "answer": ("answer",)}
"""The processes of each role."""
ROLES = tuple(PROCESSES)

_MEMORY_PARTS = {"learn": 9, "answer": 1}
"""A history is read once for a whole visit, while every event touches the large rows of many items."""


@dataclass(frozen=True)
class WorkerSettings:
    connection: Connection
    state: Path
    roles: tuple[str, ...] = ROLES
    model: Model = field(default_factory=Model)
    ratings_topic: str | None = None
    fields: Fields = field(default_factory=Fields)
    types: TypeRules = field(default_factory=TypeRules)
    push: bool = False
    memory_mb: int = MEMORY_MB

    partitions: int | None = None
    """None takes the count that the namespace has."""
    replication: int | None = None
    retention_hours: float = 168
    compaction_hours: float = 24

    request_deadline: float = 30
    checkpoint_seconds: float = 10
    session_timeout: float = 8

    log_json: bool = False
    log_level: str = "info"

    def __post_init__(self) -> None:
        topics = self.topics
        if self.ratings_topic is not None and not re.fullmatch(r"[A-Za-z0-9_.-]{1,249}", self.ratings_topic):
            raise InvalidInput("ratings_topic must be the name of one topic", "ratings_topic")
        if self.events_topic != topics.ratings and self.events_topic in vars(topics).values():
            raise InvalidInput(f"divrec uses {self.events_topic} for something else", "ratings_topic")

    def memory_of(self, role: str) -> int:
        """Bytes for the rows of one of this worker's roles."""
        return (self.memory_mb << 20) * _MEMORY_PARTS[role] // sum(_MEMORY_PARTS[own] for own in self.roles)

    @property
    def topics(self) -> Topics:
        return Topics(self.connection.namespace)

    @property
    def events_topic(self) -> str:
        """Where other programs write events, in the shape of `fields`."""
        return self.ratings_topic or self.topics.ratings

    @property
    def input_topics(self) -> list[str]:
        return sorted({self.topics.ratings, self.events_topic, self.topics.catalog})
