"""Sends files to the input topic, in time order and to all partitions evenly, so that nothing is late."""

import asyncio
import time
from collections.abc import Callable, Iterator
from itertools import cycle

import msgpack
import numpy as np
import polars as pl

from mobtree_stream.checkins.check import Checked
from mobtree_stream.checkins.columns import parse_mapping
from mobtree_stream.checkins.events import Events
from mobtree_stream.checkins.files import Reading
from mobtree_stream.checkins.limits import MAX_ID_BYTES
from mobtree_stream.dates import MINUTE_US
from mobtree_stream.errors import InputError
from mobtree_stream.settings import Settings
from streams.kafka import Kafka, Output
from streams.topics import ensure_topics

_EVENTS_PER_MESSAGE = 5000
_MESSAGE_BYTES = 900_000  # under the size that Kafka allows by default, before compression


def in_time_order(reading: Reading) -> pl.DataFrame:
    """Every row that could be read, valid or not: what is valid is for the worker to say."""
    tables, instants = [], []
    for events, checked in reading:
        readable = events.fault == 0
        tables.append(_as_sent(events, checked, reading.settings).filter(readable))
        instants.append(checked.instant[readable])
    if not any(map(len, tables)):
        raise InputError("The input holds no events. Check that it has rows below its header.")
    return pl.concat(tables, how="vertical_relaxed")[np.argsort(np.concatenate(instants), kind="stable")]


async def publish(
    kafka: Kafka,
    table: pl.DataFrame,
    settings: Settings,
    rate: float | None = None,
    progress: Callable[[int], None] = lambda _events: None,
) -> None:
    """Deal the rows out like cards, so that each partition is in time order and none gets ahead."""
    await ensure_topics(kafka, ["checkins"])
    partitions = await kafka.partitions("checkins")
    table = table.rename(parse_mapping(settings.fields, "--fields"))
    size = min(_EVENTS_PER_MESSAGE * partitions, max(1, int(rate / 10)) if rate else len(table))
    turn, began = cycle(range(partitions)), time.monotonic()
    for first in range(0, len(table), size):
        if rate:
            await asyncio.sleep(began + first / rate - time.monotonic())
        rows = table.slice(first, size)
        hands = [
            (next(turn), rows.gather_every(partitions, hand)) for hand in range(min(partitions, len(rows)))
        ]
        async with asyncio.timeout(kafka.services.outage_seconds):
            await kafka.send(
                Output("checkins", number, value) for number, hand in hands for value in columnar(hand)
            )
        progress(len(rows))


def columnar(rows: pl.DataFrame) -> Iterator[bytes]:
    """The rows as one or more columnar MessagePack messages. The user is the first column."""
    used = [column for at, column in enumerate(rows) if at == 0 or column.null_count() < len(rows)]
    value = msgpack.packb({column.name: column.to_list() for column in used})
    if len(value) <= _MESSAGE_BYTES or len(rows) == 1:
        yield value
    else:
        yield from columnar(rows.head(len(rows) // 2))
        yield from columnar(rows.slice(len(rows) // 2))


def _as_sent(events: Events, checked: Checked, settings: Settings) -> pl.DataFrame:
    # Text that is over the limit stays over it, but cannot burst a message.
    table = events.table.with_columns(pl.col(pl.String).str.head(MAX_ID_BYTES + 1))
    if settings.timezone is None and settings.naive_times == "local":
        return table
    # These two settings say how to read this file, and the worker's may differ: send what they came to.
    east = pl.Series((checked.local - checked.instant) // MINUTE_US).cast(pl.String)
    epoch = pl.Series(checked.instant / 1e6).cast(table["time"].dtype)
    accepted = pl.Series(checked.accepted)
    return table.with_columns(
        time=epoch.zip_with(accepted, table["time"]), tz=east.zip_with(accepted, table["tz"])
    )
