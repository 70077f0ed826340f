"""Recovered tracks against true paths."""

import numpy as np
from numpy.typing import NDArray

from mobtree_stream.audit.grid import km_between
from mobtree_stream.audit.linking import ABSENT, Tracks
from mobtree_stream.audit.paths import Paths
from mobtree_stream.audit.result import AttackerScore
from mobtree_stream.audit.solver import Ints, transport
from mobtree_stream.compiled import compiled

_TOP_CELLS = 5
_USERS_AT_ONCE = 64
_PAIR_ALL_UP_TO = 4000


def best_tracks(users: Paths, tracks: Tracks) -> tuple[NDArray[np.float64], Ints]:
    """For each user, the share of their points that their best track holds, and that track."""
    share, best = np.zeros(len(users)), np.zeros(len(users), np.int64)
    if len(tracks):
        by_slot = np.ascontiguousarray(tracks.T)
        for first in range(0, len(users), _USERS_AT_ONCE):
            starts = users.starts[first : first + _USERS_AT_ONCE + 1]
            hits = _hits(starts, users.points, users.grid.cells, by_slot)
            best[first : first + len(hits)] = found = hits.argmax(axis=1)
            share[first : first + len(hits)] = hits[np.arange(len(hits)), found] / np.diff(starts)
    return share, best


def measure(users: Paths, tracks: Tracks, best: Ints) -> AttackerScore:
    """The measures of Xu et al., after pairing users and tracks one to one so that most points agree.

    Of very many tracks, only each user's `best` is on offer.
    """
    if not len(tracks):
        return AttackerScore(0.0)
    grid = users.grid
    offered = tracks if len(tracks) <= _PAIR_ALL_UP_TO else tracks[np.unique(best)]
    hits = _hits(users.starts, users.points, grid.cells, np.ascontiguousarray(offered.T))
    pairs = transport(
        np.ones(len(users), np.int64), np.ones(len(offered), np.int64), -hits.astype(np.float64)
    )
    paired = users.take(pairs[:, 0])
    slot, truth = np.divmod(paired.points, grid.cells)
    guess = offered[np.repeat(pairs[:, 1], np.diff(paired.starts)), slot]
    wrong, present = (guess != truth) & (guess != ABSENT), int(np.count_nonzero(guess != ABSENT))
    km = km_between(grid.xyz[truth[wrong]], grid.xyz[guess[wrong]]).sum()
    return AttackerScore(
        accuracy=round(int(np.count_nonzero(guess == truth)) / len(users.points), 4),
        error_km=round(float(km) / present, 3) if present else None,
        uniqueness=uniqueness(tracks, grid.cells),
    )


def uniqueness(tracks: Tracks, cells: int) -> list[float]:
    """The share of tracks whose set of 1, 2, ... 5 most visited cells is no other track's.

    >>> uniqueness(np.array([[0, 0, 1], [0, 0, 2], [3, 3, 3], [3, 3, -1]], np.int32), cells=4)
    [0.0, 0.5, 0.5, 0.5, 0.5]
    """
    top = _top_cells(tracks, cells)
    top = top[top[:, 0] != ABSENT]
    shares = []
    for size in range(1, _TOP_CELLS + 1):
        sets = np.sort(top[:, :size], axis=1)
        sets = sets[np.lexsort(sets.T)]
        differs = np.concatenate([[True], (sets[1:] != sets[:-1]).any(axis=1), [True]])
        shares.append(round(int(np.count_nonzero(differs[1:] & differs[:-1])) / len(top), 4))
    return shares


@compiled
def _hits(starts: Ints, points: Ints, cells: int, by_slot: NDArray[np.int32]) -> NDArray[np.int32]:
    """(users, tracks): the points in common."""
    hits = np.zeros((len(starts) - 1, by_slot.shape[1]), np.int32)
    for user in range(len(hits)):
        tally = hits[user]
        for at in range(starts[user], starts[user + 1]):
            places, cell = by_slot[points[at] // cells], np.int32(points[at] % cells)
            for track in range(len(places)):
                tally[track] += places[track] == cell
    return hits


@compiled
def _top_cells(tracks: Tracks, cells: int) -> Ints:
    """(tracks, 5), most visited first and ties to the lower cell; ABSENT where a track has fewer."""
    top, tally = np.empty((len(tracks), _TOP_CELLS), np.int64), np.zeros(cells + 1, np.int64)
    for track in range(len(tracks)):
        for cell in tracks[track]:
            tally[cell] += cell != ABSENT
        for rank in range(_TOP_CELLS):
            most = ABSENT
            for cell in tracks[track]:
                if tally[cell] > tally[most] or (tally[cell] == tally[most] and cell < most):
                    most = cell
            top[track, rank], tally[most] = most, 0
        for cell in tracks[track]:
            tally[cell] = 0
    return top
