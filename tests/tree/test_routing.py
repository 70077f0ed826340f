import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from mobtree_stream.tree import FrozenTree
from mobtree_stream.tree.routing import nearest, squared_errors, sums_by_group
from tests.tree.making import flat, random_days

seeded = settings(derandomize=True, deadline=None, max_examples=20)


def distances(days, prototypes):
    return np.square(flat(days)[:, None] - prototypes).sum(axis=2)


@seeded
@given(seed=st.integers(0, 10**6), count=st.integers(1, 40))
def test_sparse_arithmetic_equals_dense(seed, count):
    days, prototypes = random_days(seed, 50), np.random.default_rng(seed).random((count, 240)) ** 9
    best = nearest(days, prototypes)
    lowest = distances(days, prototypes).min(axis=1)
    np.testing.assert_allclose(squared_errors(days, prototypes, best), lowest, atol=1e-4)
    np.testing.assert_allclose(sums_by_group(days, best, count), np.eye(count)[best].T @ flat(days))


@seeded
@given(seed=st.integers(0, 10**6))
def test_a_day_takes_the_nearer_child_or_the_nearest_leaf(seed):
    days = random_days(seed, 50)
    weights = (flat(random_days(seed + 1, 5)) * np.random.default_rng(seed).random((5, 240))).astype(
        np.float32
    )
    children = np.array([[1, 2], [-1, -1], [3, 4], [-1, -1], [-1, -1]], np.int32)
    apart = distances(days, weights)
    descended = np.where(apart[:, 1] <= apart[:, 2], 1, 3 + apart[:, 3:].argmin(axis=1))
    assert FrozenTree(np.arange(5), children, weights).route(days).tolist() == descended.tolist()
    closest = np.array([1, 3, 4])[apart[:, [1, 3, 4]].argmin(axis=1)]
    assert (
        FrozenTree(np.arange(5), children, weights, descends=False).route(days).tolist() == closest.tolist()
    )
