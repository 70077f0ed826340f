"""A review fits the adaptive tree's leaves to its sample: merge, split, prune, move."""

import heapq
import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mobtree_stream.arrays import starts_of
from mobtree_stream.days.days import Days
from mobtree_stream.tree.leaves import Leaves
from mobtree_stream.tree.routing import nearest, squared_distances, sums_by_group
from mobtree_stream.tree.splits import ALIKE, Split, Splitter, error_added

WORTH_A_SWAP = 1.5
"""In a full tree, a split must remove this many times the error that a merge adds. It keeps ids steady."""

THIN = 0.9
"""A leaf is thin under this share of `split-users`; the margin keeps it from coming and going."""


def review(leaves: Leaves, days: Days, max_leaves: int, split_users: int) -> NDArray[np.int64]:
    """Fit `leaves` to one or more days, in place. Returns (n,) the index of each day's leaf."""
    splitter = Splitter(days, split_users)
    _Regrouping(leaves, days, splitter).run(max_leaves)
    while len(leaves.ids) > max_leaves:
        _Regrouping(leaves, days, splitter).run(max_leaves)
    return _settle(leaves, days, splitter, math.ceil(THIN * split_users))


def _settle(leaves: Leaves, days: Days, splitter: Splitter, least_users: int) -> NDArray[np.int64]:
    """Route the days again, prune the thin leaves, and move the others to the means of their days."""
    leaf = nearest(days, leaves.prototypes)
    rows = _rows_by_leaf(leaf, len(leaves.ids))
    kept = np.array([splitter.has_users(part, least_users) for part in rows])
    if not kept.any():
        kept[np.bincount(leaf).argmax()] = True
    if not kept.all():
        leaves.keep(kept)
        strays = np.flatnonzero(~kept[leaf])
        leaf = (np.cumsum(kept) - 1)[leaf]
        leaf[strays] = nearest(days[strays], leaves.prototypes)
    leaves.sizes = np.bincount(leaf, minlength=len(leaves.ids))
    leaves.prototypes = sums_by_group(days, leaf, len(leaves.ids)) / leaves.sizes[:, None]
    return leaf


class _Group(NamedTuple):
    rows: NDArray[np.int64]  # of the sample
    mean: NDArray[np.float64]  # (width,)
    known_as: NDArray[np.float64]  # (width,) the prototype that its id has stood for


class _Merge(NamedTuple):
    cost: float  # error added
    alike: bool
    pair: tuple[int, int]  # ids


class _Regrouping:
    """Merges and splits of the days as the old prototypes divide them.

    Splits come before prototypes move, so a new routine gets a new id and does not carry off an old one.
    """

    def __init__(self, leaves: Leaves, days: Days, splitter: Splitter) -> None:
        self._leaves, self._splitter = leaves, splitter
        leaf = nearest(days, leaves.prototypes)
        sizes = np.bincount(leaf, minlength=len(leaves.ids))
        used = sizes > 0
        means = sums_by_group(days, leaf, len(sizes))[used] / sizes[used, None]
        rows = [part for part in _rows_by_leaf(leaf, len(sizes)) if len(part)]
        leaves.keep(used)
        self._groups = dict(zip(leaves.ids, map(_Group, rows, means, leaves.prototypes), strict=True))
        spreads = np.bincount(leaf, splitter.norms, len(sizes))[used] / sizes[used] - np.square(means).sum(
            axis=1
        )
        self._merges = _cheapest_merges(leaves.ids, means, sizes[used], spreads)
        self._changed: set[int] = set()  # the merges and splits found for these ids no longer hold

    def run(self, max_leaves: int) -> None:
        for merge in self._merges:
            if (merge.alike or len(self._groups) > max_leaves) and self._changed.isdisjoint(merge.pair):
                self._merge(*merge.pair)
        queue: list[tuple[float, int, NDArray[np.int64], Split]] = []
        for leaf in self._groups:
            self._offer(queue, leaf)
        while queue:
            _, leaf, rows, split = heapq.heappop(queue)
            if leaf not in self._groups or self._groups[leaf].rows is not rows:
                continue
            self._changed.add(leaf)
            if len(self._groups) >= max_leaves and not self._make_room(split.gain / WORTH_A_SWAP):
                break
            sibling = self._split(leaf, split)
            self._offer(queue, leaf)
            self._offer(queue, sibling)
        self._leaves.ids = list(self._groups)
        self._leaves.prototypes = np.array([group.mean for group in self._groups.values()])
        self._leaves.sizes = np.array([len(group.rows) for group in self._groups.values()])

    def _offer(self, queue: list[tuple[float, int, NDArray[np.int64], Split]], leaf: int) -> None:
        rows = self._groups[leaf].rows
        if split := self._splitter.best(rows):
            heapq.heappush(queue, (-split.gain, leaf, rows, split))

    def _make_room(self, budget: float) -> bool:
        for merge in self._merges:
            if merge.cost >= budget:
                break
            if self._changed.isdisjoint(merge.pair):
                self._merge(*merge.pair)
                return True
        return False

    def _merge(self, first: int, second: int) -> None:
        """The larger leaf takes in the smaller and keeps its id."""
        if len(self._groups[first].rows) < len(self._groups[second].rows):
            first, second = second, first
        large, small = self._groups[first], self._groups.pop(second)
        rows = np.concatenate([large.rows, small.rows])
        mean = large.mean + (small.mean - large.mean) * (len(small.rows) / len(rows))
        self._groups[first] = _Group(rows, mean, large.known_as)
        self._leaves.lineage.prune(second)
        self._changed.update((first, second))

    def _split(self, leaf: int, split: Split) -> int:
        """The half that is more like what the id stood for keeps it. Returns the other half's id."""
        group = self._groups[leaf]
        heir = int(np.square(split.prototypes - group.known_as).sum(axis=1).argmin())
        stays = split.side if heir else ~split.side
        sibling = self._leaves.lineage.split(leaf)
        self._groups[leaf] = _Group(group.rows[stays], split.prototypes[heir], group.known_as)
        other = split.prototypes[1 - heir]
        self._groups[sibling] = _Group(group.rows[~stays], other, other)
        return sibling


def _cheapest_merges(
    ids: list[int], means: NDArray[np.float64], sizes: NDArray[np.int64], spreads: NDArray[np.float64]
) -> list[_Merge]:
    """Each leaf with the partner that adds least error, cheapest first."""
    if len(ids) < 2:
        return []
    apart = squared_distances(means, means)
    one_way = error_added(sizes, spreads, sizes[:, None], apart)
    cost = one_way + one_way.T
    np.fill_diagonal(cost, np.inf)
    return sorted(
        _Merge(float(cost[leaf, partner]), bool(apart[leaf, partner] < ALIKE), (ids[leaf], ids[partner]))
        for leaf, partner in enumerate(cost.argmin(axis=1).tolist())
    )


def _rows_by_leaf(leaf: NDArray[np.int64], leaves: int) -> list[NDArray[np.int64]]:
    order = np.argsort(leaf.astype(np.int16), kind="stable")  # 16 bits take a radix sort
    edges = starts_of(np.bincount(leaf, minlength=leaves)).tolist()
    return [order[first:end] for first, end in pairwise(edges)]
