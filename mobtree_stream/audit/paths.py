"""Where each user truly was, slot by slot: what counts are made of, and what attacks are scored against."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mobtree_stream.arrays import gather_rows, run_starts
from mobtree_stream.audit.grid import Grid, grid_of
from mobtree_stream.audit.result import Rules
from mobtree_stream.cells import cells_at
from mobtree_stream.checkins.records import Sightings
from mobtree_stream.compiled import compiled
from mobtree_stream.dates import DateRange


@dataclass(frozen=True)
class Paths:
    """A user is in at most one cell in a slot, and has at least one point."""

    grid: Grid
    starts: NDArray[np.int64]  # (users + 1,)
    points: NDArray[np.int64]  # rising within a user
    home: NDArray[np.int64]  # (users,) the cell of most slots before 06:00, or else of most slots

    def __len__(self) -> int:
        return len(self.home)

    def take(self, users: NDArray[np.integer[Any]]) -> "Paths":
        starts, entries = gather_rows(self.starts, users)
        return Paths(self.grid, starts, self.points[entries], self.home[users])

    def mean(self, values: NDArray[Any]) -> NDArray[np.float64]:
        """Each user's mean of one value per point."""
        return np.add.reduceat(values, self.starts[:-1], dtype=np.float64) / np.diff(self.starts)


def located(sightings: Sightings, window: DateRange) -> Sightings:
    """The sightings that have coordinates and lie in the window."""
    date, lat, lon = sightings["date"], sightings["lat"], sightings["lon"]
    usable = (
        (date >= window.start) & (date <= window.end) & np.isfinite(lat + lon) & ((lat != 0) | (lon != 0))
    )
    return sightings if usable.all() else sightings[usable]


def trace(
    sightings: Sightings,
    window: DateRange,
    slot_minutes: int,
    rules: Rules,
    more_cells: NDArray[np.uint64] | None = None,
) -> Paths:
    """The paths of `located` sightings, whose slots are `slot_minutes` long, on the grid of `rules`.

    A user's last sighting in a slot places them. Users are in the order of their hashes.
    """
    ids = cells_at(sightings["lat"], sightings["lon"], rules.resolution)
    day_slots = 1440 // rules.slot_minutes
    grid = grid_of(ids if more_cells is None else np.concatenate([ids, more_cells]), day_slots, len(window))
    slot = (sightings["date"] - window.start) * day_slots + sightings["slot"] // (
        rules.slot_minutes // slot_minutes
    )
    order = np.argsort(sightings["user"])
    user_starts = run_starts(sightings["user"][order])
    starts, points, home = _trace(
        user_starts,
        slot[order].astype(np.int64),
        np.searchsorted(grid.ids, ids)[order],
        sightings["instant"][order],
        grid.cells,
        day_slots,
        grid.slots,
        rules.fill == "carry",
    )
    return Paths(grid, starts, points, home)


@compiled
def _trace(
    user_starts: NDArray[np.int64],
    slot: NDArray[np.int64],
    cell: NDArray[np.int64],
    instant: NDArray[np.int64],
    cells: int,
    day_slots: int,
    slots: int,
    carry: bool,
) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.int64]]:
    users = len(user_starts) - 1
    starts, home = np.zeros(users + 1, np.int64), np.zeros(users, np.int64)
    points = np.zeros(users * slots if carry else len(slot), np.int64)
    chosen, weight = np.zeros(slots, np.int64), np.zeros(cells, np.int64)  # `chosen` is a sighting plus 1
    written = 0
    for user in range(users):
        for at in range(user_starts[user], user_starts[user + 1]):
            rival = chosen[slot[at]] - 1
            if (
                rival < 0
                or instant[at] > instant[rival]
                or (instant[at] == instant[rival] and cell[at] > cell[rival])
            ):
                chosen[slot[at]] = at + 1
        here, most = -1, 0
        for now in range(slots):
            if chosen[now]:
                here, chosen[now] = cell[chosen[now] - 1], 0
            elif here < 0 or not carry:
                continue
            points[written] = now * cells + here
            written += 1
            weight[here] += slots if 4 * (now % day_slots) < day_slots else 1
            if weight[here] > most:
                home[user], most = here, weight[here]
        starts[user + 1] = written
        for at in range(user_starts[user], user_starts[user + 1]):
            weight[cell[at]] = 0
    return starts, points[:written], home
