"""A process's periodic chores: reports, gauges, memory budgets, and trimming the internal topics."""

import asyncio
import contextlib
import logging
from collections import Counter

import msgspec
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition, errors
from aiokafka.admin import RecordsToDelete

from divrec_core import metrics
from divrec_core.stages.budget import share_budget
from streams.connection import started
from streams.outbox import allowance
from streams.progress import HEARTBEAT_SECONDS, Board, Report
from streams.roles.base import Role
from streams.stateful import StatefulShard
from streams.topics import STATEFUL_STAGES
from streams.waiting import happens

log = logging.getLogger(__name__)

_REPORT_GAP_SECONDS, _STEADY_GAP_SECONDS = 0.03, 0.2
_TRICKLE_EVENTS = 100
_SECONDS_AN_EVENT = 2e-6
"""A stage takes several times as long, so it does not run out of events between two reports."""


async def report(role: Role, producer: AIOKafkaProducer) -> None:
    """Says how far each shard is: soon after any progress, and otherwise as a sign of life."""
    shards, board, was_ready = role.shards, role.runtime.board, False
    inputs = role.runtime.settings.input_topics if "router" in role.stages else []
    while True:
        if (ready := shards.ready) and not was_ready:
            log.info("Ready, with %d partitions", len(shards.owned))
        metrics.READY.set(was_ready := ready)
        entries = [shard.progress() for shard in shards.open() if shard.ready]
        ahead = role.runtime.outbox.ahead()
        message = Report(not ready, entries, inputs, role.index.positions if role.index else {}, ahead)
        with contextlib.suppress(errors.KafkaError):
            await producer.send_and_wait(role.topics.progress, msgspec.json.encode(message), partition=0)
        await asyncio.sleep(_report_gap(board))
        await happens(role.runtime.news, within=_REPORT_GAP_SECONDS if ahead else HEARTBEAT_SECONDS)


def _report_gap(board: Board) -> float:
    """Every process reads every report, so they come only as often as somebody may be waiting for one."""
    ahead, room = board.ahead, allowance(board.ratings)
    if ahead <= _TRICKLE_EVENTS:
        return _REPORT_GAP_SECONDS
    return _STEADY_GAP_SECONDS if ahead < room / 2 else max(_REPORT_GAP_SECONDS, room * _SECONDS_AN_EVENT)


async def measure(role: Role) -> None:
    """Keeps the gauges current, and shares the process's memory among the partitions that it has now."""
    settings = role.runtime.settings
    async with started(settings.connection.offset_reader()) as consumer:
        while True:
            role.shards.sweep()
            stored = Counter[str]()
            for name in role.stages:
                shards = [shard for shard in role.shards.open() if shard.name == name]
                metrics.PARTITIONS.labels(name).set(len(shards))
                if name in STATEFUL_STAGES:
                    metrics.STATE_BYTES.labels(name, "memory").set(
                        sum(s.stage.resident_bytes for s in shards)
                    )
                    metrics.STATE_BYTES.labels(name, "disk").set(
                        sum(s.changelog.store.disk_bytes for s in shards)
                    )
            if stateful := [shard for shard in role.shards.open() if isinstance(shard, StatefulShard)]:
                share_budget([shard.stage for shard in stateful], settings.memory_of(role.name))
            for shard in stateful:
                stored.update(shard.counts())
            for kind in ("users", "items", "ratings") if role.index else ():
                metrics.STORED.labels(kind).set(stored[kind])
            with contextlib.suppress(errors.KafkaError):
                await _measure_lag(role, consumer)
            await asyncio.sleep(0.5)


async def _measure_lag(role: Role, consumer: AIOKafkaConsumer) -> None:
    watched = [*role.shards.owned, *(role.index.partitions if role.index else ())]
    ends = await consumer.end_offsets(watched) if watched else {}
    lags = dict.fromkeys(role.stages, 0)
    for shard in role.shards.open():
        lags[shard.name] += shard.progress().lag(ends.get(shard.partition, 0))
    if role.index:
        positions = role.index.positions
        lags["index"] = sum(max(0, ends[tp] - positions.get(tp.partition, 0)) for tp in role.index.partitions)
    for name, lag in lags.items():
        metrics.LAG.labels(name).set(lag)


async def trim(role: Role) -> None:
    """Deletes what checkpoints have made needless, so internal topics hold seconds of data and not days."""
    trimmed: dict[TopicPartition, int] = {}
    async with role.runtime.settings.connection.admin() as admin:
        while True:
            await asyncio.sleep(min(role.runtime.settings.checkpoint_seconds, 5))
            moved = [shard for shard in role.shards.open() if shard.saved != trimmed.get(shard.partition)]
            if not moved:
                continue
            saved = {shard.partition: shard.saved for shard in moved}
            await role.app.publish_offsets(saved)
            spent = {
                s.partition: RecordsToDelete(saved[s.partition])
                for s in moved
                if isinstance(s, StatefulShard)
            }
            # Where Kafka does not allow it, retention does the same later.
            with contextlib.suppress(errors.KafkaError):
                if spent:
                    await admin.delete_records(spent)
                trimmed |= saved
