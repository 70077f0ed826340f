"""Sends rows of events to the input topic, as columnar messages."""

import time
from collections.abc import Iterator
from contextlib import suppress

import msgpack
import polars as pl
from aiokafka.errors import KafkaError

from mobtree_stream.checkins.check import Checked
from mobtree_stream.checkins.columns import parse_mapping
from mobtree_stream.checkins.events import Events
from mobtree_stream.checkins.limits import MAX_ID_BYTES
from mobtree_stream.checkins.messages import message_keys
from mobtree_stream.dates import MINUTE_US
from mobtree_stream.settings import Settings
from streams.kafka import Kafka, Output
from streams.ledger import require_its_input
from streams.topics import ensure_topics

_MESSAGE_BYTES = 900_000  # under the size that Kafka allows by default, before compression
_RECOUNT_SECONDS = 600  # so that added partitions come into use; the producer hears of them within 300


class Dealer:
    """Deals rows out like cards, so that each partition keeps their order and none gets ahead."""

    def __init__(self, kafka: Kafka, partitions: int, keys: dict[str, str]) -> None:
        self.partitions = partitions
        self._kafka = kafka
        self._dealt = 0
        self._counted = time.monotonic()
        self._columns = [pl.col(field).alias(key) for field, key in keys.items()]

    @classmethod
    async def of(cls, kafka: Kafka, settings: Settings) -> "Dealer":
        keys = message_keys(parse_mapping(settings.fields, "--fields"))
        await require_its_input(kafka)
        await ensure_topics(kafka, ["checkins"])
        return cls(kafka, await kafka.partitions("checkins"), keys)

    async def send(self, rows: pl.DataFrame) -> None:
        """Returns when Kafka has them all."""
        if time.monotonic() - self._counted > _RECOUNT_SECONDS:
            self._counted = time.monotonic()
            with suppress(KafkaError):  # the producer rides out what this request does not
                self.partitions = await self._kafka.partitions("checkins") or self.partitions
        rows, partitions, first = rows.select(self._columns), self.partitions, self._dealt
        self._dealt += len(rows)
        await self._kafka.send(
            Output("checkins", (first + hand) % partitions, value)
            for hand in range(min(partitions, len(rows)))
            for value in columnar(rows.gather_every(partitions, hand))
        )


def columnar(rows: pl.DataFrame) -> Iterator[bytes]:
    """The rows as one or more columnar MessagePack messages. The user is the first column."""
    used = [column for at, column in enumerate(rows) if at == 0 or column.null_count() < len(rows)]
    value = msgpack.packb({column.name: column.to_list() for column in used})
    if len(value) <= _MESSAGE_BYTES or len(rows) == 1:
        yield value
    else:
        yield from columnar(rows.head(len(rows) // 2))
        yield from columnar(rows.slice(len(rows) // 2))


def as_sent(events: Events, checked: Checked, settings: Settings) -> pl.DataFrame:
    """(n, FIELDS) the events in a form that means the same to any worker."""
    # Text that is over the limit stays over it, but cannot burst a message.
    table = events.table.with_columns(pl.col(pl.String).str.head(MAX_ID_BYTES + 1))
    if settings.timezone is None and settings.naive_times == "local":
        return table
    # These two settings say how to read this input, and the worker's may differ: send what they came to.
    east = pl.Series((checked.local - checked.instant) // MINUTE_US).cast(pl.String)
    epoch = pl.Series(checked.instant / 1e6).cast(table["time"].dtype)
    accepted = pl.Series(checked.accepted)
    return table.with_columns(
        time=epoch.zip_with(accepted, table["time"]), tz=east.zip_with(accepted, table["tz"])
    )
