"""What an operator does to a running namespace: flush it, erase a user, or rebuild Redis."""

import asyncio
import datetime
import time
from collections.abc import Callable
from dataclasses import dataclass

from mobtree_stream.checkins.pseudonyms import Pseudonyms
from mobtree_stream.checkins.rejects import Reason
from mobtree_stream.dates import DAY_US, HOUR_US, MINUTE_US, NO_DATE, to_date
from mobtree_stream.erasures import Erasure
from mobtree_stream.errors import MobtreeError
from mobtree_stream.packing import pack
from mobtree_stream.settings import Settings
from mobtree_stream.timing.control import Control
from mobtree_stream.timing.watermark import last_date_over
from streams.agents.roles import ROLES
from streams.kafka import Kafka, Output
from streams.ledger import Founding, Ledger
from streams.outages import Patience
from streams.status import Snapshot, snapshot
from streams.store import Command, Store, starting_offsets
from streams.topics import RETENTION_DAYS, read_configs

_POLL_SECONDS = 0.2
_EASTERNMOST_US = 14 * HOUR_US
_START_SECONDS = 15  # a worker that was started a moment ago may not have founded the namespace yet


@dataclass
class Namespace:
    kafka: Kafka
    store: Store
    ledger: Ledger
    founding: Founding

    @classmethod
    async def open(cls, kafka: Kafka, *, wait: bool = False) -> "Namespace":
        store = Store(kafka.services)
        store.ask("PING")
        ledger, founding = await Ledger.of_existing(kafka, _START_SECONDS * wait)
        founding.require_same({"input_topic": kafka.services.other_input})
        return cls(kafka, store, ledger, founding)

    async def look(self) -> Snapshot:
        return await snapshot(self.kafka, self.store)

    async def wait_until(self, done: Callable[[Snapshot], bool]) -> Snapshot:
        """For as long as the workers get on, and for `outage-seconds` if they do not."""
        services = self.kafka.services
        patience, offsets, moved_at = Patience(services), None, time.monotonic()
        while True:
            with patience.attempt():
                now = await self.look()
                if done(now):
                    return now
                if now.offsets != offsets or self.store.ask("EXISTS", self.store.key("auditing")):
                    offsets, moved_at = now.offsets, time.monotonic()
                elif time.monotonic() - moved_at > services.outage_seconds:
                    waiting = " and ".join(role for role, lag in now.lag.items() if any(lag)) or "all roles"
                    raise MobtreeError(
                        f"Nothing has moved for {services.outage_seconds:g} s. Start `mobtree worker` for "
                        f"{waiting} in the namespace {services.namespace}, and try again."
                    )
            await asyncio.sleep(_POLL_SECONDS)

    async def read_so_far(self, role: str = "intake") -> Snapshot:
        """Wait until a role has read all that has arrived by now."""
        held = await self.kafka.offsets(ROLES[role].reads)
        return await self.wait_until(
            lambda now: all(
                not span or at >= span.stop for at, span in zip(now.offsets[role], held, strict=False)
            )
        )

    async def catch_up(self) -> None:
        """Wait until what has arrived by now has been through all the roles."""
        for role in ROLES:
            await self.read_so_far(role)


async def flush(namespace: Namespace, *, force: bool) -> tuple[Snapshot, bool]:
    """Close all open dates and the period. Returns the state afterwards, and whether anything was left to do."""
    now = await namespace.read_so_far()
    through = now.latest
    if through == NO_DATE or through <= now.monitor.flushed:
        return now, False
    closed = min(state.time.over for state in now.intake)
    workers = Settings(grace_hours=max(state.grace_hours for state in now.intake))
    if not force and through > max(closed, last_date_over(time.time_ns() // 1000, workers)):
        raise MobtreeError(
            f"{to_date(through)} is not over everywhere yet, so closing it would make its remaining events late. "
            "Wait, or give --force if no more will come."
        )
    control = Control("flush", to_date(through)).to_bytes(namespace.kafka.services.namespace)
    await namespace.kafka.send(Output("checkins", number, control) for number in range(len(now.intake)))
    await namespace.read_so_far()
    return await namespace.wait_until(lambda now: now.monitor.flushed >= through), True


async def record_erasure(namespace: Namespace, secret: bytes, user_id: str) -> Erasure:
    """From here on the erasure holds, whether or not a worker is running."""
    namespace.founding.require_secret(secret)
    now = await namespace.look()
    # What intake has not read yet, or has rejected and a replay might accept, may be dated as late as the clock allows.
    rejects = {reason for state in now.intake for reason in state.account.rejects} - {Reason.late.name}
    ahead_minutes = max(Settings.future_minutes, *(state.future_minutes for state in now.intake))
    by_clock = (time.time_ns() // 1000 + int(ahead_minutes * MINUTE_US) + _EASTERNMOST_US) // DAY_US
    all_known = now.latest != NO_DATE and not rejects and not any(now.lag["intake"])
    erasure = Erasure(Pseudonyms(secret).of_ids([user_id])[0], now.latest if all_known else by_clock)
    await namespace.ledger.append(erasure)
    return erasure


async def await_erasures(namespace: Namespace) -> None:
    count = len(namespace.ledger.erasures)
    await namespace.wait_until(
        lambda now: min(now.tree.erasures, *(shard.erasures for shard in now.shards)) >= count
    )


async def remains(kafka: Kafka) -> dict[str, datetime.date | None]:
    """For each topic with personal data, the date by which what it holds now is deleted; None for never."""
    until: dict[str, datetime.date | None] = {}
    topics = ("checkins", "visits", "days", "periods")
    configs = await read_configs(kafka, topics)
    for topic in topics:
        config = configs.get(topic, {})
        retention_ms = int(config.get("retention.ms", (RETENTION_DAYS[topic] or 0) * 86_400_000))
        last_ms = time.time_ns() // 1_000_000 + retention_ms + int(config.get("segment.ms", 86_400_000))
        forever = retention_ms < 0 or last_ms > 2**46
        until[kafka.services.topic(topic)] = None if forever else to_date(last_ms * 1000 // DAY_US + 1)
    return until


async def prepare_rebuild(namespace: Namespace) -> None:
    """Set an empty Redis up so that workers work the input through again.

    Encode starts after the visits that are there, as intake sends them all anew. The tree starts from the
    oldest days, which reach further back than the input, and drops the second copies as repeats.
    """
    store, kafka = namespace.store, namespace.kafka
    if store.ask("EXISTS", store.key("namespace")):
        raise MobtreeError(
            f"Redis still has the state of {kafka.services.namespace}, so there is nothing to rebuild. "
            "If a rebuild was interrupted, `mobtree worker` finishes it."
        )
    with store.explained():
        leftovers = [("UNLINK", key) for key in store.redis.scan_iter(store.key("*"), count=1000)]
    starts: list[Command] = []
    for name, role in ROLES.items():
        held = await kafka.offsets(role.reads)
        starts += starting_offsets(
            store, name, [span.stop if name == "encode" else span.start for span in held]
        )
    store.run([*leftovers, *starts, ("SET", store.key("namespace"), pack(namespace.founding))])
