"""Rebuilding one day's tracks from head counts, slot by slot.

Distances are chords through the Earth. They order pairs as great circles do, and equal them within a city.
"""

import numpy as np
from numpy.typing import NDArray

from mobtree_stream.audit.blocks import cut_blocks
from mobtree_stream.audit.solver import Ints, transport
from mobtree_stream.compiled import compiled

Floats = NDArray[np.float64]
Tracks = NDArray[np.int32]
"""(tracks, slots): the cell of each track in each slot, or ABSENT."""

ABSENT = -1


@compiled
def link_day(
    starts: Ints,
    cell: Ints,
    heads: Ints,
    xyz: Floats,
    tracks: int,
    velocity_from: int,
    successor: Ints,
    whole: int,
) -> Tracks:
    """The tracks of the slots whose points begin at `starts`.

    From slot `velocity_from` on, a track is expected to repeat its last displacement, and before it to stay.
    A track with no place in a slot is absent, and carries on from where it was last seen.
    """
    day = np.empty((tracks, len(starts) - 1), np.int32)
    # These three are kept in order of arrival, so that the latest arrival is the first to leave a cell.
    track, last, before = np.zeros(tracks, np.int64), np.zeros(tracks, np.int64), np.zeros(tracks, np.int64)
    for at in range(tracks):
        track[at], last[at], before[at] = at, ABSENT, ABSENT
    arrived = np.empty((tracks, 3), np.int64)
    for slot in range(len(starts) - 1):
        first, end = starts[slot], starts[slot + 1]
        origin = before if slot >= velocity_from else last
        now = link_step(last, origin, successor, cell[first:end], heads[first:end], xyz, whole)
        stayed = moved = 0
        for at in range(tracks):
            day[track[at], slot] = now[at]
            if now[at] == ABSENT or now[at] == last[at]:
                track[stayed], last[stayed], before[stayed] = track[at], last[at], last[at]
                stayed += 1
            else:
                arrived[moved, 0], arrived[moved, 1] = track[at], now[at]
                arrived[moved, 2] = now[at] if last[at] == ABSENT else last[at]
                moved += 1
        for at in range(moved):
            track[stayed + at], last[stayed + at] = arrived[at, 0], arrived[at, 1]
            before[stayed + at] = arrived[at, 2]
    return day


@compiled
def link_step(
    last: Ints, before: Ints, successor: Ints, cell: Ints, heads: Ints, xyz: Floats, whole: int
) -> Ints:
    """Each track's next cell, given the next slot's `heads` in each `cell`, at the least total distance.

    A track that went from `before` to `last` is expected as far again, or in `successor[last]` if that is
    not ABSENT. Earlier tracks have the first right to stay. Tracks never seen yet take what is left.
    The result is optimal up to `whole` squared pairs of groups, and found in blocks beyond.
    """
    now, room = np.zeros(len(last), np.int64), np.zeros(len(xyz), np.int64)
    free = 0
    for at in range(len(cell)):
        room[cell[at]] = heads[at]
        free += heads[at]
    # By the triangle inequality some optimum keeps everyone who is expected in a cell that has room.
    movers, keys = np.zeros(len(last), np.int64), np.zeros(len(last), np.int64)
    moving = 0
    for track in range(len(last)):
        here, now[track] = last[track], ABSENT
        if here == ABSENT:
            continue
        if room[here] and before[track] == here and (successor[here] == ABSENT or successor[here] == here):
            now[track] = here
            room[here] -= 1
            free -= 1
        else:
            movers[moving], keys[moving] = track, here * len(xyz) + before[track]
            moving += 1
    if moving and free:
        _move(movers[:moving], keys[:moving], successor, cell, room, xyz, whole, now)
    at = 0
    for track in range(len(last)):
        if now[track] == ABSENT:
            while at < len(cell) and not room[cell[at]]:
                at += 1
            if at < len(cell):
                now[track] = cell[at]
                room[cell[at]] -= 1
    return now


@compiled
def _move(
    movers: Ints, keys: Ints, successor: Ints, cell: Ints, room: Ints, xyz: Floats, whole: int, now: Ints
) -> None:
    """Send movers into the room that is left, as groups of equal key. Changes `room` and `now`."""
    order = np.argsort(keys, kind="mergesort")
    size = len(order)
    source, origin = np.zeros(size, np.int64), np.zeros(size, np.int64)
    supply, following = np.zeros(size, np.int64), np.zeros(size, np.int64)
    rows = 0
    for at in range(size):
        if at == 0 or keys[order[at]] != keys[order[at - 1]]:
            source[rows], origin[rows], following[rows] = (
                keys[order[at]] // len(xyz),
                keys[order[at]] % len(xyz),
                at,
            )
            rows += 1
        supply[rows - 1] += 1
    target, demand = np.zeros(len(cell), np.int64), np.zeros(len(cell), np.int64)
    by_cell = True
    while True:
        groups, rows, columns = rows, 0, 0
        for at in range(groups):
            if supply[at]:
                source[rows], origin[rows] = source[at], origin[at]
                supply[rows], following[rows] = supply[at], following[at]
                rows += 1
        for here in cell:
            if room[here]:
                target[columns], demand[columns] = here, room[here]
                columns += 1
        if not rows or not columns:
            return
        cuts = cut_blocks(source[:rows], target[:columns], whole, by_cell)
        by_cell = False
        for block in range(len(cuts) - 1):
            top, left, bottom, right = cuts[block, 0], cuts[block, 1], cuts[block + 1, 0], cuts[block + 1, 1]
            cost = step_cost(source[top:bottom], origin[top:bottom], successor, target[left:right], xyz)
            moves = transport(supply[top:bottom], demand[left:right], cost)
            for move in range(len(moves)):
                row, here, amount = top + moves[move, 0], target[left + moves[move, 1]], moves[move, 2]
                for at in range(following[row], following[row] + amount):
                    now[movers[order[at]]] = here
                following[row] += amount
                supply[row] -= amount
                room[here] -= amount


@compiled
def step_cost(last: Ints, before: Ints, successor: Ints, target: Ints, xyz: Floats) -> Floats:
    """(tracks, targets): km from where each track is expected to each target cell."""
    cost, there = np.empty((len(last), len(target))), np.empty((3, len(target)))
    for column in range(len(target)):
        for axis in range(3):
            there[axis, column] = xyz[target[column], axis]
    for row in range(len(last)):
        p, q = xyz[last[row]], xyz[before[row]]
        # Turning q half way round the axis through p continues the great circle from q to p.
        scale = 2 * (p[0] * q[0] + p[1] * q[1] + p[2] * q[2]) / (p[0] * p[0] + p[1] * p[1] + p[2] * p[2])
        x, y, z = scale * p[0] - q[0], scale * p[1] - q[1], scale * p[2] - q[2]
        u, v, w = x, y, z
        if successor[last[row]] != ABSENT:
            usual = xyz[successor[last[row]]]
            u, v, w = usual[0], usual[1], usual[2]
        for column in range(len(target)):
            a, b, c = there[0, column], there[1, column], there[2, column]
            onward = (a - x) * (a - x) + (b - y) * (b - y) + (c - z) * (c - z)
            habit = (a - u) * (a - u) + (b - v) * (b - v) + (c - w) * (c - w)
            cost[row, column] = np.sqrt(min(onward, habit))
    return cost
