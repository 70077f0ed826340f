import datetime

import numpy as np
import pytest

from mobtree_stream.dates import to_number
from mobtree_stream.days.days import Days
from mobtree_stream.periods import Learner
from mobtree_stream.settings import Settings
from mobtree_stream.timing.windows import due_windows, newest_due
from mobtree_stream.tree import new_tree

MONDAY = to_number(datetime.date(2024, 3, 4))


def one_day_on(dates):
    n = len(dates)
    user, date = np.zeros(n, "u8"), MONDAY + np.array(dates, "i4")
    return Days(48, 4, user, date, np.ones(n, bool), np.arange(n + 1), np.zeros(n, "u2"), np.ones(n, "u4"))


def ended(learner, dates, through):
    periods = learner.advance(one_day_on(dates), MONDAY + through)
    return [(period.dates.start - MONDAY, period.dates.end - MONDAY, period.rules["k"]) for period in periods]


@pytest.fixture
def learner():
    return Learner(new_tree(Settings()), Settings())


def test_periods_are_weeks_from_monday_and_empty_ones_produce_nothing(learner):
    assert ended(learner, [2, 6, 22], 26) == [(0, 6, 10)]
    assert ended(learner, [], 40) == [(21, 27, 10)]


def test_a_flush_ends_the_period_and_the_rest_of_its_block_is_the_next(learner):
    learner.expect_flushes([MONDAY + 2])
    assert ended(learner, [0, 2, 4, 8], 8) == [(0, 2, 10), (3, 6, 10)]
    learner.expect_flushes([MONDAY + 2])
    assert ended(learner, [], 8) == []
    learner.expect_flushes([MONDAY + 8])
    assert ended(learner, [], 8) == [(7, 8, 10)]


def test_changed_settings_count_from_the_next_period(learner):
    assert ended(learner, [0], 0) == []
    learner.settings = Settings(k=20, period_days=14)
    (first, second, third) = ended(learner, [3, 7, 21], 34)
    assert (first, second[0], second[2], third[0]) == ((0, 6, 10), 7, 20, second[1] + 1)


def test_windows_are_due_on_schedule_and_at_a_flush():
    assert newest_due(MONDAY + 9, -1, 1) == MONDAY + 9
    assert newest_due(MONDAY + 9, -1, 7) == MONDAY + 6
    assert newest_due(MONDAY + 9, MONDAY + 9, 7) == MONDAY + 9
    assert [window.end for window in due_windows(99, 120, range(100, 121))] == [106, 113, 120]
    assert due_windows(120, 120, range(100, 121)) == []
