"""Sends files to the input topic, in time order and to all partitions evenly, so that nothing is late."""

import asyncio
import time
from collections.abc import Callable

import numpy as np
import polars as pl

from mobtree_stream.checkins.files import Reading
from mobtree_stream.checkins.rejects import Reason, count_reasons, nothing_valid
from mobtree_stream.settings import Settings
from streams.dealing import Dealer, as_sent
from streams.kafka import Kafka

EVENTS_PER_MESSAGE = 5000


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
