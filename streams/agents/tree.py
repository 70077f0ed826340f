"""The tree agent: takes each date once all shards have delivered it, and hands on finished periods."""

from __future__ import annotations

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator
from functools import cached_property
from typing import TYPE_CHECKING

import msgspec
import numpy as np

from mobtree_stream.days.days import Days
from mobtree_stream.days.deliveries import Deliveries
from mobtree_stream.days.frames import DayFrame
from mobtree_stream.erasures import erased
from mobtree_stream.packing import pack, unpack
from mobtree_stream.periods import Calendar, Learner, Period
from mobtree_stream.tree import load_tree, new_tree
from streams.agents.open_dates import OpenDates
from streams.agents.role import Role, Step
from streams.kafka import Output
from streams.store import Command

if TYPE_CHECKING:
    from streams.batching import Batch


class TreeState(msgspec.Struct):
    deliveries: Deliveries = msgspec.field(default_factory=Deliveries)
    calendar: Calendar = msgspec.field(default_factory=Calendar)
    open_dates: dict[int, int] = {}  # the days held for each
    first_offsets: dict[int, int] = {}  # in the days topic, for each date whose period has not ended
    erasures: int = 0  # how many have been carried out


class Finished(msgspec.Struct, tag="period"):
    """A period for the gate, and where its days lie in the days topic."""

    period: Period
    first_offset: int
    end_offset: int


class Reached(msgspec.Struct, tag="reached"):
    """Every date up to `closed` is learned, and every period that ends by then has been handed on."""

    closed: int
    flushed: int


class Notice(msgspec.Struct):
    """A message of the periods topic."""

    news: Finished | Reached


class TreeRole(Role[TreeState]):
    name, reads, state_type = "tree", "days", TreeState

    @cached_property
    def _open(self) -> OpenDates[Days]:
        store = self.context.store
        return OpenDates(store, store.key(self.name, self.partition), Days, self.state.open_dates)

    @cached_property
    def _learner(self) -> Learner:
        store, settings = self.context.store, self.context.settings
        stored = store.ask("GET", store.key("tree"))
        return Learner(load_tree(stored) if stored else new_tree(settings), settings, self.state.calendar)

    async def steps(self, batch: Batch) -> AsyncIterator[Step]:
        state, calendar, settings = self.state, self.state.calendar, self.context.settings
        while len(self.context.ledger.erasures) > state.erasures:
            yield self._erase()
        fresh = self._admit(batch)
        due = state.deliveries.complete(self.context.services.shards)

        for closing in self._open.close(fresh, due):
            step = Step([], closing.commands, last=closing.through == due)
            before = Reached(calendar.through, calendar.flushed)
            days = Days.join(closing.parts or [Days.empty(settings.slots, settings.max_rank)]).in_order()
            # Nothing of `advance` runs until the other thread asks for its first period.
            periods = await asyncio.to_thread(list, self._learner.advance(days, closing.through))
            news: list[Finished | Reached] = [self._finished(period, batch.end) for period in periods]
            if (reached := Reached(calendar.through, calendar.flushed)) != before:
                news.append(reached)
            step.outputs += [Output("periods", 0, pack(Notice(each))) for each in news]
            step.commands += [self._save()] if len(days) else []
            yield step

    def _admit(self, batch: Batch) -> dict[int, Days]:
        by_date = defaultdict(list)
        for record in batch.records:
            frame = unpack(record.value, DayFrame)
            self._learner.expect_flushes(frame.flushes)
            for date, days in self._without_erased(self.state.deliveries.admit(frame)).by_date():
                by_date[date].append(days)
                self.state.first_offsets.setdefault(date, record.offset)
        return {date: Days.join(parts) for date, parts in by_date.items()}

    def _finished(self, period: Period, end_offset: int) -> Finished:
        offsets = self.state.first_offsets
        first = min(offsets.pop(date) for date in list(offsets) if date <= period.dates.end)
        return Finished(period, first, end_offset)

    def _erase(self) -> Step:
        erasures = self.context.ledger.erasures
        self._learner.tree.forget(
            np.array([each.user for each in erasures[self.state.erasures :]], np.uint64)
        )
        self.state.erasures = len(erasures)
        return Step([], [self._save(), *self._open.rewrite(self._without_erased)], last=False)

    def _without_erased(self, days: Days) -> Days:
        gone = erased(self.context.ledger.erasures, days.user, days.date)
        return days[~gone] if gone.any() else days

    def _save(self) -> Command:
        return ("SET", self.context.store.key("tree"), self._learner.tree.to_bytes())
