import numpy as np
import pytest

from mobtree_stream.settings import Settings
from mobtree_stream.tree import FixedTree
from mobtree_stream.tree.fixed import _learn_days, _pulls
from mobtree_stream.tree.routing import sparse, squared_errors
from tests.tree.making import MONDAY, city, days_of, flat, random_days


def by_the_rule(weights, days, rates, depth):
    turns = [bin(node + 1)[3:] for node in range(len(weights))]
    for day, rate in zip(flat(days), rates, strict=True):
        winner = 0
        for _ in range(depth):
            winner = min(2 * winner + 1, 2 * winner + 2, key=lambda node: np.linalg.norm(day - weights[node]))
        for node in range(len(weights)):
            shared = max(s for s in range(len(turns[node]) + 1) if turns[node][:s] == turns[winner][:s])
            weights[node] += rate * 2.0 ** (shared - depth) * (day - weights[node])
    return weights


@pytest.mark.parametrize("depth", [1, 2, 4])
def test_learning_follows_the_rule(depth):
    days, random = random_days(depth, 600), np.random.default_rng(depth)
    start, rates = random.random((2 ** (depth + 1) - 1, 240)) / 10, random.uniform(0.01, 0.5, len(days))
    weights = start.T.copy()
    _learn_days(*sparse(days), rates, _pulls(depth), weights)
    np.testing.assert_allclose(weights.T, by_the_rule(start, days, rates, depth), atol=1e-9)


def test_most_leaves_are_used_and_error_falls_with_depth():
    days, _ = city(300, 28)
    errors = []
    for depth in (3, 4, 5):
        frozen = FixedTree(Settings(depth=depth)).fit(days).freeze()
        leaf = frozen.route(days)
        assert len(set(leaf.tolist())) > 2**depth / 2
        errors.append(np.sqrt(squared_errors(days, frozen.weights, leaf)).mean())
    assert errors[0] > errors[1] > errors[2]


def test_one_large_date_does_not_erase_the_others():
    tree = FixedTree(Settings(depth=2))
    for date in range(12):
        tree.learn(days_of([[10], [20]] * 2000, MONDAY + date))
    tree.learn(days_of([[30]] * 4000, MONDAY + 12))
    assert len(set(tree.predict(days_of([[10], [20]])).tolist())) == 2
    assert tree.freeze().weights[:, [10, 20]].max(axis=0).min() > 0.4
