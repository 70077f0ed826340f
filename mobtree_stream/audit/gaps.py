"""The two gaps, with intervals from a paired bootstrap over users.

Each attacker and each threshold gives a mean over users of a difference between -1 and 1, and a gap is
the largest of its means. All the means share one critical value, the 95th percentile of the largest
standardised deviation in a resample, so the intervals hold for all attackers, thresholds and groups at once.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mobtree_stream.arrays import run_starts
from mobtree_stream.audit.result import Gap
from mobtree_stream.compiled import compiled

RESAMPLES = 400
_CONFIDENCE = 0.95
_LEAST_CRITICAL_VALUE = 1.96
# A resample cannot show users that the sample missed: 20 users who all score 0 do not prove a gap of 0.
# So each variance counts this many more users at an extreme, which keeps an interval over 3 / users wide.
_UNSEEN_USERS = 3.0


@dataclass(frozen=True)
class Scores:
    """How attacks did on each user when in the aggregate and when left out. NaN: nothing to score."""

    recovered_in: NDArray[np.floating]  # (attackers, users), from 0 to 1
    recovered_out: NDArray[np.floating]
    member_in: NDArray[np.floating]  # (users,) or (tests, users), any scale; higher suggests presence
    member_out: NDArray[np.floating]


class Gaps(NamedTuple):
    """None where no user of the group had a score."""

    recovery: Gap | None
    membership: Gap | None


class _Means(NamedTuple):
    value: NDArray[np.float64]  # (means,)
    error: NDArray[np.float64]  # (means,) standard errors
    deviation: NDArray[np.float32]  # (RESAMPLES,) the largest, in standard errors


def estimate_gaps(
    scores: Scores, rng: np.random.Generator, groups: Sequence[NDArray[np.integer]] | None = None
) -> list[Gaps]:
    """The gaps of each group of users. Groups are indices and may overlap; the default is one of everybody.

    >>> ones, zeros = np.ones((1, 200)), np.zeros((1, 200))
    >>> [gaps] = estimate_gaps(Scores(ones, ones, ones, zeros), np.random.default_rng(0))
    >>> print(gaps.recovery, gaps.membership)
    0.000 (-0.017 to 0.017) 1.000 (0.983 to 1.000)
    """
    users = scores.recovered_in.shape[1]
    surplus = _resample(users, rng)
    differences = np.asarray(scores.recovered_in, np.float64) - scores.recovered_out
    tests = list(zip(np.atleast_2d(scores.member_in), np.atleast_2d(scores.member_out), strict=True))
    families = []
    for group in [np.arange(users)] if groups is None else groups:
        recovery = [
            _recovery(row[kept], surplus[kept]) for row in differences if len(kept := _scored(group, row))
        ]
        membership = [
            _membership(inside[kept], outside[kept], surplus[kept])
            for inside, outside in tests
            if len(kept := _scored(group, inside + outside))
        ]
        families.append((recovery, membership))
    largest = np.zeros(RESAMPLES, np.float32)
    for recovery, membership in families:
        for means in recovery + membership:
            np.maximum(largest, means.deviation, out=largest)
    critical = max(float(np.sort(largest)[int(_CONFIDENCE * RESAMPLES)]), _LEAST_CRITICAL_VALUE)
    return [Gaps(_gap(recovery, critical), _gap(membership, critical)) for recovery, membership in families]


def _resample(users: int, rng: np.random.Generator) -> NDArray[np.float32]:
    """(users, RESAMPLES): how often each resample draws each user, less one."""
    drawn = rng.integers(max(users, 1), size=(users, RESAMPLES)) * RESAMPLES + np.arange(RESAMPLES)
    times = np.bincount(drawn.ravel(), minlength=users * RESAMPLES)
    return times.reshape(users, RESAMPLES).astype(np.float32) - np.float32(1)


def _scored(group: NDArray[np.integer], values: NDArray[np.floating]) -> NDArray[np.integer]:
    return np.compress(~np.isnan(values[group]), group)


def _recovery(differences: NDArray[np.float64], surplus: NDArray[np.float32]) -> _Means:
    sums = differences.astype(np.float32)[None] @ surplus
    return _means(differences.sum(keepdims=True), (differences**2).sum(keepdims=True), sums, surplus)


def _membership(
    inside: NDArray[np.floating], outside: NDArray[np.floating], surplus: NDArray[np.float32]
) -> _Means:
    """One mean for each threshold: users who reach it when in, less those who reach it when out."""
    users = len(inside)
    values = np.concatenate([inside, outside])
    order = np.argsort(-values, kind="stable")
    last = run_starts(values[order])[1:] - 1
    sign = np.where(order < users, 1, -1).astype(np.float32)
    # A user's difference is not 0 from the higher of their scores down to the lower.
    opens = np.concatenate([inside >= outside, inside < outside])[order]
    differing = np.cumsum(np.where(opens, 1.0, -1.0))[last]
    sums = np.zeros((len(last), RESAMPLES), np.float32)
    _sum_up_to(last, order % users, sign, surplus, sums)
    return _means(np.cumsum(sign, dtype=np.float64)[last], differing, sums, surplus)


@compiled
def _sum_up_to(last: Any, user: Any, sign: Any, surplus: Any, sums: Any) -> None:
    """The running sum of the users' signed rows, at each `last`. NumPy would write it out at every row."""
    row = 0
    for at in range(len(user)):
        if at > last[row]:
            row += 1
            for resample in range(RESAMPLES):
                sums[row, resample] = sums[row - 1, resample]
        for resample in range(RESAMPLES):
            sums[row, resample] += sign[at] * surplus[user[at], resample]


def _means(
    total: NDArray[np.float64],
    squares: NDArray[np.float64],
    surplus_sums: NDArray[np.float32],
    surplus: NDArray[np.float32],
) -> _Means:
    users = len(surplus)
    value = total / users
    spread = np.sqrt(np.maximum(squares - total * value, 0) + _UNSEEN_USERS)
    centred = surplus_sums - value.astype(np.float32)[:, None] * surplus.sum(axis=0)
    deviation = (np.abs(centred) / spread.astype(np.float32)[:, None]).max(axis=0)
    return _Means(value, spread / users, deviation)


def _gap(family: list[_Means], critical: float) -> Gap | None:
    if not family:
        return None
    value = np.concatenate([means.value for means in family])
    margin = critical * np.concatenate([means.error for means in family])
    figures = value.max(), max((value - margin).max(), -1), min((value + margin).max(), 1)
    return Gap(*(round(float(figure), 4) for figure in figures))
