"""What the stages send each other. A frame may arrive twice, cut differently, so each reader keeps a mark."""

from collections.abc import Iterator
from itertools import pairwise

import msgspec
import numpy as np

from mobtree_stream.arrays import starts_of
from mobtree_stream.checkins.records import VISIT, Visits
from mobtree_stream.dates import NO_DATE
from mobtree_stream.days.days import Days

_FRAME_BYTES = 800_000  # under the size that Kafka allows by default
_DAY_BYTES, _ENTRY_BYTES = 21, 6


class VisitFrame(msgspec.Struct):
    """From one input partition to one shard."""

    partition: int
    partitions: int  # of the input, as far as the sender knows
    visits: Visits  # by position
    over: int  # this partition will send no more visits up to this date
    flushes: list[int]


class DayFrame(msgspec.Struct):
    """From one shard to the tree."""

    shard: int
    days: Days  # by date and user
    closed: int  # this shard will send no more days up to this date
    flushes: list[int]


def visit_frames(whole: VisitFrame, shards: int, to_all: bool) -> Iterator[tuple[int, VisitFrame]]:
    """Split by shard and size. With `to_all`, shards without visits get a frame too, to learn the time."""
    shard = (whole.visits["user"] % np.uint64(shards)).astype(np.uint16)
    visits = whole.visits.take(np.argsort(shard, kind="stable"))
    edges = starts_of(np.bincount(shard, minlength=shards)).tolist()
    size = _FRAME_BYTES // VISIT.itemsize
    for number, (first, end) in enumerate(pairwise(edges)):
        while end - first > size:
            yield number, msgspec.structs.replace(whole, visits=visits[first : first + size], over=NO_DATE)
            first += size
        if end > first or to_all:
            yield number, msgspec.structs.replace(whole, visits=visits[first:end])


def day_frames(whole: DayFrame) -> Iterator[DayFrame]:
    """Split by size. A frame that stops within a date closes only the dates before it."""
    days = whole.days
    filled = days.starts * _ENTRY_BYTES + np.arange(len(days) + 1) * _DAY_BYTES
    first = 0
    for end in np.searchsorted(filled[:-1], np.arange(_FRAME_BYTES, filled[-2:][0], _FRAME_BYTES)).tolist():
        yield msgspec.structs.replace(whole, days=days[first:end], closed=int(days.date[end]) - 1)
        first = end
    yield msgspec.structs.replace(whole, days=days[first:]) if first else whole
