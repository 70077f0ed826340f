import copy

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from mobtree_stream.release.candidate import Candidate
from tests.floor_check import check_floor
from tests.release.made_up import crowd, days_of, floored, random_days, tree_of

A, B, C, D = (0, 0), (1, 0), (2, 0), (3, 0)


def sizes(release):
    return {cluster.path: cluster.users for cluster in release.clusters}


@settings(derandomize=True, deadline=None, max_examples=200)
@given(
    random_days(),
    st.sampled_from([A, [A, B], [[A, (0, 1)], [C, D]], [(1, 1), [(0, 2), [B, [C, D]]]]]),
    st.integers(2, 5),
)
def test_every_published_number_rests_on_k_users(days, shape, k):
    tree = tree_of(shape)
    assume(Candidate.of_leaves(tree, days, k).merged().groups[0].observed)
    check_floor(floored(tree, days, k), tree, days)


def test_siblings_of_ten_and_two_become_one_cluster():
    days = days_of(crowd(range(10), A, D) + crowd([10, 11], B, D))
    [cluster] = floored(tree_of([A, B]), days, k=5).clusters
    assert (cluster.users, cluster.path, cluster.leaves, cluster.id) == (12, "", [101, 102], 101)
    assert cluster.prototype == [[0, 0, 0, 1]] * 3 + [[1, 0, 0, 0]]


def test_a_thin_leaf_does_not_undo_its_siblings_subtree():
    rows = crowd([0], A, (0, 1)) + crowd(range(1, 6), B, D) + crowd(range(6, 11), C, D)
    tree = tree_of([A, [B, C]])
    tree.weights[1, 2 * 3] = 0.2  # the thin leaf is a little more like C
    rows[0][2][D] = 1
    assert sizes(floored(tree, days_of(rows), k=5)) == {"L": 5, "R": 6}


def test_a_leaf_without_an_observed_cell_is_merged():
    scattered = [(user, 0, {(user % 2, user // 2): 1}) for user in range(6)]
    days = days_of(scattered + crowd(range(6, 12), D))
    assert [len(group.rows) for group in Candidate.of_leaves(tree_of([C, D]), days, 5).groups] == [6, 6]
    assert sizes(floored(tree_of([C, D]), days, k=5)) == {"": 12}


def test_a_leaf_that_one_user_fills_is_merged():
    rows = [(0, day, {A: 1}) for day in range(4)] + crowd([1, 2], A) + crowd(range(3, 9), B)
    assert sizes(floored(tree_of([A, B]), days_of(rows), k=3)) == {"": 9}


def test_an_empty_leaf_leaves_its_sibling_its_id():
    release = floored(tree_of([[A, B], C]), days_of(crowd(range(5), B) + crowd(range(5, 10), C)), k=5)
    assert [(cluster.id, cluster.path) for cluster in release.clusters] == [(104, "L"), (102, "R")]


def test_fewer_clusters_merges_the_smallest():
    days = days_of(crowd(range(9), A) + crowd(range(9, 14), B) + crowd(range(14, 20), C))
    candidate = Candidate.of_leaves(tree_of([[A, B], C]), days, 5).merged(2)
    assert [len(group.rows) for group in candidate.groups] == [14, 6]


def test_kept_is_rounded_down():
    days = days_of(crowd(range(99), A) + crowd([99], A, B))
    assert floored(tree_of(A), days, k=5).kept == 0.95


@pytest.mark.parametrize(
    ("field", "value", "message"),
    [
        ("prototype", [[1, 0, 0, 0], [1 / 12, 0, 0, 11 / 12]], "rank 0 is thin"),
        ("prototype", [[1, 0, 0, 0], [0, 11 / 12, 0, 1 / 12]], "missing is thin"),
        ("prototype", [[0.9, 0, 0, 0.1]], "is wrong"),
        ("prototype", [[0, 0, 0, 1]], "no observed cell"),
        ("weekend_share", 0.0, "one part"),
        ("users", 11, "wrong size"),
        ("leaves", [], "each leaf"),
    ],
)
def test_the_checker_notices_a_broken_floor(field, value, message):
    tree, days = tree_of(A), days_of(crowd(range(11), A, (1, 1)) + crowd([11], A, B, day=6))
    release = floored(tree, days, k=10)
    check_floor(release, tree, days)
    broken = copy.deepcopy(release)
    setattr(broken.clusters[0], field, value)
    with pytest.raises(AssertionError, match=message):
        check_floor(broken, tree, days)
