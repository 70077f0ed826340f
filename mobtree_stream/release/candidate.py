"""A candidate for release: the tree's leaves, merged until each group has something to publish."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from mobtree_stream.arrays import starts_of
from mobtree_stream.days.days import Days
from mobtree_stream.parallel import map_ahead
from mobtree_stream.release.floor import floored_sums, mark_shown_without_owner
from mobtree_stream.tree.frozen import FrozenTree

_THREADS_FROM_ENTRIES = 500_000
KEPT_STEPS = 20
"""`kept` is published in steps of 0.05, too coarse to give back what was withheld."""


@dataclass(frozen=True, eq=False)
class Group:
    """Leaves that are published as one cluster."""

    leaves: tuple[int, ...]  # node indices; the first took in the others, and gives the cluster its id
    path: str  # of the first leaf: L or R for each step from the root
    rows: NDArray[np.int64]  # the group's days, sorted by user
    sums: NDArray[np.float64]  # (T, L + 2) in days, under the floor

    @cached_property
    def observed(self) -> float:
        """The observed slots that survive the floor. It is 0 if the group as a whole is thin."""
        return float(self.sums[:, :-1].sum())


@dataclass(frozen=True, eq=False)
class Candidate:
    """A period's days in groups, under a floor of `k` users."""

    tree: FrozenTree
    days: Days
    k: int
    groups: tuple[Group, ...]  # from left to right

    @classmethod
    def of_leaves(cls, tree: FrozenTree, days: Days, k: int) -> Candidate:
        """One group for each leaf, thin or not. `merged` makes it fit to publish."""
        leaf = tree.route(days)
        order = np.lexsort((days.user, leaf))
        rows = [order[a:b] for a, b in pairwise(starts_of(np.bincount(leaf, minlength=len(tree.ids))))]
        leaves = _leaf_paths(tree)
        sums = _floored(days, [rows[node] for _, node in leaves], k)
        groups = (
            Group((node,), path, rows[node], each) for (path, node), each in zip(leaves, sums, strict=True)
        )
        return cls(tree, days, k, tuple(groups))

    def with_floor(self, k: int) -> Candidate:
        if k == self.k:
            return self
        sums = _floored(self.days, [group.rows for group in self.groups], k)
        groups = (replace(group, sums=each) for group, each in zip(self.groups, sums, strict=True))
        return Candidate(self.tree, self.days, k, tuple(groups))

    def merged(self, most: int | None = None) -> Candidate:
        """Merge each group that has no observed cell, and then the smallest until at most `most` are left."""
        groups = list(self.groups)
        while len(groups) > 1:
            weakest = min(groups, key=lambda group: (group.observed > 0, len(group.rows)))
            if weakest.observed and len(groups) <= (most or len(groups)):
                break
            groups.remove(weakest)
            host = self._nearest_kin(weakest, groups)
            groups[groups.index(host)] = self._joined(host, weakest)
        return Candidate(self.tree, self.days, self.k, tuple(groups))

    @cached_property
    def kept(self) -> float:
        """The share of observed slots that survive the floor, rounded down."""
        share = sum(group.observed for group in self.groups) / max(self.days.share.sum(), 1)
        return int(share * KEPT_STEPS + 1e-9) / KEPT_STEPS

    @cached_property
    def cluster(self) -> NDArray[np.int64]:
        """(days,) the group of each day."""
        cluster = np.empty(len(self.days), np.int64)
        for index, group in enumerate(self.groups):
            cluster[group.rows] = index
        return cluster

    def publish(self, included: NDArray[np.bool_] | None = None) -> NDArray[np.float64]:
        """(groups, T, L + 2) the sums under the floor, of all days or of the `included` ones."""
        if included is None:
            return np.stack([group.sums for group in self.groups])
        return np.stack(_floored(self.days, [g.rows[included[g.rows]] for g in self.groups], self.k))

    def shown_without_owner(self, probed: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """(entries,) for the `probed` days, whether the entry's cell is published without its user."""
        shown = np.zeros(len(self.days.column), np.bool_)
        for group in self.groups:
            mark_shown_without_owner(self.days, group.rows, self.k, probed, shown)
        return shown

    def _nearest_kin(self, group: Group, others: list[Group]) -> Group:
        """The most alike of the groups that share the longest path with `group`.

        Folding all of a sibling's subtree into the parent would let one thin leaf undo many good clusters.
        """
        path = group.path
        while not (kin := [other for other in others if other.path.startswith(path)]):
            path = path[:-1]
        apart = self.tree.weights[[other.leaves[0] for other in kin]] - self.tree.weights[group.leaves[0]]
        return kin[int(np.square(apart, dtype=np.float64).sum(axis=1).argmin())]

    def _joined(self, host: Group, guest: Group) -> Group:
        rows, sums = host.rows, host.sums
        if len(guest.rows):
            rows = np.concatenate([host.rows, guest.rows])
            rows = rows[np.argsort(self.days.user[rows], kind="stable")]
            sums = floored_sums(self.days, rows, self.k)
        return Group(host.leaves + guest.leaves, host.path, rows, sums)


def _floored(days: Days, clusters: list[NDArray[np.int64]], k: int) -> list[NDArray[np.float64]]:
    each = map_ahead if len(days.share) >= _THREADS_FROM_ENTRIES else map
    return list(each(lambda rows: floored_sums(days, rows, k), clusters))


def _leaf_paths(tree: FrozenTree) -> list[tuple[str, int]]:
    """Each leaf's path and node index, from left to right."""
    paths = {0: ""}
    for node, (left, right) in enumerate(tree.children.tolist()):
        if left >= 0:
            path = paths.pop(node)
            paths[left], paths[right] = path + "L", path + "R"
    return sorted((path, node) for node, path in paths.items())
