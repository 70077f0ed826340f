import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment

from mobtree_stream.audit.solver import transport

seeded = settings(derandomize=True, deadline=None, max_examples=150)


def assert_optimal(rows, columns, cost):
    """`rows` and `columns` give each item's group."""
    supply, demand = np.bincount(rows, minlength=len(cost)), np.bincount(columns, minlength=len(cost.T))
    source, target, amount = transport(supply, demand, cost).T
    dense = cost[rows][:, columns]
    assert (amount > 0).all()
    assert amount.sum() == min(dense.shape)
    assert (np.bincount(source, amount, len(supply)) <= supply).all()
    assert (np.bincount(target, amount, len(demand)) <= demand).all()
    assert amount @ cost[source, target] == pytest.approx(dense[linear_sum_assignment(dense)].sum())


@seeded
@given(st.integers(0, 2**32), st.integers(0, 25), st.integers(0, 25), st.booleans())
def test_cost_equals_that_of_the_dense_assignment(seed, rows, columns, ties):
    rng = np.random.default_rng(seed)
    shape = rng.integers(1, 9, 2)
    cost = rng.integers(0, 3, shape).astype(float) if ties else rng.normal(size=shape)
    assert_optimal(rng.integers(shape[0], size=rows), rng.integers(shape[1], size=columns), cost)


@pytest.mark.parametrize(("rows", "columns"), [(1600, 1700), (1700, 1600)])
def test_problems_large_enough_for_the_network_simplex(rows, columns):
    rng = np.random.default_rng(0)
    assert_optimal(rng.integers(210, size=rows), rng.integers(200, size=columns), rng.normal(size=(210, 200)))
