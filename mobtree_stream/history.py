"""A finite input, checked and held whole, for the work that needs no watermarks."""

from collections.abc import Callable, Iterable
from contextlib import ExitStack
from functools import cached_property
from typing import Protocol, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mobtree_stream.account import Account
from mobtree_stream.arrays import join_records
from mobtree_stream.checkins.files import Reading
from mobtree_stream.checkins.records import SIGHTING, VISIT, Sightings, Visits
from mobtree_stream.checkins.rejects import REJECTED, Rejected, nothing_valid
from mobtree_stream.dates import ALL_DATES, DateRange
from mobtree_stream.days.days import Days
from mobtree_stream.days.encode import whole_dates
from mobtree_stream.days.ranks import RankTables
from mobtree_stream.days.shard import close_and_count
from mobtree_stream.parallel import map_ahead
from mobtree_stream.settings import Settings
from mobtree_stream.spill import Spill

_T = TypeVar("_T")
_VISITS_AT_ONCE = 250_000


class Track(Protocol):
    """Passes items through, and may show how far the work has got."""

    def __call__(self, items: Iterable[_T], total: int, title: str, /) -> Iterable[_T]: ...


def untracked(items: Iterable[_T], _total: int, _title: str, /) -> Iterable[_T]:
    return items


class History(ExitStack):
    """A whole input's visits, in any order, on disk if they are many. Use it in a `with` block."""

    def __init__(self, *, with_sightings: bool, with_ids: bool = False) -> None:
        super().__init__()
        self.account = Account()
        self._ids: list[pl.DataFrame] = []
        self._with_sightings, self._with_ids = with_sightings, with_ids
        self._visits, self._sightings = self.enter_context(Spill(VISIT)), self.enter_context(Spill(SIGHTING))
        self._rejects = [np.empty(0, REJECTED)]

    def read(self, reading: Reading) -> None:
        """Take in files. As they count as sorted by time, nothing in them is late."""
        for events, checked in reading:
            self.add(checked.visits, checked.rejects, checked.sightings)
            if self._with_ids:
                self._note_ids(checked.visits, events.table["user"].filter(checked.accepted))

    @property
    def ids(self) -> dict[int, str]:
        """With `with_ids`, the id behind each user's hash."""
        return dict(pl.concat(self._ids).unique("user").iter_rows())

    @cached_property
    def _noted(self) -> NDArray[np.uint64]:
        """In each bucket, the last user whose id was noted."""
        return np.zeros(2**21, np.uint64)

    def _note_ids(self, visits: Visits, ids: pl.Series) -> None:
        user = visits["user"].copy()
        bucket = (user & np.uint64(len(self._noted) - 1)).view(np.int64)
        new = np.flatnonzero(self._noted[bucket] != user)
        self._noted[bucket[new]] = user[new]
        # Adding nothing copies them, or these few would keep their whole block in memory.
        self._ids.append(pl.DataFrame({"user": user[new], "id": ids.gather(new) + ""}))
        if sum(map(len, self._ids[1:])) > 8 * len(self._ids[0]):
            self._ids = [pl.concat(self._ids).unique("user")]

    def add(self, visits: Visits, rejects: Rejected, sightings: Callable[[], Sightings]) -> None:
        self.account.received += len(visits) + len(rejects)
        self.account.count_rejects(rejects)
        self._rejects.append(rejects)
        self._visits.add(visits, visits["user"] >> np.uint64(56))
        if self._with_sightings:
            rows = sightings()
            self._sightings.add(rows, rows["date"])

    @property
    def rejects(self) -> Rejected:
        return join_records(self._rejects)

    def visits(self) -> Visits:
        self._require_events()
        return self._visits.read(0, 255)

    def sightings(self, dates: DateRange = ALL_DATES) -> Sightings:
        return self._sightings.read(dates.start, dates.end)

    def sightings_by_date(self) -> dict[int, int]:
        self._require_events()
        counts = self._sightings.counts
        return {date: int(counts[date]) for date in np.flatnonzero(counts).tolist()}

    def encode(self, settings: Settings, track: Track = untracked) -> Days:
        """All the days, sorted by date and user. Call it once: it adds to the account."""
        self._require_events()
        total = -(-int(self._visits.counts.sum()) // _VISITS_AT_ONCE)

        def close(visits: Visits) -> tuple[Days, Account, Rejected]:
            dates, account = whole_dates(visits), Account()
            return (
                close_and_count(RankTables.blank(len(dates.users)), dates, settings, account)[1],
                account,
                dates.rejects,
            )

        parts = []
        for days, account, rejects in track(
            map_ahead(close, self._visits.in_parts(_VISITS_AT_ONCE)), total, "Encoding"
        ):
            parts.append(days)
            self.account = Account.total([self.account, account])
            self._rejects.append(rejects)
        days = Days.join(parts)
        parts.clear()
        # The parts hold rising ranges of users, so a stable sort by date is enough.
        return days[np.argsort(days.date.astype(np.uint16), kind="stable")]

    def _require_events(self) -> None:
        if not self._visits.counts.any():
            raise nothing_valid(self.account.rejects)
