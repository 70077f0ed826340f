import statistics

import numpy as np
import pytest
from scipy.stats import entropy

from mobtree_stream.days.days import Days
from mobtree_stream.evaluate.metrics import measure
from mobtree_stream.evaluate.models import Centres
from tests.tree.making import MONDAY, days_of, flat, random_days


@pytest.mark.parametrize("seed", range(3))
def test_metrics_follow_their_definitions(seed):
    days = Days.join([random_days(seed + date, 30, MONDAY + date) for date in range(3)])
    model = Centres((flat(random_days(seed + 9, 6)) / 2).astype(np.float32))
    leaf = model.route(days)
    pairs = list(zip(flat(days).reshape(-1, 48, 5), model.weights[leaf].reshape(-1, 48, 5), strict=True))
    l2_day = np.array([np.linalg.norm(day - node) for day, node in pairs])
    users = [len(set(days.user[leaf == used])) for used in set(leaf)]
    errors = [l2_day[leaf == used].mean() for used in set(leaf)]
    kl = [entropy(day + 1e-10, node.astype(float) + 1e-10, axis=1) for day, node in pairs]

    found = measure(model, days)
    assert (found.leaves, found.k_min, found.k_median) == (len(users), min(users), statistics.median(users))
    assert found.l2_day == pytest.approx(l2_day.mean())
    assert found.l2_slot == pytest.approx(
        np.mean([np.linalg.norm(day - node, axis=1) for day, node in pairs])
    )
    assert found.kl == pytest.approx(np.mean(kl))
    assert found.rho == pytest.approx(statistics.correlation(users, errors))


def test_unused_leaves_do_not_count_and_one_leaf_has_no_correlation():
    days = days_of([[7]] * 3000)
    found = measure(Centres(flat(days_of([[99], [7]])).astype(np.float32)), days)
    assert (found.leaves, found.k_min, found.l2_day, found.kl, found.rho) == (1, 3000, 0, 0, None)
