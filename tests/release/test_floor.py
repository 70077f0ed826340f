from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mobtree_stream.release.floor import NO_FLOOR, floored_sums, mark_shown_without_owner, weekend_share
from tests.floor_check import plain_days, rests_on, supplies
from tests.release.made_up import MAX_RANK, SLOTS, crowd, days_of, random_days


def by_user(days):
    return np.argsort(days.user, kind="stable")


def first_slot(rows, k):
    days = days_of(rows)
    return floored_sums(days, by_user(days), k)[0].tolist()


def slow_sums(days, k):
    plain = plain_days(days)
    supply, own_days = supplies(plain), Counter(user for user, _, _ in plain)
    sums = np.zeros((SLOTS, MAX_RANK + 2))
    for slot in range(SLOTS):
        shown = [r for r in range(MAX_RANK + 1) if rests_on(supply[slot, r], k) and rests_on(own_days, k)]
        shown.sort(key=lambda rank: (-supply[slot, rank].total(), rank))
        while shown:
            missing = own_days - sum((supply[slot, rank] for rank in shown), Counter())
            if not missing or rests_on(missing, k):
                break
            shown.pop()
        sums[slot, shown] = [supply[slot, rank].total() for rank in shown]
    sums[:, -1] = len(plain) - sums.sum(axis=1)
    return sums


@settings(derandomize=True, deadline=None, max_examples=200)
@given(random_days(), st.integers(2, 6))
def test_the_sums_equal_the_slow_ones(days, k):
    np.testing.assert_allclose(floored_sums(days, by_user(days), k), slow_sums(days, k), atol=1e-9)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(random_days(), st.integers(2, 6))
def test_leaving_each_user_out_equals_flooring_the_others(days, k):
    shown = np.zeros(len(days.column), bool)
    mark_shown_without_owner(days, by_user(days), k, np.ones(len(days), bool), shown)
    for user in np.unique(days.user):
        others = days[days.user != user]
        published = floored_sums(others, by_user(others), k)[:, :-1].ravel() > 0
        own = days.user[days.row] == user
        assert shown[own].tolist() == published[days.column[own]].tolist()


@settings(derandomize=True, deadline=None, max_examples=20)
@given(random_days())
def test_no_floor_gives_the_plain_sums(days):
    np.testing.assert_allclose(floored_sums(days, by_user(days), NO_FLOOR), days.to_dense().sum(axis=0))


def test_eleven_of_twelve_withholds_the_whole_slot():
    assert first_slot(crowd(range(11), (0, 0)) + crowd([11], (1, 0)), k=10) == [0, 0, 0, 12]


def test_an_empty_missing_cell_needs_no_users():
    assert first_slot(crowd(range(12), (0, 0)), k=10) == [12, 0, 0, 0]


def test_a_thin_cell_moves_into_missing():
    rows = crowd(range(3), (0, 0)) + crowd([3, 4], (0, 1)) + crowd([5], (1, 0))
    assert first_slot(rows, k=3) == [3, 0, 0, 3]


def test_the_smallest_cell_covers_a_thin_missing_cell():
    rows = crowd(range(3), (0, 0)) + crowd(range(3, 7), (0, 1)) + crowd([7], (1, 0))
    assert first_slot(rows, k=3) == [0, 4, 0, 4]


def test_many_days_of_one_user_are_one_user():
    rows = [row for day in range(5) for row in crowd([0, 1], (0, 0), day=day)] + crowd(range(2, 9), (1, 0))
    assert first_slot(rows, k=3) == [0, 0, 0, 17]


@pytest.mark.parametrize(("days", "published"), [(2, 4), (3, 0)])
def test_a_user_may_supply_half_of_a_cell_and_no_more(days, published):
    rows = [(0, day, {(0, 0): 1}) for day in range(days)] + crowd([1, 2], (0, 0)) + crowd(range(3, 9), (1, 0))
    assert first_slot(rows, k=3)[0] == published


def test_a_user_may_not_supply_over_half_of_missing():
    rows = [(0, day, {(1, 0): 1}) for day in range(3)] + crowd([1, 2], (1, 0)) + crowd(range(3, 9), (0, 0))
    assert first_slot(rows, k=3) == [0, 0, 0, 11]


@pytest.mark.parametrize(
    ("weekday", "weekend", "share"), [(9, 3, 0.25), (9, 2, None), (2, 9, None), (9, 0, 0), (0, 9, 1)]
)
def test_weekday_and_weekend_are_published_together_or_not_at_all(weekday, weekend, share):
    days = days_of(crowd(range(weekday), (0, 0), day=4) + crowd(range(weekend), (0, 0), day=5))
    assert weekend_share(days, by_user(days), k=3) == share


def test_a_user_may_not_supply_over_half_of_the_weekend():
    rows = [row for day in (5, 6, 12) for row in crowd([0], (0, 0), day=day)]
    days = days_of(rows + crowd([1, 2], (0, 0), day=5) + crowd(range(9), (0, 0)))
    assert weekend_share(days, by_user(days), k=3) is None
