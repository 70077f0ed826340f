"""A topic as JSON Lines, without the repeats that crashes leave in it."""

from collections.abc import AsyncIterator

import msgspec

from mobtree_stream.days.days import Days
from mobtree_stream.days.deliveries import Deliveries
from mobtree_stream.days.frames import DayFrame
from mobtree_stream.days.lines import json_lines
from mobtree_stream.erasures import erased
from mobtree_stream.packing import unpack
from streams.kafka import Kafka
from streams.ledger import Ledger


class _Identity(msgspec.Struct, frozen=True):
    """What makes a release, an audit, an alert or a reject the same one."""

    id: str = ""
    state: str = ""
    partition: int = 0
    offset: int = 0
    index: int = 0


async def tail(kafka: Kafka, topic: str, *, follow: bool) -> AsyncIterator[str]:
    """Blocks of whole lines."""
    if topic == "days":
        async for days in _days(kafka, follow):
            for lines in json_lines(days):
                yield lines
        return
    seen: set[_Identity] = set()
    async for _, records in kafka.read(topic, follow=follow):
        lines = ""
        for record in records:
            if (identity := msgspec.json.decode(record.value, type=_Identity)) not in seen:
                seen.add(identity)
                lines += record.value.decode() + "\n"
        yield lines


async def _days(kafka: Kafka, follow: bool) -> AsyncIterator[Days]:
    """A shard's date is shown once it is whole, so that a part which came twice is shown once."""
    deliveries, ledger = Deliveries(), Ledger(kafka)
    partial: dict[int, list[Days]] = {}
    async for _, records in kafka.read("days", follow=follow):
        whole = []
        for record in records:
            frame = unpack(record.value, DayFrame)
            days = Days.join([*partial.pop(frame.shard, []), deliveries.admit(frame)])
            done = days.date <= deliveries.closed[frame.shard]
            if not done.all():
                days, partial[frame.shard] = days[done], [days[~done]]
            whole.append(days)
        days = Days.join(whole).in_order()
        yield days[~erased((await ledger.refresh()).erasures, days.user, days.date)]
