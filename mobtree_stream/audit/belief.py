"""An attack that weighs every way of linking the counts, where the others commit to one at each step.

The counts are cut into *stays*: one head in one cell for a run of slots. Each track is tied to the stay that
it holds in one night slot, its home, and is a Markov chain over stays that prefers short moves, cells near home
and nights at home. A backward pass lets a move be judged by where it leads, such as home again in the evening.
A forward pass then shares each stay out among the tracks, scaled so that it holds one person in all.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mobtree_stream.arrays import gather_rows, starts_of
from mobtree_stream.audit.counts import Counts
from mobtree_stream.audit.grid import Grid
from mobtree_stream.audit.linking import Floats, Tracks
from mobtree_stream.audit.solver import Ints

Weights = NDArray[np.float32]

# A weight is (1 + km / scale) ** -power.
_MOVE_KM, _MOVE_POWER = 1.0, 2.5
_HOME_KM, _HOME_POWER = 4.0, 1.5
_HOME_BY_DAY, _HOME_BY_NIGHT = 3.0, 100.0  # added to the weight of the home cell
_VANISH = 1e-6  # the weight of a move out of the counts, or into them
_HABIT = 2.0  # the weight of a track's mean day against the day itself
_SCALINGS = 4
_NEGLIGIBLE = 0.02
_FLOOR = 1e-15  # keeps every chain possible, and products of weights within the range of float32


class Stays(NamedTuple):
    """Sorted by first slot. A cell's latest arrival is the first to leave."""

    cell: Ints
    first: Ints
    end: Ints  # the slot after the last


def stays_of(counts: Counts) -> Stays:
    grid = counts.grid
    slot, cell = np.divmod(counts.points, grid.cells)

    def beyond(neighbours: Ints) -> tuple[Ints, Ints]:
        """The cell and slot of each head that the neighbouring slot lacks, by cell, level and slot."""
        below = counts.at(neighbours)
        more = np.maximum(counts.heads - below, 0)
        point = np.repeat(np.arange(len(more)), more)
        level = np.arange(len(point)) - starts_of(more)[point] + below[point]
        point = point[np.lexsort((level, cell[point]))]
        return cell[point], slot[point]

    (where, first), (_, last) = beyond(counts.points - grid.cells), beyond(counts.points + grid.cells)
    order = np.argsort(first, kind="stable")
    return Stays(where[order], first[order], last[order] + 1)


def believe(stays: Stays, grid: Grid, anchor_slot: int) -> Tracks:
    """The likeliest cell, in every slot, of each head of `anchor_slot`. Takes 4 bytes for each stay and track."""
    chains = _Chains(stays, grid, anchor_slot)
    chains.backward()
    chains.forward()
    return _likeliest(stays, chains.table, chains.home, grid)


class _Chains:
    """All the tracks' chains at once.

    `table` is (stays, tracks). After `backward` it holds how well a track would do from a stay on, relative to
    its other choices in that slot; after `forward`, the chance that the stay is the track's.
    """

    def __init__(self, stays: Stays, grid: Grid, anchor_slot: int) -> None:
        self.stays, self.grid, self.anchor_slot = stays, grid, anchor_slot
        anchors = np.flatnonzero((stays.first <= anchor_slot) & (stays.end > anchor_slot))
        self.home = stays.cell[anchors]
        self.owner = np.full(len(stays.cell), -1)
        self.owner[anchors] = np.arange(len(anchors))
        self.table = np.ones((len(stays.cell), len(anchors)), np.float32)
        self.outside = np.ones((grid.slots, len(anchors)))  # as `table`, for being in no cell
        self.arrivals = np.searchsorted(stays.first, np.arange(grid.slots + 1))
        by_end = np.argsort(stays.end, kind="stable")
        self.departures = np.split(by_end, np.searchsorted(stays.end[by_end], np.arange(1, grid.slots + 1)))

    def backward(self) -> None:
        stays, grid, table = self.stays, self.grid, self.table
        near_home = _falling(grid.xyz, grid.xyz[self.home], _HOME_KM, _HOME_POWER)
        nights = np.append(0, np.cumsum(np.arange(grid.slots) % grid.day_slots < grid.dawn)) / grid.dawn
        at_home = _HOME_BY_DAY + _HOME_BY_NIGHT * np.minimum(nights[stays.end] - nights[stays.first], 1)
        # A stay's row is kept in float32, in units of the scale of the slot where the stay ends.
        scale, outside = np.ones((grid.slots + 1, len(self.home))), np.ones(len(self.home))
        for slot in reversed(range(grid.slots)):
            new, old, moves = self._step(slot)
            liking = near_home[stays.cell[new]]
            stay, track = np.nonzero(stays.cell[new, None] == self.home)
            liking[stay, track] += at_home[new][stay]
            tied = np.flatnonzero(self.owner[new] >= 0)
            liking[tied] = self.owner[new][tied, None] == np.arange(len(self.home))
            worth = scale[stays.end[new]] * (table[new] * liking)
            worth /= worth.sum(axis=1, keepdims=True)
            if slot == self.anchor_slot:
                outside *= _FLOOR
            scale[slot] = np.maximum(worth.max(axis=0, initial=0), _VANISH * outside)
            table[new], self.outside[slot] = worth / scale[slot] + _FLOOR, outside / scale[slot]
            table[old] = moves @ table[new] + (_VANISH * self.outside[slot] + _FLOOR).astype(np.float32)
            outside += _VANISH * worth.sum(axis=0)

    def forward(self) -> None:
        table = self.table
        # Scaling a slot's stays changes the chance of each track's earlier choices; `drift` adds that up.
        drift, outside = np.ones((self.grid.slots + 1, len(self.home))), np.ones(len(self.home))
        for slot in range(self.grid.slots):
            new, old, moves = self._step(slot)
            onward, vanishing = table[new], _VANISH * self.outside[slot]
            leaving = table[old] * (drift[slot] / drift[self.stays.first[old] + 1])
            leaving /= moves @ onward + (vanishing + _FLOOR)
            entry = _VANISH if slot else 1.0
            waiting = outside / (entry * onward.sum(axis=0) + self.outside[slot] + _FLOOR)
            chance = onward * (moves.T.astype(np.float64) @ leaving + entry * waiting) + _FLOOR
            outside = waiting * self.outside[slot] + vanishing * leaving.sum(axis=0)
            elsewhere, price = np.maximum(1 - chance.sum(axis=0), 1e-6), np.ones(len(chance))
            for _ in range(_SCALINGS):
                price = 1 / (chance @ (1 / (elsewhere + price @ chance)))
            total = elsewhere + price @ chance
            table[new] = chance * price[:, None] / total
            drift[slot + 1], outside = drift[slot] / total, outside / total

    def _step(self, slot: int) -> tuple[slice, Ints, Weights]:
        """The stays that begin in `slot`, those that ended before it, and the (old, new) weights of moves."""
        new, old = slice(self.arrivals[slot], self.arrivals[slot + 1]), self.departures[slot]
        xyz, cell = self.grid.xyz, self.stays.cell
        return new, old, _falling(xyz[cell[old]], xyz[cell[new]], _MOVE_KM, _MOVE_POWER)


def _falling(sources: Floats, targets: Floats, scale_km: float, power: float) -> Weights:
    squares = (sources**2).sum(axis=1)[:, None] + (targets**2).sum(axis=1) - 2 * sources @ targets.T
    weights: Weights = (1 + np.sqrt(np.maximum(squares, 0).astype(np.float32)) / scale_km) ** -power
    return weights


def _likeliest(stays: Stays, chance: Weights, home: Ints, grid: Grid) -> Tracks:
    """The cell with the greatest chance over all its stays, or home where no chance is worth counting."""
    stay, track = np.nonzero(chance > _NEGLIGIBLE)
    lengths = stays.end - stays.first
    slots_of_stays = np.arange(lengths.sum()) + np.repeat(stays.first - starts_of(lengths)[:-1], lengths)
    slot = slots_of_stays[gather_rows(starts_of(lengths), stay)[1]]
    stay, track = np.repeat(stay, lengths[stay]), np.repeat(track, lengths[stay])
    guesses, which = np.unique(
        (track * grid.slots + slot) * grid.cells + stays.cell[stay], return_inverse=True
    )
    support, day = np.bincount(which, chance[stay, track]), grid.day_slots * grid.cells
    _, habit = np.unique(guesses // (grid.dates * day) * day + guesses % day, return_inverse=True)
    support += _HABIT * np.bincount(habit, support)[habit] / grid.dates
    guesses = guesses[np.argsort(-support, kind="stable")]
    where, best = np.unique(guesses // grid.cells, return_index=True)
    tracks = np.repeat(home.astype(np.int32)[:, None], grid.slots, axis=1)
    tracks.ravel()[where] = guesses[best] % grid.cells
    return tracks
