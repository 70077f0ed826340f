"""A tree that no longer learns: all that routing and a release need."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mobtree_stream.days.days import Days
from mobtree_stream.errors import InputError
from mobtree_stream.tree.routing import descend, nearest


@dataclass(frozen=True, eq=False)
class FrozenTree:
    """A binary tree. The root is node 0 and parents come before their children.

    The weights are learned from people's days with no floor: they are private.
    """

    ids: NDArray[np.int64]  # (nodes,) stable from period to period
    children: NDArray[np.int32]  # (nodes, 2) indices; -1 at a leaf
    weights: NDArray[np.float32]  # (nodes, T(L+1)) prototypes, without "missing"
    descends: bool = True  # a day takes the nearer child at each node; otherwise the nearest of all leaves

    @property
    def leaves(self) -> NDArray[np.int64]:
        """(leaves,) the indices of the nodes without children."""
        return np.flatnonzero(self.children[:, 0] < 0)

    def route(self, days: Days) -> NDArray[np.int64]:
        """(n,) the index of each day's leaf node."""
        if days.width != self.weights.shape[1]:
            raise InputError(
                f"The days have {days.width} columns and the tree has {self.weights.shape[1]}; "
                "encode them with the tree's --slot-minutes and --max-rank."
            )
        if self.descends:
            return descend(days, self.children, self.weights)
        leaves = self.leaves
        return leaves[nearest(days, self.weights[leaves])]
