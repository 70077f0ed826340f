"""Small tools for sorted and ragged arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray


def run_starts(*keys: NDArray[Any]) -> NDArray[np.int64]:
    """Where each run of equal keys starts, and then the length: shape (runs + 1,).

    >>> run_starts(np.array([5, 5, 7, 7]), np.array([1, 1, 1, 2])).tolist()
    [0, 2, 3, 4]
    """
    edge = np.zeros(len(keys[0]) + 1, dtype=bool)
    edge[0] = edge[-1] = True
    for key in keys:
        edge[1:-1] |= key[1:] != key[:-1]
    return np.flatnonzero(edge)


def starts_of(lengths: NDArray[np.integer[Any]]) -> NDArray[np.int64]:
    """Where each row of a ragged array starts, and then the total: shape (rows + 1,)."""
    starts = np.zeros(len(lengths) + 1, dtype=np.int64)
    np.cumsum(lengths, out=starts[1:])
    return starts


def pick_rows(
    starts: NDArray[np.int64], rows: NDArray[Any] | slice
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Pick rows of a ragged array: their new starts, and where each of them started before."""
    first = starts[:-1][rows]
    return starts_of(starts[1:][rows] - first), first


def gather_rows(starts: NDArray[np.int64], rows: NDArray[Any]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Pick rows of a ragged array: their new starts, and the index of each of their entries.

    >>> [part.tolist() for part in gather_rows(np.array([0, 2, 3, 5]), np.array([2, 0]))]
    [[0, 2, 4], [3, 4, 0, 1]]
    """
    picked, first = pick_rows(starts, rows)
    entries = np.repeat(first - picked[:-1], np.diff(picked))
    entries += np.arange(picked[-1])
    return picked, entries


def join_records(parts: Sequence[NDArray[np.void]]) -> NDArray[np.void]:
    """One or more record arrays, end to end. `np.concatenate` copies field by field, many times slower."""
    return np.concatenate([np.ascontiguousarray(part).view(np.uint8) for part in parts]).view(parts[0].dtype)


def read_only(array: NDArray[Any]) -> NDArray[Any]:
    """Unpacked arrays are read-only, and Numba would compile each loop again for every mix of the two."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


def keep_freed_memory() -> None:
    """Spare each batch the page faults of memory that the last one gave back to the system.

    glibc keeps up to twice the size of the largest block, under 32 MB, that was ever freed: see mallopt(3).
    """
    np.empty(31 * 2**20, np.uint8)
