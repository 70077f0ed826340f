"""Follows a topic of JSON records, reading each record once."""

import logging
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import msgspec

from streams.kafka import Kafka

_log = logging.getLogger(__name__)


class _Identity(msgspec.Struct):
    id: str
    state: str = ""


@dataclass(frozen=True)
class Entry:
    key: str  # the same for a record and its repeats
    value: bytes
    at: float  # when it was published, in seconds since the epoch

    @classmethod
    def of(cls, value: bytes, at: float) -> "Entry":
        identity = msgspec.json.decode(value, type=_Identity)
        return cls(f"{identity.id} {identity.state}".rstrip(), value, at)

    @cached_property
    def fields(self) -> dict[str, Any]:
        """Not for releases, which take several times their size when decoded."""
        return msgspec.json.decode(self.value, type=dict[str, Any])


class Feed:
    """The latest `keep` records of a topic, or all of them, oldest first and without repeats."""

    def __init__(self, kafka: Kafka, topic: str, keep: int | None = None) -> None:
        self.offset = 0  # the next to read
        self._kafka, self._topic, self._keep = kafka, topic, keep
        self._entries: dict[str, Entry] = {}

    async def read(self) -> list[Entry]:
        (end,) = await self._kafka.ends(self._topic, 1)
        if end > self.offset:
            (held,) = await self._kafka.offsets(self._topic, 1)
            first = max(self.offset, held.start, end - (self._keep or end))
            async for _, records in self._kafka.read(self._topic, {0: range(first, end)}):
                for record in records:
                    self._add(record)
            self.offset = end
        return list(self._entries.values())

    def _add(self, record: Any) -> None:
        try:
            entry = Entry.of(record.value, record.timestamp / 1000)
            self._entries.setdefault(entry.key, entry)
        except (ValueError, TypeError):
            _log.warning("Offset %d of %s is not from mobtree, and is skipped.", record.offset, self._topic)
        if self._keep and len(self._entries) > self._keep:
            del self._entries[next(iter(self._entries))]
