"""The floor: which sums of one cluster may be published.

A sum is thin if fewer than k users supply it, or if one of them supplies over half. In each slot, thin cells
move into "missing". "Missing" is a cell too: while it is thin and not empty, the smallest cell joins it.
"""

import numpy as np
from numpy.typing import NDArray

from mobtree_stream.arrays import run_starts
from mobtree_stream.compiled import compiled
from mobtree_stream.days.days import Days

NO_FLOOR = 1
"""The k that withholds nothing. No setting allows it: it is there to show that the audit finds a leak."""

# Sums of shares such as 1/3 are inexact. Two that differ by less than this are equal.
_SLACK = 1e-7
_MEMO_ROWS = 131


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
    # Numba would compile a second time for read-only arrays, such as unpacked ones.
    column = days.column.view()
    column.flags.writeable = False
    members = run_starts(days.user[rows])
    _floor_slots(
        members, days.starts[rows], days.starts[rows + 1], column, days.share, k, probed, sums, shown
    )
    return sums


@compiled
def _floor_slots(
    members: NDArray[np.int64],  # (users + 1,) where each user's days start
    cursor: NDArray[np.int64],  # (days,) each day's first unread entry
    end: NDArray[np.int64],  # (days,)
    column: NDArray[np.uint16],
    share: NDArray[np.float64],
    k: int,
    probed: NDArray[np.bool_],  # (days,)
    sums: NDArray[np.float64],
    shown: NDArray[np.bool_],
) -> None:
    users, ranks = len(members) - 1, sums.shape[1] - 1
    supply = np.zeros((users, ranks + 1))  # of each user seen in the slot, to each of its cells
    seen_user = np.zeros(users, np.int64)
    before = np.zeros(len(cursor), np.int64)
    unseen = np.zeros(3)  # days, number, and most days of the users who supply only "missing"
    memo = np.zeros((_MEMO_ROWS, 5))
    for slot in range(len(sums)):
        first, seen = slot * ranks, 0
        unseen[0] = unseen[1] = unseen[2] = 0.0
        for user in range(users):
            absent = own_days = members[user + 1] - members[user]
            for day in range(members[user], members[user + 1]):
                entry = before[day] = cursor[day]
                while entry < end[day] and column[entry] < first + ranks:
                    supply[seen, column[entry] - first] += share[entry]
                    entry += 1
                absent -= entry > cursor[day]
                cursor[day] = entry
            if absent < own_days:
                supply[seen, ranks] = absent
                seen_user[seen] = user
                seen += 1
            else:
                unseen[0] += own_days
                unseen[1] += 1
                unseen[2] = max(unseen[2], own_days)
        if seen == 0:
            continue

        for line in range(_MEMO_ROWS):
            memo[line, 0] = 0.0
        for without in range(-1, seen):
            user = seen_user[max(without, 0)]
            if without >= 0 and not probed[members[user]]:
                continue
            hidden = _hidden_cells(supply, seen, unseen, without, k, memo)
            if without < 0:
                for rank in range(ranks + 1):
                    cells = hidden if rank == ranks else (1 << rank) & ~hidden
                    sums[slot, rank] = _tally(cells, supply, seen, unseen, without, memo)[0] if cells else 0.0
                continue
            for day in range(members[user], members[user + 1]):
                for entry in range(before[day], cursor[day]):
                    shown[entry] = not (hidden >> (column[entry] - first)) & 1
        for row in range(seen):
            for rank in range(ranks):
                supply[row, rank] = 0.0


@compiled
def _hidden_cells(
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
    hidden = 1 << ranks
    for rank in range(ranks):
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
        own += supply[row, cell] * ((cells >> cell) & 1)
    return own


@compiled
def _is_thin(total: float, users: float, most: float, k: int) -> bool:
    return k > NO_FLOOR and (users < k or 2 * most > total + _SLACK)
