"""Decodes and routes. That is half the work of learning, and no checkpoint of rows may hold it up."""

from aiokafka import TopicPartition

from streams.agents.router import Router
from streams.agents.sources import Source
from streams.roles.base import Role, Spawn
from streams.shards import Shard


class Wiring(Role):
    name, stages = "route", ("router",)

    def create_shard(self, partition: TopicPartition) -> Shard:
        return Source(self.runtime, partition)

    async def start(self, spawn: Spawn) -> None:
        router, self.app.paced = Router(self.runtime, self.shards), True
        self.app.consume({self.topics.ratings, self.runtime.settings.events_topic}, router.events)
        self.app.consume([self.topics.catalog], router.catalog)
