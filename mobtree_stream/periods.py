"""The tree stage: learns date by date, and freezes the tree at the end of each period."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import msgspec

from mobtree_stream.dates import NO_DATE, DateRange, block_of
from mobtree_stream.days.days import Days
from mobtree_stream.settings import Settings
from mobtree_stream.tree import FrozenTree, Tree


class Period(msgspec.Struct):
    """A finished period, ready for the gate."""

    dates: DateRange
    tree: FrozenTree
    rules: dict[str, Any]  # the tree and release settings as they were when it began

    def settings(self, current: Settings) -> Settings:
        return replace(current, **self.rules)


class Calendar(msgspec.Struct):
    through: int = NO_DATE  # every date up to this one has been learned
    flushed: int = NO_DATE  # the last flush that has taken effect
    flushes: list[int] = []  # those still ahead, rising
    ended: int = NO_DATE  # no new period may start on or before this date
    running: DateRange | None = None  # the period under way; one begins only with a day
    rules: dict[str, Any] = {}


@dataclass
class Learner:
    tree: Tree
    settings: Settings
    calendar: Calendar = field(default_factory=Calendar)

    def expect_flushes(self, dates: Iterable[int]) -> None:
        calendar = self.calendar
        calendar.flushes = sorted(date for date in {*calendar.flushes, *dates} if date > calendar.flushed)

    def advance(self, days: Days, through: int) -> Iterator[Period]:
        """Learn all the days up to `through`, sorted by date and user, and yield the periods that end."""
        calendar = self.calendar
        for date, part in days.by_date():
            yield from self._reach(date - 1)
            if calendar.running is None:
                block = block_of(date, self.settings.period_days)
                calendar.running = DateRange(max(block.start, calendar.ended + 1), block.end)
                calendar.rules = self.settings.of_group("tree")
                self.tree = self.tree.adopt(self.settings)
            if part.warm.any():
                self.tree.learn(part if part.warm.all() else part[part.warm])
        yield from self._reach(through)

    def _reach(self, date: int) -> Iterator[Period]:
        calendar = self.calendar
        while calendar.flushes and calendar.flushes[0] <= date:
            calendar.flushed = calendar.flushes.pop(0)
            # If producers raced the flush, later dates are in the tree already, and so in the period.
            yield from self._end(max(calendar.flushed, calendar.through))
        if calendar.running and calendar.running.end <= date:
            yield from self._end(calendar.running.end)
        calendar.through = max(calendar.through, date)

    def _end(self, date: int) -> Iterator[Period]:
        calendar = self.calendar
        running, calendar.running, calendar.ended = calendar.running, None, max(calendar.ended, date)
        if running:
            yield Period(DateRange(running.start, min(running.end, date)), self.tree.freeze(), calendar.rules)
