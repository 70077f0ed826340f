"""The leaves of an adaptive tree."""

import msgspec
import numpy as np
from numpy.typing import NDArray

from mobtree_stream.tree.lineage import Lineage


class Leaves(msgspec.Struct):
    """m leaves and the shape of the tree above them."""

    lineage: Lineage
    ids: list[int]
    prototypes: NDArray[np.float64]  # (m, width)
    sizes: NDArray[np.int64]  # (m,) days of the sample at the last review

    @classmethod
    def one(cls, first_id: int, width: int) -> "Leaves":
        return cls(Lineage(first_id, first_id + 1), [first_id], np.zeros((1, width)), np.zeros(1, np.int64))

    def keep(self, kept: NDArray[np.bool_]) -> None:
        """Prune the other leaves."""
        for index in np.flatnonzero(~kept):
            self.lineage.prune(self.ids[index])
        self.ids = [leaf for leaf, stays in zip(self.ids, kept, strict=True) if stays]
        self.prototypes, self.sizes = self.prototypes[kept], self.sizes[kept]
