"""What must outlive Redis: the settings that are fixed for a namespace, and its erasures."""

import asyncio
import logging
import time
from typing import Any

import msgspec

from mobtree_stream.checkins.pseudonyms import Pseudonyms
from mobtree_stream.erasures import Erasure
from mobtree_stream.errors import InputError, MobtreeError
from mobtree_stream.packing import pack, unpack
from mobtree_stream.settings import Settings, spelled
from streams.kafka import Kafka, Output
from streams.services import OutageError, Services
from streams.store import Store, lost_state, starting_offsets

_log = logging.getLogger(__name__)


class Founding(msgspec.Struct, tag="founding"):
    fingerprint: str  # of the secret
    fixed: dict[str, Any]  # the shards, the input topic and the encoding settings

    @classmethod
    def of(cls, settings: Settings, services: Services, secret: bytes) -> "Founding":
        layout = {"shards": services.shards, "input_topic": services.other_input}
        return cls(Pseudonyms(secret).fingerprint, layout | settings.of_group("encoding"))

    def require_secret(self, secret: bytes) -> None:
        if self.fingerprint != Pseudonyms(secret).fingerprint:
            raise InputError(
                "The secret is not the one that this namespace began with. Restore MOBTREE_SECRET, "
                "or use another --namespace."
            )

    def require(self, settings: Settings, services: Services, secret: bytes) -> None:
        self.require_secret(secret)
        self.require_same(Founding.of(settings, services, secret).fixed)

    def require_same(self, ours: dict[str, Any]) -> None:
        changed = [
            f"--{spelled(name)} is {_shown(ours[name])} but was {_shown(value)}"
            for name, value in self.fixed.items()
            if ours.get(name, value) != value
        ]
        if changed:
            raise InputError(
                f"{'; '.join(changed)} when this namespace began. Set it back, or use another --namespace."
            )


class _Entry(msgspec.Struct):
    entry: Founding | Erasure


class Ledger:
    """The `ledger` topic, which never expires, as far as it has been read."""

    def __init__(self, kafka: Kafka) -> None:
        self.founding: Founding | None = None
        self.erasures: list[Erasure] = []
        self._kafka = kafka
        self._offset = 0
        self._reading = asyncio.Lock()

    async def refresh(self) -> "Ledger":
        async with self._reading:
            (end,) = await self._kafka.ends("ledger", 1)
            for value in await self._kafka.values("ledger", {0: range(self._offset, end)}):
                entry = unpack(value, _Entry).entry
                if isinstance(entry, Erasure):
                    self.erasures.append(entry)
                else:
                    self.founding = self.founding or entry
            self._offset = end
        return self

    async def append(self, entry: Founding | Erasure) -> None:
        await self._kafka.send([Output("ledger", 0, pack(_Entry(entry)))])
        await self.refresh()

    @classmethod
    async def of_existing(cls, kafka: Kafka, wait_seconds: float = 0) -> tuple["Ledger", Founding]:
        ledger, deadline = cls(kafka), time.monotonic() + wait_seconds
        while not (await kafka.partitions("ledger") and (founding := (await ledger.refresh()).founding)):
            if time.monotonic() >= deadline:
                raise MobtreeError(
                    f"No worker has run in the namespace {kafka.services.namespace}. "
                    "Check --namespace, or start `mobtree worker`."
                )
            await asyncio.sleep(0.2)
        return ledger, founding


async def join_namespace(kafka: Kafka, store: Store, settings: Settings, secret: bytes) -> Ledger:
    """Found the namespace, or make sure that this worker agrees with it. Redis is written first."""
    check_redis(store)
    ledger, key = await Ledger(kafka).refresh(), store.key("namespace")
    if ledger.founding is None:
        starts = starting_offsets(store, "intake", [span.start for span in await kafka.offsets("checkins")])
        store.run([*starts, ("SET", key, pack(Founding.of(settings, kafka.services, secret)), "NX")])
    if (stored := store.ask("GET", key)) is None:
        raise lost_state(kafka.services)
    founding = unpack(stored, Founding)
    for each in (ledger.founding or founding, founding):
        each.require(settings, kafka.services, secret)
    if ledger.founding is None:
        await ledger.append(founding)
    return ledger


def check_redis(store: Store) -> None:
    """By INFO, as managed services forbid CONFIG. The volatile policies spare our state, which has no timer."""
    try:
        info = store.ask("INFO")
    except OutageError:
        raise
    except MobtreeError:
        store.ask("PING")
        _log.warning(
            "Redis does not answer INFO, so its eviction policy is not checked. It must be noeviction."
        )
        return
    if (policy := str(info.get("maxmemory_policy"))).startswith("allkeys"):
        raise InputError(f"Redis may evict state: its maxmemory-policy is {policy}. Set it to noeviction.")
    if not info.get("aof_enabled"):
        _log.warning("Redis has appendonly off, so a restart of Redis may need `mobtree rebuild`.")


def _shown(value: object) -> object:
    return "unset" if value is None else value
