"""The encode stage's view of one shard: which visits are new, and which dates may close."""

from collections.abc import Sequence

import msgspec
import numpy as np

from mobtree_stream.account import Account
from mobtree_stream.arrays import join_records
from mobtree_stream.checkins.records import VISIT, Visits
from mobtree_stream.checkins.rejects import Reason, Rejected, rejected
from mobtree_stream.dates import NO_DATE
from mobtree_stream.days.days import Days
from mobtree_stream.days.encode import WholeDates, close_dates
from mobtree_stream.days.frames import VisitFrame
from mobtree_stream.days.ranks import RankTables
from mobtree_stream.settings import Settings


class ShardState(msgspec.Struct):
    marks: list[int] = []  # for each input partition, the position of the last visit taken
    over: list[int] = []  # for each input partition
    closed: int = NO_DATE
    open_dates: dict[int, int] = {}  # the visits held for each
    erasures: int = 0  # how many have been carried out
    account: Account = msgspec.field(default_factory=Account)

    @property
    def due(self) -> int:
        """The last date that is over in all partitions."""
        return max(self.closed, min(self.over, default=NO_DATE))

    def admit(self, frames: Sequence[VisitFrame]) -> tuple[Visits, Rejected]:
        """The visits that are no repeats, and the late ones.

        Intake finds most late events. Only a partition that was added later can send one for a closed date.
        """
        fresh = [np.empty(0, VISIT)]
        for frame in frames:
            unknown = max(frame.partitions, frame.partition + 1) - len(self.over)
            self.marks += [-1] * unknown
            self.over += [NO_DATE] * unknown
            position, mark = frame.visits["position"], self.marks[frame.partition]
            if len(position) and position[-1] > mark:
                fresh.append(
                    frame.visits[np.searchsorted(position, mark, "right") if position[0] <= mark else 0 :]
                )
                self.marks[frame.partition] = int(position[-1])
            self.over[frame.partition] = max(self.over[frame.partition], frame.over)
        visits = join_records(fresh)
        is_late = visits["date"] <= self.closed
        late = rejected(visits["position"][is_late], visits["source"][is_late], Reason.late)
        self.account.count_rejects(late)
        return (visits[~is_late] if len(late) else visits), late


def close_and_count(
    tables: RankTables, dates: WholeDates, settings: Settings, account: Account
) -> tuple[RankTables, Days]:
    after, days = close_dates(tables, dates, settings)
    account.users += int(np.count_nonzero(tables.heads["days"] == 0))
    account.duplicate += dates.duplicates
    account.count_rejects(dates.rejects)
    account.days += len(days)
    account.warm_days += int(np.count_nonzero(days.warm))
    return after, days
