"""Days for the tests of trees and of the evaluation."""

import numpy as np
import polars as pl

from mobtree_stream.arrays import starts_of
from mobtree_stream.days.days import Days
from mobtree_stream.settings import Settings
from mobtree_stream.simulate import simulate
from tests.loading import encode, load

MONDAY = 19_786


def days_of(patterns, date=MONDAY, users=None):
    """One day for each list of columns, under the default encoding."""
    n = len(patterns)
    column = np.array([at for pattern in patterns for at in sorted(pattern)], np.uint16)
    return Days(
        48,
        4,
        np.arange(n, dtype=np.uint64) if users is None else np.array(users, np.uint64),
        np.full(n, date, np.int32),
        np.ones(n, bool),
        starts_of(np.array([len(pattern) for pattern in patterns], np.int64)),
        column,
        np.ones(len(column), np.uint32),
    )


def random_days(seed, n, date=MONDAY):
    """Few columns, so that days repeat and some share a slot among ranks."""
    random = np.random.default_rng(seed)
    return days_of([set(random.integers(80, 110, random.integers(1, 5)).tolist()) for _ in range(n)], date)


def flat(days):
    return days.to_dense()[:, :, :-1].reshape(len(days), -1)


def leaf_ids(tree):
    frozen = tree.freeze()
    return set(frozen.ids[frozen.leaves].tolist())


def city(users, dates, **options):
    """A simulated city's warm days, and the routine planted in each."""
    frame = pl.concat(simulate(users, dates, **options))
    visits = load([frame], Settings(), b"secret").visits
    planted = dict(zip(visits[["user", "date"]].tolist(), frame["routine"], strict=True))
    days = encode(visits, Settings())
    days = days[days.warm]
    return days, np.array([planted[key] for key in zip(days.user.tolist(), days.date.tolist(), strict=True)])
