"""What both trees can do."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import fields
from typing import Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from mobtree_stream.dates import NO_DATE, to_date
from mobtree_stream.days.days import Days
from mobtree_stream.errors import InputError
from mobtree_stream.packing import pack
from mobtree_stream.settings import Settings
from mobtree_stream.tree.frozen import FrozenTree


class SavedTree(msgspec.Struct):
    settings: Settings
    last_date: int
    state: bytes  # packed by the kind of tree that the settings name


class Tree(ABC):
    """A tree of routines: a pure function of its settings and of the dates that it has learned.

    The pipeline calls `learn`, `adopt` and `freeze`. `fit`, `partial_fit` and `predict` follow scikit-learn:

    >>> from mobtree_stream.tree import new_tree
    >>> days = Days(  # 40 users: the even ones at their top place at 09:00, the odd ones at 19:00
    ...     slots=48, max_rank=4, user=np.arange(40, dtype="u8"), date=np.full(40, 19_000, "i4"),
    ...     warm=np.ones(40, bool), starts=np.arange(41),
    ...     column=np.array([18 * 5, 38 * 5] * 20, "u2"), visits=np.ones(40, "u4"),
    ... )
    >>> tree = new_tree(Settings(k=10)).fit(days)
    >>> morning, evening = tree.predict(days[:2])
    >>> bool(morning != evening), tree.predict(days).tolist() == [morning, evening] * 20
    (True, True)

    `partial_fit` goes on with later dates, and the ids stay:

    >>> from dataclasses import replace
    >>> tomorrow = replace(days, date=days.date + 1)
    >>> tree.partial_fit(tomorrow).predict(days[:2]).tolist() == [morning, evening]
    True
    """

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.last_date = NO_DATE

    def fit(self, days: Days) -> Self:
        """Drop all that was learned, and learn from these days, warm or not, in any order."""
        self._check_encoding(days.slots, days.max_rank)
        if not len(days):
            raise InputError(
                "Found 0 days and a tree needs at least 1; give more check-ins, "
                "or lower --min-days and --min-checkins."
            )
        self.last_date = NO_DATE
        self._start_from(_bare(days))
        return self

    def partial_fit(self, days: Days) -> Self:
        """Learn these days date by date, as the worker does. None may be older than a date learned before."""
        for _, of_date in days.in_order().by_date():
            self.learn(of_date)
        return self

    def predict(self, days: Days) -> NDArray[np.int64]:
        """(n,) the stable id of each day's leaf. The tree does not change."""
        self._check_encoding(days.slots, days.max_rank)
        frozen = self.freeze()
        return frozen.ids[frozen.route(days)]

    def learn(self, days: Days) -> None:
        """Learn one date's days, sorted by user."""
        self._check_encoding(days.slots, days.max_rank)
        if not len(days):
            return
        date = int(days.date[0])
        if days.date[-1] != date:
            raise InputError("learn takes the days of one date; give several dates to partial_fit.")
        if date < self.last_date:
            raise InputError(
                f"The tree has learned up to {to_date(self.last_date)} and was given {to_date(date)}; "
                "give dates in order, or start again with fit."
            )
        self.last_date = date
        self._learn(_bare(days))

    def adopt(self, settings: Settings) -> Tree:
        """The tree to go on with under these settings: this one, unless they ask for the other kind."""
        from mobtree_stream.tree.kinds import new_tree  # which imports this module

        self._check_encoding(settings.slots, settings.max_rank)
        if settings.tree != self.settings.tree:
            return new_tree(settings, first_id=self._unused_id())
        if settings != self.settings:
            self._resize(settings)
        return self

    def forget(self, users: NDArray[np.uint64]) -> None:
        """Remove every day and hash of these users that the tree holds."""
        if getattr(users, "dtype", None) != np.uint64:
            raise InputError(
                "forget takes an array of users' hashes, as in `days.user`; `days.ids` has their ids."
            )
        self._forget(users)

    def to_bytes(self) -> bytes:
        """All that `load_tree` needs to go on exactly as this tree would. It is personal data."""
        return pack(SavedTree(self.settings, self.last_date, self._pack_state()))

    @abstractmethod
    def freeze(self) -> FrozenTree:
        """A copy for routing, which later learning leaves as it is."""

    @abstractmethod
    def _forget(self, users: NDArray[np.uint64]) -> None: ...

    @abstractmethod
    def _pack_state(self) -> bytes: ...

    @abstractmethod
    def _unpack_state(self, state: bytes) -> None: ...

    @abstractmethod
    def _learn(self, days: Days) -> None: ...

    @abstractmethod
    def _start_from(self, days: Days) -> None: ...

    @abstractmethod
    def _resize(self, settings: Settings) -> None: ...

    @abstractmethod
    def _unused_id(self) -> int:
        """No node has had this id or a higher one."""

    def _check_encoding(self, slots: int, max_rank: int) -> None:
        if slots != self.settings.slots or max_rank != self.settings.max_rank:
            raise InputError(
                f"The tree is for --slot-minutes {self.settings.slot_minutes} and --max-rank "
                f"{self.settings.max_rank}, but was given {1440 // slots} and {max_rank}; "
                "use the tree's settings, or start a new tree."
            )


def _bare(days: Days) -> Days:
    """Less what a subclass adds, such as the users' own ids, which must not be saved with the tree."""
    return Days(*(getattr(days, field.name) for field in fields(Days)))
