"""Reads a range of a topic for the embedded pipeline. It joins no group, and writes nothing."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mobtree_stream.arrays import join_records
from mobtree_stream.checkins.rejects import Reason, rejected
from mobtree_stream.dates import ALL_DATES, DateRange
from mobtree_stream.days.days import Days
from mobtree_stream.days.deliveries import Deliveries
from mobtree_stream.days.frames import DayFrame
from mobtree_stream.erasures import erased
from mobtree_stream.errors import InputError
from mobtree_stream.history import History
from mobtree_stream.intake import Intake, IntakeState
from mobtree_stream.packing import unpack
from mobtree_stream.settings import Settings
from streams.agents.intake import messages_of
from streams.kafka import Kafka
from streams.ledger import Ledger, require_its_input


@dataclass
class Replay:
    """One pass over `offsets` of each partition, of which the events or days of `dates` are kept."""

    kafka: Kafka
    ledger: Ledger
    topic: str
    dates: DateRange
    offsets: dict[int, range]
    deleted: dict[int, int]  # for each partition, the messages asked for that retention has taken
    progress: Callable[[int], None] = lambda _messages: None
    flushes: set[int] = field(default_factory=set)
    _found: list[int] = field(default_factory=list)  # the extreme dates of each batch

    @classmethod
    async def of(cls, kafka: Kafka, topic: str, dates: DateRange, offsets: range) -> "Replay":
        if topic == "checkins":
            await require_its_input(kafka)
        held = dict(enumerate(await kafka.offsets(topic)))
        ledger = await Ledger(kafka).refresh() if await kafka.partitions("ledger") else Ledger(kafka)
        wanted = {
            n: range(max(offsets.start, span.start), min(offsets.stop, span.stop)) for n, span in held.items()
        }
        deleted = {n: len(range(offsets.start, min(offsets.stop, span.start))) for n, span in held.items()}
        return cls(kafka, ledger, topic, dates, wanted, deleted)

    @property
    def cut_by_retention(self) -> int:
        """The deleted messages, unless the dates asked for begin well after the oldest that is left."""
        return 0 if self._found and self.dates.start > min(self._found) + 2 else sum(self.deleted.values())

    async def read_checkins(
        self, history: History, settings: Settings, secret: bytes, *, accept_late: bool
    ) -> None:
        if self.ledger.erasures and self.ledger.founding:
            self.ledger.founding.require_secret(secret)  # under another secret the erased could not be found
        intake = Intake(settings, secret, self.kafka.services.namespace)
        states = {partition: IntakeState() for partition in self.offsets}
        async for partition, records in self.kafka.read("checkins", self.offsets):
            taken = intake.take(states[partition], messages_of(partition, records))
            visits = taken.checked.visits
            wanted = self._within(visits["date"])
            gone = wanted & erased(self.ledger.erasures, visits["user"], visits["date"])
            late = wanted & ~gone & ~taken.on_time & (not accept_late)
            kept = wanted & ~gone & ~late
            # A bad event has no date, so it belongs only to a replay of all dates.
            bad = taken.rejects[(taken.rejects["reason"] != Reason.late) & (self.dates == ALL_DATES)]
            rejects = join_records([bad, rejected(visits["position"][late], partition, Reason.late)])
            history.add(visits.compress(kept), rejects, partial(taken.checked.sightings, kept))
            history.account.received += int(gone.sum())
            history.account.count_rejects(rejected(visits["position"][gone], partition, Reason.erased))
            self.flushes.update(taken.flushes)
            self.progress(len(records))
        if not history.account.received:
            raise self._nothing()

    async def read_days(self) -> Days:
        deliveries, parts = Deliveries(), []
        async for _, records in self.kafka.read("days", self.offsets):
            frames = [unpack(record.value, DayFrame) for record in records]
            days = Days.join([deliveries.admit(frame) for frame in frames])
            parts.append(days[self._within(days.date) & ~erased(self.ledger.erasures, days.user, days.date)])
            self.flushes.update(date for frame in frames for date in frame.flushes)
            self.progress(len(records))
        if not any(map(len, parts)):
            raise self._nothing()
        return Days.join(parts).in_order()

    def _within(self, date: NDArray[Any]) -> NDArray[np.bool_]:
        self._found += [int(date.min()), int(date.max())] if len(date) else []
        return (self.dates.start <= date) & (date <= self.dates.end)

    def _nothing(self) -> InputError:
        messages = sum(map(len, self.offsets.values()))
        dated = f", dated {DateRange(min(self._found), max(self._found))}" if self._found else ""
        cut = f" Retention has deleted {self.cut_by_retention:,} more." if self.cut_by_retention else ""
        return InputError(
            f"The range is empty: 0 {self.topic} were found and at least 1 is needed. Its offsets hold "
            f"{messages:,} messages{dated}.{cut} Widen the range."
        )
