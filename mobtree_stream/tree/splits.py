"""The search for the best way to cut one leaf's days in two."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mobtree_stream.arrays import read_only
from mobtree_stream.compiled import compiled
from mobtree_stream.days.days import Days
from mobtree_stream.tree.routing import Sparse, sparse, squared_errors

ALIKE = 0.1
"""Prototypes nearer than this squared distance are one routine. Days that differ in a slot are 1 or 2 apart."""

_COLUMNS_TRIED = 8
_ROUNDS = 2


class Split(NamedTuple):
    gain: float  # error removed, in the unit of `error_added`
    side: NDArray[np.bool_]  # (rows,) which half each day joins
    prototypes: NDArray[np.float64]  # (2, width) the halves' means


class Splitter:
    """Cuts sets of rows of one sample, so that both halves keep `least_users` distinct users."""

    def __init__(self, days: Days, least_users: int) -> None:
        self._days, self._user = sparse(days), read_only(days.user)
        self._width, self._least_users = days.width, least_users
        self.norms = squared_errors(days, np.zeros((1, days.width)), np.zeros(len(days), np.int64))  # (n,)

    def best(self, rows: NDArray[np.int64]) -> Split | None:
        """2-means, started from two odd days and from the most varied column. None if no cut is allowed."""
        if len(rows) < 2 * self._least_users:
            return None
        side, prototypes = np.empty(len(rows), np.bool_), np.empty((2, self._width))
        if not _best_split(self._days, self._user, rows, self._least_users, side, prototypes):
            return None
        near, far, near_spread, far_spread, apart = _halves(self.norms, rows, side, prototypes)
        gain = error_added(near, near_spread, far, apart) + error_added(far, far_spread, near, apart)
        return Split(gain, side, prototypes)

    def has_users(self, rows: NDArray[np.int64], users: int) -> bool:
        return _has_users(self._user, rows, np.ones(len(rows), np.bool_), np.True_, users)


def error_added(size: Any, spread: Any, other_size: Any, apart: Any) -> Any:
    """The distance that a group's days gain in all if it shares one mean with a group `apart` from it.

    `spread` is the days' mean squared distance to their own mean, and `apart` is squared too. The result is
    not: under squared error, the few days with very many check-ins would take leaves from common routines.
    It takes numbers or arrays, and either may have been rounded to just below 0.
    """
    spread, shift = spread * (spread > 0), apart * (apart > 0) * (other_size / (size + other_size)) ** 2
    return size * ((spread + shift) ** 0.5 - spread**0.5)


@compiled
def _halves(norms: Any, rows: Any, side: Any, means: Any) -> tuple[int, int, float, float, float]:
    """The size of each half of a cut, the spread of each, and their squared distance."""
    far, near_spread, far_spread, apart = 0, 0.0, 0.0, 0.0
    for index in range(len(rows)):
        far += side[index]
        far_spread += norms[rows[index]] * side[index]
        near_spread += norms[rows[index]] * (not side[index])
    near_spread, far_spread = near_spread / (len(rows) - far), far_spread / far
    for at in range(means.shape[1]):
        near_spread, far_spread = near_spread - means[0, at] ** 2, far_spread - means[1, at] ** 2
        apart += (means[0, at] - means[1, at]) ** 2
    return len(rows) - far, far, near_spread, far_spread, apart


@compiled
def _best_split(
    days: Sparse,
    user: NDArray[np.uint64],
    rows: NDArray[np.int64],
    least_users: int,
    best_side: NDArray[np.bool_],
    best_halves: NDArray[np.float64],
) -> float:
    """A cut is a plane: a day is on the far side if `day . toward > edge`.

    Fills the last two arguments, and returns the squared error removed: 0 if no cut is allowed.
    """
    starts, column, share = days
    n, width = len(rows), best_halves.shape[1]
    mean, spread, toward, far_mean = np.zeros(width), np.zeros(width), np.zeros(width), np.zeros(width)
    side = np.empty_like(best_side)
    for row in rows:
        for entry in range(starts[row], starts[row + 1]):
            mean[column[entry]] += share[entry]
            spread[column[entry]] += share[entry] * share[entry]
    mean_norm = 0.0
    for at in range(width):
        mean[at] /= n
        spread[at] -= n * mean[at] * mean[at]
        mean_norm += mean[at] * mean[at]
    odd_days = _odd_days(days, rows, mean, mean_norm)

    best_gain = 0.0
    for attempt in range(2 + _COLUMNS_TRIED):
        if attempt < 2:  # midway between the mean and an odd day
            edge = -mean_norm / 2
            for at in range(width):
                toward[at] = -mean[at]
            for entry in range(starts[odd_days[attempt]], starts[odd_days[attempt] + 1]):
                toward[column[entry]] += share[entry]
                edge += share[entry] * share[entry] / 2
        else:  # across the most varied column not yet tried
            widest = 0
            for at in range(width):
                toward[at] = 0.0
                if spread[at] > spread[widest]:
                    widest = at
            if spread[widest] <= 1e-9:
                break
            toward[widest], spread[widest], edge = 1.0, 0.0, mean[widest]

        far, apart = _two_means(days, rows, least_users, mean, toward, edge, side, far_mean)
        if (
            apart > 2 * ALIKE
            and _has_users(user, rows, side, np.True_, least_users)
            and _has_users(user, rows, side, np.False_, least_users)
        ):
            gain = apart * far * (n - far) / n
            if gain > best_gain:
                best_gain = gain
                for index in range(n):
                    best_side[index] = side[index]
                for at in range(width):
                    best_halves[0, at], best_halves[1, at] = far_mean[at] - toward[at], far_mean[at]
            if attempt >= 2:
                break
    return best_gain


@compiled
def _odd_days(
    days: Sparse, rows: NDArray[np.int64], mean: NDArray[np.float64], mean_norm: float
) -> tuple[int, int]:
    """The farthest day from the mean, and the newest far one.

    They find a routine that is too rare or too new to stand out in any one column. "Far" is beyond the
    error-weighted mean of the errors.
    """
    starts, column, share = days
    errors, total, squares, farthest = np.empty(len(rows)), 0.0, 0.0, 0
    for index in range(len(rows)):
        error = mean_norm
        for entry in range(starts[rows[index]], starts[rows[index] + 1]):
            error += share[entry] * (share[entry] - 2 * mean[column[entry]])
        errors[index] = error
        total += error
        squares += error * error
        if error > errors[farthest]:
            farthest = index
    newest = len(rows) - 1
    while newest and errors[newest] * total < squares:
        newest -= 1
    return rows[farthest], rows[newest]


@compiled
def _two_means(
    days: Sparse,
    rows: NDArray[np.int64],
    least_days: int,
    mean: NDArray[np.float64],
    toward: NDArray[np.float64],
    edge: float,
    side: NDArray[np.bool_],
    far_mean: NDArray[np.float64],
) -> tuple[int, float]:
    """Improve a cut. Returns the far side's days and the halves' squared distance, or zeros for no cut.

    Fills `side` and `far_mean`, and leaves the far mean less the near one in `toward`.
    """
    starts, column, share = days
    n, far, apart = len(rows), 0, 0.0
    for _ in range(_ROUNDS):
        far, apart = 0, 0.0
        for at in range(len(mean)):
            far_mean[at] = 0.0
        for index in range(n):
            first, end = starts[rows[index]], starts[rows[index] + 1]
            along = 0.0
            for entry in range(first, end):
                along += share[entry] * toward[column[entry]]
            side[index] = along > edge
            if side[index]:
                far += 1
                for entry in range(first, end):
                    far_mean[column[entry]] += share[entry]
        if far < least_days or far == n:
            return 0, 0.0
        edge = 0.0
        for at in range(len(mean)):
            far_mean[at] /= far
            toward[at] = (far_mean[at] - mean[at]) * (n / (n - far))
            edge += toward[at] * (far_mean[at] - toward[at] / 2)
            apart += toward[at] * toward[at]
    return far, apart


@compiled
def _has_users(
    user: NDArray[np.uint64], rows: NDArray[np.int64], side: NDArray[np.bool_], wanted: np.bool_, needed: int
) -> bool:
    """Whether the rows on one side have `needed` distinct users. It stops counting there."""
    size = 4
    while size < 2 * min(needed, len(rows)):
        size *= 2
    table, found = np.zeros(size, np.int64), 0  # open addressing; an entry is a row + 1
    for index in range(len(rows)):
        if side[index] == wanted:
            name = user[rows[index]]
            at = np.int64((name * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(33)) & (size - 1)
            while table[at] and user[table[at] - 1] != name:
                at = (at + 1) & (size - 1)
            if not table[at]:
                table[at] = rows[index] + 1
                found += 1
                if found >= needed:
                    return True
    return False
