"""A cheap look at the last week's days, for routines that have ended or begun."""

from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from mobtree_stream.days.days import Days
from mobtree_stream.tree.leaves import Leaves
from mobtree_stream.tree.routing import nearest, squared_distances, squared_errors

WEEK = 7
"""Routines recur weekly, so no shorter silence shows that one has ended."""

LEAST_EXPECTED = 12
"""Days that a routine should have had in the week. Fewer can go missing by chance."""

_FADED_SHARE = 0.1  # of the expected days
_RISE = 3.0  # standard errors by which the week's error must exceed the usual one


class Usual(msgspec.Struct):
    """The sample at a review. It goes by weekday, so a gap in the input does not end the weekdays' routines."""

    shares: NDArray[np.float64]  # (m, 7) each leaf's part of a weekday's days; 0 for a weekday without any
    error: float  # mean squared


class Drift(NamedTuple):
    ended: NDArray[np.bool_]  # (m,) leaves whose routine has ended
    begun: bool  # the week fits clearly worse than usual


def drift_of(leaves: Leaves, week: Days, usual: Usual) -> Drift:
    leaf = nearest(week, leaves.prototypes)
    found = np.bincount(leaf, minlength=len(leaves.ids))
    expected = (usual.shares * np.bincount(week.date % WEEK, minlength=WEEK)).sum(axis=1)
    errors = squared_errors(week, leaves.prototypes, leaf)
    rise = (errors.mean() - usual.error) * np.sqrt(len(week))
    return Drift(_ended(leaves.prototypes, found, expected), bool(rise > _RISE * errors.std() + 1e-6))


def usual_of(leaves: Leaves, days: Days, leaf: NDArray[np.int64]) -> Usual:
    """`leaf` is (n,) each day's leaf, and the prototypes are the means of those days."""
    counts = np.bincount(leaf * WEEK + days.date % WEEK, minlength=len(leaves.ids) * WEEK).reshape(-1, WEEK)
    explained = (leaves.sizes * np.square(leaves.prototypes).sum(axis=1)).sum()
    error = float(np.square(days.share).sum() - explained) / len(days)
    return Usual(counts / np.maximum(counts.sum(axis=0), 1), error)


def _ended(
    prototypes: NDArray[np.float64], found: NDArray[np.int64], expected: NDArray[np.float64]
) -> NDArray[np.bool_]:
    """A routine may span several small leaves, so a quiet leaf is judged with the quiet ones around it."""
    quiet = (found <= _FADED_SHARE * expected) & (expected > 0)
    ended = np.zeros_like(quiet)
    if expected[quiet].sum() >= LEAST_EXPECTED:
        apart = squared_distances(prototypes[quiet], prototypes)
        around = apart < apart[:, ~quiet].min(axis=1, keepdims=True)
        ended[quiet] = (around * expected).sum(axis=1) >= LEAST_EXPECTED
    return ended
