"""The attackers. Each turns published counts, and nothing else, into tracks."""

from collections.abc import Callable

import numpy as np

from mobtree_stream.audit.belief import believe, stays_of
from mobtree_stream.audit.counts import Counts
from mobtree_stream.audit.grid import Grid
from mobtree_stream.audit.joining import join
from mobtree_stream.audit.linking import ABSENT, Floats, Tracks, link_day
from mobtree_stream.audit.solver import Ints

Attacker = Callable[[Counts, np.random.Generator], Tracks]

EXACT_STEP = 4096
"""A step is solved exactly up to this many groups on each side, where its costs take 134 MB."""
_VELOCITY_STEP = 1024  # tracks with a velocity form a group for each pair of cells, so there are far more
# When most heads change cell in every slot, as under noise, an exact step costs much and recovers no more.
_MOSTLY_CHURN, _ROUGH_STEP = 1 / 3, 320
_MOST_BELIEFS = 100_000_000


def random(counts: Counts, rng: np.random.Generator) -> Tracks:
    """Keeps the counts, and links them at random."""
    grid = counts.grid
    slot, cell = np.divmod(counts.points, grid.cells)
    totals = np.bincount(slot, counts.heads, grid.slots)
    seats = np.full((grid.slots, counts.most_heads()), ABSENT, np.int32)
    seats[np.arange(seats.shape[1]) < totals[:, None]] = np.repeat(cell.astype(np.int32), counts.heads)
    return np.ascontiguousarray(rng.permuted(seats, axis=1, out=seats).T)


def frozen(counts: Counts, rng: np.random.Generator) -> Tracks:
    """Everyone stays in their cell of one typical night slot."""
    slot, cell = np.divmod(counts.points, counts.grid.cells)
    chosen = slot == _typical_night(counts)
    homes = np.repeat(cell[chosen].astype(np.int32), counts.heads[chosen])
    return np.repeat(homes[:, None], counts.grid.slots, axis=1)


def xu(counts: Counts, rng: np.random.Generator) -> Tracks:
    """Xu et al.: stay at night, keep the velocity by day, and join each day to the one before."""
    return _rebuild(counts, velocity_from=counts.grid.dawn, recent_days=1)


def dsilva(counts: Counts, rng: np.random.Generator) -> Tracks:
    """D'Silva et al.: the velocity or the cell's usual successor; join a day to the best of the last three."""
    return _rebuild(counts, velocity_from=2, recent_days=3, successors=True)


def dwell(counts: Counts, rng: np.random.Generator) -> Tracks:
    """Who can stay stays, the latest arrival leaves first, and a day is joined to the track's whole history."""
    return _rebuild(counts, velocity_from=counts.grid.day_slots)


def averaged(counts: Counts, rng: np.random.Generator) -> Tracks:
    """`dwell` on the mean day, repeated for every date. Averaging wears away noise that is drawn per slot."""
    grid = counts.grid
    size = grid.day_slots * grid.cells
    mean = np.bincount(counts.points % size, counts.heads, size).reshape(-1, grid.cells) / grid.dates
    heads = np.rint(_less_noise(mean) if _churn(counts) > _MOSTLY_CHURN else mean).astype(np.int64).ravel()
    points = np.flatnonzero(heads > 0)
    day = dwell(Counts(Grid(grid.ids, grid.xyz, grid.day_slots, 1), points, heads[points]), rng)
    return np.tile(day, grid.dates)


def belief(counts: Counts, rng: np.random.Generator) -> Tracks:
    """Each track's likeliest cells, over all linkings of the whole window that bring it home at night."""
    if not len(counts.points):
        return frozen(counts, rng)
    return believe(stays_of(counts), counts.grid, _typical_night(counts))


def _less_noise(mean: Floats) -> Floats:
    """Smooth a noisy mean day over time, and take off what noise that is cut off at zero adds to empty points.

    Only noise fills most points of a grid with less than one head, so that tells it from a crowd.
    """
    lift = np.median(mean)
    if not lift or mean.min() >= 1:
        return mean
    reach = len(mean) // 12  # two hours
    smooth: Floats = np.mean([np.roll(mean, shift, axis=0) for shift in range(-reach, reach + 1)], axis=0)
    # Laplace noise of scale b lifts an empty point by b / 2, and one head adds this much more to the mean.
    one_head = 1 - float(lift * (1 - np.exp(-0.5 / lift)))
    return (smooth - lift) / one_head


ATTACKERS: dict[str, Attacker] = {
    attacker.__name__: attacker for attacker in (random, frozen, xu, dsilva, dwell, averaged, belief)
}


def applies(name: str, counts: Counts) -> bool:
    """`belief` needs heads that stay, and memory for every pair of a stay and a track. The others always apply."""
    if name != "belief":
        return True
    heads = int(counts.heads.sum())
    stays = _churn(counts) * heads
    return 0 < stays <= _MOSTLY_CHURN * heads and stays * counts.most_heads() <= _MOST_BELIEFS


def _typical_night(counts: Counts) -> int:
    """The night slot that has most in common with the mean night; any slot, if the nights are empty."""
    grid = counts.grid
    slot, cell = np.divmod(counts.points, grid.cells)
    heads = counts.heads * (slot % grid.day_slots < grid.dawn)
    heads = heads if heads.any() else counts.heads
    usual = np.bincount(cell, heads, grid.cells) / (grid.dawn * grid.dates)
    return int(np.bincount(slot, np.minimum(heads, usual[cell]), grid.slots).argmax())


def _rebuild(
    counts: Counts, velocity_from: int, recent_days: int | None = None, successors: bool = False
) -> Tracks:
    """Link each date alone, and join it to each of the `recent_days`, or else to all before it as one."""
    grid, length = counts.grid, counts.grid.day_slots
    starts, cell = counts.by_slot()
    tracks = np.full((counts.most_heads(), grid.slots), ABSENT, np.int32)
    successor = np.full(grid.cells, ABSENT)
    whole = EXACT_STEP if velocity_from >= length else _VELOCITY_STEP
    whole = _ROUGH_STEP if _churn(counts) > _MOSTLY_CHURN else whole
    done: list[Tracks] = []
    steps = np.zeros((2, 0), np.int64)
    for first in range(0, grid.slots, length):
        day_starts = starts[first : first + length + 1]
        if day_starts[0] == day_starts[-1]:
            continue
        day = link_day(day_starts, cell, counts.heads, grid.xyz, len(tracks), velocity_from, successor, whole)
        if done:
            day = day[join(done[-recent_days:] if recent_days else [tracks[:, :first]], day, grid.cells)]
        tracks[:, first : first + length] = day
        done.append(tracks[:, first : first + length])
        if successors:
            steps = np.hstack([steps, _steps(day, grid.cells)])
            successor = _usual_successors(steps, grid.cells)
    return tracks


def _churn(counts: Counts) -> float:
    """The share of heads that cannot stay where they are in the next slot."""
    staying = np.minimum(counts.heads, counts.at(counts.points + counts.grid.cells))
    return 1 - int(staying.sum()) / max(int(counts.heads.sum()), 1)


def _steps(day: Tracks, cells: int) -> Ints:
    """(2, kinds): each step taken, as `from * cells + to`, and how often."""
    present = (day[:, :-1] != ABSENT) & (day[:, 1:] != ABSENT)
    taken = day[:, :-1][present].astype(np.int64) * cells + day[:, 1:][present]
    return np.array(np.unique(taken, return_counts=True))


def _usual_successors(steps: Ints, cells: int) -> Ints:
    kinds, which = np.unique(steps[0], return_inverse=True)
    source, target = np.divmod(kinds[np.argsort(-np.bincount(which, steps[1]), kind="stable")], cells)
    sources, commonest = np.unique(source, return_index=True)
    successor = np.full(cells, ABSENT)
    successor[sources] = target[commonest]
    return successor
