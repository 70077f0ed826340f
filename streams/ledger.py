"""What must outlive Redis: the settings that are fixed for a namespace, and its erasures."""

import asyncio
import time
from contextlib import suppress
from typing import Any

import msgspec
from aiokafka.errors import TopicAuthorizationFailedError

from mobtree_stream.checkins.pseudonyms import Pseudonyms
from mobtree_stream.erasures import Erasure
from mobtree_stream.errors import InputError, MobtreeError
from mobtree_stream.packing import pack, unpack
from mobtree_stream.settings import Settings, spelled
from streams.kafka import Kafka, Output
from streams.services import Services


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


async def require_its_input(kafka: Kafka) -> None:
    """If the input topic is missing because the namespace reads another, say so."""
    with suppress(TopicAuthorizationFailedError):  # a producer need not be allowed to read the ledger
        missing = not await kafka.partitions("checkins") and await kafka.partitions("ledger")
        if missing and (founding := (await Ledger(kafka).refresh()).founding):
            founding.require_same({"input_topic": kafka.services.other_input})


def _shown(value: object) -> object:
    return "unset" if value is None else value
