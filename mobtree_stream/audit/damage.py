"""What publishing rules cost those who use the counts."""

import numpy as np
from numpy.typing import NDArray

from mobtree_stream.audit.counts import Counts
from mobtree_stream.audit.grid import grid_of
from mobtree_stream.audit.result import Rules

_CHILDREN = 7


class Damage:
    """The error of published counts against the exact ones, from 0 (equal) to 1 (nothing in common).

    It is the sum of absolute differences over the sum of both, averaged over every H3 resolution from that of
    the exact counts to 0, so that a head moved nearby costs less than one moved far or lost. A count for a
    larger cell or a longer slot is spread evenly over its parts.
    """

    def __init__(self, exact: Counts, rules: Rules) -> None:
        self._total, self._slot_minutes = int(exact.heads.sum()), rules.slot_minutes
        self._levels = _pyramid(exact, rules.resolution)

    def of(self, published: Counts, exact_total: int, rules: Rules) -> float:
        """`exact_total` is the sum of the counts under `rules`, before noise and suppression."""
        stretch, scale = rules.slot_minutes // self._slot_minutes, self._total / exact_total
        both, levels = self._total + scale * int(published.heads.sum()), _pyramid(published, rules.resolution)
        errors = []
        for resolution, truth in enumerate(self._levels):
            shared = min(resolution, rules.resolution)
            ids, parents = levels[shared].grid.ids, _parents(truth.grid.ids, shared)
            parent = np.minimum(np.searchsorted(ids, parents), len(ids) - 1)
            slot, cell = np.divmod(truth.points, truth.grid.cells)
            found = (
                levels[shared].at(slot // stretch * len(ids) + parent[cell]) * (ids[parent] == parents)[cell]
            )
            estimate = found * scale / (stretch * _CHILDREN ** (resolution - shared))
            errors.append(1 - 2 * np.minimum(estimate, truth.heads).sum() / both)
        return round(float(np.mean(errors)), 4)


def _pyramid(counts: Counts, resolution: int) -> list[Counts]:
    """The counts summed at each resolution from 0 to their own."""
    if resolution == 0:
        return [counts]
    parents = _parents(counts.grid.ids, resolution - 1)
    grid = grid_of(parents, counts.grid.day_slots, counts.grid.dates)
    slot, cell = np.divmod(counts.points, counts.grid.cells)
    points, which = np.unique(
        slot * grid.cells + np.searchsorted(grid.ids, parents)[cell], return_inverse=True
    )
    coarser = Counts(grid, points, np.bincount(which, counts.heads).astype(np.int64))
    return [*_pyramid(coarser, resolution - 1), counts]


def _parents(ids: NDArray[np.uint64], resolution: int) -> NDArray[np.uint64]:
    from h3ronpy import change_resolution  # slow to import

    return np.array(change_resolution(ids, resolution).to_numpy(), np.uint64)
