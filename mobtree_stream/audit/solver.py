"""Least-cost matching between groups of interchangeable items, which is a transport problem.

An attack solves thousands of small problems from inside compiled loops, where no library can be called
cheaply, so those are solved here by shortest augmenting paths. Large ones with groups go to POT's network
simplex, which is many times slower on single items with tied costs.
"""

import numba
import numpy as np
from numpy.typing import NDArray

from mobtree_stream.compiled import compiled

Ints = NDArray[np.int64]

_SIMPLEX_FROM_ITEMS = 1_500
_SIMPLEX_FROM_ENTRIES = 40_000


@compiled
def transport(supply: Ints, demand: Ints, cost: NDArray[np.float64]) -> Ints:
    """Move the lesser of the two totals at least cost: (moves, 3) of row, column and amount.

    `supply` is (rows,), `demand` (columns,) and `cost` (rows, columns), finite.
    """
    supplied = demanded = 0
    for amount in supply:
        supplied += amount
    for amount in demand:
        demanded += amount
    grouped = supplied + demanded > len(supply) + len(demand)
    if grouped and min(supplied, demanded) >= _SIMPLEX_FROM_ITEMS and cost.size >= _SIMPLEX_FROM_ENTRIES:
        return _call_simplex(supply, demand, cost)
    if supplied <= demanded:
        return _shortest_paths(supply, demand, cost)
    turned = np.empty((len(demand), len(supply)))
    for row in range(len(supply)):
        for column in range(len(demand)):
            turned[column, row] = cost[row, column]
    moves = _shortest_paths(demand, supply, turned)
    for move in range(len(moves)):
        moves[move, 0], moves[move, 1] = moves[move, 1], moves[move, 0]
    return moves


@compiled
def _shortest_paths(supply: Ints, demand: Ints, cost: NDArray[np.float64]) -> Ints:
    """Place all the supply, which must fit, row by row along Dijkstra's paths of reduced cost."""
    rows, columns = cost.shape
    room = demand.copy()
    row_price, column_price = np.zeros(rows), np.zeros(columns)
    # A column's first `held` entries are the rows that have sent to it, and what each sends now.
    held = np.zeros(columns, np.int64)
    sender, sent = np.empty((columns, rows), np.int64), np.empty((columns, rows), np.int64)
    distance, closed = np.zeros(columns), np.zeros(columns)
    reached_from, path_columns = np.zeros(columns, np.int64), np.zeros(columns, np.int64)
    queue, row_distance = np.zeros(rows, np.int64), np.zeros(rows)
    via_column, via_entry, seen_in = (
        np.zeros(rows, np.int64),
        np.zeros(rows, np.int64),
        np.zeros(rows, np.int64),
    )
    search = 0
    for start in range(rows):
        left = supply[start]
        while left > 0:
            search += 1
            for column in range(columns):
                distance[column] = np.inf
            queue[0], row_distance[start], seen_in[start] = start, 0.0, search
            scanned, queued, passed = 0, 1, 0
            while True:
                while scanned < queued:
                    row = queue[scanned]
                    scanned += 1
                    base = row_distance[row] - row_price[row]
                    for column in range(columns):
                        through = base + cost[row, column] - column_price[column] + closed[column]
                        nearer = through < distance[column]
                        reached_from[column] = row if nearer else reached_from[column]
                        distance[column] = through if nearer else distance[column]
                end, least = 0, np.inf
                for column in range(columns):
                    reach = distance[column] + closed[column]
                    if reach <= least and (reach < least or room[column] > 0):
                        end, least = column, reach
                if room[end] > 0:
                    break
                closed[end], path_columns[passed] = np.inf, end
                passed += 1
                for entry in range(held[end]):
                    row = sender[end, entry]
                    if sent[end, entry] > 0 and seen_in[row] != search:
                        seen_in[row], row_distance[row], queue[queued] = search, least, row
                        via_column[row], via_entry[row] = end, entry
                        queued += 1
            for at in range(queued):
                row_price[queue[at]] += least - row_distance[queue[at]]
            for at in range(passed):
                column_price[path_columns[at]] -= least - distance[path_columns[at]]
                closed[path_columns[at]] = 0.0

            amount, row = min(left, room[end]), reached_from[end]
            while row != start:
                amount = min(amount, sent[via_column[row], via_entry[row]])
                row = reached_from[via_column[row]]
            left -= amount
            room[end] -= amount
            while True:
                row, entry = reached_from[end], 0
                while entry < held[end] and sender[end, entry] != row:
                    entry += 1
                if entry == held[end]:
                    sender[end, entry], sent[end, entry] = row, 0
                    held[end] += 1
                sent[end, entry] += amount
                if row == start:
                    break
                end = via_column[row]
                sent[end, via_entry[row]] -= amount

    found = 0
    for column in range(columns):
        found += held[column]
    moves = np.empty((found, 3), np.int64)
    found = 0
    for column in range(columns):
        for entry in range(held[column]):
            if sent[column, entry] > 0:
                moves[found, 0], moves[found, 1], moves[found, 2] = (
                    sender[column, entry],
                    column,
                    sent[column, entry],
                )
                found += 1
    return moves[:found]


@numba.njit(cache=True)  # not `compiled`, which promises to let other threads run
def _call_simplex(supply: Ints, demand: Ints, cost: NDArray[np.float64]) -> Ints:
    with numba.objmode(moves="int64[:, ::1]"):
        moves = _simplex(supply, demand, cost)
    return moves


def _simplex(supply: Ints, demand: Ints, cost: NDArray[np.float64]) -> Ints:
    import ot  # slow to import, and small audits never get here

    # One more row and column, free of cost, take up what the other side has too much of.
    excess = int(supply.sum() - demand.sum())
    flow = ot.emd(
        np.append(supply, max(-excess, 0)).astype(np.float64),
        np.append(demand, max(excess, 0)).astype(np.float64),
        np.pad(cost - cost.min(), (0, 1)),
        numItermax=2**31 - 1,
        center_dual=False,
    )[:-1, :-1]
    rows, columns = np.nonzero(flow > 0.5)
    return np.column_stack([rows, columns, np.rint(flow[rows, columns]).astype(np.int64)])
