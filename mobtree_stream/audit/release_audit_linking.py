"""Slot linking: rebuilding whole days from a cluster's sums, by joining each slot's heads to the next's.

Any move between ranks costs the same, so every assignment in which all who can stay do stay is optimal, and
the solver of the counts audit would have nothing left to solve.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from mobtree_stream.arrays import starts_of
from mobtree_stream.compiled import compiled
from mobtree_stream.days.days import Days


class Patterns:
    """Days and tracks as 64-bit hashes, equal if they have the same main rank in every slot."""

    def __init__(self, days: Days) -> None:
        shape = (days.slots, days.max_rank + 1)
        self._keys = np.random.default_rng(0).integers(2**64, size=shape, dtype=np.uint64)
        self.of_days = _hash_days(days.starts.copy(), days.column.copy(), days.share, self._keys)

    def linked_from(self, sums: NDArray[np.float64]) -> Iterator[NDArray[np.uint64]]:
        """Each attacker's tracks, from (clusters, T, L + 2) published sums and nothing else."""
        # Rounding the running sum gives whole heads that add up to the cluster's days in every slot.
        heads = np.diff(np.rint(sums.cumsum(axis=2)).astype(np.int64), axis=2, prepend=0)
        starts = starts_of(heads[:, 0].sum(axis=1))
        for attacker in ATTACKERS.values():
            hashes = np.zeros(starts[-1], np.uint64)
            for cluster, of_cluster in enumerate(heads):
                attacker(of_cluster, self._keys, hashes[starts[cluster] : starts[cluster + 1]])
            yield hashes


@compiled
def _hash_days(
    starts: NDArray[np.int64],
    column: NDArray[np.uint16],
    share: NDArray[np.float64],
    keys: NDArray[np.uint64],
) -> NDArray[np.uint64]:
    ranks = keys.shape[1]
    hashes = np.zeros(len(starts) - 1, np.uint64)
    for day in range(len(hashes)):
        entry = starts[day]
        while entry < starts[day + 1]:
            slot, main = column[entry] // ranks, entry
            while entry < starts[day + 1] and column[entry] < (slot + 1) * ranks:
                if share[entry] > share[main]:
                    main = entry
                entry += 1
            hashes[day] += keys[slot, column[main] - slot * ranks]
    return hashes


@compiled
def _dwell(heads: NDArray[np.int64], keys: NDArray[np.uint64], hashes: NDArray[np.uint64]) -> None:
    """Whoever can stay stays, and the latest arrival leaves first. It suits dense days."""
    slots, cells = heads.shape
    at = np.zeros((cells, len(hashes)), np.int64)  # each cell's tracks, in order of arrival
    size = np.zeros(cells, np.int64)
    movers, moving = np.arange(len(hashes)), len(hashes)
    for slot in range(slots):
        for cell in range(cells):
            while size[cell] > heads[slot, cell]:
                size[cell] -= 1
                movers[moving] = at[cell, size[cell]]
                moving += 1
        for cell in range(cells):
            while size[cell] < heads[slot, cell]:
                moving -= 1
                at[cell, size[cell]] = movers[moving]
                size[cell] += 1
        for cell in range(cells - 1):
            for index in range(size[cell]):
                hashes[at[cell, index]] += keys[slot, cell]


@compiled
def _spread(heads: NDArray[np.int64], keys: NDArray[np.uint64], hashes: NDArray[np.uint64]) -> None:
    """The tracks take the observed heads in turn. It suits days of one or two check-ins."""
    turn = 0
    for slot in range(len(keys)):
        for cell in range(keys.shape[1]):
            for _ in range(heads[slot, cell]):
                hashes[turn % len(hashes)] += keys[slot, cell]
                turn += 1


ATTACKERS = {"dwell": _dwell, "spread": _spread}
"""Each adds to the hashes of a cluster's tracks, given its (T, L + 2) heads."""
