"""`divrec worker`: a cluster's agents, or a preview of what they would read."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option

from divrec.cli.kafka_options import KafkaOptions
from divrec.cli.options import (
    DEFAULT_STATE,
    FieldOptions,
    LogJson,
    LogLevel,
    MemoryMb,
    MetricsHost,
    Types,
)
from divrec.cli.terminal import print_table, say

if TYPE_CHECKING:
    from streams.settings import WorkerSettings


@dataclass(frozen=True)
class Tuning:
    """Settings whose defaults are those of `WorkerSettings` and `Model`."""

    partitions: Annotated[
        int | None,
        Option(min=1, max=1024, help="Of a new namespace: the most workers it can use.  [default: 4]"),
    ] = None
    replication: Annotated[
        int | None, Option(min=1, help="Replicas of new topics.  [default: 3, or every broker of fewer]")
    ] = None
    retention_hours: Annotated[
        float | None, Option(min=0.0001, help="How long new topics keep events.  [default: 168]")
    ] = None
    compaction_hours: Annotated[
        float | None, Option(min=0.0001, help="How soon new changelogs drop erased rows.  [default: 24]")
    ] = None
    request_deadline: Annotated[
        float | None, Option(min=0.1, metavar="SECONDS", help="Drop requests older than this.  [default: 30]")
    ] = None
    checkpoint_seconds: Annotated[
        float | None, Option(min=0.1, help="Time between checkpoints.  [default: 10]")
    ] = None
    session_timeout: Annotated[
        float | None,
        Option(min=2, metavar="SECONDS", help="When others take over a silent worker.  [default: 8]"),
    ] = None
    memory_mb: MemoryMb = None


def worker(
    state: Annotated[
        Path, Option(metavar="DIR", help="Keep this worker's copy of its rows here.")
    ] = DEFAULT_STATE,
    role: Annotated[Literal["learn", "answer"] | None, Option(help="Run one role.  [default: both]")] = None,
    ratings_topic: Annotated[
        str | None, Option(metavar="TOPIC", help="Also read events from this topic of your own.")
    ] = None,
    types: Types = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Show how the first messages would be read, and change nothing.")
    ] = False,
    push: Annotated[bool, Option("--push", help="Publish a user's new list after each choice.")] = False,
    seed: Annotated[int, Option(help="Seed of the signatures, fixed for a namespace.")] = 0,
    signature_bits: Annotated[int, Option(help="Length of the signatures, fixed for a namespace.")] = 512,
    metrics_port: Annotated[
        int | None,
        Option(min=0, max=65535, help="Serve /metrics, /healthz and /readyz.  [default: a free port]"),
    ] = None,
    metrics_host: MetricsHost = "127.0.0.1",
    log_json: LogJson = False,
    log_level: LogLevel = "info",
    *,
    kafka: KafkaOptions,
    fields: FieldOptions,
    tuning: Tuning,
) -> None:
    """Run the Faust agents that learn from events and answer requests. Start more to share the load."""
    from divrec_core import logs
    from divrec_core.settings import Model, TypeRules
    from streams.settings import ROLES, WorkerSettings
    from streams.worker import run

    settings = WorkerSettings(
        kafka.connection(),
        state.resolve(),
        roles=(role,) if role else ROLES,
        model=Model(seed, signature_bits),
        ratings_topic=ratings_topic,
        fields=fields.fields(),
        types=TypeRules.parse(types),
        push=push,
        log_json=log_json,
        log_level=log_level,
        **{name: value for name, value in vars(tuning).items() if value is not None},
    )
    if dry_run:
        return _show_reading(settings)
    logs.configure("worker", as_json=log_json, level=log_level)
    return run(settings, metrics_host, metrics_port or 0)


def _show_reading(settings: "WorkerSettings") -> None:
    import asyncio

    from streams.preview import preview

    readings = asyncio.run(preview(settings))
    if not readings:
        return say(f"{settings.events_topic} has no messages yet.")
    columns = (
        "partition",
        "offset",
        "op",
        "user",
        "item",
        "rating",
        "type",
        "type_weight",
        "timestamp",
        "problem",
    )
    shown = [name for name in columns if any(name in reading for reading in readings)]
    print_table(shown, ([reading.get(name) for name in shown] for reading in readings), settings.events_topic)
    if not any("op" in reading for reading in readings):
        say("None of these would count. Check --user-field, --item-field and --types.")
    return None
