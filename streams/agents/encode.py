"""The encode agent: a shard's visits to its days."""

from __future__ import annotations

from collections.abc import AsyncIterator, Iterator, Sequence
from functools import cached_property
from itertools import chain, pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from mobtree_stream.arrays import join_records, run_starts
from mobtree_stream.checkins.records import Visits
from mobtree_stream.checkins.rejects import Reason, rejected
from mobtree_stream.days.days import Days
from mobtree_stream.days.encode import whole_dates
from mobtree_stream.days.frames import DayFrame, VisitFrame, day_frames
from mobtree_stream.days.ranks import RankTables
from mobtree_stream.days.shard import ShardState, close_and_count
from mobtree_stream.erasures import erased
from mobtree_stream.packing import pack, unpack
from streams.agents.open_dates import OpenDates
from streams.agents.role import Role, Step
from streams.kafka import Output
from streams.store import Command

if TYPE_CHECKING:
    from streams.batching import Batch

_USERS_PER_COMMAND = 10_000
_SWEEP_DATES = 32  # idle users are removed each time that the closed date passes a multiple of this


class EncodeRole(Role[ShardState]):
    name, reads, state_type = "encode", "visits", ShardState

    @cached_property
    def _open(self) -> OpenDates[Visits]:
        store = self.context.store
        return OpenDates(store, store.key(self.name, self.partition), np.ndarray, self.state.open_dates)

    @cached_property
    def _ranks(self) -> str:
        return self.context.store.key("ranks", self.partition)

    async def steps(self, batch: Batch) -> AsyncIterator[Step]:
        state, settings = self.state, self.context.settings
        while len(self.context.ledger.erasures) > state.erasures:
            yield self._erase()
        frames = [unpack(record.value, VisitFrame) for record in batch.records]
        visits, late = state.admit(frames)
        flushes = sorted({date for frame in frames for date in frame.flushes})
        rejects, due = [late], state.due

        for closing in self._open.close(_by_date(self._without_erased(visits)), due):
            step = Step([], closing.commands, rejects, last=closing.through == due)
            days = Days.empty(settings.slots, settings.max_rank)
            if closing.through // _SWEEP_DATES > state.closed // _SWEEP_DATES:
                step.commands += self._expire(state.closed + 1)
            if closing.parts:
                days = self._close(join_records(closing.parts), step)
            if closing.through > state.closed or flushes:
                whole = DayFrame(self.partition, days, closing.through, flushes)
                step.outputs += [Output("days", 0, pack(frame)) for frame in day_frames(whole)]
            state.closed, rejects = closing.through, []
            yield step

    def _close(self, visits: Visits, step: Step) -> Days:
        dates = whole_dates(visits)
        users = _fields(dates.users)
        stored = self.context.store.run([("HMGET", self._ranks, *some) for some in _chunks(users)])
        before = RankTables.unpack(list(chain.from_iterable(stored)))
        after, days = close_and_count(before, dates, self.context.settings, self.state.account)
        pairs = list(chain.from_iterable(zip(users, after.pack(), strict=True)))
        step.commands += [("HSET", self._ranks, *some) for some in _chunks(pairs)]
        step.rejects.append(dates.rejects)
        return days

    def _expire(self, next_date: int) -> Iterator[Command]:
        """Only frees memory: encoding starts such a user afresh whether or not the table is still there."""
        cursor = None
        while cursor != 0:
            cursor, found = self.context.store.ask(
                "HSCAN", self._ranks, cursor or 0, "COUNT", _USERS_PER_COMMAND
            )
            idle_days = next_date - RankTables.unpack(list(found.values())).heads["last_date"]
            if gone := [
                user
                for user, idle in zip(found, idle_days > self.context.settings.expire_days, strict=True)
                if idle
            ]:
                yield ("HDEL", self._ranks, *gone)

    def _erase(self) -> Step:
        erasures = self.context.ledger.erasures
        users = _fields(np.array([each.user for each in erasures[self.state.erasures :]], np.uint64))
        self.state.erasures = len(erasures)
        return Step(
            [], [("HDEL", self._ranks, *users), *self._open.rewrite(self._without_erased)], last=False
        )

    def _without_erased(self, visits: Visits) -> Visits:
        """They are counted but not listed, as a list would point at the user's events."""
        gone = erased(self.context.ledger.erasures, visits["user"], visits["date"])
        self.state.account.count_rejects(rejected(visits["position"][gone], 0, Reason.erased))
        return visits[~gone] if gone.any() else visits


def _by_date(visits: Visits) -> dict[int, Visits]:
    visits = visits.take(np.argsort(visits["date"].astype(np.uint16), kind="stable"))
    edges = run_starts(visits["date"]).tolist()
    return {int(visits["date"][first]): visits[first:end] for first, end in pairwise(edges)}


def _fields(users: NDArray[np.uint64]) -> list[bytes]:
    """Each user's field in the hash: eight bytes, in the order of the hex digits that `tail days` shows."""
    fields: list[bytes] = users.astype(">u8").view("V8").tolist()
    return fields


def _chunks(items: Sequence[Any]) -> Iterator[Sequence[Any]]:
    return (items[first : first + _USERS_PER_COMMAND] for first in range(0, len(items), _USERS_PER_COMMAND))
