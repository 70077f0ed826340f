"""Follows a topic of JSON records, reading each record once."""

import logging
from dataclasses import dataclass
from typing import Any

import msgspec

from streams.kafka import Kafka

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Entry:
    fields: dict[str, Any]
    at: float  # when it was published, in seconds since the epoch

    @property
    def key(self) -> str:
        """The same for a record and its repeats."""
        return f"{self.fields['id']} {self.fields.get('state', '')}".rstrip()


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
            entry = Entry(msgspec.json.decode(record.value, type=dict[str, Any]), record.timestamp / 1000)
            self._entries.setdefault(entry.key, entry)
        except (ValueError, TypeError, KeyError):
            _log.warning("Offset %d of %s is not from mobtree, and is skipped.", record.offset, self._topic)
        if self._keep and len(self._entries) > self._keep:
            del self._entries[next(iter(self._entries))]
