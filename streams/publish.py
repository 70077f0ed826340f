"""Sends files to the input topic, in time order and to all partitions evenly, so that nothing is late."""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import suppress

import msgpack
import numpy as np
import polars as pl
from aiokafka.errors import KafkaError

from mobtree_stream.checkins.check import Checked
from mobtree_stream.checkins.columns import parse_mapping
from mobtree_stream.checkins.events import FIELDS, Events
from mobtree_stream.checkins.files import Reading
from mobtree_stream.checkins.limits import MAX_ID_BYTES
from mobtree_stream.checkins.rejects import Reason, count_reasons, nothing_valid
from mobtree_stream.dates import MINUTE_US
from mobtree_stream.errors import InputError
from mobtree_stream.settings import Settings
from streams.kafka import Kafka, Output
from streams.topics import ensure_topics

EVENTS_PER_MESSAGE = 5000
_MESSAGE_BYTES = 900_000  # under the size that Kafka allows by default, before compression
_RECOUNT_SECONDS = 600  # so that added partitions come into use; the producer hears of them within 300


def in_time_order(reading: Reading) -> pl.DataFrame:
    """Every row that could be read, valid or not: what is valid is for the worker to say."""
    tables, instants = [], []
    for events, checked in reading:
        readable = events.fault == 0
        tables.append(as_sent(events, checked, reading.settings).filter(readable))
        instants.append(checked.instant[readable])
    # A worker's own settings and clock may yet accept these two kinds.
    hopeless = reading.rejects[~np.isin(reading.rejects["reason"], (Reason.no_zone, Reason.future))]
    if len(hopeless) == reading.received:
        raise nothing_valid(count_reasons(hopeless))
    return pl.concat(tables, how="vertical_relaxed")[np.argsort(np.concatenate(instants), kind="stable")]


async def publish(
    kafka: Kafka,
    table: pl.DataFrame,
    settings: Settings,
    rate: float | None = None,
    progress: Callable[[int], None] = lambda _events: None,
) -> None:
    """Send the rows in their order, at `rate` events a second if that is given."""
    dealer = await Dealer.of(kafka, settings)
    size = min(EVENTS_PER_MESSAGE * dealer.partitions, max(1, int(rate / 10)) if rate else len(table))
    began = time.monotonic()
    for first in range(0, len(table), size):
        if rate:
            await asyncio.sleep(began + first / rate - time.monotonic())
        rows = table.slice(first, size)
        await dealer.send(rows)
        progress(len(rows))


class Dealer:
    """Deals rows out like cards, so that each partition keeps their order and none gets ahead."""

    def __init__(self, kafka: Kafka, partitions: int, names: dict[str, str]) -> None:
        self.partitions = partitions
        self._kafka = kafka
        self._dealt = 0
        self._counted = time.monotonic()
        # As intake reads them: a field has no column if its name is blank, or was given to another field.
        self._columns = [
            pl.col(field).alias(name)
            for field in FIELDS
            if (name := names.get(field, "" if field in names.values() else field))
        ]

    @classmethod
    async def of(cls, kafka: Kafka, settings: Settings) -> "Dealer":
        names = parse_mapping(settings.fields, "--fields")
        if len(set(given := [name for name in names.values() if name])) < len(given):
            raise InputError("--fields gives two fields one name. Give each a name of its own.")
        await ensure_topics(kafka, ["checkins"])
        return cls(kafka, await kafka.partitions("checkins"), names)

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
