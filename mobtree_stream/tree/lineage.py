"""The shape of the adaptive tree: which leaf split from which, under ids that are never used twice."""

import msgspec
import numpy as np
from numpy.typing import NDArray

from mobtree_stream.tree.frozen import FrozenTree


class Lineage(msgspec.Struct):
    root: int
    unused_id: int
    branches: dict[int, list[int]] = {}  # an inner node's id to its two children's ids

    def split(self, leaf: int) -> int:
        """Give a leaf a new sibling under a new parent, and return the sibling's id."""
        parent, sibling = self.unused_id, self.unused_id + 1
        self.unused_id += 2
        self._replace(leaf, parent)
        self.branches[parent] = [leaf, sibling]
        return sibling

    def prune(self, leaf: int) -> None:
        """Remove a leaf. Its sibling takes their parent's place."""
        parent = next(node for node, pair in self.branches.items() if leaf in pair)
        left, right = self.branches.pop(parent)
        self._replace(parent, right if left == leaf else left)

    def freeze(
        self, leaves: list[int], prototypes: NDArray[np.float64], sizes: NDArray[np.int64]
    ) -> FrozenTree:
        """Lay the nodes out level by level. An inner node's weights are the mean of the days below it."""
        ids = [self.root]
        children = np.full((2 * len(leaves) - 1, 2), -1, np.int32)
        for index, node in enumerate(ids):
            if node in self.branches:
                children[index] = len(ids), len(ids) + 1
                ids.extend(self.branches[node])
        index_of = {node: index for index, node in enumerate(ids)}
        places = [index_of[leaf] for leaf in leaves]
        weights, mass = np.empty((len(ids), prototypes.shape[1])), np.empty(len(ids))
        weights[places], mass[places] = prototypes, np.maximum(sizes, 1)
        for index, (left, right) in reversed(list(enumerate(children.tolist()))):
            if left >= 0:
                mass[index] = mass[left] + mass[right]
                weights[index] = (mass[left] * weights[left] + mass[right] * weights[right]) / mass[index]
        return FrozenTree(np.array(ids, np.int64), children, weights.astype(np.float32), descends=False)

    def _replace(self, old: int, new: int) -> None:
        if self.root == old:
            self.root = new
        for pair in self.branches.values():
            if old in pair:
                pair[pair.index(old)] = new
