from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from mobtree_stream.days.days import Days
from mobtree_stream.settings import Settings
from mobtree_stream.tree import AdaptiveTree, load_tree
from mobtree_stream.tree.leaves import Leaves
from mobtree_stream.tree.review import review
from tests.tree.making import MONDAY, city, days_of, flat, leaf_ids, random_days

MORNING, NOON, EVENING = [80, 85], [120, 125], [190, 195]


def routines_by_leaf(tree, days, planted):
    """The commonest planted routine of each leaf that gets a day, and the share of days that agree."""
    ids = tree.predict(days)
    commonest = {leaf: Counter(planted[ids == leaf].tolist()).most_common(1)[0] for leaf in set(ids.tolist())}
    purity = sum(count for _, count in commonest.values()) / len(days)
    return {leaf: routine for leaf, (routine, _) in commonest.items()}, purity


def test_the_leaves_of_a_dense_city_are_its_routines():
    days, planted = city(300, 14, kind="dense")
    routines, purity = routines_by_leaf(AdaptiveTree().partial_fit(days), days, planted)
    assert purity >= 0.9
    assert set(routines.values()) == set(planted)


@pytest.mark.parametrize(("max_leaves", "change"), [(32, 21), (32, 25), (12, 23), (7, 28)])
def test_a_new_and_an_ended_routine_show_within_two_periods(max_leaves, change):
    new, old = "night_shift", "late_shift"
    days, planted = city(
        200, change + 14, kind="dense", seed=change, begins={new: change}, ends={old: change}
    )
    early = days.date < MONDAY + change
    tree = AdaptiveTree(Settings(max_leaves=max_leaves)).partial_fit(days[early])
    before, _ = routines_by_leaf(tree, days[early], planted[early])
    sizes = Counter(tree.predict(days[early]).tolist())
    tree.partial_fit(days[~early])
    after, purity = routines_by_leaf(tree, days[~early], planted[~early])

    assert purity >= 0.9
    assert old in before.values()
    assert leaf_ids(tree).isdisjoint(leaf for leaf, routine in before.items() if routine == old)
    assert new in after.values()
    assert before.keys().isdisjoint(leaf for leaf, routine in after.items() if routine == new)
    # A full tree makes room by merging two variants of one routine; every other id must stay.
    untouched = {leaf: routine for leaf, routine in before.items() if routine != old}
    assert len(untouched.items() - after.items()) <= list(after.values()).count(new)
    for routine in set(untouched.values()):
        largest = max((leaf for leaf in untouched if untouched[leaf] == routine), key=sizes.get)
        assert after[largest] == routine


def test_with_room_to_spare_every_untouched_id_stays():
    tree = AdaptiveTree()
    for date in range(42):
        third = EVENING if date < 28 else [220, 225]
        tree.learn(days_of([MORNING, NOON, third] * 20, MONDAY + date))
        if date == 27:
            morning, noon, evening = tree.predict(days_of([MORNING, NOON, EVENING])).tolist()
    *same, night = tree.predict(days_of([MORNING, NOON, [220, 225]])).tolist()
    assert same == [morning, noon]
    assert leaf_ids(tree) == {morning, noon, night}
    assert night > max(morning, noon, evening)


def test_a_gap_that_ends_on_a_weekend_ends_no_weekday_routine():
    tree = AdaptiveTree()
    for date in range(28):
        tree.learn(days_of([MORNING, NOON] * 30 if date % 7 < 5 else [EVENING] * 60, MONDAY + date))
    before = leaf_ids(tree)
    tree.learn(days_of([EVENING] * 60, MONDAY + 40))
    assert len(before) == 3
    assert leaf_ids(tree) == before


@pytest.mark.parametrize(("users", "leaves"), [(9, 1), (10, 2)])
def test_both_sides_of_a_split_keep_their_users_however_many_days_they_have(users, leaves):
    tree = AdaptiveTree(Settings(k=2, split_users=10))
    for date in range(10):
        tree.learn(days_of([MORNING] * 30 + [EVENING] * users, MONDAY + date))
    assert len(leaf_ids(tree)) == leaves


def test_a_leaf_that_has_become_thin_is_pruned():
    tree = AdaptiveTree().fit(days_of([MORNING] * 40 + [NOON] * 40 + [EVENING] * 12))
    morning, noon, _ = tree.predict(days_of([MORNING, NOON, EVENING])).tolist()
    assert leaf_ids(tree.adopt(Settings(k=20))) == {morning, noon}


def test_alike_leaves_merge_under_the_larger_one_s_id():
    nearly = replace(days_of([[0, 1]] * 20, users=range(50, 70)), visits=np.array([9, 1] * 20, np.uint32))
    days = Days.join([nearly, days_of([[0]] * 30)])
    leaves = Leaves.one(0, 240)
    larger = leaves.lineage.split(0)
    leaves.ids, leaves.prototypes, leaves.sizes = [0, larger], flat(days)[[0, -1]], np.array([20, 30])
    review(leaves, days, max_leaves=32, split_users=10)
    assert leaves.ids == [larger] == [leaves.lineage.root]


def test_every_node_is_the_mean_of_the_days_below_it():
    days = days_of([MORNING] * 40 + [NOON] * 20 + [EVENING] * 12)
    frozen = AdaptiveTree().fit(days).freeze()
    np.testing.assert_allclose(frozen.weights[frozen.route(days)], flat(days))
    np.testing.assert_allclose(frozen.weights[0], flat(days).mean(axis=0), atol=1e-6)


def test_one_week_of_a_city_fills_the_tree():
    days, _ = city(1000, 7)
    assert len(leaf_ids(AdaptiveTree().partial_fit(days))) >= 30


@pytest.mark.parametrize("entries", [2, 48])
def test_memory_is_bounded(entries):
    tree, days = AdaptiveTree(), days_of([range(rank, 5 * entries, 5) for rank in range(5)] * 1000)
    for date in range(60):
        tree.learn(replace(days, date=days.date + date))
        assert len(tree.to_bytes()) < 4_200_000


def test_threads_do_not_change_the_tree():
    days = Days.join([random_days(date, 500, MONDAY + date) for date in range(9)])
    with threadpool_limits(1):
        alone = AdaptiveTree(Settings(max_leaves=128)).partial_fit(days).to_bytes()
    with threadpool_limits(4):
        assert AdaptiveTree(Settings(max_leaves=128)).partial_fit(days).to_bytes() == alone


def test_a_forgotten_user_is_in_no_saved_byte():
    users = np.sort(np.random.default_rng(0).integers(2**62, size=60).astype(np.uint64))
    tree = AdaptiveTree()
    for date in range(11):
        tree.learn(days_of([MORNING, NOON] * 30, MONDAY + date, users))
    tree = load_tree(tree.to_bytes())
    tree.forget(users[:1])
    assert [tree.to_bytes().count(user.tobytes()) for user in users[:2]] == [0, 11]


def test_learning_goes_on_after_everyone_is_forgotten():
    tree = AdaptiveTree().fit(days_of([MORNING, NOON] * 30))
    before = leaf_ids(tree)
    tree.forget(np.arange(60, dtype=np.uint64))
    tree.learn(days_of([EVENING, [220]] * 30, MONDAY + 8))
    assert len(set(tree.predict(days_of([EVENING, [220]])).tolist())) == len(leaf_ids(tree)) == len(before)


def test_a_day_leaves_the_sample_when_it_expires():
    user = np.uint64(0x1234_5678_9ABC_DEF1)
    tree = AdaptiveTree(Settings(expire_days=16))
    tree.learn(days_of([MORNING] * 500, users=[*range(499), user]))
    for date in range(1, 20):
        tree.learn(days_of([MORNING] * 3, MONDAY + date))
        assert (user.tobytes() in tree.to_bytes()) == (date <= 16)
