"""Small days, trees and releases for the tests of releases and reports."""

import numpy as np
from hypothesis import strategies as st

from mobtree_stream.arrays import starts_of
from mobtree_stream.audit.result import not_assessed
from mobtree_stream.dates import DateRange
from mobtree_stream.days.days import Days
from mobtree_stream.release.candidate import Candidate
from mobtree_stream.release.describe import describe
from mobtree_stream.tree.frozen import FrozenTree

MONDAY = 19786  # 2024-03-04
WEEK = DateRange(MONDAY, MONDAY + 6)
SLOTS, MAX_RANK = 4, 2


def days_of(rows, slots=SLOTS, max_rank=MAX_RANK):
    """Days from (user, day of the week, {(slot, rank): visits})."""
    rows = sorted(rows, key=lambda row: (row[1], row[0]))
    cells = [cell for _, _, visits in rows for cell in sorted(visits.items())]
    return Days(
        slots,
        max_rank,
        np.array([user for user, _, _ in rows], np.uint64),
        np.array([MONDAY + day for _, day, _ in rows], np.int32),
        np.ones(len(rows), bool),
        starts_of(np.array([len(visits) for _, _, visits in rows], np.int64)),
        np.array([slot * (max_rank + 1) + rank for (slot, rank), _ in cells], np.uint16),
        np.array([visits for _, visits in cells], np.uint32),
    )


def crowd(users, *cells, day=0):
    """One day for each of `users`, with a visit in each cell."""
    return [(user, day, dict.fromkeys(cells, 1)) for user in users]


def tree_of(shape, slots=SLOTS, max_rank=MAX_RANK):
    """A tree from nested lists of two. A leaf is the (slot, rank) of its days. Ids count from 100."""
    nodes, children, weights = [shape], [], []
    for node in nodes:
        weights.append(np.zeros((slots, max_rank + 1), np.float32))
        if isinstance(node, list):
            children.append((len(nodes), len(nodes) + 1))
            nodes.extend(node)
        else:
            children.append((-1, -1))
            weights[-1][node] = 1
    ids = np.arange(len(nodes)) + 100
    return FrozenTree(
        ids, np.array(children, np.int32), np.reshape(weights, (len(nodes), -1)), descends=False
    )


def floored(tree, days, k, previous=None, period=WEEK):
    """The release under the floor alone, without the gate."""
    audit = not_assessed("release", period, "Made by a test.")
    return describe(Candidate.of_leaves(tree, days, k).merged(), audit, previous)


def sparse_week(users, seed=0, slots=48, max_rank=4):
    """Check-in days of one to three slots, mostly near the 18th and the 38th of 48 and at a low rank."""
    rng = np.random.default_rng(seed)

    def cell():
        slot = rng.normal(rng.choice([18, 38]), 4) * slots / 48
        return int(slot) % slots, min(int(rng.geometric(0.5)) - 1, max_rank)

    rows = [
        (user, day, {cell(): 1 for _ in range(rng.integers(1, 4))})
        for user in range(users)
        for day in rng.choice(7, rng.integers(1, 6), replace=False).tolist()
    ]
    return days_of(rows, slots, max_rank)


@st.composite
def random_days(draw):
    """Up to 14 users of uneven activity, with split slots, and with all from sparse to dense."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    seen, skew = draw(st.sampled_from([0.3, 0.7, 0.95, 1])), draw(st.sampled_from([0.4, 0.8, 0.95]))
    rows = []
    for user in range(draw(st.integers(1, 14))):
        for day in rng.choice(7, rng.choice([1, 1, 2, 7]), replace=False).tolist():
            visits = {}
            for slot in np.flatnonzero(rng.random(SLOTS) < seen).tolist() or [0]:
                for _ in range(rng.choice([1, 1, 1, 2])):
                    visits[slot, min(int(rng.geometric(skew)) - 1, MAX_RANK)] = int(rng.integers(1, 3))
            rows.append((user, day, visits))
    return days_of(rows)
