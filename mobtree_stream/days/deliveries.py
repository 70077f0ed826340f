"""The tree stage's view of the shards: which days are new, and which dates every shard has delivered."""

import msgspec
import numpy as np

from mobtree_stream.dates import NO_DATE
from mobtree_stream.days.days import Days
from mobtree_stream.days.frames import DayFrame


class Deliveries(msgspec.Struct):
    marks: dict[int, tuple[int, int]] = {}  # for each shard, the date and user of the last day taken
    closed: dict[int, int] = {}  # for each shard

    def admit(self, frame: DayFrame) -> Days:
        """The frame's days that are no repeats."""
        days = frame.days
        date, user = self.marks.get(frame.shard, (NO_DATE, 0))
        closed = self.closed.get(frame.shard, NO_DATE)
        if len(days) and days.date[0] <= max(date, closed):
            unseen = (days.date > date) | ((days.date == date) & (days.user > np.uint64(user)))
            days = days[unseen & (days.date > closed)]
        if len(days):
            self.marks[frame.shard] = (int(days.date[-1]), int(days.user[-1]))
        self.closed[frame.shard] = max(closed, frame.closed)
        return days

    def complete(self, shards: int) -> int:
        """The last date that all shards have delivered."""
        return min(self.closed.get(shard, NO_DATE) for shard in range(shards))
