import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mobtree_stream.tree.splits import Splitter
from tests.tree.making import days_of, flat, random_days

seeded = settings(derandomize=True, deadline=None, max_examples=40)


def error(rows, centre):
    """The rows times their root mean square distance."""
    return len(rows) * np.sqrt(np.square(rows - centre).sum(axis=1).mean())


@seeded
@given(seed=st.integers(0, 10**6), least=st.integers(1, 5))
def test_a_split_reports_the_error_that_it_removes(seed, least):
    days, rows = random_days(seed, 200), np.arange(0, 200, 2)
    split = Splitter(days, least).best(rows)
    dense = flat(days)[rows]
    halves = dense[~split.side], dense[split.side]
    assert min(map(len, halves)) >= least
    removed = sum(error(half, dense.mean(axis=0)) - error(half, half.mean(axis=0)) for half in halves)
    assert split.gain == pytest.approx(removed)
    np.testing.assert_allclose(split.prototypes, [half.mean(axis=0) for half in halves], atol=1e-12)


@seeded
@given(users=st.lists(st.integers(0, 12) | st.integers(0, 2**64 - 1), max_size=60), needed=st.integers(1, 40))
def test_distinct_users_are_counted_exactly(users, needed):
    splitter = Splitter(days_of([[0]] * len(users), users=users), 1)
    assert splitter.has_users(np.arange(len(users)), needed) == (len(set(users)) >= needed)


def test_one_busy_user_does_not_block_other_splits():
    days = days_of([[5]] * 100 + [[10]] * 12 + [[15]] * 30, users=[0] * 100 + list(range(1, 43)))
    assert Splitter(days, 10).best(np.arange(len(days))) is not None


def test_equal_days_are_not_split():
    assert Splitter(days_of([[5, 10]] * 50), 2).best(np.arange(50)) is None


def test_a_rare_new_routine_is_found_beside_an_outlier_and_a_more_varied_column():
    days = days_of([range(4, 240, 5)] + [[0], [5]] * 100 + [range(100, 200, 5)] * 15)
    split = Splitter(days, 10).best(np.arange(len(days)))
    assert np.flatnonzero(split.side != split.side[1]).tolist() == list(range(201, 216))
