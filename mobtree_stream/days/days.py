"""Encoded days: who was at which rank in which slot, with no geography."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from mobtree_stream.arrays import pick_rows, read_only, run_starts, starts_of
from mobtree_stream.compiled import compiled


@dataclass(frozen=True, eq=False)
class Days:
    """A batch of n days, as the sparse rows of an n x T(L+1) matrix. "Missing" is what is not stored."""

    slots: int  # T
    max_rank: int  # L
    user: NDArray[np.uint64]  # (n,) pseudonym
    date: NDArray[np.int32]  # (n,) local date, in days since 1970-01-01
    warm: NDArray[np.bool_]  # (n,)
    starts: NDArray[np.int64]  # (n + 1,) where each day's entries start
    column: NDArray[np.uint16]  # (entries,) slot * (L + 1) + rank, rising within a day
    visits: NDArray[np.uint32]  # (entries,) visits at that rank in that slot

    @classmethod
    def empty(cls, slots: int, max_rank: int) -> Days:
        none: tuple[NDArray[Any], ...] = tuple(np.empty(0, kind) for kind in ("u8", "i4", "?", "u2", "u4"))
        return cls(slots, max_rank, none[0], none[1], none[2], np.zeros(1, np.int64), none[3], none[4])

    @classmethod
    def join(cls, parts: Sequence[Days]) -> Days:
        """One or more batches, end to end."""
        if len(parts) == 1:
            return parts[0]
        return cls(
            parts[0].slots,
            parts[0].max_rank,
            np.concatenate([part.user for part in parts]),
            np.concatenate([part.date for part in parts]),
            np.concatenate([part.warm for part in parts]),
            starts_of(np.concatenate([part.starts[1:] - part.starts[:-1] for part in parts])),
            np.concatenate([part.column for part in parts]),
            np.concatenate([part.visits for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.user)

    def __getitem__(self, rows: NDArray[Any] | slice) -> Self:
        """The days picked by a mask, by indices or by a slice."""
        if isinstance(rows, slice) and (span := range(len(self))[rows]).step == 1:
            if len(span) == len(self):
                return self
            edges = self.starts[span.start : span.start + len(span) + 1]
            starts, entries = edges - edges[0], slice(edges[0], edges[-1])
            column, visits = self.column[entries], self.visits[entries]
        else:
            starts, first = pick_rows(self.starts, rows)
            column, visits = (_take_rows(values, first, starts) for values in (self.column, self.visits))
        return replace(
            self,
            user=self.user[rows],
            date=self.date[rows],
            warm=self.warm[rows],
            starts=starts,
            column=column,
            visits=visits,
        )

    @property
    def width(self) -> int:
        """The observed columns of a flattened day: T(L+1)."""
        return self.slots * (self.max_rank + 1)

    @cached_property
    def row(self) -> NDArray[np.int64]:
        """(entries,) the day that each entry belongs to."""
        return np.repeat(np.arange(len(self)), np.diff(self.starts))

    @cached_property
    def share(self) -> NDArray[np.float64]:
        """(entries,) each entry's part of its slot. The shares of an observed slot add up to 1."""
        share = np.empty(len(self.column))
        slot = self.column // (self.max_rank + 1)
        _divide_slots(read_only(self.starts), slot, read_only(self.visits), share)
        return share

    def to_dense(self) -> NDArray[np.float64]:
        """(n, T, L + 2) the paper's matrices, with "missing" as the last column."""
        dense = np.zeros((len(self), self.slots, self.max_rank + 2))
        slot, rank = np.divmod(self.column, self.max_rank + 1)
        dense[:, :, -1] = 1
        dense[self.row, slot, -1] = 0
        dense[self.row, slot, rank] = self.share
        return dense

    def in_order(self) -> Days:
        """Sorted by date and then user, with one copy of each day: an order that owes nothing to arrival."""
        later = np.diff(self.date)
        if ((later > 0) | ((later == 0) & (self.user[1:] > self.user[:-1]))).all():
            return self
        order = np.lexsort((self.user, self.date))
        return self[order[run_starts(self.date[order], self.user[order])[:-1]]]

    def renumbered(self) -> Days:
        """In order, with serial numbers for users.

        The numbers go by what each user's days hold. The order of the hashes would not do: without a secret,
        anyone with a list of the ids can work it out.
        """
        users, which = np.unique(self.user, return_inverse=True)
        entry = (self.date[self.row].astype(np.uint64) << np.uint64(16) | self.column) * self.visits
        content = np.zeros(len(users), np.uint64)
        np.add.at(content, which[self.row], entry * entry)
        serial = np.argsort(np.argsort(content, kind="stable")).astype(np.uint64)
        return replace(self, user=serial[which]).in_order()

    def by_date(self) -> Iterator[tuple[int, Days]]:
        """Each date with its days. The batch must be sorted by date."""
        for first, end in pairwise(run_starts(self.date).tolist()):
            yield int(self.date[first]), self[first:end]


def _take_rows(values: NDArray[Any], first: NDArray[np.int64], starts: NDArray[np.int64]) -> NDArray[Any]:
    """An index of all the entries would take more memory, and time, than the entries themselves."""
    taken = np.empty(starts[-1], values.dtype)
    _copy_rows(read_only(values), first.view(np.uint64), starts.view(np.uint64), taken)
    return taken


@compiled
def _copy_rows(values: Any, first: Any, starts: Any, taken: Any) -> None:
    for row in range(len(first)):
        for entry in range(starts[row + 1] - starts[row]):
            taken[starts[row] + entry] = values[first[row] + entry]


@compiled
def _divide_slots(starts: Any, slot: Any, visits: Any, share: Any) -> None:
    for day in range(len(starts) - 1):
        first, total = starts[day], 0
        for end in range(first + 1, starts[day + 1] + 1):
            total += visits[end - 1]
            if end == starts[day + 1] or slot[end] != slot[first]:
                for entry in range(first, end):
                    share[entry] = visits[entry] / total
                first, total = end, 0
