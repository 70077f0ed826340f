"""The default tree. It keeps a bounded sample of recent days, and reviews its leaves against it."""

from collections.abc import Callable
from dataclasses import replace

import msgspec
import numpy as np
from numpy.typing import NDArray

from mobtree_stream.dates import NO_DATE
from mobtree_stream.days.days import Days
from mobtree_stream.packing import pack, unpack
from mobtree_stream.settings import Settings
from mobtree_stream.tree import sample
from mobtree_stream.tree.base import Tree
from mobtree_stream.tree.drift import WEEK, Usual, drift_of, usual_of
from mobtree_stream.tree.frozen import FrozenTree
from mobtree_stream.tree.leaves import Leaves
from mobtree_stream.tree.review import review
from mobtree_stream.tree.routing import nearest

GROWTH = 0.5
"""A review is due when the new days reach this share of the sample, so reviews cost a constant per day."""


class _State(msgspec.Struct):
    leaves: Leaves
    sample: Days  # as of the last review, oldest first
    fresh: list[Days] = []  # since then, a date each
    fresh_days: int = 0
    usual: Usual | None = None  # as of the last review
    looked_on: int = NO_DATE  # the date of the last look for drift


class AdaptiveTree(Tree):
    """Splits where that removes most error, merges alike leaves, and prunes thin and ended ones.

    A day belongs to the nearest leaf. The inner nodes record which leaf split from which.
    """

    def __init__(self, settings: Settings | None = None, first_id: int = 0) -> None:
        super().__init__(replace(settings or Settings(), tree="adaptive"))
        self._reset(first_id)

    def freeze(self) -> FrozenTree:
        leaves = self._state.leaves
        return leaves.lineage.freeze(leaves.ids, leaves.prototypes, leaves.sizes)

    def _forget(self, users: NDArray[np.uint64]) -> None:
        self._keep(lambda days: ~np.isin(days.user, users))

    def _learn(self, days: Days) -> None:
        state = self._state
        days = sample.thinned(days, sample.capacity(self.settings) // sample.LEAST_DATES, self.settings.seed)
        state.fresh.append(days)
        state.fresh_days += len(days)
        self._expire()
        due = state.fresh_days >= GROWTH * len(state.sample)
        if self.last_date - state.looked_on >= WEEK:
            state.looked_on = self.last_date
            due |= self._follow_drift()
        if due:
            self._review()

    def _expire(self) -> None:
        """Hold no day past `expire_days`. An eighth more goes each time, so that this is seldom."""
        state, limit = self._state, self.settings.expire_days
        oldest = state.sample if len(state.sample) else state.fresh[0]
        if oldest.date[0] < self.last_date - limit:
            self._keep(lambda days: days.date >= self.last_date - limit + limit // 8)

    def _keep(self, wanted: Callable[[Days], NDArray[np.bool_]]) -> None:
        state = self._state
        state.sample = state.sample[wanted(state.sample)]
        masks = ((days, wanted(days)) for days in state.fresh)
        state.fresh = [days if mask.all() else days[mask] for days, mask in masks if mask.any()]
        state.fresh_days = sum(map(len, state.fresh))

    def _follow_drift(self) -> bool:
        """Prune the routines that have ended. Returns whether the population has changed."""
        state, first = self._state, self.last_date - WEEK + 1
        if state.usual is None:
            return False
        parts = [days for days in state.fresh if days.date[0] >= first]
        if len(state.sample) and state.sample.date[-1] >= first:
            parts.append(state.sample[int(state.sample.date.searchsorted(first)) :])
        drift = drift_of(state.leaves, Days.join(parts), state.usual)
        if drift.ended.any():
            # Left in the sample, their days would bring these leaves back.
            self._take_in_fresh()
            state.sample = state.sample[~drift.ended[nearest(state.sample, state.leaves.prototypes)]]
            state.leaves.keep(~drift.ended)
        return drift.begun or bool(drift.ended.any())

    def _take_in_fresh(self) -> None:
        state = self._state
        state.sample = sample.newest(Days.join([state.sample, *state.fresh]), sample.capacity(self.settings))
        state.fresh, state.fresh_days = [], 0

    def _review(self) -> None:
        self._take_in_fresh()
        state, days = self._state, self._state.sample
        if len(days):
            leaf = review(state.leaves, days, self.settings.max_leaves, sample.split_users(self.settings))
            state.usual = usual_of(state.leaves, days, leaf)
        elif state.usual:  # every user has been forgotten
            self._reset(self._unused_id())

    def _start_from(self, days: Days) -> None:
        self._reset(0)
        room, seed, latest = sample.capacity(self.settings), self.settings.seed, int(days.date.max())
        days = sample.thinned(days.in_order(), room, seed)
        self._state.looked_on = self.last_date = latest
        # Most splits show in a part of the sample, where they are cheaper to find.
        for part in (sample.thinned(days, room // 8, seed), days):
            self._state.sample = part
            self._review()

    def _reset(self, first_id: int) -> None:
        empty = Days.empty(self.settings.slots, self.settings.max_rank)
        self._state = _State(Leaves.one(first_id, empty.width), empty)

    def _resize(self, settings: Settings) -> None:
        before, self.settings = self.settings, settings
        if (before.max_leaves, sample.split_users(before)) != (
            settings.max_leaves,
            sample.split_users(settings),
        ):
            self._review()
            self._review()  # fills the room that pruning has left

    def _unused_id(self) -> int:
        return self._state.leaves.lineage.unused_id

    def _pack_state(self) -> bytes:
        return pack(self._state)

    def _unpack_state(self, state: bytes) -> None:
        self._state = unpack(state, _State)
