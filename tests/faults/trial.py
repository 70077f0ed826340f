"""One namespace from its first event to its flush, and all that must come out the same whatever happens."""

import asyncio
import json
import uuid
from collections import Counter
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from random import Random

from streams.agents.roles import ROLES
from streams.kafka import connect
from streams.operations import Namespace, flush
from streams.tail import tail
from tests.faults.feed import SETTINGS, Feed
from tests.faults.fleet import Fleet
from tests.live import Live, by_date_and_user

ALL = tuple(ROLES)


@dataclass
class Trial:
    fleet: Fleet
    feed: Feed
    faults: Counter = field(default_factory=Counter)
    results: dict = field(default_factory=dict)

    def differences(self, calm):
        differing = [name for name, value in calm.results.items() if self.results.get(name) != value]
        return self.fleet.problems + [f"{name} differ" for name in differing]

    @asynccontextmanager
    async def namespace(self):
        async with connect(self.fleet.live.services) as kafka:
            yield await Namespace.open(kafka)

    async def catch_up(self, *roles):
        async with self.namespace() as namespace:
            for role in roles or ALL:
                await namespace.read_so_far(role)

    async def finish(self):
        await self.feed.up_to(1)
        async with self.namespace() as namespace:
            await flush(namespace, force=False)
            await namespace.catch_up()
            self.results = await _results(namespace, self.feed)


@asynccontextmanager
async def trial(servers, folder, seed=0, layout=(ALL,), without="nothing", **settings):
    """Workers with the roles of `layout` are running when the block begins, and killed when it ends."""
    name = f"faults-{seed}-{uuid.uuid4().hex[:6]}"
    (folder / name).mkdir()
    with Live(servers.env | {"MOBTREE_NAMESPACE": name}, folder / name) as live:
        live.set(**SETTINGS | {"audit_every_days": 0} | settings)
        fleet, feed = Fleet(live, without), Feed(live.services, Random(f"feed {seed}"))
        await asyncio.gather(*[fleet.started(fleet.start(roles)) for roles in layout])
        supervisor = asyncio.create_task(fleet.supervise())
        await feed.producer.start()
        try:
            yield Trial(fleet, feed)
        finally:
            supervisor.cancel()
            await asyncio.wait([asyncio.ensure_future(feed.producer.stop())], timeout=5)


async def _results(namespace, feed):
    kafka, store, status = namespace.kafka, namespace.store, (await namespace.look()).to_json()
    found = {
        topic: [
            json.loads(line)
            async for lines in tail(kafka, topic, follow=False)
            for line in lines.splitlines()
        ]
        for topic in ("days", "audits", "alerts", "rejects")
    }
    events = status["events"]
    return {
        "days": by_date_and_user(found["days"]),
        "releases": sorted(
            set(await kafka.values("releases"))
        ),  # two that differ in a byte would both be here
        "audits": sorted(found["audits"], key=lambda audit: audit["id"]),
        "alerts": found["alerts"],
        "rejects": Counter(reject["reason"] for reject in found["rejects"]),
        "events": events | {name: events[name] - feed.resent for name in ("received", "duplicate")},
        "totals": {name: status[name] for name in ("users", "days", "releases", "rejects")},
        "rank tables": [store.redis.hgetall(store.key("ranks", n)) for n in range(kafka.services.shards)],
        "open dates": store.redis.keys(store.key("*", "open", "*")),
    }
