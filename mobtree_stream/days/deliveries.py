"""A reader's view of the days topic: which days are new, and which dates every shard has delivered."""

import msgspec

from mobtree_stream.dates import NO_DATE
from mobtree_stream.days.days import Days
from mobtree_stream.days.frames import DayFrame


class Deliveries(msgspec.Struct):
    closed: dict[int, int] = {}  # for each shard

    def admit(self, frame: DayFrame) -> Days:
        """The frame's days, less those of dates that its shard has delivered whole.

        Part of a date can still come twice; `Days.in_order` drops those repeats once the date is complete.
        """
        closed = self.closed.get(frame.shard, NO_DATE)
        self.closed[frame.shard] = max(closed, frame.closed)
        fresh = frame.days.date > closed
        return frame.days if fresh.all() else frame.days[fresh]

    def complete(self, shards: int) -> int:
        """The last date that all shards have delivered."""
        return min(self.closed.get(shard, NO_DATE) for shard in range(shards))
