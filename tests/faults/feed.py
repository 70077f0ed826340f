"""One small city, sent by a producer that sometimes sends twice and sometimes aborts a transaction."""

import asyncio
import json
from functools import cache

import polars as pl
from aiokafka import AIOKafkaProducer

from mobtree_stream.simulate import simulate
from streams.kafka import ordered_producer

SETTINGS = {"shards": 4, "partitions": 3, "k": 5, "min_days": 2, "min_checkins": 4, "max_leaves": 4}
_BAD_EVERY = 500
_EVENTS_PER_MESSAGE = 1000


@cache
def city():
    """Two weeks of events in time order, a few of them without a time."""
    events = pl.concat(simulate(300, 14, checkins_per_day=8, radius_km=2)).drop("routine").to_dicts()
    return [event | {"time": None} if at % _BAD_EVERY == 0 else event for at, event in enumerate(events)]


class Feed:
    def __init__(self, services, random):
        self._brokers, self._partitions, self._topic = (
            services.brokers,
            services.partitions,
            services.topic("checkins"),
        )
        self._random = random
        self.producer = ordered_producer(bootstrap_servers=self._brokers)
        self.sent = self.resent = self.aborted = 0

    async def up_to(self, share):
        events = city()[self.sent : round(share * len(city()))]
        await self._send(self.producer, events)
        self.sent += len(events)

    async def unreliably(self, seconds, steady):
        """All of it, over `seconds`. A transaction takes the lock `steady`, so that no restart cuts it short."""
        ticks = int(seconds * 4)
        aborts = self._random.sample(range(ticks), 2)
        for tick in range(ticks):
            if tick in aborts:
                async with steady:
                    await self._abort([event | {"user": "ghost"} for event in city()[self.sent :][:100]])
            await self.up_to((tick + 1) / ticks)
            if self._random.random() < 0.1:
                again = [event for event in city()[: self.sent][-50:] if event["time"]]
                await self._send(self.producer, again)
                self.resent += len(again)
            await asyncio.sleep(seconds / ticks)

    async def _send(self, producer, events):
        """Each event goes to any partition, whoever its user is."""
        hands = [[] for _ in range(self._partitions)]
        for event in events:
            self._random.choice(hands).append(event)
        sent = [
            await producer.send(
                self._topic, json.dumps(hand[at : at + _EVENTS_PER_MESSAGE]).encode(), partition=number
            )
            for number, hand in enumerate(hands)
            for at in range(0, len(hand), _EVENTS_PER_MESSAGE)
        ]
        await asyncio.gather(*sent)

    async def _abort(self, events):
        async with AIOKafkaProducer(
            bootstrap_servers=self._brokers, transactional_id=self._topic
        ) as producer:
            await producer.begin_transaction()
            await self._send(producer, events)
            await asyncio.sleep(0.5)  # long enough for a careless consumer to read them
            await producer.abort_transaction()
        self.aborted += len(events)
