"""The floor: which sums of one cluster may be published.

A sum is thin if fewer than k users supply it, or if one of them supplies over half. In each slot, thin cells
move into "missing". "Missing" is a cell too: while it is thin and not empty, the smallest cell joins it.
"""

import numpy as np
from numpy.typing import NDArray

from mobtree_stream.arrays import read_only, run_starts
from mobtree_stream.compiled import compiled
from mobtree_stream.days.days import Days

NO_FLOOR = 1
"""The k that withholds nothing. No setting allows it: it is there to show that the audit finds a leak."""

# Sums of shares such as 1/3 are inexact. Two that differ by less than this are equal.
_SLACK = 1e-7
_MEMO_ROWS = 131
_ENTRY = np.dtype([("index", "i8"), ("share", "f8"), ("user", "i4"), ("rank", "i4")])


def floored_sums(days: Days, rows: NDArray[np.int64], k: int) -> NDArray[np.float64]:
    """(T, L + 2) the published sums, in days, of the cluster made of `rows`, which are sorted by user."""
    return _floor(days, rows, k, np.zeros(len(rows), np.bool_), np.empty(0, np.bool_))


def mark_shown_without_owner(
    days: Days, rows: NDArray[np.int64], k: int, probed: NDArray[np.bool_], shown: NDArray[np.bool_]
) -> None:
    """Take each probed user in turn out of the cluster, and apply the floor again.

    `probed` is (days,). `shown` is (entries,), and is set where the entry's cell is still published.
    """
    _floor(days, rows, k, probed[rows], shown)


def weekend_share(days: Days, rows: NDArray[np.int64], k: int) -> float | None:
    """The share of the days on a Saturday or Sunday, or None if they or the others are a thin sum."""
    members = run_starts(days.user[rows])
    weekend = np.add.reduceat((days.date[rows] + 3) % 7 >= 5, members[:-1], dtype=np.int64)
    for part in (weekend, np.diff(members) - weekend):
        if part.any() and _is_thin(float(part.sum()), float(np.count_nonzero(part)), float(part.max()), k):
            return None
    return float(weekend.sum() / len(rows))


def _floor(
    days: Days, rows: NDArray[np.int64], k: int, probed: NDArray[np.bool_], shown: NDArray[np.bool_]
) -> NDArray[np.float64]:
    sums = np.zeros((days.slots, days.max_rank + 2))
    sums[:, -1] = len(rows)
    members = run_starts(days.user[rows])
    own_days = np.diff(members)
    first, end = days.starts[rows], days.starts[rows + 1]
    entries = np.empty((end - first).sum(), _ENTRY)
    column = read_only(days.column)
    starts = _sort_by_slot(members, first, end, column, days.share, days.slots, days.max_rank + 1, entries)
    _floor_slots(entries, starts, own_days, np.argsort(-own_days), k, probed[members[:-1]], sums, shown)
    return sums


@compiled
def _sort_by_slot(
    members: NDArray[np.int64],  # (users + 1,) where each user's days start
    first: NDArray[np.int64],  # (days,) where each day's entries start
    end: NDArray[np.int64],
    column: NDArray[np.uint16],
    share: NDArray[np.float64],
    slots: int,
    ranks: int,
    entries: NDArray[np.void],
) -> NDArray[np.int64]:
    """Fill `entries`, by slot and then by user. Returns (T + 1,) where each slot starts."""
    slot_of = np.arange(slots * ranks) // ranks
    starts = np.zeros(slots + 2, np.int64)
    for day in range(len(first)):
        for index in range(first[day], end[day]):
            starts[slot_of[column[index]] + 2] += 1
    for slot in range(slots):
        starts[slot + 2] += starts[slot + 1]
    for user in range(len(members) - 1):
        for day in range(members[user], members[user + 1]):
            for index in range(first[day], end[day]):
                slot = slot_of[column[index]]
                entry = entries[starts[slot + 1]]
                entry["index"], entry["share"] = index, share[index]
                entry["user"], entry["rank"] = user, column[index] - slot * ranks
                starts[slot + 1] += 1
    return starts[:-1]


@compiled
def _floor_slots(
    entries: NDArray[np.void],
    starts: NDArray[np.int64],
    own_days: NDArray[np.int64],  # (users,)
    busiest: NDArray[np.int64],  # the users, by falling number of days
    k: int,
    probed: NDArray[np.bool_],  # (users,)
    sums: NDArray[np.float64],
    shown: NDArray[np.bool_],
) -> None:
    users, ranks = len(own_days), sums.shape[1] - 1
    supply = np.zeros((users, ranks + 1))  # of each user seen in the slot, to each of its cells
    first = np.zeros(users + 1, np.int64)  # where the entries of each user seen start
    seen_in = np.zeros(users, np.int64)  # the last slot, plus 1
    unseen = np.zeros(3)  # days, number, and most days of the users who supply only "missing"
    memo = np.zeros((_MEMO_ROWS, 5))
    for slot in range(len(sums)):
        seen, visited, at = 0, 0, starts[slot]  # visited: a bit for each rank that anyone is at
        first[0], unseen[0], unseen[2] = at, sums[slot, ranks], 0.0
        while at < starts[slot + 1]:
            user, observed = entries[at]["user"], 0.0
            for rank in range(ranks):
                supply[seen, rank] = 0.0
            while at < starts[slot + 1] and entries[at]["user"] == user:
                supply[seen, entries[at]["rank"]] += entries[at]["share"]
                observed += entries[at]["share"]
                visited |= 1 << entries[at]["rank"]
                at += 1
            supply[seen, ranks] = own_days[user] - int(observed + 0.5)
            unseen[0] -= own_days[user]
            seen_in[user] = slot + 1
            seen += 1
            first[seen] = at
        if seen == 0:
            continue
        unseen[1] = users - seen
        for user in busiest:
            if seen_in[user] <= slot:
                unseen[2] = own_days[user]
                break

        for line in range(_MEMO_ROWS):
            memo[line, 0] = 0.0
        for without in range(-1, seen):
            if without >= 0 and not probed[entries[first[without]]["user"]]:
                continue
            hidden = _hidden_cells(visited, supply, seen, unseen, without, k, memo)
            if without >= 0:
                for at in range(first[without], first[without + 1]):
                    shown[entries[at]["index"]] = not (hidden >> entries[at]["rank"]) & 1
                continue
            for rank in range(ranks + 1):
                cells = hidden if rank == ranks else (1 << rank) & ~hidden
                sums[slot, rank] = _tally(cells, supply, seen, unseen, without, memo)[0] if cells else 0.0


@compiled
def _hidden_cells(
    visited: int,
    supply: NDArray[np.float64],
    seen: int,
    unseen: NDArray[np.float64],
    without: int,
    k: int,
    memo: NDArray[np.float64],
) -> int:
    """The cells of one slot that are published as "missing", as a bit for each rank and one for itself."""
    ranks: int = supply.shape[1] - 1
    everything = (2 << ranks) - 1
    total, users, most = _tally(everything, supply, seen, unseen, without, memo)
    if _is_thin(total, users, most, k):
        return everything
    hidden = everything & ~visited
    for rank in range(ranks):
        if (visited >> rank) & 1:
            total, users, most = _tally(1 << rank, supply, seen, unseen, without, memo)
            if users == 0 or _is_thin(total, users, most, k):
                hidden |= 1 << rank
    while True:
        total, users, most = _tally(hidden, supply, seen, unseen, without, memo)
        if users == 0 or not _is_thin(total, users, most, k):
            return hidden
        smallest, least = 0, np.inf
        for rank in range(ranks):
            if not (hidden >> rank) & 1:
                total = _tally(1 << rank, supply, seen, unseen, without, memo)[0]
                if total < least + _SLACK:  # of equals, the rarer rank goes
                    smallest, least = rank, total
        hidden |= 1 << smallest


@compiled
def _tally(
    cells: int,
    supply: NDArray[np.float64],
    seen: int,
    unseen: NDArray[np.float64],
    without: int,
    memo: NDArray[np.float64],
) -> tuple[float, float, float]:
    """The sum of some cells, its users, and the most that one supplies, leaving out row `without` unless -1.

    Users left out in turn ask about the same few sets of cells, so `memo` keeps each set's figures, with the
    second largest supply. That makes leaving out everyone in turn as cheap as one more pass.
    """
    line = cells % _MEMO_ROWS
    if memo[line, 0] != cells:
        total = users = most = second = 0.0
        if cells >> (supply.shape[1] - 1):
            total, users, most = unseen[0], unseen[1], unseen[2]
        for row in range(seen):
            own = _supplied(cells, supply, row)
            total += own
            users += own > 0
            most, second = max(most, own), max(second, min(most, own))
        memo[line, 0], memo[line, 1], memo[line, 2] = cells, total, users
        memo[line, 3], memo[line, 4] = most, second
    own = _supplied(cells, supply, without) if without >= 0 else 0.0
    return memo[line, 1] - own, memo[line, 2] - (own > 0), memo[line, 4 if own == memo[line, 3] else 3]


@compiled
def _supplied(cells: int, supply: NDArray[np.float64], row: int) -> float:
    own = 0.0
    for cell in range(supply.shape[1]):
        if (cells >> cell) & 1:
            own += supply[row, cell]
    return own


@compiled
def _is_thin(total: float, users: float, most: float, k: int) -> bool:
    return k > NO_FLOOR and (users < k or 2 * most > total + _SLACK)
