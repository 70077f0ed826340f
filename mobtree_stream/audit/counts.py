"""Head counts per cell and slot, and the rules by which they are published."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mobtree_stream.audit.grid import Grid
from mobtree_stream.audit.paths import Paths
from mobtree_stream.audit.result import Rules
from mobtree_stream.settings import Settings


@dataclass(frozen=True)
class Counts:
    """The points that have a count. This is all that an attacker sees."""

    grid: Grid
    points: NDArray[np.int64]  # rising
    heads: NDArray[np.int64]  # of each point, 1 or more

    def at(self, points: NDArray[np.int64]) -> NDArray[np.int64]:
        """The count of each of `points`, or 0."""
        if not len(self.points):
            return np.zeros(len(points), np.int64)
        found = np.minimum(np.searchsorted(self.points, points), len(self.points) - 1)
        return np.where(self.points[found] == points, self.heads[found], 0)

    def suppressed(self, min_count: int) -> "Counts":
        kept = self.heads >= min_count
        return Counts(self.grid, self.points[kept], self.heads[kept])

    def without(self, users: Paths, min_count: int) -> "Counts":
        """What would have been published without `users`, under the same draw of any noise."""
        return Counts(self.grid, self.points, self.heads - count(users).at(self.points)).suppressed(min_count)

    def thinned(self, most: int) -> "Counts":
        """Scaled down, if need be, until a slot holds about `most` heads. No point is lost."""
        factor = -(-self.most_heads() // most)
        return self if factor <= 1 else Counts(self.grid, self.points, -(-self.heads // factor))

    def by_slot(self) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Where each slot's points start, (slots + 1,), and the cell of each point."""
        firsts = np.arange(self.grid.slots + 1) * self.grid.cells
        return np.searchsorted(self.points, firsts), self.points % self.grid.cells

    def most_heads(self) -> int:
        """The total of the busiest slot."""
        return int(np.bincount(self.points // self.grid.cells, self.heads, minlength=1).max())


def rules_of(settings: Settings) -> Rules:
    return Rules(
        settings.resolution, settings.slot_minutes, settings.min_count, settings.noise, settings.fill
    )


def count(paths: Paths) -> Counts:
    return Counts(paths.grid, *np.unique(paths.points, return_counts=True))


def publish(exact: Counts, rules: Rules, rng: np.random.Generator) -> Counts:
    """Add rounded noise to every point of the grid, the empty ones too, then suppress small counts."""
    if not rules.noise:
        return exact.suppressed(rules.min_count)
    heads = draw_noise(rules, exact.grid.slots * exact.grid.cells, rng)
    heads[exact.points] += exact.heads
    points = np.flatnonzero(heads >= rules.min_count)
    return Counts(exact.grid, points, heads[points])


def draw_noise(rules: Rules, size: int, rng: np.random.Generator) -> NDArray[np.int64]:
    return np.rint(rng.laplace(0, rules.noise, size)).astype(np.int64)
