"""A cheap look at the last week's days, for routines that have ended or begun."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mobtree_stream.days.days import Days
from mobtree_stream.tree.leaves import Leaves
from mobtree_stream.tree.routing import nearest, squared_errors

WEEK = 7
"""Routines recur weekly, so no shorter silence shows that one has ended."""

LEAST_EXPECTED = 12
"""Days that a leaf should have had in the week. Fewer can go missing by chance."""

_FADED_SHARE = 0.1  # of the expected days
_RISE = 3.0  # standard errors by which the week's error must exceed the sample's


class Drift(NamedTuple):
    ended: NDArray[np.bool_]  # (m,) leaves whose routine has ended
    begun: bool  # the week fits clearly worse than the days before it


def drift_of(leaves: Leaves, week: Days, usual_error: float) -> Drift:
    """Compare a week's days with the leaves' sizes and the mean squared error at the last review."""
    leaf = nearest(week, leaves.prototypes)
    expected = leaves.sizes * (len(week) / max(leaves.sizes.sum(), 1))
    found = np.bincount(leaf, minlength=len(expected))
    errors = squared_errors(week, leaves.prototypes, leaf)
    return Drift(
        ended=(expected >= LEAST_EXPECTED) & (found <= _FADED_SHARE * expected),
        begun=bool((errors.mean() - usual_error) * np.sqrt(len(week)) > _RISE * errors.std() + 1e-6),
    )
