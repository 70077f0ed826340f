"""Sparse days against dense prototypes.

|day - w|^2 = |day|^2 - 2 (day . w - |w|^2 / 2), so the nearest prototype is the one with the highest
score `day . w - |w|^2 / 2`, which takes the day's observed entries alone. The loops use no BLAS, so a
result never depends on a thread count. Ties go to the first.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from mobtree_stream.arrays import read_only
from mobtree_stream.compiled import compiled
from mobtree_stream.days.days import Days
from mobtree_stream.errors import InputError

Sparse = tuple[NDArray[np.uint64], NDArray[np.uint16], NDArray[np.float64]]
"""Days as compiled loops take them: starts (n + 1,), column (entries,) and share (entries,)."""


def sparse(days: Days) -> Sparse:
    """Compiled loops do not check their indices, so this does."""
    if days.column.max(initial=0) >= days.width:
        raise InputError(
            f"The days have an entry past their {days.slots} slots; read and encode the check-ins with one "
            "--slot-minutes and --max-rank."
        )
    # Unsigned starts spare the loops a check for negative indices.
    return read_only(days.starts).view(np.uint64), read_only(days.column), read_only(days.share)


def nearest(days: Days, prototypes: NDArray[np.floating[Any]]) -> NDArray[np.int64]:
    """(n,) the nearest of the (m, width) prototypes to each day."""
    by_column = np.array(prototypes.T, dtype=np.float32, order="C")
    best = np.empty(len(days), np.int64)
    _nearest(*sparse(days), by_column, -0.5 * np.square(by_column).sum(axis=0), best)
    return best


def descend(days: Days, children: NDArray[np.int32], weights: NDArray[np.float32]) -> NDArray[np.int64]:
    """(n,) the leaf that each day reaches by taking the nearer child, from node 0 down."""
    leaf = np.zeros(len(days), np.int64)
    bias = -0.5 * np.square(weights, dtype=np.float64).sum(axis=1)
    _descend(*sparse(days), read_only(children), read_only(weights), bias, leaf)
    return leaf


def sums_by_group(days: Days, group: NDArray[np.int64], groups: int) -> NDArray[np.float64]:
    """(groups, width) the sum of each group's days."""
    sums = np.zeros((groups, days.width))
    _add_days(*sparse(days), group, sums)
    return sums


def squared_errors(days: Days, prototypes: NDArray[Any], group: NDArray[np.int64]) -> NDArray[np.float64]:
    """(n,) the squared distance from each day to the prototype of its group."""
    prototypes, errors = np.ascontiguousarray(prototypes, np.float64), np.empty(len(days))
    _squared_errors(*sparse(days), read_only(prototypes), np.square(prototypes).sum(axis=1), group, errors)
    return errors


def squared_distances(first: NDArray[np.float64], second: NDArray[np.float64]) -> NDArray[np.float64]:
    """(a, b) between two sets of prototypes."""
    products = np.einsum("ik,jk->ij", first, second)  # `@` would call BLAS
    norms = np.square(first).sum(axis=1)[:, None] + np.square(second).sum(axis=1)
    return np.asarray(norms - 2 * products)


@compiled
def _nearest(
    starts: NDArray[np.uint64],
    column: NDArray[np.uint16],
    share: NDArray[np.float64],
    by_column: NDArray[np.float32],
    bias: NDArray[np.float32],
    best: NDArray[np.int64],
) -> None:
    score = np.empty_like(bias)
    as_integers = score.view(np.int32)
    for day in range(len(best)):
        for leaf in range(len(bias)):
            score[leaf] = bias[leaf]
        for entry in range(starts[day], starts[day + 1]):
            at, value = column[entry], np.float32(share[entry])
            for leaf in range(len(bias)):
                score[leaf] += value * by_column[at, leaf]
        # As integers that sort as the scores do, with the leaf below: that maximum takes vector instructions.
        top = np.int64(-(2**63))
        for leaf in range(len(bias)):
            bits = np.int64(as_integers[leaf])
            top = max(top, (bits ^ (bits >> 63 & 0x7FFFFFFF)) << 32 | (0xFFFFFFFF - leaf))
        best[day] = 0xFFFFFFFF - (top & 0xFFFFFFFF)


@compiled
def _descend(
    starts: NDArray[np.uint64],
    column: NDArray[np.uint16],
    share: NDArray[np.float64],
    children: NDArray[np.int32],
    weights: NDArray[np.float32],
    bias: NDArray[np.float64],
    leaf: NDArray[np.int64],
) -> None:
    for day in range(len(leaf)):
        node = 0
        while children[node, 0] >= 0:
            left, right = children[node, 0], children[node, 1]
            lead = bias[right] - bias[left]
            for entry in range(starts[day], starts[day + 1]):
                lead += share[entry] * (weights[right, column[entry]] - weights[left, column[entry]])
            node = right if lead > 0 else left
        leaf[day] = node


@compiled
def _add_days(
    starts: NDArray[np.uint64],
    column: NDArray[np.uint16],
    share: NDArray[np.float64],
    group: NDArray[np.int64],
    sums: NDArray[np.float64],
) -> None:
    for day in range(len(group)):
        for entry in range(starts[day], starts[day + 1]):
            sums[group[day], column[entry]] += share[entry]


@compiled
def _squared_errors(
    starts: Any, column: Any, share: Any, prototypes: Any, norms: Any, group: Any, errors: Any
) -> None:
    for day in range(len(errors)):
        observed = 0.0
        for entry in range(starts[day], starts[day + 1]):
            observed += share[entry] * (share[entry] - 2 * prototypes[group[day], column[entry]])
        errors[day] = max(observed + norms[group[day]], 0.0)
